"""Random textures, cut from a few fixed sheets because making them afresh is slow."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]
Colour = tuple[float, float, float]
"""RGB, 0 to 255."""

SHEET_PX = 512
GRAIN_PX = 3.0
"""The size of one blob on a sheet: enough pixels to interpolate smoothly."""


@cache
def _sheet(cellular: bool) -> Field:
    rng = np.random.default_rng(0)
    if cellular:
        gaps = (rng.random((SHEET_PX, SHEET_PX)) > 1 / (2 * GRAIN_PX) ** 2).astype(np.uint8)
        sheet = -(cv2.distanceTransform(gaps, cv2.DIST_L2, 5) ** 1.5)
    else:
        sheet = cv2.GaussianBlur(rng.standard_normal((SHEET_PX, SHEET_PX), np.float32), (0, 0), GRAIN_PX / 2)
    normalised: Field = (sheet - sheet.mean()) / sheet.std()
    return normalised


def noise(rng: np.random.Generator, shape: tuple[int, ...], grain_px: float, cellular: bool = False) -> Field:
    """Blobs about `grain_px` across, mean 0 and SD 1. Cellular blobs are cushions parted by creases."""
    step = GRAIN_PX / max(grain_px, 0.5)
    x, y = rng.random(2) * SHEET_PX
    field: Field = cv2.warpAffine(
        _sheet(cellular),
        np.array([[step, 0, x], [0, step, y]]),
        (shape[1], shape[0]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_WRAP,
    )
    return field


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def mix(first: Colour, second: Colour, share: float) -> Colour:
    """`first` moved towards `second` by `share`."""
    red, green, blue = (a + (b - a) * share for a, b in zip(first, second, strict=True))
    return red, green, blue


def vary(rng: np.random.Generator, colour: Colour, brightness: float, hue: float) -> Colour:
    """A nearby colour. Both spreads are SDs of the logarithm."""
    red, green, blue = np.exp(rng.normal(0, brightness) + rng.normal(0, hue, 3)) * colour
    return float(red), float(green), float(blue)


def blend(canvas: Field, paint: Field | Colour, alpha: Field) -> None:
    """Lay `paint` over an RGB canvas in place."""
    canvas += (np.asarray(paint, np.float32) - canvas) * cv2.merge([alpha] * 3)
