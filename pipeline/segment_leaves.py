"""The second pass: one rosette close up, its outline and its leaves."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.models.plant_nets import STEP_PX, exposure_level
from chamberctl.models.runtime import Network
from chamberctl.pipeline.segment_maps import Map, cut, peaks, resize, sigmoid

MARGIN = 1.12
"""The close-up's side over the plant's."""
SIDES = ((40, 80), (70, 96), (150, 128), (math.inf, 160))
"""For a close-up of up to so many photo pixels, the side at which the network sees it."""
MASK_LEVEL = 0.5
FAINTEST_PEAK = 0.08
"""Peaks between this and the model's threshold are not counted, but add to the count's uncertainty."""
SAME_LEAF_PX = 2.5
"""Two peaks that point at spots this close are one leaf."""
STRAY_GAP_PX = 5
"""A petiole thinner than a pixel leaves gaps of about this size."""


@dataclass(frozen=True)
class CloseUp:
    """A square of the photo round one rosette. It may reach beyond the photo."""

    origin: tuple[int, int]
    leaves: NDArray[np.uint8]
    belief: NDArray[np.uint8]
    """How sure the network is that each pixel is this plant's, 0 to 255."""
    heights: Map
    """Of every peak that might be a leaf, counted or not."""
    doubt: float
    """The variance of the count, taking each peak as an independent chance of a leaf."""
    touching: bool


def _outputs(network: Network, view: Image, stem: Points, views: int) -> tuple[Map, Map]:
    """Mask and centre chances; steps and the chance of other foliage. A mean over mirrored views (up to 8)."""
    level = np.array([exposure_level(view)], np.float32)
    fine_sum, coarse_sum = np.float32(0), np.float32(0)
    for index in range(views):
        across, down, swap = (-1 if index >> bit & 1 else 1 for bit in range(3))
        middle = (len(view) - 1) / 2
        seen, at = view[::down, ::across], (middle + (stem - middle) * (across, down))[::swap]
        seen = np.ascontiguousarray(seen.swapaxes(0, 1) if swap < 0 else seen)
        (fine,), (coarse,) = network.run(image=seen[None], level=level, stem=at[None].astype(np.float32))
        if swap < 0:
            fine, coarse = fine.swapaxes(1, 2), coarse[[1, 0, 2]].swapaxes(1, 2)
        coarse = np.stack([coarse[0] * across, coarse[1] * down, sigmoid(coarse[2])])
        fine_sum = fine_sum + sigmoid(fine)[:, ::down, ::across]
        coarse_sum = coarse_sum + coarse[:, ::down, ::across]
    return np.asarray(fine_sum / views), np.asarray(coarse_sum / views)


def _centres(heights: Map, mask: Map, steps: Map) -> tuple[Map, Map]:
    """The (x, y) and height of each possible leaf centre, highest first."""
    points, tops = peaks(cv2.GaussianBlur(heights, (3, 3), 0.6) * (mask > 0.3), FAINTEST_PEAK)
    aims = (points + steps[points[:, 1], points[:, 0]]).astype(np.float32)
    close = np.linalg.norm(aims[:, None] - aims, axis=2) < SAME_LEAF_PX
    kept = ~np.tril(close, -1).any(axis=1)
    return points[kept].astype(np.float32), tops[kept]


def _divide(mask: Map, steps: Map, centres: Map) -> NDArray[np.uint8]:
    """Give each pixel to the centre nearest the spot it points at. Scraps without a centre are dropped."""
    foliage = (mask > 0.25).astype(np.uint8)
    count, pieces = cv2.connectedComponents(cv2.dilate(foliage, np.ones((STRAY_GAP_PX,) * 2, np.uint8)))
    columns, rows = centres.astype(int).T
    leafy = np.bincount(pieces[rows, columns], minlength=count) > 0
    rows, columns = np.nonzero(foliage & leafy[pieces])
    aims = np.column_stack([columns, rows]).astype(np.float32) + steps[rows, columns]
    leaves = np.zeros(mask.shape, np.uint8)
    leaves[rows, columns] = ((centres**2).sum(axis=1) - 2 * aims @ centres.T).argmin(axis=1) + 1
    return np.where(leaves > 0, leaves, cv2.dilate(leaves, None))


def close_up(
    network: Network, threshold: float, image: Image, stem: Points, box: Points, views: int = 1, side: int = 0
) -> CloseUp | None:
    """The rosette whose stem and rough box are given, or None if there is none after all."""
    span = math.ceil(MARGIN * float((box[1] - box[0]).max())) + 2
    left, top = (round(middle - span / 2) for middle in box.mean(axis=0))
    side = side or next(side for most, side in SIDES if span <= most)
    view = resize(cut(image, left, top, span, span), side, side)
    (mask, heights), coarse = _outputs(network, view, (stem - (left, top) + 0.5) * side / span - 0.5, views)
    steps = cv2.resize(cv2.merge(coarse[:2]), (side, side)) * STEP_PX
    centres, tops = _centres(heights, mask, steps)
    if not len(tops):
        return None
    count = min(max(int((tops > threshold).sum()), 1), 254)
    small = _divide(mask, steps, centres[:count])
    belief = resize(cv2.convertScaleAbs(mask, alpha=255), span, span)
    leaves = cv2.resize(small, (span, span), interpolation=cv2.INTER_NEAREST_EXACT) * (
        belief > 255 * MASK_LEVEL
    )
    if not leaves.any():
        return None
    chances = sigmoid(10 * (tops - threshold))
    near = cv2.dilate(mask[::2, ::2], None) > 0.5
    touching = int((near & (coarse[2] > 0.5)).sum()) > 2
    return CloseUp((left, top), leaves, belief, tops, float((chances * (1 - chances)).sum()), touching)
