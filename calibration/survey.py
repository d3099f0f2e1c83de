"""Find the trays, the camera's tilt and, if need be, its lens in one photo, from nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.lattice import Found, place_trays, weigh
from chamberctl.calibration.lattice_cues import FINE, PITCH, Cues, shrink
from chamberctl.calibration.lattice_evidence import likely_pots, neighbours
from chamberctl.calibration.lattice_packing import Layout
from chamberctl.calibration.lattice_period import Period, find_periods
from chamberctl.calibration.lattice_view import View, fit_to_neighbours, fit_to_trays, unit_cell
from chamberctl.calibration.lens import Lens
from chamberctl.calibration.tray_pose import TrayPose, reading_order
from chamberctl.calibration.trays import FAINTEST_TRAY, both_ways, plane_cues, pose
from chamberctl.models.errors import ChamberError

GUESSES = 4
"""Periods tried before giving up."""

LEVELLING_ROUNDS = 3
"""Each round straightens the picture enough for pots further out to be seen."""

TRAY_ROUNDS = 3
"""Rounds of placing trays and refitting the camera to them."""


@dataclass(frozen=True)
class _Level:
    """The photo as a view shows it, at the cues' scale."""

    geometry: Geometry
    cues: Cues

    @classmethod
    def of(cls, small: Image, view: View, keep: Points | None) -> "_Level":
        geometry = view.geometry(FINE * PITCH, keep)
        size = (geometry.plane_size[0] // FINE * FINE, geometry.plane_size[1] // FINE * FINE)
        geometry = replace(geometry, plane_size=size)
        small_size = (small.shape[1], small.shape[0])
        resized = replace(geometry, photo_size=small_size, lens=geometry.lens.resized(small_size))
        return cls(geometry, plane_cues(resized.rectify(small), geometry))

    def to_photo(self, points: Points) -> Points:
        return self.geometry.to_photo((points + 0.5) * FINE - 0.5)

    def from_photo(self, pixels: Points) -> Points:
        return (self.geometry.to_plane(pixels) + 0.5) / FINE - 0.5


@dataclass(frozen=True)
class _Attempt:
    view: View
    trays: list[Found]
    pixels: list[Points]

    @property
    def merit(self) -> float:
        return sum(tray.score - FAINTEST_TRAY for tray in self.trays)


def survey(
    photo: Image,
    shape: tuple[int, int],
    lens: Lens | None = None,
    corners: Sequence[Points] | None = None,
    pitch_px: float | None = None,
) -> tuple[Geometry, list[TrayPose]]:
    attempts = []
    for period in find_periods(photo, shape)[:GUESSES]:
        attempt = _attempt(photo, shape, lens, period)
        if attempt:
            attempts.append(attempt)
            break
    if not attempts:
        raise ChamberError(f"No {shape[0]}x{shape[1]} tray was found.")
    best = max(attempts, key=lambda attempt: attempt.merit)
    own = np.mean([TrayPose(pixels).pitch_px for pixels in best.pixels])
    geometry = best.view.geometry(
        pitch_px or float(own), np.concatenate([p.reshape(-1, 2) for p in best.pixels])
    )
    poses = [pose(geometry.to_plane(p), shape, tray) for p, tray in zip(best.pixels, best.trays, strict=True)]
    return geometry, reading_order(poses)


def _attempt(photo: Image, shape: tuple[int, int], lens: Lens | None, period: Period) -> _Attempt | None:
    height, width = photo.shape[:2]
    scale = min(1.0, 1.25 * FINE * PITCH / period.pitch)
    small = shrink(photo, (round(width * scale), round(height * scale)))
    view, pots = View.guess((width, height), lens, period), None
    for _ in range(LEVELLING_ROUNDS):
        level, cell = _Level.of(small, view, pots), unit_cell(view.aspect, PITCH)
        points = likely_pots(weigh(level.cues, cell).blended * 0.3, cell)
        if not len(points):
            return None
        first, second, axis = neighbours(points, cell)
        pots = level.to_photo(points)
        view = fit_to_neighbours(view, pots[first], pots[second], axis)

    usual = None
    for _ in range(TRAY_ROUNDS):
        level, cell = _Level.of(small, view, pots), unit_cell(view.aspect, PITCH)
        if usual is None:
            layouts = list(dict.fromkeys([Layout(shape[1], shape[0], cell), Layout(*shape, cell)]))
        else:
            layouts = both_ways(replace(usual, cell=cell))
        evidence = weigh(level.cues, cell, None if usual is None else level.from_photo(pots))
        trays = [tray for tray in place_trays(level.cues, evidence, layouts) if tray.score > FAINTEST_TRAY]
        if not trays:
            return None
        usual = max(layouts, key=[tray.placing.layout for tray in trays].count)
        pixels = [level.to_photo(tray.placing.centres) for tray in trays]
        pots = np.concatenate([tray.reshape(-1, 2) for tray in pixels])
        view = fit_to_trays(
            view,
            [level.to_photo(tray.middles) for tray in trays],
            [tray.placing.layout != usual for tray in trays],
        )
    return _Attempt(view, trays, pixels)
