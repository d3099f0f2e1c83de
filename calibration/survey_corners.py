"""Trays given by hand, as the centres of their corner pots."""

from collections.abc import Sequence

import numpy as np

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.lattice_packing import as_complex
from chamberctl.calibration.lattice_period import SMALLEST_PITCH_PX, Period
from chamberctl.calibration.lattice_view import View, fit_to_trays
from chamberctl.calibration.lens import Lens
from chamberctl.calibration.tray_pose import overlap
from chamberctl.models.errors import ChamberError

BY_EYE = 0.05
"""Pitches by which a centre judged by eye is off."""

MOST_UNEVEN = 2.0
"""The ratio of pitches, within a tray or between two, beyond which a corner or the shape must be wrong."""


def from_corners(
    corners: Sequence[Points], shape: tuple[int, int], size: tuple[int, int], lens: Lens | None
) -> tuple[View, list[Points]]:
    """The view that best suits the corners, and each tray's centres in the photo's rows and columns."""
    quads = [_ordered(np.asarray(tray, np.float64), number, size) for number, tray in enumerate(corners, 1)]
    shapes = [shape if _steps(q, shape).min() >= _steps(q, shape[::-1]).min() else shape[::-1] for q in quads]
    steps = np.array([_steps(quad, shown) for quad, shown in zip(quads, shapes, strict=True)])
    if steps.min() < SMALLEST_PITCH_PX / 2 or steps.max() > MOST_UNEVEN * steps.min():
        raise ChamberError(
            f"Those corners put the pots of a {shape[0]}x{shape[1]} tray from {steps.min():.0f} to "
            f"{steps.max():.0f} px apart. Check the tray's shape, and give its four corner pots' centres."
        )
    usual = max(shapes, key=shapes.count)
    first = shapes.index(usual)
    (top_left, top_right), (bottom_left, _) = as_complex(quads[first])
    angle = np.angle(top_right - top_left + (bottom_left - top_left) / 1j)
    view = View.guess(size, lens, Period(steps[first, 0], steps[first, -1], float(angle), 1.0))
    sparse = [np.full((*shown, 2), np.nan) for shown in shapes]
    for tray, quad in zip(sparse, quads, strict=True):
        tray[np.ix_([0, -1], [0, -1])] = quad
    view = fit_to_trays(view, sparse, [shown != usual for shown in shapes], BY_EYE)
    floor = view.geometry(1.0, np.array(quads))
    trays = [_between(floor.to_plane(quad), shown) for quad, shown in zip(quads, shapes, strict=True)]
    _refuse_overlaps(trays)
    return view, [floor.to_photo(tray) for tray in trays]


def _ordered(corners: Points, number: int, size: tuple[int, int]) -> Points:
    """From four points in any order to 2 x 2 x 2, as the photo shows them."""
    if corners.shape != (4, 2) or not ((corners >= 0) & (corners < size)).all():
        raise ChamberError(
            f"The corners of tray {number} are not four points inside the {size[0]}x{size[1]} photo. "
            "Give x and y of the centres of its four corner pots."
        )
    furthest_on_each_diagonal = (corners @ [[-1, 1, -1, 1], [-1, -1, 1, 1]]).argmax(axis=0)
    return np.asarray(corners[furthest_on_each_diagonal].reshape(2, 2, 2))


def _steps(quad: Points, shape: tuple[int, int]) -> Points:
    """Pixels from pot to pot along the top and bottom, then the left and right; a single line has two."""
    sides = np.linalg.norm([*(quad[:, 1] - quad[:, 0]), *(quad[1] - quad[0])], axis=-1)
    gaps = np.repeat(shape[::-1], 2) - 1
    return np.asarray(np.maximum(sides[gaps > 0] / gaps[gaps > 0], 1e-3))


def _between(quad: Points, shape: tuple[int, int]) -> Points:
    top, bottom = (np.linspace(left, right, shape[1]) for left, right in quad)
    return np.asarray(np.linspace(top, bottom, shape[0]))


def _refuse_overlaps(trays: Sequence[Points]) -> None:
    """`trays` are in pitches."""
    for second, b in enumerate(trays):
        for first, a in enumerate(trays[:second]):
            if overlap(a, b, 1.0):
                raise ChamberError(f"Trays {first + 1} and {second + 1} overlap. Check their corners.")
