"""Find the pots that are under a round lid, such as the dishes that keep seedlings moist."""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.cell_view import PITCH, SIZE, cell_view, pale_shape, paleness, white_level

RADIUS_RANGE = (0.27, 0.55)
"""Pitches."""
LEAST_ROUNDNESS = 0.83
LEAST_WHITE = 70
MOST_TINT = 0.12
MOST_SURROUND = 0.6
NEIGHBOURHOOD = 2.3
"""Pitches within which two fogged lids make a clear one likely."""
LEAST_FOGGED_RIM, LEAST_CLEAR_RIM = 0.78, 0.68
"""The ragged outline of a grey, round rosette reaches about 0.7, and few come near it."""

_SHADOW_LIFT = 20
_FAINT_EDGE = 0.02
"""A change in brightness of 2% a pixel counts as half an edge."""
_OUTWARDS = np.exp(2j * np.pi * np.arange(48) / 48).astype(np.complex64)


def find_lids(plane: Image, centres: Points, pitch_px: float) -> NDArray[np.bool_]:
    """Which of these cells (n, 2) are under a lid.

    A fogged lid is a pale grey disc. A clear one shows only its rim, as a round pot does too, so it
    counts only near fogged lids and at their size.
    """
    views = [cell_view(plane, centre, np.eye(2) * pitch_px) for centre in centres]
    radii = np.array([_fogged_radius(view) for view in views])
    fogged = radii > 0
    lids = fogged.copy()
    for index in np.flatnonzero(~fogged):
        near = fogged & (np.linalg.norm(centres - centres[index], axis=1) <= NEIGHBOURHOOD * pitch_px)
        if near.sum() >= 2:
            radius = float(np.median(radii[near]))
            lids[index] = (
                _rim_share(views[index], np.full(2, SIZE // 2), PITCH // 4, radius) >= LEAST_CLEAR_RIM
            )
    return lids


def _fogged_radius(view: Image) -> float:
    """In pitches, or 0 if the view shows no fogged lid."""
    shape = pale_shape(view) if white_level(view) >= LEAST_WHITE else None
    if (
        shape is None
        or shape.roundness < LEAST_ROUNDNESS
        or not RADIUS_RANGE[0] <= shape.radius <= RADIUS_RANGE[1]
    ):
        return 0
    if shape.tint(0.5) > MOST_TINT or shape.surround > MOST_SURROUND:
        return 0
    middle = (shape.hull.min(axis=0) + shape.hull.max(axis=0)).ravel() // 2
    return shape.radius if _rim_share(view, middle, 2, shape.radius) >= LEAST_FOGGED_RIM else 0


def _rim_share(view: Image, middle: NDArray[np.int32], reach: int, radius: float) -> float:
    """How much of a circle's length is an edge that darkens outwards.

    The best circle counts, of about this radius and with its centre within `reach` pixels of `middle`.
    """
    grey = cv2.GaussianBlur(np.log(paleness(view).astype(np.float32) + _SHADOW_LIFT), (0, 0), 0.8)
    slope = cv2.Sobel(grey, -1, 1, 0, scale=1 / 8) + 1j * cv2.Sobel(grey, -1, 0, 1, scale=1 / 8)
    direction = slope / (np.abs(slope) + _FAINT_EDGE)
    circles = (radius * PITCH + np.arange(-1.5, 2))[:, None] * _OUTWARDS
    offsets = np.arange(-reach, reach + 1)[:, None, None]
    rows = (middle[1] + offsets + np.rint(circles.imag).astype(int)).clip(0, SIZE - 1)
    columns = (middle[0] + offsets + np.rint(circles.real).astype(int)).clip(0, SIZE - 1)
    return float(-(direction[rows[:, None], columns] @ _OUTWARDS.conj()).real.min() / len(_OUTWARDS))
