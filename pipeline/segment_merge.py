"""From close-ups of rosettes to plants: no pixel has two owners, and a pot's seedlings make one record."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.pipeline.plant import Plant
from chamberctl.pipeline.segment_leaves import CloseUp

Window = tuple[slice, slice]
LEAST_SD = 0.5
SD_PER_LEAF = 0.06
"""Leaves hidden or merged leave no faint peak, and are commoner in a fuller rosette."""
COARSE_LEAF_PX = 40.0
"""With fewer pixels than this a leaf, young leaves cannot be told apart."""


def shared_windows(
    first: tuple[int, int],
    first_shape: tuple[int, ...],
    second: tuple[int, int],
    second_shape: tuple[int, ...],
) -> tuple[Window, Window]:
    """Where two arrays with these (x, y) origins overlap, in each one's own rows and columns."""
    spans = []
    for a, a_size, b, b_size in zip(first[::-1], first_shape, second[::-1], second_shape, strict=False):
        low = max(a, b)
        high = max(min(a + a_size, b + b_size), low)
        spans.append((slice(low - a, high - a), slice(low - b, high - b)))
    return (spans[0][0], spans[1][0]), (spans[0][1], spans[1][1])


def settle(close_ups: Sequence[CloseUp]) -> list[CloseUp]:
    """Give each pixel that two rosettes claim to the surer one."""
    settled = [replace(each, leaves=each.leaves.copy()) for each in close_ups]
    low = np.array([each.origin for each in close_ups]).reshape(-1, 2)
    high = low + np.array([each.leaves.shape[::-1] for each in close_ups]).reshape(-1, 2)
    meeting = ((low[:, None] < high) & (low < high[:, None])).all(axis=2)
    for i, j in np.argwhere(np.triu(meeting, 1)):
        first, second = settled[i], settled[j]
        here, there = shared_windows(first.origin, first.leaves.shape, second.origin, second.leaves.shape)
        disputed = (first.leaves[here] > 0) & (second.leaves[there] > 0)
        if disputed.any():
            wins = first.belief[here] >= second.belief[there]
            first.leaves[here][disputed & ~wins] = 0
            second.leaves[there][disputed & wins] = 0
            settled[i], settled[j] = replace(first, touching=True), replace(second, touching=True)
    return settled


def tidy(origin: tuple[int, int], leaves: NDArray[np.uint8]) -> tuple[tuple[int, int], NDArray[np.uint8]]:
    """Cut to the bounding box and number the leaves 1..n."""
    x, y, width, height = cv2.boundingRect(leaves)
    leaves = leaves[y : y + height, x : x + width]
    present = cv2.calcHist([leaves], [0], None, [256], [0, 256]).ravel() > 0
    present[0] = False
    return (origin[0] + x, origin[1] + y), cv2.LUT(leaves, (np.cumsum(present) * present).astype(np.uint8))


def combine(close_ups: Sequence[CloseUp], shape: tuple[int, ...], flags: Sequence[str]) -> Plant | None:
    """One pot's rosettes as a plant, within an image of this shape."""
    close_ups = [each for each in close_ups if each.leaves.any()]
    if not close_ups:
        return None
    left, top = np.min([each.origin for each in close_ups], axis=0).clip(0).tolist()
    ends = np.max([np.add(each.origin, each.leaves.shape[::-1]) for each in close_ups], axis=0)
    right, bottom = np.minimum(ends, shape[1::-1]).tolist()
    leaves = np.zeros((bottom - top, right - left), np.uint8)
    for each in close_ups:
        here, there = shared_windows((left, top), leaves.shape, each.origin, each.leaves.shape)
        own = each.leaves[there]
        numbered = cv2.add(own, int(leaves.max())).reshape(own.shape) if len(close_ups) > 1 else own
        np.copyto(leaves[here], numbered, where=own > 0)
    if not leaves.any():
        return None
    origin, leaves = tidy((left, top), leaves)
    count, several = int(leaves.max()), len(close_ups) > 1
    coarseness = COARSE_LEAF_PX * count / cv2.countNonZero(leaves)
    variance = (
        sum(each.doubt for each in close_ups) + LEAST_SD**2 + (SD_PER_LEAF * count) ** 2 * (1 + coarseness)
    )
    raised = {
        "touching": not several and close_ups[0].touching,
        "several_plants": several,
        "low_resolution": coarseness > 1,
    }
    names = (*flags, *(name for name, holds in raised.items() if holds))
    return Plant(origin, leaves, count, round(math.sqrt(variance), 2), len(close_ups), names)
