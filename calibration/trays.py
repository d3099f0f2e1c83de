"""Find the trays in each day's plane image, wherever they have been moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.lattice import Found, Places, weigh
from chamberctl.calibration.lattice_cues import FINE, PITCH, shrink
from chamberctl.calibration.lattice_level import Level, carried
from chamberctl.calibration.lattice_packing import Layout, as_complex, as_points
from chamberctl.calibration.lattice_period import find_periods
from chamberctl.calibration.lattice_view import unit_cell
from chamberctl.calibration.tray_pose import TrayPose, as_shown, in_own_rows, overlap, reading_order

SLIGHT_ZOOM, SLIGHT_ROLL = 0.025, np.radians(3)
"""Changes of view that the lattice follows without the picture being resampled."""

GREATEST_ZOOM = 1.6
"""Trays are followed through a change of scale of up to this ratio, so that it can be reported."""


@dataclass(frozen=True)
class _Look:
    """The plane after undoing `change`, a zoom and a roll as one complex factor."""

    change: complex
    level: Level
    places: Places
    expected: list[Points]


def locate_trays(
    plane: Image, geometry: Geometry, shape: tuple[int, int], expected: Sequence[TrayPose]
) -> list[TrayPose]:
    """Every tray whose cell centres are all in the photo, in reading order.

    `expected` are the calibration's trays. They make the usual day quick, and settle what the photo cannot.
    """
    sideways = sum(as_shown(tray.centres).shape[:2] != shape for tray in expected) > len(expected) / 2
    layouts = Layout(*(shape if sideways else shape[::-1]), unit_cell(geometry.aspect, PITCH)).both_ways()
    trusted = [geometry.to_photo(as_shown(tray.centres)) for tray in expected if not tray.doubtful]

    def look(change: complex) -> _Look:
        level = _level(plane, geometry, change)
        places = Places(level.cues, weigh(level.cues, layouts[0].cell), layouts)
        return _Look(change, level, places, [level.from_photo(tray) for tray in trusted])

    def pose(view: _Look, tray: Found) -> TrayPose:
        centres = geometry.to_plane(view.level.to_photo(tray.placing.centres))
        # Choosing the other of two placings that calibration could not tell apart settles nothing.
        contested = any(
            overlap(other.centres, centres, geometry.pitch_px)
            and np.linalg.norm(other.centre - centres.mean(axis=(0, 1))) > geometry.pitch_px / 2
            for other in expected
            if other.doubtful
        )
        return TrayPose(in_own_rows(centres, shape), tray.score, tray.doubtful or contested)

    view = unmoved = look(1)
    found = view.places.confirm(view.expected)
    if found is None or not _slight(_common_turn(found)):
        views = [view, *map(look, _changes_of_view(plane, geometry))]
        view, found = max(((v, v.places.solve(v.expected)) for v in views), key=lambda pair: _merit(pair[1]))
        if not _slight(turn := _common_turn(found)):
            view = look(view.change * turn)
            found = view.places.solve(view.expected)
    poses = [pose(view, tray) for tray in found]

    # Where a person overruled the search, it is overruled every day, for as long as the tray is there.
    for tray in (tray for tray in expected if tray.assumed):
        held = unmoved.places.hold(unmoved.level.from_photo(geometry.to_photo(as_shown(tray.centres))))
        if held.convincing or not tray.score:
            poses = [other for other in poses if not overlap(other.centres, tray.centres, geometry.pitch_px)]
            poses.append(replace(pose(unmoved, held), assumed=True) if held.convincing else tray)
    return reading_order(poses)


def _level(plane: Image, geometry: Geometry, change: complex) -> Level:
    size = np.rint(np.array(geometry.plane_size) * FINE * PITCH / geometry.pitch_px / abs(change)).astype(int)
    x, y = size / geometry.plane_size
    fine = shrink(plane, (int(size[0]), int(size[1])))
    geometry = carried(geometry, np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]]), fine.shape[1::-1])
    if np.angle(change):
        roll = cv2.getRotationMatrix2D((0, 0), np.angle(change, deg=True), 1)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size @ roll[:, :2].T
        roll[:, 2] = -corners.min(axis=0)
        width, height = np.ptp(corners, axis=0).astype(int).tolist()
        fine, geometry = cv2.warpAffine(fine, roll, (width, height)), carried(geometry, roll, (width, height))
    return Level.of_plane(fine, geometry)


def _changes_of_view(plane: Image, geometry: Geometry) -> list[complex]:
    """The zoom and roll that the strongest period suggests, unless they are slight."""
    smallest, largest = geometry.pitch_px / GREATEST_ZOOM, geometry.pitch_px * GREATEST_ZOOM
    for period in find_periods(plane, 0.99 * smallest, largest):
        if smallest < period.pitch < largest:
            change = complex(period.pitch / geometry.pitch_px * np.exp(1j * period.angle))
            return [] if _slight(change) else [change]
    return []


def _slight(change: complex) -> bool:
    return bool(abs(abs(change) - 1) < SLIGHT_ZOOM and abs(np.angle(change)) < SLIGHT_ROLL)


def _common_turn(found: Sequence[Found]) -> complex:
    turns = np.array([tray.placing.turn for tray in found] or [1 + 0j])
    return complex(as_complex(np.median(as_points(turns), axis=0)))


def _merit(found: Sequence[Found]) -> float:
    return sum(tray.placing.gain for tray in found)
