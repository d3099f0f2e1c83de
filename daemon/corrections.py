"""What people tell the chamber: which experiment runs when, and which tray is which."""

import json
from collections.abc import Sequence
from datetime import date, datetime

import numpy as np

from chamberctl.daemon.sheet.names import fitting_trays
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.experiments import DEFAULT_EXPERIMENT, sowing_of
from chamberctl.daemon.store.linking import relink
from chamberctl.daemon.store.times import start_of
from chamberctl.daemon.store.trays import tray_names
from chamberctl.daemon.store.trays_seen import TraySeen, is_unlabelled, trays_seen, unlabelled_name
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.identity_types import possible_turns

MAX_NAME = 100


def start_experiment(
    chamber: Chamber, name: str, day: date, trays: Sequence[str], new: Sequence[str]
) -> None:
    """From that day the trays, or all trays, belong to this experiment. Saying it again moves the day.

    `new` are the whole labels of trays that the camera is yet to see.
    """
    name = _checked(name)
    with chamber.transaction():
        if ended := chamber.value("SELECT ended_on FROM experiments WHERE name = ?", [name]):
            raise ChamberError(f"The experiment {name} ended on {ended}. Give the new one another name.")
        names = [_stable_name(_one_tray(chamber, text)) for text in trays]
        chamber.db.execute("INSERT OR IGNORE INTO experiments (name) VALUES (?)", [name])
        earliest = day
        named: list[str | None] = [*names, *map(_checked, new)]
        for tray in named or [None]:
            said = "FROM sowings WHERE experiment = ? AND tray IS ?"
            if before := chamber.value(f"SELECT min(day) {said}", [name, tray]):
                earliest = min(earliest, date.fromisoformat(before))
            chamber.db.execute(f"DELETE {said}", [name, tray])
            chamber.insert("sowings", {"experiment": name, "tray": tray, "day": day.isoformat()})
        _carry_sheet_over(chamber, name, day)
        relink(chamber, start_of(earliest, chamber.zone))


def end_experiment(chamber: Chamber, name: str | None, day: date) -> str:
    """That day is its last. Without a name, the one experiment that is running. Returns its name."""
    with chamber.transaction():
        if name is None:
            names = [tray_names(tray.id, tray.name) for tray in trays_seen(chamber)] or [()]
            running = sorted(filter(None, {sowing_of(chamber, tray, day).experiment for tray in names}))
            if len(running) != 1:
                raise ChamberError(
                    f"Name the experiment to end. Running on {day}: {', '.join(running) or 'none'}."
                )
            (name,) = running
        known = chamber.row("SELECT ended_on FROM experiments WHERE name = ?", [name])
        if known is None:
            raise ChamberError(f"There is no experiment {name}. `chamberctl experiment list` shows them.")
        began = chamber.value("SELECT min(day) FROM sowings WHERE experiment = ?", [name])
        if began and day.isoformat() < began:
            raise ChamberError(f"The experiment {name} began on {began}, so it cannot end on {day}.")
        chamber.db.execute("UPDATE experiments SET ended_on = ? WHERE name = ?", [day.isoformat(), name])
        relink(chamber, start_of(min(day, date.fromisoformat(known[0] or str(day))), chamber.zone))
    return name


def assign_tray(chamber: Chamber, position: int, text: str, day: date, turns: int, *, new: bool) -> str:
    """Say which tray stands at a position of that day's photo. Tracking goes on from there.

    Of several photos in the day, it is the first with that tray in doubt, else the first.
    """
    with chamber.transaction():
        seen = chamber.row(
            "SELECT o.frame_id, o.time, s.centres FROM tray_observations o "
            "JOIN tray_sightings s ON s.id = o.tray_sighting_id "
            "WHERE o.day = ? AND o.position = ? ORDER BY o.doubt IS NULL, o.time",
            [day.isoformat(), position],
        )
        if seen is None:
            raise ChamberError(
                f"No photo of {day} shows a tray at position {position}. See `chamberctl trays list`."
            )
        centres = np.array(json.loads(seen["centres"]))
        if turns not in possible_turns(centres.shape[:2]):
            raise ChamberError("Only a square tray can be a quarter turn out. Use --turned, or neither.")
        if new and (clash := [tray for tray in trays_seen(chamber) if tray.name == text]):
            raise ChamberError(
                f"There is already a tray {clash[0].name}. Leave out --new, or rename this one."
            )
        if new and is_unlabelled(text):
            raise ChamberError(f"Names like {text} are given out by chamberctl. Choose another.")
        name = _checked(text) if new else _stable_name(_one_tray(chamber, text))
        x, y = centres.mean(axis=(0, 1)).tolist()
        record = {"frame_id": seen["frame_id"], "x": x, "y": y, "tray": name, "turns": turns}
        chamber.insert("assignments", record)
        relink(chamber, datetime.fromisoformat(seen["time"]))
        assigned: str = chamber.value(
            "SELECT tray FROM tray_observations WHERE frame_id = ? AND position = ?",
            [seen["frame_id"], position],
        )
    return assigned


def _checked(text: str) -> str:
    name = text.strip()
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise ChamberError(f"A name must have 1 to {MAX_NAME} printable characters.")
    return name


def _one_tray(chamber: Chamber, text: str) -> TraySeen:
    trays = trays_seen(chamber)
    fitting = fitting_trays(text.strip(), trays)
    if len(fitting) == 1:
        return fitting[0]
    names = ", ".join(tray.name for tray in fitting or trays)
    if fitting:
        raise ChamberError(f"{text} fits several trays: {names}. Give the whole label.")
    raise ChamberError(f"No tray is called {text}. Known are: {names or 'none'}. For another, use --new.")


def _stable_name(tray: TraySeen) -> str:
    """A name that linking knows the tray by on every day, also before its label was first read."""
    return unlabelled_name(tray.id) if tray.was_unlabelled else tray.name


def _carry_sheet_over(chamber: Chamber, name: str, day: date) -> None:
    """A sheet imported before the first `experiment start` describes that experiment, not an earlier one.

    That is so unless the tray had plants before the day. Soil and lids do not count.
    """
    for table in ("sheet", "events"):
        for (tray,) in chamber.rows(
            f"SELECT DISTINCT tray FROM {table} WHERE experiment = ?", [DEFAULT_EXPERIMENT]
        ):
            ids = [seen.id for seen in trays_seen(chamber) if tray in tray_names(seen.id, seen.name)]
            names = tray_names(ids[0], tray) if ids else (tray,)
            grown_before = ids and chamber.row(
                "SELECT 1 FROM observations WHERE tray_id = ? AND day < ? AND holds = 'plant'",
                [ids[0], str(day)],
            )
            if sowing_of(chamber, names, day).experiment == name and not grown_before:
                chamber.db.execute(
                    f"UPDATE OR IGNORE {table} SET experiment = ? WHERE experiment = ? AND tray = ?",
                    [name, DEFAULT_EXPERIMENT, tray],
                )
