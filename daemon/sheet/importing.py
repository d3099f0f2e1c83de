"""Bring the stored plant sheet into line with a file, wholly or not at all."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from chamberctl.daemon.accession.installed import accession_folder
from chamberctl.daemon.alerts.rules import review
from chamberctl.daemon.sheet.dates import Order
from chamberctl.daemon.sheet.entries import Entry, Sheet, read_sheet
from chamberctl.daemon.sheet.layout import check_experiment, tray_cells
from chamberctl.daemon.sheet.names import cell_order, spelling
from chamberctl.daemon.sheet.placing import Place, place_entries
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.linking import relink
from chamberctl.daemon.store.trays_seen import trays_seen

Values = Mapping[str, str]
LISTED_TRAYS = 30


@dataclass(frozen=True)
class Change:
    place: Place
    cell: str
    before: Values
    after: Values

    @property
    def kind(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "changed" if self.before and self.after else "added" if self.after else "removed"

    def __str__(self) -> str:
        parts = []
        for name in {**self.before, **self.after}:
            old, new = self.before.get(name, "(none)"), self.after.get(name, "(none)")
            if old != new:
                parts.append(f"{name} {old} -> {new}" if self.before else f"{name} {new}")
        return f"{self.kind} {self.place.name} {self.cell}: {', '.join(parts)}"


@dataclass(frozen=True)
class Outcome:
    changes: list[Change]
    notes: list[str]

    @property
    def summary(self) -> str:
        counts = Counter(change.kind for change in self.changes)
        experiments = ", ".join(sorted({change.place.experiment for change in self.changes})) or "none"
        tally = ", ".join(f"{counts[kind]} {kind}" for kind in ("added", "changed", "removed", "unchanged"))
        return f"Pots: {tally}. Experiment: {experiments}."


def import_sheet(
    chamber: Chamber,
    path: Path,
    *,
    experiment: str | None = None,
    order: Order | None = None,
    replace: bool = False,
    dry_run: bool = False,
) -> Outcome:
    """Pots and columns that the file lacks stay as they are, unless `replace`. A blank clears a value."""
    sheet = read_sheet(path, order)
    with chamber.transaction():
        check_experiment(chamber, experiment)
        placed = place_entries(chamber, sheet, experiment)
        sheet.refuse_if_problems()
        if replace:
            placed |= {place: {} for place in _unlisted(chamber, placed)}
        changes = [
            change
            for place in sorted(placed, key=lambda place: place.name)
            for change in _changes(chamber, place, placed[place], replace)
        ]
        notes = [*sheet.notes, *_tray_notes(chamber, changes), *_experiment_note(sheet, changes)]
        if not dry_run:
            _store(chamber, changes)
    return Outcome(changes, notes)


def stored_values(row: sqlite3.Row) -> dict[str, str]:
    values = {"accession": row["accession"], "sown_on": row["sown_on"], **json.loads(row["extra"])}
    return {name: value for name, value in values.items() if value}


def stored_pots(chamber: Chamber, place: Place) -> dict[str, dict[str, str]]:
    """By cell. Rows under the tray's label outrank those under tray-<id>."""
    sql = "SELECT * FROM sheet WHERE experiment = ? AND tray IN (?, ?) ORDER BY tray = ?"
    return {
        row["cell"]: stored_values(row)
        for row in chamber.query(sql, [place.experiment, *place.aliases, place.name])
    }


def _changes(chamber: Chamber, place: Place, entries: Mapping[str, Entry], replace: bool) -> Iterator[Change]:
    stored = stored_pots(chamber, place)
    for cell in sorted({*entries, *(stored if replace else ())}, key=cell_order):
        before, entry = stored.get(cell, {}), entries.get(cell)
        merged = {} if entry is None or entry.no_plant else {**({} if replace else before), **entry.values}
        after = {name: value for name, value in merged.items() if value}
        if before or after:
            yield Change(place, cell, before, after)


def _unlisted(chamber: Chamber, placed: Mapping[Place, object]) -> Iterator[Place]:
    for experiment in {place.experiment for place in placed}:
        listed = {name for place in placed if place.experiment == experiment for name in place.aliases}
        for (name,) in chamber.rows("SELECT DISTINCT tray FROM sheet WHERE experiment = ?", [experiment]):
            if name not in listed:
                yield Place(experiment, name, None)


def _store(chamber: Chamber, changes: list[Change]) -> None:
    for change in changes:
        if change.kind == "unchanged":
            continue
        place, extra = change.place, dict(change.after)
        pot = [place.experiment, change.cell, *place.aliases]
        chamber.connection.execute(
            "DELETE FROM sheet WHERE experiment = ? AND cell = ? AND tray IN (?, ?)", pot
        )
        if extra:
            known = extra.pop("accession", None), extra.pop("sown_on", None)
            chamber.connection.execute(
                "INSERT INTO sheet (experiment, cell, tray, accession, sown_on, extra) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                [*pot[:3], *known, json.dumps(extra, ensure_ascii=False)],
            )
    aged = any(c.place.seen and c.before.get("sown_on") != c.after.get("sown_on") for c in changes)
    if aged and accession_folder(chamber):
        relink(chamber, None)  # The accession model is told each plant's age.
    review(chamber)


def _tray_notes(chamber: Chamber, changes: list[Change]) -> Iterator[str]:
    places = dict.fromkeys(change.place for change in changes if change.after)
    if unseen := [place.name for place in places if not place.seen]:
        yield f"Kept, though this camera has not seen them: {_listed(unseen)}."
    experiments = {None, *(place.experiment for place in places)}
    listed = {place.seen.id for place in places if place.seen}
    sql = "SELECT 1 FROM sheet WHERE experiment = ? AND tray = ?"
    absent = [
        tray.name
        for tray in trays_seen(chamber)
        if tray.id not in listed
        and tray.experiment in experiments
        and not chamber.row(sql, [tray.experiment, tray.name])
    ]
    if absent:
        yield f"Seen by this camera, and not in the sheet: {_listed(absent)}."
    for place in places:
        if place.seen:
            named = {change.cell for change in changes if change.place is place and change.after}
            named |= stored_pots(chamber, place).keys()
            cells = tray_cells(chamber, place.seen)
            if strays := [cell for cell, holds in cells.items() if holds == "plant" and cell not in named]:
                yield f"{place.name} has plants that the sheet does not name: {', '.join(strays)}."


def _experiment_note(sheet: Sheet, changes: list[Change]) -> Iterator[str]:
    used = {spelling(change.place.experiment) for change in changes}
    written = {entry.values.get("experiment", "") for entry in sheet.entries} - {""}
    if others := sorted(name for name in written if spelling(name) not in used):
        yield f"The column experiment ({_listed(others)}) is only kept as text. Use --experiment."


def _listed(names: list[str]) -> str:
    more = len(names) - LISTED_TRAYS
    return ", ".join(names[:LISTED_TRAYS]) + (f" and {more} more" if more > 0 else "")
