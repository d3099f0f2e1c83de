"""Find the trays, the camera's tilt and, if need be, its lens in one photo, from nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.card import find_card
from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.lattice import CELL_COST, FAINTEST_TRAY, Found, Places, settle, weigh
from chamberctl.calibration.lattice_cues import FINE, PITCH, shrink
from chamberctl.calibration.lattice_evidence import learnt_evidence, likely_pots, neighbours
from chamberctl.calibration.lattice_level import Level
from chamberctl.calibration.lattice_packing import Layout, Placing, as_complex
from chamberctl.calibration.lattice_period import SMALLEST_PITCH_PX, Period, find_periods
from chamberctl.calibration.lattice_view import View, fit_to_neighbours, fit_to_trays, unit_cell
from chamberctl.calibration.lens import Lens
from chamberctl.calibration.survey_corners import from_corners
from chamberctl.calibration.tray_pose import TrayPose, in_own_rows, reading_order
from chamberctl.calibration.trays import locate_trays
from chamberctl.models.errors import ChamberError

MOST_POTS_ACROSS = 48
"""Along the photo's long side."""

GUESSES = 4
"""The most periods tried."""

WEAKEST_RIVAL = 0.3
"""Once trays are found, a period is still tried if it has this share of the strongest one's strength."""

FAINTEST_RIG = 0.21
"""The score that the clearest tray must reach. Soil and rims at a fraction of the true pitch stay below."""

PLAIN_RIG = 0.35
"""Below this score the trays are checked against the colour card, which takes half a second."""

LEVELLING_ROUNDS = 3
"""Each round straightens the picture enough for pots further out to be seen."""

TRAY_ROUNDS = 3
"""Rounds of placing trays and refitting the camera to them."""

SHARPEST_MIDDLE = 0.005
"""Pitches to which a pot's middle can be found at best."""

WRONG_LENS = 1.15
"""A lens that leaves the pots this many times further out of line than a fitted one is not this photo's."""

OVERSAMPLING = 1.25
"""The photo is kept this much finer than the cues need, for where tilt and lens squeeze it."""


class NoTrayFound(ChamberError):
    """The search found nothing; the photo may still show a card."""


@dataclass(frozen=True)
class _Result:
    """`trays` are in photo pixels, in the photo's rows and columns. The view fits `middles`."""

    view: View
    trays: list[TrayPose]
    middles: Sequence[Points] = ()
    turned: Sequence[bool] = ()

    @property
    def pots(self) -> Points:
        return np.concatenate([tray.centres.reshape(-1, 2) for tray in self.trays])

    @property
    def best_score(self) -> float:
        return max(tray.score for tray in self.trays)

    @property
    def merit(self) -> float:
        """Evidence times area, so that trays outweigh a colour card or a patch of mesh."""
        return sum(
            (tray.score - FAINTEST_TRAY) * tray.pitch_px**2 / (1 + tray.doubtful) for tray in self.trays
        )


def survey(
    photo: Image,
    shape: tuple[int, int],
    lens: Lens | None = None,
    corners: Sequence[Points] | None = None,
    pitch_px: float | None = None,
) -> tuple[Geometry, list[TrayPose]]:
    """The plane, and in it every tray of `shape` (rows, columns) whose cell centres are all in the photo.

    Without `lens`, or with a wrong one, distortion is fitted to the trays. `corners` takes the search's
    place: for each tray, the centres of its four corner pots in photo pixels, in any order. `pitch_px` sets
    the plane's scale; by default it is the photo's own, averaged over the trays.
    """
    if min(shape) < 1 or max(shape) < 2:
        raise ChamberError(f"A {shape[0]}x{shape[1]} tray has no pitch. Give one with two pots or more.")
    result = _by_hand(photo, shape, lens, corners) if corners else _search(photo, shape, lens)
    own_pitch = float(np.mean([tray.pitch_px for tray in result.trays]))
    geometry = result.view.geometry(pitch_px or own_pitch, result.pots)
    poses = [
        replace(tray, centres=in_own_rows(geometry.to_plane(tray.centres), shape)) for tray in result.trays
    ]
    if corners:
        found = locate_trays(geometry.rectify(photo), geometry, shape, [p for p in poses if not p.assumed])
        poses = [replace(pose, assumed=not any(_confirms(other, pose) for other in found)) for pose in poses]
    return geometry, reading_order(poses)


def _confirms(found: TrayPose, given: TrayPose) -> bool:
    return not found.doubtful and np.abs(found.centres - given.centres).max() < given.pitch_px / 2


def _search(photo: Image, shape: tuple[int, int], lens: Lens | None) -> _Result:
    if min(shape) == 1:
        raise NoTrayFound(
            "A single line of pots cannot be found by search. Give the corner pots of each tray."
        )
    short, long = sorted(photo.shape[:2])
    largest = min(long / max(shape), short / min(shape))
    periods = find_periods(photo, max(SMALLEST_PITCH_PX, long / MOST_POTS_ACROSS), largest)
    results: list[_Result] = []
    for period in periods[:GUESSES]:
        if results and period.strength < WEAKEST_RIVAL * periods[0].strength:
            break
        result = _follow(photo, shape, None, period) or (lens and _follow(photo, shape, lens, period))
        if result and result.best_score > FAINTEST_RIG:
            results.append(result)
    best = max(results, key=lambda result: result.merit, default=None)
    if best is None or _is_card(photo, best):
        raise NoTrayFound(
            f"No tray of {shape[0]}x{shape[1]} pots was found. Check the shape (rows x columns), that the "
            "lights are on and that a whole tray is in view, or give the corner pots of each tray."
        )
    return _with_lens(best, lens) if lens else best


