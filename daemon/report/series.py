"""Each plant's days, as the report's charts read them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from chamberctl.daemon.export.events import EVENT_COLUMNS, event_rows
from chamberctl.daemon.export.reader import Batch
from chamberctl.daemon.export.table import Table

CHARTED = {
    "area_mm2": "Rosette area (mm²)",
    "area_px": "Rosette area (px)",
    "leaf_count": "Leaves",
    "leaf_count_steady": "Leaves, steadied",
    "relative_growth_rate": "Relative growth rate (per day)",
    "diameter_mm": "Diameter (mm)",
    "diameter_px": "Diameter (px)",
    "compactness": "Compactness",
    "greenness": "Greenness",
    "purple_fraction": "Purple share",
    "senescent_fraction": "Yellow or brown share",
}
"""The traits that the report holds for every day. It holds the others for each plant's last day."""


@dataclass
class PlantSeries:
    id: str
    experiment: str
    tray: str
    cell: str
    sheet: dict[str, str | None] = field(default_factory=dict)
    sown: str | None = None
    days: list[int] = field(default_factory=list)
    """Indices of the report's days. Every list in `values` and `classes` runs beside this one."""
    values: dict[str, list[float | None]] = field(default_factory=lambda: defaultdict(list))
    classes: dict[str, list[float | None]] = field(default_factory=lambda: defaultdict(list))
    excluded_from: int | None = None
    holds: str = ""
    latest: dict[str, Any] | None = None
    """The last day on which it was measured, with every trait."""
    events: list[dict[str, str | None]] = field(default_factory=list)


def plant_series(table: Table, days: Sequence[str]) -> tuple[list[PlantSeries], dict[str, str]]:
    """The plants of a daily table of all traits, and the charted traits that are of use for them."""
    day_numbers = {day: number for number, day in enumerate(days)}
    places = {trait.name: place for place, trait in enumerate(table.traits) if trait.name in CHARTED}
    plants: dict[str, PlantSeries] = {}
    for batch in table.batches():
        for row, name in enumerate(batch["plant"]):
            if name is None:
                continue
            if name not in plants:
                plants[name] = PlantSeries(name, *(batch[key][row] for key in ("experiment", "tray", "cell")))
            plant = plants[name]
            plant.days.append(day_numbers[batch["day"][row]])
            for trait, place in places.items():
                plant.values[trait].append(_short(batch.traits[row][place]))
            for accession in table.classes:
                chance = batch[f"probability_{accession}"][row]
                plant.classes[accession].append(chance and round(chance, 3))
            _note_state(plant, batch, row, table.sheet_columns)
    for event in (dict(zip(EVENT_COLUMNS, values, strict=True)) for values in event_rows(table)):
        if marked := plants.get(event["plant"] or ""):
            marked.events.append({key: event[key] for key in ("day", "event", "reason")})
    found = list(plants.values())
    return found, _keep_useful(found)


def _note_state(plant: PlantSeries, batch: Batch, row: int, sheet_columns: Iterable[str]) -> None:
    plant.sheet = {name: batch[name][row] for name in ("accession", *sheet_columns, "camera")}
    plant.sown, plant.holds = batch["sown_on"][row], batch["holds"][row]
    if batch["excluded"][row] and plant.excluded_from is None:
        plant.excluded_from = plant.days[-1]
    if plant.holds == "plant":
        plant.latest = {
            "day": plant.days[-1],
            "traits": batch.traits[row],
            "flags": batch["flags"][row].split(),
            "predicted": batch["predicted_accession"][row],
        }


def _short(value: float | None) -> float | None:
    return value if value is None or isinstance(value, int) else float(f"{value:.4g}")


def _keep_useful(plants: Sequence[PlantSeries]) -> dict[str, str]:
    """Drop traits that are never measured, and sizes in pixels where every one is also in millimetres."""
    counts = {name: sum(len(p.days) - p.values[name].count(None) for p in plants) for name in CHARTED}
    useless = {name for name, count in counts.items() if not count and name not in ("area_px", "leaf_count")}
    if counts["area_mm2"] == counts["area_px"] > 0:
        useless |= {"area_px", "diameter_px"}
    for plant in plants:
        for name in useless:
            del plant.values[name]
    return {name: title for name, title in CHARTED.items() if name not in useless}
