"""Small array operations that both passes of segmentation use."""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image

Map = NDArray[np.float32]


def sigmoid(logits: Map) -> Map:
    chances: Map = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return chances


def peaks(heights: Map, least: float) -> tuple[NDArray[np.intp], Map]:
    """The (x, y) and heights of the local maxima above `least`, highest first."""
    tops = np.flatnonzero((heights >= cv2.dilate(heights, None)) & (heights > least))
    tops = tops[np.argsort(-heights.flat[tops], kind="stable")]
    return np.column_stack(np.divmod(tops, heights.shape[1])[::-1]), heights.flat[tops]


def nearest_zones(points: NDArray[np.intp], shape: tuple[int, ...]) -> NDArray[np.intp]:
    """For each pixel, the index of the nearest of the (x, y) points."""
    seeds = np.ones(shape, np.uint8)
    seeds[points[:, 1], points[:, 0]] = 0
    _, zones = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    index = np.zeros(len(points) + 1, np.intp)
    index[zones[points[:, 1], points[:, 0]]] = np.arange(len(points))
    nearest: NDArray[np.intp] = index.take(zones)
    return nearest


def resize(image: Image, width: int, height: int) -> Image:
    """Without aliasing when it shrinks, without blocks when it enlarges."""
    if 4 * width > image.shape[1] > 2 * width:
        # Averaging by a whole factor is several times faster.
        image = cv2.resize(image, (2 * width, 2 * height))
    quality = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_CUBIC
    resized: Image = cv2.resize(image, (width, height), interpolation=quality)
    return resized


def cut(image: Image, left: int, top: int, width: int, height: int) -> Image:
    """A window that overlaps the image and may reach beyond it, where the edge pixels are repeated."""
    rows, columns = image.shape[:2]
    inside = image[max(top, 0) : top + height, max(left, 0) : left + width]
    beyond = [max(side, 0) for side in (-top, top + height - rows, -left, left + width - columns)]
    window: Image = cv2.copyMakeBorder(inside, *beyond, cv2.BORDER_REPLICATE) if any(beyond) else inside
    return window
