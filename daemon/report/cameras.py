"""Each camera in the report: which photos are shown, where the pots are, and the photos' quality."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import count

from chamberctl.daemon.export.table import Table
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.daily import daily_photo

MAX_PICTURES = 64
"""In the whole report. It is their bytes that decide how soon it opens."""
FULL_PICTURES = 24
"""With no more than this many, all are kept at the previews' own size."""
RECENT_DAYS = 7


@dataclass(frozen=True)
class Shown:
    photo: sqlite3.Row
    small: bool


def daily_photos_of(table: Table, chamber: Chamber, days: Sequence[str]) -> list[sqlite3.Row]:
    photos = filter(None, (daily_photo(chamber, day) for day in days))
    if table.selection.experiment is None:
        return list(photos)
    sql = "SELECT 1 FROM tray_observations WHERE frame_id = ? AND experiment = ?"
    return [photo for photo in photos if chamber.row(sql, [photo["frame_id"], table.selection.experiment])]


def shown_photos(chamber: Chamber, photos: Sequence[sqlite3.Row], cameras: int) -> list[Shown]:
    """The last week and every nth day before it. Counting from a fixed date keeps the cache of use."""
    room = max(MAX_PICTURES // cameras, RECENT_DAYS + 1)
    stored = [photo for photo in photos if (chamber.folder / photo["preview"]).exists()]
    older, recent = stored[:-RECENT_DAYS], stored[-RECENT_DAYS:]
    thinned = ([p for p in older if date.fromisoformat(p["day"]).toordinal() % n == 0] for n in count(1))
    chosen = next(kept for kept in thinned if len(kept) + len(recent) <= room) + recent
    many = len(chosen) * cameras > FULL_PICTURES
    return [Shown(photo, many and photo is not chosen[-1]) for photo in chosen]


def camera_data(
    chamber: Chamber, photos: Sequence[sqlite3.Row], shown: Sequence[Shown], days: Sequence[str]
) -> dict[str, object]:
    measures = ("brightness", "sharpness", "delta_e_before", "delta_e_after")
    sql = "SELECT count(*) FROM observations WHERE frame_id = ? AND holds = 'plant'"
    return {
        "name": chamber.name,
        "photos": [
            {
                "day": days.index(item.photo["day"]),
                "time": f"{datetime.fromisoformat(item.photo['time']).astimezone(chamber.zone):%H:%M}",
            }
            for item in shown
        ],
        "quality": {
            "days": [days.index(photo["day"]) for photo in photos],
            "plants": [chamber.value(sql, [photo["frame_id"]]) for photo in photos],
            **{name: [photo[name] for photo in photos] for name in measures},
        },
    }


def pots_in(table: Table, chamber: Chamber, photo: sqlite3.Row) -> Iterator[tuple[object, ...]]:
    """Read afresh for each report, since a correction renames pots. photo.js names the fields."""
    for row in chamber.query(
        "SELECT o.plant, o.tray, o.position, m.place, o.cell, o.holds, o.plane_x, o.plane_y, "
        "m.mask_x, m.mask_y FROM observations o JOIN measurements m ON m.id = o.measurement_id "
        "WHERE o.frame_id = ?",
        [photo["frame_id"]],
    ):
        plant, tray, *what, x, y, mask_x, mask_y = row
        yield table.plant_id(chamber, tray, plant), tray, *what, round(x), round(y), mask_x, mask_y
