"""Decide which pot of which experiment each entry of a sheet means."""

from collections import defaultdict
from dataclasses import dataclass

from chamberctl.daemon.sheet.entries import Entry, Sheet
from chamberctl.daemon.sheet.layout import newest_experiment, tray_aliases, tray_cells
from chamberctl.daemon.sheet.names import fitting_trays, spelling
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.trays_seen import TraySeen, is_unlabelled, trays_seen

WRONG_WAY = "Is the sheet the wrong way round? Letters are columns and numbers are rows"


@dataclass(frozen=True)
class Place:
    """Where a tray's rows are stored."""

    experiment: str
    name: str
    seen: TraySeen | None

    @property
    def aliases(self) -> tuple[str, str]:
        return tray_aliases(self.seen) if self.seen else (self.name, self.name)


def place_entries(chamber: Chamber, sheet: Sheet, experiment: str | None) -> dict[Place, dict[str, Entry]]:
    """The entries by tray and cell. What cannot be placed is added to the sheet's problems."""
    trays = [
        tray
        for tray in trays_seen(chamber, experiment)
        # T05 must not mean last month's T05 just because this month's has not been photographed yet.
        if experiment
        or not tray.tray_sighting_id
        or tray.experiment == newest_experiment(chamber, tray_aliases(tray))
    ]
    stored = {spelling(row["tray"]): row["tray"] for row in chamber.query("SELECT DISTINCT tray FROM sheet")}
    places: dict[str, Place | None] = {}
    placed: dict[Place, dict[str, Entry]] = defaultdict(dict)
    for entry in sheet.entries:
        if _is_of_another_camera(chamber, entry):
            continue
        if entry.tray not in places:
            fitting = fitting_trays(entry.tray, trays)
            name = fitting[0].name if fitting else stored.setdefault(spelling(entry.tray), entry.tray)
            places[entry.tray] = _place(chamber, sheet, entry, name, fitting, experiment)
        if place := places[entry.tray]:
            first = placed[place].setdefault(entry.cell, entry)
            if first is not entry:
                sheet.problems.append(
                    f"{entry.row}: {place.name} {entry.cell} is listed twice, also in {first.row}."
                )
    for place, entries in placed.items():
        if place.seen:
            _check_cells(sheet, place, entries, tray_cells(chamber, place.seen))
    return placed


def _is_of_another_camera(chamber: Chamber, entry: Entry) -> bool:
    """Every camera has a tray-1, so a facility's sheet tells them apart by a column 'camera'."""
    camera = entry.values.get("camera")
    return bool(camera) and is_unlabelled(entry.tray) and spelling(camera or "") != spelling(chamber.name)


def _place(
    chamber: Chamber, sheet: Sheet, entry: Entry, name: str, fitting: list[TraySeen], experiment: str | None
) -> Place | None:
    if len(fitting) > 1:
        names = " and ".join(tray.name for tray in fitting[:3])
        sheet.problems.append(f"{entry.row}: the tray {entry.tray!r} fits {names}. Write its whole label.")
        return None
    seen = fitting[0] if fitting else None
    experiment = experiment or newest_experiment(chamber, tray_aliases(seen) if seen else (name,))
    if experiment is None:
        if seen:
            sheet.problems.append(
                f"{entry.row}: the experiment of {name} has ended. "
                "Give --experiment NAME to correct its sheet, or run `chamberctl experiment start`."
            )
            return None
        experiment = chamber.value(
            "SELECT name FROM experiments JOIN sowings ON name = experiment WHERE ended_on IS NULL "
            "ORDER BY day DESC, id DESC"
        )
    if experiment is None:
        sheet.problems.append(
            f"{entry.row}: no experiment is running. "
            "Give --experiment NAME, or run `chamberctl experiment start`."
        )
        return None
    return Place(experiment, name, seen)


def _check_cells(sheet: Sheet, place: Place, entries: dict[str, Entry], cells: dict[str, str]) -> None:
    for cell, entry in entries.items():
        pot = f"{entry.row}: {place.name} {cell}"
        # With an accession column, a row that leaves it blank is only a filled-down treatment or date.
        planted = entry.values["accession"] if "accession" in entry.values else any(entry.values.values())
        if cell not in cells:
            sheet.problems.append(
                f"{pot} does not exist: cells run from A1 to {list(cells)[-1]}. {WRONG_WAY}."
            )
        elif planted and cells[cell] == "label":
            sheet.problems.append(
                f"{pot} holds the tray's label, not a plant. {WRONG_WAY}, with the label at the top right."
            )
        elif planted and cells[cell] == "card":
            sheet.notes.append(f"{pot} lies under the colour card, so it is not measured.")
