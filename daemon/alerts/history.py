"""The recent past that the rules judge: a photo a day, and what each pot held in it.

The amount read is fixed, so a review costs the same however long the chamber has run.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.daily import daily_photo, noon
from chamberctl.daemon.store.trays_seen import unlabelled_name

PHOTO_DAYS = 30
"""Days with photos that the camera and tray rules look back over."""
POT_PHOTOS = (0, 1, 2, 3, 4, 6, 10, 17, 29)
"""Which of those, newest first, the plant rules read: the old ones only tell 'gone' from 'never came up'."""
SLOT_JITTER_S = 900
"""A daily photo comes this much earlier or later than the day before's, with retries."""
NIGHT_FROM_NOON_S = 6 * 3600
"""A chamber's very first photo has nothing to be compared with; before six it may be a night frame."""


class Sighting(NamedTuple):
    """A named tuple, because over a thousand are made after every photo."""

    day: str
    age: float
    """Days before the newest photo."""
    cell_px: float
    """The area of a pot's cell."""
    holds: str
    area_px: int
    plant_count: int
    leaf_count: int | None
    senescent_fraction: float | None
    purple_fraction: float | None
    flags: str


@dataclass(eq=False)
class Pot:
    experiment: str
    tray: str
    tray_id: int
    cell: str
    accession: str | None
    treatment: str | None
    sown_on: str | None
    seen: list[Sighting] = field(default_factory=list)
    """Newest first: the days on which the pot was seen to hold a plant or to be empty."""
    events: list[tuple[str, str]] = field(default_factory=list)
    """(day, kind), oldest first."""

    def last_marked(self, *kinds: str) -> str:
        """The day, or '' for never."""
        return max((day for day, kind in self.events if kind in kinds), default="")

    @property
    def finished(self) -> bool:
        """Harvested or excluded, and not replaced since."""
        fates = [kind for _, kind in self.events if kind != "thinned"]
        return bool(fates) and fates[-1] != "replaced"

    @property
    def in_use(self) -> bool:
        """Holds a plant, or should, or may under its lid."""
        may_hold = not self.seen or any(sighting.holds == "plant" for sighting in self.seen)
        return not self.finished and (may_hold or self.accession is not None)


def daily_photos(chamber: Chamber, newest: sqlite3.Row) -> list[sqlite3.Row]:
    """Newest first. Today counts once no better photo is to be expected, so that dawn is never judged."""
    photos: list[sqlite3.Row] = []
    day = newest["day"]
    for _ in range(PHOTO_DAYS):
        if photo := daily_photo(chamber, day):
            photos.append(photo)
        if (day := chamber.value("SELECT max(day) FROM frames WHERE day < ?", [day])) is None:
            break
    if photos and photos[0]["day"] == newest["day"] and newest["time"] < noon(chamber, newest["day"]):
        if len(photos) > 1:
            early = photos[0]["from_noon_s"] > photos[1]["from_noon_s"] + SLOT_JITTER_S
        else:
            several = chamber.value("SELECT count(*) FROM frames WHERE day = ?", [newest["day"]]) > 1
            early = several or photos[0]["from_noon_s"] > NIGHT_FROM_NOON_S
        return photos[early:]
    return photos


def recent_pots(chamber: Chamber, photos: Sequence[sqlite3.Row]) -> list[Pot]:
    """Every pot in these photos, with its past in the experiment that its tray was last seen in."""
    pots: dict[tuple[int, str], Pot | None] = {}
    for index in sorted({min(index, len(photos) - 1) for index in POT_PHOTOS} if photos else ()):
        photo = photos[index]
        age = days_between(photo["time"], photos[0]["time"])
        cell_px = chamber.value(
            "SELECT pitch_px * pitch_px FROM analyses WHERE id = ?", [photo["analysis_id"]]
        )
        rows = chamber.connection.execute(
            "SELECT experiment, tray_id, cell, holds, area_px, plant_count, leaf_count, senescent_fraction, "
            "purple_fraction, flags, measurement_id FROM observations "
            "WHERE frame_id = ? AND tray_id IS NOT NULL",
            [photo["frame_id"]],
        )
        for experiment, tray_id, cell, holds, *traits, measurement_id in rows.fetchall():
            if (tray_id, cell) not in pots:
                pots[tray_id, cell] = _pot(chamber, measurement_id) if experiment else None
            pot = pots[tray_id, cell]
            if pot and pot.experiment == experiment and holds in ("plant", "empty"):
                pot.seen.append(Sighting(photo["day"], age, cell_px, holds, *traits))
    found = [pot for pot in pots.values() if pot]
    _add_events(chamber, found)
    return found


def days_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)) / timedelta(days=1)


def shifted(day: str, days: int) -> str:
    return (date.fromisoformat(day) + timedelta(days)).isoformat()


def _pot(chamber: Chamber, measurement_id: int) -> Pot:
    sql = "SELECT experiment, tray, tray_id, cell, accession, extra, sown_on FROM observations"
    (row,) = chamber.connection.execute(f"{sql} WHERE measurement_id = ?", [measurement_id])
    experiment, tray, tray_id, cell, accession, extra, sown_on = row
    return Pot(
        experiment, tray, tray_id, cell, accession, json.loads(extra or "{}").get("treatment"), sown_on
    )


def _add_events(chamber: Chamber, pots: Sequence[Pot]) -> None:
    """Events later than the newest photo count too: marking a plant silences it at once."""
    events = defaultdict(list)
    for experiment in {pot.experiment for pot in pots}:
        sql = "SELECT tray, cell, day, id, kind FROM events WHERE experiment = ?"
        for tray, cell, *event in chamber.query(sql, [experiment]):
            events[experiment, tray, cell].append(event)
    for pot in pots:
        names = {pot.tray, unlabelled_name(pot.tray_id)}
        own = sorted(event for name in names for event in events[pot.experiment, name, pot.cell])
        pot.events = [(day, kind) for day, _, kind in own]
        replaced = pot.last_marked("replaced")
        pot.seen = [sighting for sighting in pot.seen if sighting.day > replaced]
