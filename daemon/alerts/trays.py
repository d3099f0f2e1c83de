"""Rules about whole trays: in doubt, missing, emptied."""

import sqlite3
from collections.abc import Iterator, Sequence

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.alerts.history import Pot, days_between, shifted
from chamberctl.daemon.alerts.photos import Photos
from chamberctl.daemon.store.chamber import Chamber

MISSING_FOR_DAYS = 7
"""After this long a tray has left for good, to another camera or the bin."""
EMPTIED_SHARE = 0.5
"""Of the tray's foliage on the day before. More than this, and the flag came from one odd photo."""


def trays_in_doubt(chamber: Chamber, photos: Photos) -> Iterator[Alert]:
    sql = "SELECT position, doubt FROM tray_observations WHERE frame_id = ? AND tray_id IS NULL"
    for position, doubt in chamber.rows(sql, [photos[0]["frame_id"]]):
        day = photos[0]["day"]
        for photo in photos[1:]:
            if not chamber.row(f"{sql} AND position = ?", [photo["frame_id"], position]):
                break
            day = photo["day"]
        yield Alert(
            f"tray_in_doubt-{position}",
            "tray_in_doubt",
            f"The tray in position {position} has not been identified since {day}, "
            f"so its rows have no tray. {doubt}",
            f"Say which it is: `chamberctl trays assign {position} TRAY --date {day}`, with `--turned` if it "
            "stands the other way round.",
        )


def trays_missing(chamber: Chamber, photo: sqlite3.Row, pots: Sequence[Pot]) -> Iterator[Alert]:
    """Trays with pots still in the experiment that no photo of the day shows."""
    growing = {pot.tray_id: pot.tray for pot in pots if pot.in_use}
    for tray_id, name in growing.items():
        last = chamber.value("SELECT max(time) FROM tray_links WHERE tray_id = ?", [tray_id])
        day = chamber.value("SELECT day FROM frames WHERE time = ?", [last])
        if 0 < days_between(day, photo["day"]) <= MISSING_FOR_DAYS:
            yield Alert(
                f"tray_missing-{name}",
                "tray_missing",
                f"Tray {name} is missing from the photos. It was last seen on {day}.",
                "Put it back with all its pots in view, or mark its plants harvested.",
            )


def emptied_trays(chamber: Chamber, photos: Photos, pots: Sequence[Pot]) -> dict[int, str]:
    """The day on which each tray's plants vanished, where no event and no new experiment explains it."""
    flagged = chamber.rows(
        "SELECT k.tray_id, k.experiment, k.time, f.day FROM tray_links k JOIN frames f ON f.time = k.time "
        "WHERE instr(k.flags, 'tray_emptied') AND k.time BETWEEN ? AND ? "
        "GROUP BY k.tray_id, f.day ORDER BY f.day",
        [photos[-1]["time"], photos[0]["time"]],
    )
    emptied: dict[int, str] = {}
    for tray_id, experiment, time, day in flagged:
        own = [pot for pot in pots if pot.tray_id == tray_id and pot.experiment == experiment]
        recently = shifted(day, -2)
        marked = sum(pot.finished or pot.last_marked("thinned", "replaced") >= recently for pot in own)
        planted = sum(any(sighting.holds == "plant" for sighting in pot.seen) for pot in own)
        if not own or marked * 2 > planted > 0 or marked == len(own):
            continue
        before = [photo for photo in photos if photo["time"] < time][:1]
        after = [photo for photo in photos if photo["time"] >= time][-2:]
        was = max((_foliage(chamber, photo, tray_id) for photo in before), default=0)
        if not was or all(_foliage(chamber, photo, tray_id) < EMPTIED_SHARE * was for photo in after):
            emptied.setdefault(tray_id, day)
    return emptied


def emptied_alert(emptied: dict[int, str], pots: Sequence[Pot]) -> Alert:
    names = ", ".join(sorted({pot.tray for pot in pots if pot.tray_id in emptied}))
    day = min(emptied.values())
    return Alert(
        "tray_emptied",
        "tray_emptied",
        f"All plants vanished or shrank at once on {day} in: {names}. Did a new experiment begin?",
        f"If so, `chamberctl experiment start NAME --date {day}` keeps the two apart. After a harvest, "
        f"`chamberctl plants mark TRAY all harvested --date {day}` or `chamberctl experiment end`.",
    )


def _foliage(chamber: Chamber, photo: sqlite3.Row, tray_id: int) -> float:
    sql = "SELECT total(area_px) FROM observations WHERE frame_id = ? AND tray_id = ?"
    return float(chamber.value(sql, [photo["frame_id"], tray_id]))
