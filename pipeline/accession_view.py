"""The square picture of a plant that an accession model looks at, the same in training and in the chamber."""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image
from chamberctl.models.accession import Framing
from chamberctl.pipeline.plant import Plant

MARGIN = 1.05
"""Keeps the tip of the longest leaf off the view's edge."""


def plant_view(
    image: Image, plant: Plant, pot: tuple[float, float], pitch_px: float, framing: Framing, size: int
) -> tuple[NDArray[np.uint8], float]:
    """The view (size x size x 4: RGB and the plant's coverage) and its side in the image's pixels."""
    mask = (plant.leaves > 0).astype(np.uint8) * np.uint8(255)
    if framing == "pot":
        # On a whole pixel, as in an exported dataset.
        (x, y), side = np.rint(pot).tolist(), pitch_px
    else:
        (x, y), radius = cv2.minEnclosingCircle(plant.hull - np.array(plant.origin, np.int32))
        x, y, side = x + plant.origin[0], y + plant.origin[1], (2 * radius + 1) * MARGIN
    colours = square(image, (x, y), side, size)
    coverage = square(mask, (x - plant.origin[0], y - plant.origin[1]), side, size)
    return np.dstack([colours, coverage]), side


def square(image: Image, centre: tuple[float, float], side: float, size: int) -> Image:
    """The square of `side` pixels about `centre`, resampled to `size`. Black beyond the image."""
    oversample = int(np.ceil(side / size))
    step = side / (size * oversample)
    left, top = (middle - (side - step) / 2 for middle in centre)
    to_image = np.array([[step, 0, left], [0, step, top]])
    fine = cv2.warpAffine(
        image, to_image, (size * oversample,) * 2, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    view: Image = cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA)
    return view
