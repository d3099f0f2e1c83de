"""From a sheet's rows to an entry for each pot, with every problem named by its row."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from chamberctl.daemon.sheet.dates import BadDate, Order, order_shown, read_date
from chamberctl.daemon.sheet.files import Page, read_pages
from chamberctl.daemon.sheet.header import column_names, find_header
from chamberctl.daemon.sheet.names import cell_name
from chamberctl.daemon.sheet.spellings import unify_spellings, use_decimal_points
from chamberctl.models.errors import ChamberError

MAX_NAME = 200
"""Characters in a tray's or an accession's name."""
SHOWN_PROBLEMS = 12

_NO_VALUE = {"", "-", "na", "n/a", "nan", "null"}
_NO_PLANT = {
    "empty",
    "blank",
    "none",
    "no plant",
    "label",
    "qr",
    "qr code",
    "card",
    "colour card",
    "color card",
}
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MANGLED = re.compile(
    rf"\d\d?-({_MONTHS})(-\d\d)?|({_MONTHS})-00|\d{{4}}-\d\d-\d\d|#(n/a|ref!|name\?|value!)|\d[.,]\d+e\+\d+",
    re.I,
)
"""What Excel makes of the accessions Mar-1 and Sep-0, of a long stock number, and of a broken look-up."""


@dataclass(frozen=True)
class Entry:
    row: str
    tray: str
    cell: str
    values: dict[str, str]
    """By column: accession, sown_on and the further ones. Empty text for a blank."""
    no_plant: bool
    """The accession column says 'empty', 'label' or the like."""


@dataclass
class Sheet:
    path: Path
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def refuse_if_problems(self) -> None:
        if self.problems:
            more = len(self.problems) - SHOWN_PROBLEMS
            lines = [*self.problems[:SHOWN_PROBLEMS], *([f"and {more} more"] if more > 0 else [])]
            raise ChamberError("\n  ".join([f"Nothing was imported from {self.path}:", *lines]))


def read_sheet(path: Path, order: Order | None = None) -> Sheet:
    sheet = Sheet(path)
    pages = read_pages(path)
    tables = [(page, top) for page in pages if (top := find_header(page.rows)) is not None]
    if not tables:
        first = next((row for page in pages for row in page.rows if any(row)), None)
        begins = f"it begins: {', '.join(first)[:100]}" if first else "it is empty"
        raise ChamberError(
            f"{path} has no header row with the columns tray and cell; {begins}. "
            "`chamberctl plants template` makes a sheet to fill in."
        )
    sheet.notes += [
        f"Worksheet {page.title} has no tray and cell columns, and was skipped."
        for page in pages
        if find_header(page.rows) is None and any(map(any, page.rows))
    ]
    for page, top in tables:
        _read_page(sheet, page, top, order, f"{page.title} row" if len(pages) > 1 else "row")
    if not sheet.entries and not sheet.problems:
        raise ChamberError(f"{path} has a header and no pots. Add a row for each pot.")
    for column in ("accession", "treatment"):
        sheet.notes += unify_spellings([entry.values for entry in sheet.entries], column)
    return sheet


def _read_page(sheet: Sheet, page: Page, top: int, order: Order | None, word: str) -> None:
    header = page.rows[top]
    names = column_names(header)
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        sheet.problems.append(f"{word} {top + 1}: two columns both mean {twice[0]}. Rename or remove one.")
        return
    if "accession" not in names:
        sheet.notes.append(
            f"No column is headed accession (or genotype). Found: {', '.join(filter(None, names))}."
        )
    last = max(index for index, name in enumerate(names) if name)
    records = {}
    for number, row in enumerate(page.rows[top + 1 :], start=top + 2):
        where = f"{word} {number}"
        record = {name: value for name, value in zip(names, row + [""] * len(names), strict=False) if name}
        if not any(row) or (
            not cell_name(record["cell"]) and column_names(row)[: last + 1] == names[: last + 1]
        ):
            continue
        if not cell_name(record["cell"]) and (sum(map(bool, row)) == 1 or _is_remark(row)):
            sheet.notes.append(f"Skipped {where}, which names no pot: {' '.join(filter(None, row))[:60]}")
        elif stray := next(filter(None, row[last + 1 :]), None):
            sheet.problems.append(
                f"{where}: {stray[:40]!r} has no column heading. "
                "Add one, or put quotes round a value with a comma."
            )
        else:
            records[where] = record
    if page.separator in (";", "\t"):
        for column in sorted(set(names) - {"", "tray", "cell", "accession", "sown_on"}):
            sheet.notes += use_decimal_points(list(records.values()), column)
    order = order or order_shown(record.get("sown_on", "") for record in records.values())
    for where, record in records.items():
        try:
            sheet.entries.append(_entry(where, record, order))
        except ValueError as problem:
            sheet.problems.append(f"{where}: {problem}.")


def _is_remark(row: list[str]) -> bool:
    return re.match(r"#|(totals?|sum|notes?)\b", next(filter(None, row)), re.I) is not None


def _entry(where: str, record: dict[str, str], order: Order | None) -> Entry:
    tray, written = record.pop("tray"), record.pop("cell")
    accession = record.get("accession", "")
    if not tray:
        raise ValueError("the tray is missing. Name it on every row")
    if not (cell := cell_name(written)):
        raise ValueError(f"the cell {written[:40]!r} is not a column letter and a row number, like B3")
    if max(len(tray), len(accession)) > MAX_NAME:
        raise ValueError(f"a name is longer than the limit of {MAX_NAME} characters")
    for name in (tray, accession):
        if _MANGLED.fullmatch(name):
            raise ValueError(
                f"{name!r} looks like a name spoilt by a spreadsheet. Format the column as text and retype it"
            )
    values = {name: "" if _is_blank(name, value) else value for name, value in record.items()}
    if sown := values.get("sown_on"):
        try:
            values["sown_on"] = read_date(sown, order).isoformat()
        except BadDate as problem:
            raise ValueError(f"the sowing date {sown[:40]!r} {problem}") from problem
    no_plant = accession.casefold() in _NO_PLANT
    return Entry(where, tray, cell, dict.fromkeys(values, "") if no_plant else values, no_plant)


def _is_blank(name: str, value: str) -> bool:
    """In further columns, '-' may be a treatment and 'Na' is sodium."""
    return (
        value.casefold() in _NO_VALUE if name in ("accession", "sown_on") else value in ("NA", "N/A", "#N/A")
    )
