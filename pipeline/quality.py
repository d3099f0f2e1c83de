"""How bright and how sharp a photo's trays are."""

from collections.abc import Sequence

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image, Points

PATCH_PX = 256
"""Larger patches are shrunk first: their finest detail is sensor noise, which no blur removes."""
DETAIL_SIGMAS = (0.7, 1.2, 8)


def picture_quality(plane: Image, trays: Sequence[Points], pitch_px: float) -> tuple[float, float]:
    """The mean grey level, and the contrast in fine detail over that in coarse detail.

    The ratio falls with blur and does not depend on exposure. Both are medians over a patch in the middle
    of each tray's place, so one tray taken out changes neither.
    """
    side = round(2 * pitch_px)
    brightness, sharpness = [], []
    for centres in trays:
        patch = cv2.getRectSubPix(plane, (side, side), centres.mean(axis=(0, 1)).tolist())
        grey = cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY).astype(np.float32)
        if side > PATCH_PX:
            grey = cv2.resize(grey, (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA)
        fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in DETAIL_SIGMAS)
        brightness.append(grey.mean())
        sharpness.append(np.std(fine - middle) / max(float(np.std(fine - coarse)), 1e-3))
    return float(np.median(brightness)), float(np.median(sharpness))
