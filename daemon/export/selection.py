"""Which photos and trays of one or more chambers an export or a report covers."""

import heapq
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import repeat

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.daily import lit_photos
from chamberctl.daemon.store.trays_seen import is_unlabelled
from chamberctl.models.errors import ChamberError


@dataclass(frozen=True)
class Selection:
    experiment: str | None = None
    first: date = date.min
    last: date = date.max
    daily: bool = False
    """Each tray once a day, from the lit photo nearest noon that shows it."""

    @property
    def days(self) -> tuple[str, str]:
        return self.first.isoformat(), self.last.isoformat()


@dataclass(frozen=True)
class Part:
    """The chosen trays of one photo, as rows of the `photos` and `tray_observations` views."""

    chamber: Chamber
    photo: sqlite3.Row
    trays: list[sqlite3.Row]

    def count_pots(self, tray: sqlite3.Row) -> int:
        sql = "SELECT count(*) FROM observations WHERE tray_sighting_id = ?"
        return int(self.chamber.value(sql, [tray["tray_sighting_id"]]))


def check_selection(chambers: Sequence[Chamber], selection: Selection) -> None:
    names = [chamber.name for chamber in chambers]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise ChamberError(
            f"Two of the folders are both named {twice[0]}, so their rows could not be told apart. "
            "Give each folder once, with its own `name` in chamber.toml."
        )
    if selection.first > selection.last:
        raise ChamberError(f"--from {selection.first} is after --to {selection.last}. Swap them.")
    known = {row["name"] for chamber in chambers for row in chamber.query("SELECT name FROM experiments")}
    if selection.experiment is not None and selection.experiment not in known:
        raise ChamberError(
            f"There is no experiment {selection.experiment!r}. Choose from: {', '.join(sorted(known))}."
        )


def selected_parts(chambers: Sequence[Chamber], selection: Selection) -> Iterator[Part]:
    """In time order, holding no more than a day in memory."""
    if selection.daily:
        for day in selected_days(chambers, selection):
            yield from _parts_of_day(chambers, day, selection)
        return
    sql = "SELECT * FROM photos WHERE +day BETWEEN ? AND ? AND analysis_id IS NOT NULL ORDER BY time, sha256"
    streams = [zip(repeat(chamber), chamber.query(sql, selection.days)) for chamber in chambers]
    for chamber, photo in heapq.merge(*streams, key=lambda pair: pair[1]["time"]):
        if trays := _trays(chamber, photo, selection):
            yield Part(chamber, photo, trays)


def selected_days(chambers: Sequence[Chamber], selection: Selection) -> list[str]:
    sql = "SELECT DISTINCT day FROM frames WHERE day BETWEEN ? AND ?"
    return sorted({row["day"] for chamber in chambers for row in chamber.query(sql, selection.days)})


def _trays(chamber: Chamber, photo: sqlite3.Row, selection: Selection) -> list[sqlite3.Row]:
    return chamber.rows(
        "SELECT * FROM tray_observations WHERE frame_id = ? AND experiment IS coalesce(?, experiment) "
        "ORDER BY tray IS NULL, tray, position",
        [photo["frame_id"], selection.experiment],
    )


def _parts_of_day(chambers: Sequence[Chamber], day: str, selection: Selection) -> list[Part]:
    photos = [(chamber, photo) for chamber in chambers for photo in lit_photos(chamber, day)]
    parts: list[Part] = []
    taken: set[tuple[str | None, str]] = set()
    for chamber, photo in sorted(photos, key=lambda pair: pair[1]["from_noon_s"]):
        is_first = all(part.chamber is not chamber for part in parts)
        trays = []
        for tray in _trays(chamber, photo, selection):
            # A label is the same tray under any camera. A tray in doubt has no name to be counted by.
            name = tray["tray"]
            key = (chamber.name if name and is_unlabelled(name) else None, name)
            if is_first if name is None else key not in taken:
                taken.add(key)
                trays.append(tray)
        if trays:
            parts.append(Part(chamber, photo, trays))
    return sorted(parts, key=lambda part: part.photo["time"])
