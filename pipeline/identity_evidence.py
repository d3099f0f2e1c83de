"""Everything that speaks for or against a seen tray being a known one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from chamberctl.pipeline.fingerprint import Look, unpack
from chamberctl.pipeline.identity_types import KnownTray, SeenTray, possible_turns, turn_cell
from chamberctl.pipeline.likeness import FEWEST_CELLS, Tiles, likeness

SURE = 7.0
"""Likeness that names a tray on its own. Different real trays reach 4."""
LIKELY = 5.0
"""Likeness that confirms a label or a place."""
UNLIKE = 3.0
"""Below this, sightings that ought to match are of different trays."""
MARGIN = 3.0
"""By how much a likeness must beat its rivals."""

_FRESH = timedelta(days=7, hours=12)
"""Soil and leaves stay recognisable at least this long."""
_SOWING = timedelta(days=60)
"""Plants seen this far apart are not taken for one sowing on the strength of their place."""
_RETIRED = timedelta(days=30)
"""A tray that has been away this long is looked for by its label only."""
_MOST_ABSENT = 24
"""Absent trays compared by image: three chambers' worth in rotation. This keeps the cost flat."""
_GROWN_COVER = 0.02
"""Mean share of a cell. Smaller seedlings can be lost to a lid or to the segmenter."""
_SHRUNK = 0.2
"""Thinning leaves a third of the foliage; a harvest or a new sowing leaves less than this."""
_PLACE = 0.4
"""Share of its own width and height that a tray may move by and still be in its place."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """The claim that one seen tray, turned so, is one known tray."""

    position: int
    tray: KnownTray
    turns: int
    score: float
    slipped: bool
    """It matches, but with the grid a row or a column off."""
    same_label: bool
    other_label: bool
    """Both have a label, and they differ."""
    label_cell_fits: bool | None
    in_place: bool
    missed: bool
    """The known tray was not linked in the frame before."""
    gap: timedelta
    comparable: bool
    """Were it the same tray, the images would match."""
    planted: bool
    """Both sightings show grown plants."""
    replanted: bool
    """The later sighting cannot show the earlier one's plants."""

    @property
    def stayed(self) -> bool:
        return self.in_place and self.turns == self.tray.turns and self.label_cell_fits is not False


def pairings(
    seen: Sequence[SeenTray], known: Sequence[KnownTray], time: datetime, pitch_px: float
) -> list[Pairing]:
    """Every way in which a seen tray could be a known one."""
    if not known:
        return []
    # The calibration photo may be later than every frame so far; it then stands in for the frame before.
    times = [tray.last_seen for tray in known]
    previous = max((last for last in times if last <= time), default=min(times))
    looks = [unpack(tray.fingerprint) for tray in seen]
    views = [
        (position, turns, Tiles(looks[position].turned(turns)))
        for position, tray in enumerate(seen)
        for turns in possible_turns(tray.shape)
    ]
    found = []
    for tray in _candidates(known, {tray.label for tray in seen}, previous):
        before = Tiles(unpack(tray.last.fingerprint).turned(tray.turns))
        gap, missed = abs(time - tray.last_seen), tray.last_seen != previous
        for position, turns, view in views:
            now = seen[position]
            if now.shape != tray.last.shape:
                continue
            alike = likeness(view, before)
            looks_in_order = (before.look, view.look) if tray.last_seen <= time else (view.look, before.look)
            earlier, later = (float(look.cover.mean()) for look in looks_in_order)
            labelled = now.label is not None and tray.label is not None
            found.append(
                Pairing(
                    position,
                    tray,
                    turns,
                    alike.score,
                    slipped=alike.slipped >= max(SURE, alike.score + MARGIN),
                    same_label=labelled and now.label == tray.label,
                    other_label=labelled and now.label != tray.label,
                    label_cell_fits=_label_cell_fits(now, turns, tray),
                    in_place=_in_place(now, tray.last, pitch_px),
                    missed=missed,
                    gap=gap,
                    comparable=gap <= _FRESH and _open(view.look) and _open(before.look),
                    planted=min(earlier, later) >= _GROWN_COVER,
                    replanted=earlier >= _GROWN_COVER and (later < _SHRUNK * earlier or gap > _SOWING),
                )
            )
    return found


def _candidates(known: Sequence[KnownTray], labels: set[str | None], previous: datetime) -> list[KnownTray]:
    """The trays of the frame before, the last few to leave, and those whose label is in this frame."""
    absent = [tray for tray in known if timedelta() < abs(previous - tray.last_seen) <= _RETIRED]
    absent.sort(key=lambda tray: (abs(previous - tray.last_seen), tray.id))
    recent = {tray.id for tray in absent[:_MOST_ABSENT]}
    latest_wearer = {
        tray.label: tray.id for tray in sorted(known, key=lambda tray: (tray.last_seen, tray.id))
    }
    named = {latest_wearer.get(label) for label in labels - {None}}
    chosen = [tray for tray in known if tray.last_seen == previous or tray.id in recent or tray.id in named]
    return sorted(chosen, key=lambda tray: tray.id)


def _open(look: Look) -> bool:
    """Whether enough cells are in plain view for a match to be certain to show."""
    return int((~look.hidden).sum()) >= max(2 * FEWEST_CELLS, 0.75 * look.hidden.size)


def _in_place(now: SeenTray, before: SeenTray, pitch_px: float) -> bool:
    move = np.abs(now.centres.mean(axis=(0, 1)) - before.centres.mean(axis=(0, 1)))
    return bool((move < _PLACE * (np.ptp(now.centres, axis=(0, 1)) + pitch_px)).all())


def _label_cell_fits(now: SeenTray, turns: int, tray: KnownTray) -> bool | None:
    if now.label_cell is None or tray.last.label_cell is None:
        return None
    return turn_cell(now.shape, now.label_cell, turns) == turn_cell(
        now.shape, tray.last.label_cell, tray.turns
    )
