"""Cut one pot's picture and mask from the tray plane."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image
from chamberctl.pipeline.accession_view import square
from chamberctl.pipeline.plant import Plant

SURROUNDINGS = 1.5
"""A picture's least side in pot pitches: most rosettes fit, with what reaches in from next door."""


@dataclass(frozen=True)
class Crop:
    image: Image
    leaves: NDArray[np.uint8]


def cut(
    plane: Image, plant: Plant, pot: tuple[float, float], pitch_px: float, zoom: float, pot_only: bool
) -> Crop:
    """Centred on the pot, and unless `pot_only` as wide as the plant needs. A zoom of 1 copies pixels."""
    # Pixel edges meet at the middle. If centres did, enlarging would widen the mask's fullest row and column.
    x, y = (round(axis) + (1 - 1 / zoom) / 2 for axis in pot)
    left, top = plant.origin[0] - x, plant.origin[1] - y
    height, width = plant.leaves.shape
    reach = max(SURROUNDINGS * pitch_px / 2, -left, -top, left + width, top + height)
    half = round(pitch_px * zoom / 2) if pot_only else math.ceil(reach * zoom)
    size = 2 * half + 1
    to_crop = np.array([[zoom, 0, half + left * zoom], [0, zoom, half + top * zoom]])
    return Crop(
        square(plane, (x, y), size / zoom, size),
        cv2.warpAffine(plant.leaves, to_crop, (size, size), flags=cv2.INTER_NEAREST),
    )
