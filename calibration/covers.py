"""Find the pots that are under a round lid, such as the dishes that keep seedlings moist."""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.cell_view import (
    MIDDLE,
    PITCH,
    SIZE,
    PaleShape,
    cell_view,
    pale_shape,
    paleness,
    white_level,
)

RADIUS_RANGE = (0.27, 0.55)
"""Pitches."""
LEAST_ROUNDNESS = 0.7
"""Fog seldom fills a lid, so the outline only proposes it and the rim decides."""
LEAST_WHITE = 50
MOST_TINT = 0.12
MOST_SURROUND = 0.6
LEAST_BODY = 0.62
VIVID_GREEN, LEAST_GREEN_PIXELS = 1.25, 4
"""Green over the other channels, and how much of it makes a seedling. Fog washes it out."""
LEAF_GREEN_GAIN, LEAF_GREEN_STEP = 1.03, 9
"""Green over the other channels, for a leaf in plain view."""
MOST_GREEN_DISCS = 0.3
"""The share of lids that may show green all the same, through a clear spot or as a lamp's glint."""
NEIGHBOURHOOD, LEAST_FOGGED_NEIGHBOURS = 2.3, 0.2
"""A clear lid is looked for where this share of the cells within so many pitches have fogged ones."""
LEAST_FOGGED_RIM, LEAST_CLEAR_RIM = 0.82, 0.68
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
    leafy = np.array([_is_leafy(view) for view in views], dtype=bool)
    discs = [None if green else _pale_disc(view) for view, green in zip(views, leafy, strict=True)]
    fogged = np.array([disc is not None for disc in discs], dtype=bool)
    if sum(_shows_green(disc) for disc in discs if disc) > MOST_GREEN_DISCS * fogged.sum() + 1:
        return np.zeros_like(fogged)  # round pots of sand or perlite, with seedlings in plain view
    radii = np.array([disc.radius if disc else 0 for disc in discs])
    lids = fogged.copy()
    for index in np.flatnonzero(~fogged & ~leafy):
        near = np.linalg.norm(centres - centres[index], axis=1) <= NEIGHBOURHOOD * pitch_px
        if fogged[near].sum() >= max(2, LEAST_FOGGED_NEIGHBOURS * near.sum()):
            radius = float(np.median(radii[near & fogged]))
            lids[index] = (
                _rim_share(views[index], np.full(2, SIZE // 2), PITCH // 4, radius) >= LEAST_CLEAR_RIM
            )
    return lids


def _is_leafy(view: Image) -> bool:
    """Whether most of the middle of the cell is green, however round its outline."""
    middle = view[MIDDLE, MIDDLE]
    green = middle[..., 1] > LEAF_GREEN_GAIN * np.maximum(middle[..., 0], middle[..., 2]) + LEAF_GREEN_STEP
    return bool(np.count_nonzero(green) > green.size / 2)


def _pale_disc(view: Image) -> PaleShape | None:
    shape = pale_shape(view) if white_level(view) >= LEAST_WHITE else None
    if (
        shape is None
        or shape.roundness < LEAST_ROUNDNESS
        or not RADIUS_RANGE[0] <= shape.radius <= RADIUS_RANGE[1]
    ):
        return None
    if shape.body < LEAST_BODY or shape.tint > MOST_TINT or shape.surround > MOST_SURROUND:
        return None
    middle = (shape.hull.min(axis=0) + shape.hull.max(axis=0)).ravel() // 2
    return shape if _rim_share(view, middle, 3, shape.radius) >= LEAST_FOGGED_RIM else None


def _shows_green(disc: PaleShape) -> bool:
    red, green, blue = disc.colours
    return int(np.count_nonzero(green > VIVID_GREEN * np.maximum(red, blue))) >= LEAST_GREEN_PIXELS


def _rim_share(view: Image, middle: NDArray[np.int32], reach: int, radius: float) -> float:
    """How much of a circle's length is an edge that darkens outwards.

    The best circle counts, of about this radius and with its centre within `reach` pixels of `middle`.
    """
    grey = cv2.GaussianBlur(np.log(paleness(view).astype(np.float32) + _SHADOW_LIFT), (0, 0), 0.8)
    slope = cv2.Sobel(grey, -1, 1, 0, scale=1 / 8) + 1j * cv2.Sobel(grey, -1, 0, 1, scale=1 / 8)
    direction = slope / (np.abs(slope) + _FAINT_EDGE)
    circles = (radius * PITCH + np.arange(-2, 2.5))[:, None] * _OUTWARDS
    offsets = np.arange(-reach, reach + 1)[:, None, None]
    rows = (middle[1] + offsets + np.rint(circles.imag).astype(int)).clip(0, SIZE - 1)
    columns = (middle[0] + offsets + np.rint(circles.real).astype(int)).clip(0, SIZE - 1)
    return float(-(direction[rows[:, None], columns] @ _OUTWARDS.conj()).real.min() / len(_OUTWARDS))