def _with_lens(result: _Result, lens: Lens) -> _Result:
    """Use the given lens unless it leaves the rows crooked, as when the photo was already undistorted."""
    view = fit_to_trays(result.view.through(lens), result.middles, result.turned, SHARPEST_MIDDLE)
    if view.misfit > WRONG_LENS * result.view.misfit + SHARPEST_MIDDLE:
        source = f"the tray lattice, because the rows were crooked with {lens.source}"
        view = replace(result.view, base=replace(result.view.base, source=source))
    return replace(result, view=view)


def _is_card(photo: Image, result: _Result) -> bool:
    """The borders of a colour card's patches make a faint lattice at half their pitch."""
    card = find_card(photo) if result.best_score < PLAIN_RIG else None
    return card is not None and result.trays[0].pitch_px < card.pitch_px


def _follow(photo: Image, shape: tuple[int, int], lens: Lens | None, period: Period) -> _Result | None:
    """Level the picture by single pots, then by whole trays."""
    small = _reduced(photo, period.pitch)
    view, pots = View.guess((photo.shape[1], photo.shape[0]), lens, period), np.empty((0, 2))
    for _ in range(LEVELLING_ROUNDS):
        level, cell = Level.of_photo(small, view.geometry(FINE * PITCH, pots)), unit_cell(view.aspect, PITCH)
        points = likely_pots(weigh(level.cues, cell).blended, cell, CELL_COST)
        first, second, axis = neighbours(points, cell)
        if not len(first) or len(points) < shape[0] * shape[1] / 3:
            return None
        pots = level.to_photo(points)
        view = fit_to_neighbours(view, pots[first], pots[second], axis)
        if not view.plausible(period):
            return None
    return _fit_trays(small, shape, period, view, pots)


def _fit_trays(
    small: Image, shape: tuple[int, int], period: Period, view: View, pots: Points
) -> _Result | None:
    usual = Layout(shape[1], shape[0], unit_cell(view.aspect, PITCH))
    for done in range(TRAY_ROUNDS):
        level, cell = Level.of_photo(small, view.geometry(FINE * PITCH, pots)), unit_cell(view.aspect, PITCH)
        if done:
            layouts = replace(usual, cell=cell).both_ways()
        else:  # The cells' shape is known, but not yet whether most trays stand sideways.
            layouts = list(dict.fromkeys([usual, Layout(*shape, cell)]))
        evidence = weigh(level.cues, cell, level.from_photo(pots) if done else None)
        found = Places(level.cues, evidence, layouts).solve()
        if not found:
            return None
        usual = max(layouts, key=[tray.placing.layout for tray in found].count)
        result = _refit(view, level, found, usual)
        view, pots = result.view, result.pots
        if not view.plausible(period):
            return None

    # Where rims show, they place a pot better than its plant does.
    rims = learnt_evidence(level.cues, cell, level.from_photo(pots), rims_only=True)
    by_rims = [settle(tray.placing, replace(evidence, blended=rims)) for tray in found]
    if all(tray.convincing for tray in by_rims):
        sharper = _refit(view, level, by_rims, usual)
        if sharper.view.misfit < view.misfit:
            return replace(result, view=sharper.view, middles=sharper.middles)
    return result


def _refit(view: View, level: Level, found: Sequence[Found], usual: Layout) -> _Result:
    middles = [level.to_photo(tray.middles) for tray in found]
    turned = [tray.placing.layout.across != usual.across for tray in found]
    return _Result(
        fit_to_trays(view, middles, turned, SHARPEST_MIDDLE),
        [TrayPose(level.to_photo(tray.placing.centres), tray.score, tray.doubtful) for tray in found],
        middles,
        turned,
    )


def _by_hand(photo: Image, shape: tuple[int, int], lens: Lens | None, corners: Sequence[Points]) -> _Result:
    """The given trays, drawn onto their pots where those can be seen."""
    view, centres = from_corners(corners, shape, (photo.shape[1], photo.shape[0]), lens)
    result = _Result(view, [TrayPose(tray, 0.0, assumed=True) for tray in centres])
    small = _reduced(photo, result.trays[0].pitch_px)
    shapes = [tray.shape[:2] for tray in centres]
    down, across = max(shapes, key=shapes.count)
    for _ in range(TRAY_ROUNDS):
        level = Level.of_photo(small, result.view.geometry(FINE * PITCH, result.pots))
        usual = Layout(across, down, unit_cell(result.view.aspect, PITCH))
        evidence = weigh(level.cues, usual.cell, level.from_photo(result.pots))
        found = {}
        for index, tray in enumerate(result.trays):
            layout = usual if shapes[index] == (down, across) else usual.turned()
            settled = settle(Placing.through(layout, as_complex(level.from_photo(tray.centres))), evidence)
            if settled.convincing:
                found[index] = settled
        if not found:
            break
        seen = _refit(result.view, level, list(found.values()), usual)
        trays = dict(enumerate(result.trays)) | dict(zip(found, seen.trays, strict=True))
        result = _Result(seen.view, list(trays.values()))
    return result


def _reduced(photo: Image, pitch_px: float) -> Image:
    scale = min(1.0, OVERSAMPLING * FINE * PITCH / pitch_px)
    return shrink(photo, (round(photo.shape[1] * scale), round(photo.shape[0] * scale)))
