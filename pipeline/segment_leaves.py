"""The second pass: one rosette close up, its outline and its leaves."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.models.plant_nets import STEP_PX, PlantManifest, exposure_level
from chamberctl.models.runtime import Network
from chamberctl.pipeline.segment_maps import Map, cut, nearest_zones, peaks, resize, sigmoid

MARGIN = 1.12
"""The close-up's side over the plant's."""
SIDES = ((40, 80, 96), (70, 96, 112), (230, 128, 160), (math.inf, 160, 192))
"""For a close-up of up to so many photo pixels, the side at which the network sees it: in one view, and in
several, where there is time to look for the youngest leaves."""
EDGE_LEVELS = ((0.7, 2.2), (0.2, 0.5))
"""Photo pixels per network pixel, and the share of a pixel that must be leaf. In an enlarged close-up the
edge is a blur, and those who labelled the public rosettes drew round the outside of it."""
FAINTEST_EDGE = 0.2
FAINTEST_PEAK = 0.04
"""Peaks between this and the model's threshold count for a part of a leaf, and add to the uncertainty."""
DENSITY_SHARES = ((5, 9, 17, 26), (0.0, 0.45, 0.45, 1.0))
"""By the number of peaks, how much of the count comes from the density. In a seedling the peaks are exact;
in a crowded rosette several come and go between photos, while the density holds steady."""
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
    density: float
    """The count by the network's density alone."""
    doubt: float
    """The variance of the count, taking each peak as an independent chance of a leaf."""
    touching: bool


def _outputs(network: Network, view: Image, stem: Points, views: int) -> tuple[Map, Map]:
    """The chances of mask and centre; steps, other foliage and density. A mean of up to 8 mirrored views."""
    level = np.array([exposure_level(view)], np.float32)
    fine_sum = coarse_sum = np.zeros((), np.float32)
    for index in range(views):
        across, down, swap = (-1 if index >> bit & 1 else 1 for bit in range(3))
        middle = (len(view) - 1) / 2
        seen, at = view[::down, ::across], (middle + (stem - middle) * (across, down))[::swap]
        seen = np.ascontiguousarray(seen.swapaxes(0, 1) if swap < 0 else seen)
        (fine,), (coarse,) = network.run(image=seen[None], level=level, stem=at[None].astype(np.float32))
        if swap < 0:
            fine, coarse = fine.swapaxes(1, 2), coarse[[1, 0, 2, 3, 4]].swapaxes(1, 2)
        coarse = np.stack([coarse[0] * across, coarse[1] * down, sigmoid(coarse[2]), np.exp(coarse[4])])
        fine_sum = fine_sum + sigmoid(fine)[:, ::down, ::across]
        coarse_sum = coarse_sum + coarse[:, ::down, ::across]
    return np.asarray(fine_sum / views, np.float32), np.asarray(coarse_sum / views, np.float32)


def _centres(heights: Map, mask: Map, steps: Map) -> tuple[NDArray[np.intp], Map]:
    """The (x, y) and height of each possible leaf centre, highest first."""
    points, tops = peaks(cv2.GaussianBlur(heights, (3, 3), 0.6) * (mask > 0.3), FAINTEST_PEAK)
    aims = (points + steps[points[:, 1], points[:, 0]]).astype(np.float32)
    close = np.linalg.norm(aims[:, None] - aims, axis=2) < SAME_LEAF_PX
    kept = ~np.tril(close, -1).any(axis=1)
    return points[kept], tops[kept]


def _divide(mask: Map, steps: Map, centres: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Give each pixel to the centre nearest the spot it points at. Scraps without a centre are dropped."""
    foliage = (mask > FAINTEST_EDGE).astype(np.uint8)
    count, pieces = cv2.connectedComponents(cv2.dilate(foliage, np.ones((STRAY_GAP_PX,) * 2, np.uint8)))
    leafy = np.bincount(pieces[centres[:, 1], centres[:, 0]], minlength=count) > 0
    zones = (nearest_zones(centres, mask.shape) + 1).astype(np.uint8)
    relative = cv2.INTER_NEAREST | cv2.WARP_RELATIVE_MAP
    leaves = cv2.remap(zones, steps, None, relative, borderMode=cv2.BORDER_REPLICATE) * (
        foliage & leafy.take(pieces)
    )
    grown: NDArray[np.uint8] = np.where(leaves > 0, leaves, cv2.dilate(leaves, None))
    return grown


def leaf_chances(heights: Map, threshold: float) -> Map:
    return sigmoid(10 * (heights - threshold))


def leaf_count(heights: Map, density: float, threshold: float, gain: float) -> int:
    """A blend of the peaks and the density, and never more leaves than there are peaks to show them."""
    by_peaks = float(leaf_chances(heights, threshold).sum())
    expected = by_peaks + float(np.interp(by_peaks, *DENSITY_SHARES)) * (density - by_peaks)
    return min(max(round(gain * expected), 1), len(heights), 254)


def close_up(
    network: Network,
    manifest: PlantManifest,
    image: Image,
    stem: Points,
    box: Points,
    views: int = 1,
    side: int = 0,
    trusted: bool = False,
) -> CloseUp | None:
    """The rosette whose stem and rough box are given, or None if there is none after all.

    Where it is `trusted` to be a plant, the network only outlines it.
    """
    span = math.ceil(MARGIN * float((box[1] - box[0]).max())) + 2
    left, top = (round(middle - span / 2) for middle in box.mean(axis=0))
    side = side or next(sides[views > 1] for most, *sides in SIDES if span <= most)
    view = resize(cut(image, left, top, span, span), side, side)
    (mask, heights), coarse = _outputs(network, view, (stem - (left, top) + 0.5) * side / span - 0.5, views)
    if trusted:
        mask /= max(float(mask.max()), FAINTEST_PEAK)
    steps = cv2.resize(cv2.merge(coarse[:2]), (side, side)) * STEP_PX
    centres, tops = _centres(heights, mask, steps)
    if not len(tops):
        return None
    chances, density = leaf_chances(tops, manifest.threshold), float(coarse[3].sum())
    count = leaf_count(tops, density, manifest.threshold, manifest.count_gain)
    small = _divide(mask, steps, centres[:count])
    belief = resize(cv2.convertScaleAbs(mask, alpha=255), span, span)
    leaves = cv2.resize(small, (span, span), interpolation=cv2.INTER_NEAREST_EXACT) * (
        belief > 255 * float(np.interp(span / side, *EDGE_LEVELS))
    )
    if not leaves.any():
        return None
    near = cv2.dilate(mask[::2, ::2], None) > 0.5
    touching = int((near & (coarse[2] > 0.5)).sum()) > 2
    return CloseUp(
        (left, top), leaves, belief, tops, density, float((chances * (1 - chances)).sum()), touching
    )
