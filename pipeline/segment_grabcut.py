"""The segmentation of Taghavi Namin et al. 2018 (doi:10.1186/s13007-018-0333-4), kept for comparison.

It takes whatever is greener and yellower than the rest of the picture, so it fails beside an orange tray.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image

TRIMAP = np.array(
    [
        [cv2.GC_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD],
        [cv2.GC_PR_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD],
        [cv2.GC_PR_FGD, cv2.GC_PR_FGD, cv2.GC_FGD],
    ],
    np.uint8,
)
"""The paper's Table 1, by the levels of a* and b*: 0 background, 1 beside foreground, 2 foreground."""
DILATION_PX = 7
CLEANING_PX = 3
"""The paper gives neither size. A larger opening removes petioles."""
ITERATIONS = 2
LEAST_SAMPLES = 5
"""GrabCut fits five Gaussians to each side."""


def _levels(channel: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    _, found = cv2.threshold(channel, 0, 1, side | cv2.THRESH_OTSU)
    levels: NDArray[np.uint8] = found + cv2.dilate(found, np.ones((DILATION_PX,) * 2, np.uint8))
    return levels


def grabcut(image: Image) -> NDArray[np.bool_]:
    """Otsu on a* and b*, GrabCut (Rother et al. 2004), then opening and closing."""
    _, a, b = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2Lab))
    trimap = TRIMAP[_levels(a, cv2.THRESH_BINARY_INV), _levels(b, cv2.THRESH_BINARY)]
    if LEAST_SAMPLES <= (trimap & 1).sum() <= trimap.size - LEAST_SAMPLES:
        cv2.setRNGSeed(0)
        cv2.grabCut(np.ascontiguousarray(image), trimap, None, None, None, ITERATIONS, cv2.GC_INIT_WITH_MASK)
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (CLEANING_PX,) * 2)
    opened = cv2.morphologyEx(trimap & 1, cv2.MORPH_OPEN, kernel)
    mask: NDArray[np.bool_] = cv2.morphologyEx(opened, cv2.MORPH_CLOSE, kernel) > 0
    return mask
