"""Find the trays in each day's plane image, wherever they have been moved."""

from collections.abc import Sequence

import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.lattice import Found, place_trays, weigh
from chamberctl.calibration.lattice_cues import FINE, PITCH, Cues, read_cues, shrink
from chamberctl.calibration.lattice_packing import Layout
from chamberctl.calibration.lattice_view import unit_cell
from chamberctl.calibration.tray_pose import TrayPose, reading_order

FAINTEST_TRAY = 0.15


def locate_trays(
    plane: Image, geometry: Geometry, shape: tuple[int, int], expected: Sequence[TrayPose]
) -> list[TrayPose]:
    """Every tray whose cell centres are all in the photo, in reading order."""
    size = np.rint(np.array(geometry.plane_size) * PITCH / geometry.pitch_px).astype(int)
    scale = geometry.plane_size / size
    cues = plane_cues(shrink(plane, tuple((FINE * size).tolist())), geometry)
    before = [(as_shown(tray.centres) + 0.5) / scale - 0.5 for tray in expected]
    sideways = sum(tray.shape[:2] != shape for tray in before) > len(before) / 2
    usual = Layout(*(shape if sideways else shape[::-1]), unit_cell(geometry.aspect, PITCH))
    found = place_trays(cues, weigh(cues, usual.cell), both_ways(usual), before)
    return reading_order(
        pose((tray.placing.centres + 0.5) * scale - 0.5, shape, tray)
        for tray in found
        if tray.score > FAINTEST_TRAY
    )


def both_ways(usual: Layout) -> list[Layout]:
    return [usual] if usual.across == usual.down else [usual, usual.turned()]


def plane_cues(fine: Image, geometry: Geometry) -> Cues:
    """The cues of a plane that has been resized to FINE * PITCH pixels a pot."""
    height, width = (side // FINE for side in fine.shape[:2])
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    return read_cues(fine, geometry.in_photo(np.stack([x, y], axis=-1) * geometry.plane_size - 0.5))


def pose(shown: Points, shape: tuple[int, int], tray: Found) -> TrayPose:
    """A tray that stands sideways is taken to have been turned clockwise."""
    return TrayPose(shown if shown.shape[:2] == shape else np.rot90(shown), tray.score, tray.doubtful)


def as_shown(centres: Points) -> Points:
    """A tray's centres in the picture's own rows and columns."""
    turns = [np.rot90(centres, turn) for turn in range(4)]
    return max(
        turns,
        key=lambda turn: (turn[:, -1, 0] - turn[:, 0, 0]).mean() + (turn[-1, :, 1] - turn[0, :, 1]).mean(),
    )
