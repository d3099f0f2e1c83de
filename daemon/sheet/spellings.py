"""Make one value of what a sheet writes in several ways, so that no group is split by a slip."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

Records = Sequence[dict[str, str]]


def unify_spellings(records: Records, column: str) -> list[str]:
    """Change the records in place, and return what a person should be told."""
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        if value := record.get(column):
            alike[re.sub(r"(?<=\w)[ _-](?=\w)", "", value.casefold())][value] += 1
    notes, read_as = [], {}
    for counts in (counts for counts in alike.values() if len(counts) > 1):
        # Natural accessions are written like Col-0. In other names case has meaning: phyB is PHYB's mutant.
        usual = [name for name, _ in counts.most_common() if column != "accession" or name.istitle()]
        slips = [
            name for name in counts if usual and name != usual[0] and name.casefold() == usual[0].casefold()
        ]
        for name in slips:
            read_as[name] = usual[0]
            notes.append(f"Read the {column} {name} as {usual[0]}.")
        if len(kept := [name for name in counts if name not in slips]) > 1:
            notes.append(f"Kept apart, though spelt almost alike: the {column}s {' and '.join(kept)}.")
    for record in records:
        if record.get(column) in read_as:
            record[column] = read_as[record[column]]
    return notes


def use_decimal_points(records: Records, column: str) -> list[str]:
    """Change 0,5 to 0.5 in place, in a column of numbers where some value proves that meaning."""
    values = [record[column] for record in records if record[column] not in ("", "NA")]
    with_comma = [value for value in values if "," in value]
    if not with_comma or not all(re.fullmatch(r"[+-]?\d+(,\d+)?(E[+-]\d+)?", value) for value in values):
        return []
    if all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", value) for value in with_comma):
        return [f"Kept the column {column} as written: {with_comma[0]} may be a decimal or a thousand."]
    for record in records:
        record[column] = record[column].replace(",", ".")
    return []
