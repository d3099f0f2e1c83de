"""The colour and texture of the pixels under a mask."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image
from chamberctl.pipeline.trait_registry import GLCM_ANGLES

_HUES = np.arange(180) * 2.0
"""Degrees, for each of OpenCV's 8-bit hues."""
_HUE_VECTORS = np.exp(1j * np.radians(_HUES))

# Yellow is 60 degrees, and healthy leaves lie at 70 to 130. Waxy leaves reach cyan; dead ones, orange-brown.
_SENESCENT = (_HUES >= 20) & (_HUES < 60)
_GREEN = (_HUES >= 60) & (_HUES < 210)
DARKEST_SENESCENT = 0.3
"""HSV value. Anthocyanin over chlorophyll is a dark brown; a leaf that has lost its chlorophyll is paler."""

GLCM_LEVELS = 16
"""Few enough that a seedling's few hundred pixels still fill the matrix."""
GLCM_RANGE_SD = 3
"""The levels span the mean +- 3 SD, so exposure drops out (Collewet et al. 2004, Magn. Reson. Imaging 22)."""

_LEVEL_GAPS = np.square(np.arange(GLCM_LEVELS) - np.arange(GLCM_LEVELS)[:, None]).ravel()


def colour_traits(pixels: Image, mask: NDArray[np.uint8]) -> dict[str, float]:
    """Colour traits under a mask that is not empty. Grey pixels have no hue and count towards no class."""
    traits: dict[str, float] = {}
    means = cv2.mean(pixels, mask)[:3]
    for name, mean, channel in zip(("red", "green", "blue"), means, cv2.split(pixels), strict=True):
        least, greatest, _, _ = cv2.minMaxLoc(channel, mask)
        traits |= {f"{name}_mean": mean, f"{name}_max": greatest, f"{name}_min": least}
    if sum(means) > 0:
        traits["greenness"] = means[1] / sum(means)

    hue, saturation, value = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV))
    traits["saturation_mean"] = cv2.mean(saturation, mask)[0] / 255
    traits["value_mean"] = cv2.mean(value, mask)[0] / 255
    coloured = cv2.bitwise_and(saturation, mask)
    counts = _hue_counts(hue, coloured)
    if total := counts.sum():
        traits["hue_mean_deg"] = counts @ _HUES / total
        traits["hue_circular_mean_deg"] = (np.angle(counts @ _HUE_VECTORS, deg=True) + 360) % 360
        pale = cv2.bitwise_and(coloured, cv2.inRange(value, DARKEST_SENESCENT * 255, 255))
        green, senescent = counts[_GREEN].sum(), _hue_counts(hue, pale)[_SENESCENT].sum()
        traits["green_fraction"] = green / total
        traits["senescent_fraction"] = senescent / total
        traits["purple_fraction"] = (total - green - senescent) / total
    return traits


def _hue_counts(hue: NDArray[np.uint8], mask: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.asarray(cv2.calcHist([hue], [0], mask, [len(_HUES)], [0, len(_HUES)]), np.float64).ravel()


def grey_levels(pixels: Image, mask: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Brightness as 0..GLCM_LEVELS - 1, and 255 outside the mask."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    mean, deviation = (statistic.item() for statistic in cv2.meanStdDev(grey, mask=mask))
    position = (np.arange(256) - mean) / (2 * GLCM_RANGE_SD * (deviation or 1)) + 0.5
    table = np.clip(position * GLCM_LEVELS, 0, GLCM_LEVELS - 1).astype(np.uint8)
    levels: NDArray[np.uint8] = cv2.bitwise_or(cv2.LUT(grey, table), cv2.bitwise_not(mask))
    return levels


def texture_traits(pixels: Image, mask: NDArray[np.uint8]) -> dict[str, float]:
    """Properties of the symmetric co-occurrence matrices of neighbours that are both in the mask.

    Haralick et al. 1973, IEEE Trans. Syst. Man Cybern. 3. A direction with no such pair is left out.
    """
    levels = grey_levels(pixels, mask)
    neighbours = (
        (levels[:, :-1], levels[:, 1:]),
        (levels[1:, :-1], levels[:-1, 1:]),
        (levels[1:], levels[:-1]),
        (levels[1:, 1:], levels[:-1, :-1]),
    )
    traits: dict[str, float] = {}
    for angle, pair in zip(GLCM_ANGLES, neighbours, strict=True):
        if not pair[0].size:
            continue
        counts = cv2.calcHist(pair, [0, 1], None, [GLCM_LEVELS] * 2, [0, GLCM_LEVELS] * 2).astype(np.float64)
        if total := counts.sum():
            shares = (counts + counts.T).ravel() / (2 * total)
            traits[f"glcm_energy_{angle}"] = math.sqrt(shares @ shares)
            traits[f"glcm_contrast_{angle}"] = shares @ _LEVEL_GAPS
            traits[f"glcm_homogeneity_{angle}"] = (shares / (1 + _LEVEL_GAPS)).sum()
    return traits
