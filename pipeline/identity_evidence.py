"""Everything that speaks for or against a seen tray being a known one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from chamberctl.pipeline.fingerprint import Look, unpack
from chamberctl.pipeline.identity_types import KnownTray, SeenTray, possible_turns, turn_cell
from chamberctl.pipeline.likeness import FEWEST_CELLS, FEWEST_PLANTS, Likeness, Tiles, likeness

SURE = 6.0
"""Likeness that names a tray on its own. Different real trays reach 4.4."""
LIKELY = 5.0
"""Likeness that confirms a label or a place. Below it, sightings that ought to match are of two trays."""
MARGIN = 2.0
"""By how much a likeness must beat its rivals: three times the spread among unrelated trays."""

_SURE_SLIP = 7.0
"""The best of four slips reaches 5 by chance."""
_FRESH = timedelta(days=7, hours=12)
"""Soil and leaves stay plainly recognisable at least this long."""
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


@dataclass(frozen=True)
class Change:
    """What would have happened between two sightings, were they of one tray."""

    gap: timedelta
    comparable: bool
    """The images would match."""
    planted: bool
    """Both show plants in most pots."""
    emptied: bool
    """Its plants, however small, would have gone."""
    replanted: bool
    """The later sighting cannot show the earlier one's plants."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """The claim that one seen tray, turned so, is one known tray."""

    position: int
    seen: SeenTray
    tray: KnownTray
    turns: int
    alike: Likeness
    change: Change
    label_cell_fits: bool | None
    """Whether this turn puts the label where it belongs; None if there is no telling."""
    in_place: bool
    missed: bool
    """The known tray was not linked in the frame before."""

    @property
    def score(self) -> float:
        return self.alike.score

    @property
    def slipped(self) -> bool:
        """It matches, but with the grid a row or a column off."""
        return self.alike.slipped >= max(_SURE_SLIP, self.score + MARGIN)

    @property
    def strangers(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.rot90(self.alike.strangers, -self.turns)).tolist())

    @property
    def same_label(self) -> bool:
        return self.seen.label is not None and self.seen.label == self.tray.label

    @property
    def other_label(self) -> bool:
        return None not in (self.seen.label, self.tray.label) and not self.same_label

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
        for position, turns, view in views:
            now = seen[position]
            if now.shape == tray.last.shape:
                alike = likeness(view, before)
                in_place, missed = _in_place(now, tray.last, pitch_px), tray.last_seen != previous
                change = _change(before.look, view.look, time - tray.last_seen)
                fits = _label_cell_fits(now, turns, tray, before.look)
                found.append(Pairing(position, now, tray, turns, alike, change, fits, in_place, missed))
    return found


def _change(before: Look, now: Look, elapsed: timedelta) -> Change:
    earlier, later = (before, now) if elapsed >= timedelta() else (now, before)
    gap, cover = abs(elapsed), earlier.cover.mean()
    shrunk = later.cover.mean() < _SHRUNK * cover
    return Change(
        gap,
        comparable=gap <= _FRESH and _in_view(earlier) and _in_view(later),
        planted=_planted(earlier) and _planted(later),
        emptied=bool(shrunk) and _planted(earlier),
        replanted=bool(cover >= _GROWN_COVER and (shrunk or gap > _SOWING)),
    )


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


def _in_view(look: Look) -> bool:
    """Whether enough cells are in plain view for a match to be certain to show."""
    return int((~look.hidden).sum()) >= max(2 * FEWEST_CELLS, 0.75 * look.hidden.size)


def _in_place(now: SeenTray, before: SeenTray, pitch_px: float) -> bool:
    move = np.abs(now.centres.mean(axis=(0, 1)) - before.centres.mean(axis=(0, 1)))
    return bool((move < _PLACE * (np.ptp(now.centres, axis=(0, 1)) + pitch_px)).all())


def _label_cell_fits(now: SeenTray, turns: int, tray: KnownTray, before: Look) -> bool | None:
    if now.label_cell is None:
        return None
    cell = turn_cell(now.shape, now.label_cell, turns)
    if tray.last.label_cell is not None:
        return cell == turn_cell(now.shape, tray.last.label_cell, tray.turns)
    # A label that arrives late goes into the cell left free for it, rather than onto a plant or a lid.
    taken = before.hidden if before.hidden.mean() > 0.5 else before.cover > 0
    others = [turn_cell(now.shape, now.label_cell, other) for other in possible_turns(now.shape)]
    return False if taken[cell] and not all(taken[other] for other in others) else None


def _planted(look: Look) -> bool:
    return int((look.cover > 0).sum()) >= max(FEWEST_PLANTS, look.cover.size / 2)
