"""Name a linked tray's cells and carry each plant's track forward."""

import json
import sqlite3
from collections.abc import Collection
from datetime import datetime, timedelta

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp
from chamberctl.daemon.store.trays import tray_names
from chamberctl.pipeline.growth import GROWTH_INTERVAL_DAYS, Reading, Track, follow, was_emptied
from chamberctl.pipeline.identity_types import cell_names
from chamberctl.pipeline.leaf_filter import LeafState


def link_plants(
    chamber: Chamber,
    frame: sqlite3.Row,
    tray_sighting_id: int,
    shape: tuple[int, int],
    strangers: Collection[int],
) -> None:
    """`strangers` are the places whose pots look nothing like last time."""
    (link,) = chamber.rows("SELECT * FROM tray_links WHERE tray_sighting_id = ?", [tray_sighting_id])
    cells = chamber.rows(
        "SELECT id, place, holds, area_px, plant_count, leaf_count, leaf_count_sd FROM measurements "
        "WHERE tray_sighting_id = ? ORDER BY place",
        [tray_sighting_id],
    )
    names = cell_names(shape, link["turns"])
    time = datetime.fromisoformat(frame["time"])
    day_number = time.timestamp() / timedelta(days=1).total_seconds()
    readings = [None if link["doubt"] else _reading(cell, day_number, frame["pitch_px"]) for cell in cells]

    tracks, last_time = _tracks(chamber, link, time)
    earlier, _ = _tracks(chamber, link, time - timedelta(days=GROWTH_INTERVAL_DAYS))
    if last_time:
        for name in _restarted(chamber, link, last_time, frame["day"]):
            tracks.pop(name, None)
    if was_emptied([tracks.get(name) for name in names], readings):
        chamber.db.execute(
            "UPDATE tray_links SET flags = 'tray_emptied' WHERE tray_sighting_id = ?", [tray_sighting_id]
        )
        tracks = {}

    for cell, name, reading in zip(cells, names, readings, strict=True):
        growth = follow(reading, tracks.get(name), earlier.get(name))
        abrupt = growth.abrupt or (name in tracks and cell["place"] in strangers)
        record = {
            "measurement_id": cell["id"],
            "tray_sighting_id": tray_sighting_id,
            "cell": name,
            "flags": "abrupt_change" if abrupt else "",
            "relative_growth_rate": _rounded(growth.relative_growth_rate, 5),
            "leaf_count_steady": _rounded(growth.leaf_count_steady, 2),
            "leaf_emergence_rate": _rounded(growth.leaf_emergence_rate, 3),
            "track": growth.track and json.dumps(growth.track, separators=(",", ":")),
        }
        chamber.insert("links", record)


def _reading(cell: sqlite3.Row, time: float, pitch_px: float) -> Reading | None:
    if cell["holds"] == "plant":
        size = cell["area_px"] / pitch_px**2
        return Reading(time, size, cell["plant_count"], cell["leaf_count"], cell["leaf_count_sd"])
    return Reading(time, 0.0) if cell["holds"] == "empty" else None


def _tracks(chamber: Chamber, link: sqlite3.Row, until: datetime) -> tuple[dict[str, Track], datetime | None]:
    """By cell, from the tray's last link up to then, and that link's time. Nothing crosses a sowing."""
    last = chamber.row(
        "SELECT * FROM tray_links WHERE tray_id = ? AND time <= ? AND tray_sighting_id != ? "
        "ORDER BY time DESC, step DESC LIMIT 1",
        [link["tray_id"], stamp(until), link["tray_sighting_id"]],
    )
    if last is None or (last["experiment"], last["sown_on"]) != (link["experiment"], link["sown_on"]):
        return {}, None
    rows = chamber.rows(
        "SELECT cell, track FROM links WHERE tray_sighting_id = ? AND track IS NOT NULL",
        [last["tray_sighting_id"]],
    )
    return {cell: _parse(track) for cell, track in rows}, datetime.fromisoformat(last["time"])


def _restarted(chamber: Chamber, link: sqlite3.Row, last_time: datetime, day: str) -> list[str]:
    """The cells that someone thinned, harvested or replanted since the tray was last seen."""
    names = tray_names(link["tray_id"], link["label"])
    rows = chamber.rows(
        "SELECT cell FROM events WHERE day > ? AND day <= ? AND experiment = ? AND tray IN (?, ?) "
        "AND kind != 'excluded'",
        [last_time.astimezone(chamber.zone).date().isoformat(), day, link["experiment"], names[0], names[-1]],
    )
    return [row["cell"] for row in rows]


def _parse(text: str) -> Track:
    since, latest, plant, leaves = json.loads(text)
    return Track(since, Reading(*latest), plant and Reading(*plant), leaves and LeafState(*leaves))


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
