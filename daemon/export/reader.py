"""Read the pots of a photo from the `observations` view, fast enough for a million rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from chamberctl.daemon.export.selection import Part

_OF_THE_TRAY = ("experiment", "tray", "position")
_LASTING = ("plant", "accession", "extra", "sown_on", "excluded", "event", "event_day", "event_reason")
"""The same in every photo of a pot until its tray is renamed or sown anew, or an event falls due."""


@dataclass(frozen=True)
class Batch:
    """One photo's rows. Whole columns go through C loops, several times faster than rows through Python."""

    columns: dict[str, Sequence[Any]]
    traits: list[tuple[float | None, ...]]
    """Row by row, as they are written."""

    def __getitem__(self, name: str) -> Sequence[Any]:
        return self.columns[name]


class Reader:
    """The sheet and the events cost a third of a row, so they are read once a tray, not once a photo."""

    def __init__(self, traits: Sequence[str], also: Sequence[str]) -> None:
        self._names = ("cell", "holds", "flags", "missing", *also)
        self._sql = _select([*self._names, *traits])
        self._lasting: dict[object, tuple[object, list[tuple[Any, ...]]]] = {}

    def read(self, part: Part) -> Batch:
        chamber, day = part.chamber, part.photo["day"]
        last_event = chamber.value("SELECT max(day) FROM events WHERE day <= ?", [day])
        columns: dict[str, Any] = defaultdict(list)
        rows: list[tuple[Any, ...]] = []
        lasting: list[tuple[Any, ...]] = []
        for tray in part.trays:
            sighting = [tray["tray_sighting_id"]]
            pots = sorted(chamber.connection.execute(self._sql, sighting))
            key = chamber, tray["tray_id"]
            state = tray["experiment"], tray["tray"], tray["sown_on"], last_event, [pot[0] for pot in pots]
            if key not in self._lasting or self._lasting[key][0] != state:
                found = sorted(chamber.connection.execute(_select(["cell", *_LASTING]), sighting))
                self._lasting[key] = state, [pot[1:] for pot in found]
            rows += pots
            lasting += self._lasting[key][1]
            for name in _OF_THE_TRAY:
                columns[name] += [tray[name]] * len(pots)
        # The rows go on with the traits, and a photo may hold no pot at all.
        columns.update(zip(self._names, zip(*rows, strict=True), strict=False))
        columns.update(zip(_LASTING, zip(*lasting, strict=True), strict=False))
        ages = {sown: _days(sown, day) for sown in set(columns["sown_on"])}
        columns["days_after_sowing"] = list(map(ages.get, columns["sown_on"]))
        return Batch(columns, [row[len(self._names) :] for row in rows])


def _select(names: Sequence[str]) -> str:
    return f"SELECT {', '.join(names)} FROM observations WHERE tray_sighting_id = ?"


def _days(sown_on: str | None, day: str) -> int | None:
    return (date.fromisoformat(day) - date.fromisoformat(sown_on)).days if sown_on else None
