"""The sections of the MIAPPE 1.2 checklist (Papoutsoglou et al. 2020), one CSV file each, and the data.

Fields that only the experimenter knows are present and empty.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from chamberctl.daemon.export.cells import csv_bytes
from chamberctl.daemon.export.columns import dictionary
from chamberctl.daemon.export.events import EVENT_COLUMNS, event_rows
from chamberctl.daemon.export.table import Table
from chamberctl.daemon.export.text_tables import write_wide
from chamberctl.daemon.store.folders import replacing_folder, require_unused

STUDY, UNIT, MATERIAL = "Study unique ID", "Observation unit ID", "Biological material ID"
FIELDS = {
    "investigation": (
        *("Investigation unique ID", "Investigation title", "Investigation description"),
        *("License", "MIAPPE version"),
    ),
    "study": (
        *(STUDY, "Study title", "Start date of study", "End date of study", "Contact institution"),
        *(
            "Geographic location (country)",
            "Experimental site name",
            "Description of the experimental design",
        ),
        *(
            "Observation unit level hierarchy",
            "Observation unit description",
            "Description of growth facility",
        ),
    ),
    "person": (STUDY, "Person name", "Person email", "Person role", "Person affiliation"),
    "data_file": (STUDY, "Data file link", "Data file description", "Data file version"),
    "biological_material": (STUDY, MATERIAL, "Organism", "Genus", "Species", "Infraspecific name"),
    "environment": (STUDY, "Environment parameter", "Environment parameter value"),
    "experimental_factor": (STUDY, "Experimental Factor type", "Experimental Factor values"),
    "event": (STUDY, UNIT, "Event type", "Event description", "Event date"),
    "observation_unit": (
        *(STUDY, UNIT, "Observation unit type", MATERIAL),
        *("Spatial distribution", "Observation Unit factor value"),
    ),
    "observed_variable": (STUDY, "Variable ID", "Trait", "Method", "Method description", "Scale"),
}
"""The checklist's field names, by section."""
MATERIAL_COLUMNS = ("organism", "genus", "species")
"""Sheet columns that describe the plant material. Every other one is taken for an experimental factor."""

Record = Mapping[str, str | None]
Row = Sequence[str | None]


def write_miappe(table: Table, folder: Path) -> None:
    """The folder appears whole or not at all. People fill these tables in, so none is ever overwritten."""
    require_unused(folder)
    with replacing_folder(folder) as partial:
        with (partial / "data.csv").open("wb") as file:
            write_wide(table, file)
        (partial / "dictionary.csv").write_bytes(csv_bytes(dictionary(table.columns)))
        sections: dict[str, list[Row]] = {name: [fields] for name, fields in FIELDS.items()}
        for name, row in _rows(table):
            sections[name].append(row)
        for name, rows in sections.items():
            (partial / f"{name}.csv").write_bytes(csv_bytes(rows))


def _rows(table: Table) -> Iterator[tuple[str, Row]]:
    plants: dict[str, dict[str, Record]] = defaultdict(dict)
    days: dict[str, set[str]] = defaultdict(set)
    names = (
        "plant",
        "experiment",
        "day",
        "sown_on",
        "tray",
        "cell",
        "accession",
        "source",
        *table.sheet_columns,
    )
    for batch in Table(table.chambers, table.selection, traits=()).batches():
        for values in zip(*(batch[name] for name in names), strict=True):
            if (plant := dict(zip(names, values, strict=True)))["plant"]:
                plants[plant["experiment"]][plant["plant"]] = plant
                days[plant["experiment"]] |= {plant["day"], plant["sown_on"] or plant["day"]}
    yield "investigation", ("", "", "", "", "1.2")
    for study, units in plants.items():
        yield from _study(table, study, list(units.values()), days[study])
    for row in event_rows(table):
        event = dict(zip(EVENT_COLUMNS, row, strict=True))
        yield "event", [event[name] for name in ("experiment", "plant", "event", "reason", "day")]


def _study(table: Table, study: str, plants: Sequence[Record], days: set[str]) -> Iterator[tuple[str, Row]]:
    software = f"chamberctl {version('chamberctl')}"
    simulated = any(plant["source"] == "simulator" for plant in plants)
    unit = f"One {'simulated ' if simulated else ''}plant in a pot, photographed from above"
    facility = "Growth chamber; cameras: " + ", ".join(chamber.name for chamber in table.chambers)
    yield "study", (study, study, min(days), max(days), "", "", "", "", "block>plant", unit, facility)
    about = "A row for each plant in each photo. Its column 'plant' is the observation unit ID."
    yield "data_file", (study, "data.csv", about, "1")
    for accession, plant in {plant["accession"]: plant for plant in plants if plant["accession"]}.items():
        yield "biological_material", (study, accession, *map(plant.get, MATERIAL_COLUMNS), accession)
    factors = [name for name in table.sheet_columns if name not in MATERIAL_COLUMNS]
    for name in factors:
        if levels := _listed(sorted({plant[name] or "" for plant in plants})):
            yield "experimental_factor", (study, name, levels)
    for plant in plants:
        place = f"block:{plant['tray']}; cell:{plant['cell']}"
        levels = _listed(f"{name}:{plant[name]}" for name in factors if plant[name])
        yield "observation_unit", (study, plant["plant"], "plant", plant["accession"], place, levels)
        if plant["sown_on"]:
            yield "event", (study, plant["plant"], "sowing", "", plant["sown_on"])
    for trait in table.traits:
        name = trait.name.removesuffix("_px").removesuffix(f"_{trait.unit}").replace("_", " ")
        method = f"Top-view image analysis, {software}"
        yield "observed_variable", (study, trait.name, name, method, trait.formula, trait.unit or "unitless")


def _listed(values: Iterable[str]) -> str:
    return "; ".join(filter(None, values))
