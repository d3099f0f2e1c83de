"""Use yesterday's masks to return a leaf that was given to the wrong one of two touching rosettes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from chamberctl.pipeline.plant import Plant
from chamberctl.pipeline.segment_merge import shared_windows, tidy

THEIRS_SHARE = 0.7
OURS_SHARE = 0.1
"""A leaf growing over a neighbour moves a little each day, so much of it lay in its own plant's mask."""


def _shares_within(plant: Plant, earlier: Plant) -> NDArray[np.float64]:
    """For each leaf number, the share of that leaf that lies in the earlier mask."""
    here, there = shared_windows(plant.origin, plant.leaves.shape, earlier.origin, earlier.leaves.shape)
    inside = np.bincount(plant.leaves[here][earlier.leaves[there] > 0], minlength=256)
    inside[0] = 0
    shares: NDArray[np.float64] = inside / np.bincount(plant.leaves.ravel(), minlength=256).clip(1)
    return shares


def _with_leaves(plant: Plant, origin: tuple[int, int], leaves: NDArray[np.uint8]) -> Plant:
    origin, leaves = tidy(origin, leaves)
    return replace(plant, origin=origin, leaves=leaves, leaf_count=int(leaves.max()))


def _hand_over(giver: Plant, taker: Plant, leaf: int) -> Plant:
    corners = [(*each.origin, each.window[1].stop, each.window[0].stop) for each in (giver, taker)]
    (left, top), (right, bottom) = np.min(corners, axis=0)[:2].tolist(), np.max(corners, axis=0)[2:].tolist()
    leaves = np.zeros((bottom - top, right - left), np.uint8)
    for each, values in ((taker, taker.leaves), (giver, (giver.leaves == leaf) * np.uint8(255))):
        here, _ = shared_windows((left, top), leaves.shape, each.origin, values.shape)
        np.copyto(leaves[here], values, where=values > 0)
    return _with_leaves(taker, (left, top), leaves)


def return_strayed_leaves(
    today: Sequence[Plant | None], yesterday: Sequence[Plant | None]
) -> list[Plant | None]:
    """Both are by pot. Shift yesterday's origins first by however far each pot has moved.

    A plant that is not changed is returned as the same object.
    """
    result = list(today)
    touching = [
        (index, earlier)
        for index, (plant, earlier) in enumerate(zip(today, yesterday, strict=True))
        if plant and earlier and "touching" in plant.flags
    ]
    for index, own_past in touching:
        for other, their_past in touching:
            giver, taker = result[index], result[other]
            if other == index or not (giver and taker):
                continue
            here, _ = shared_windows(
                giver.origin, giver.leaves.shape, their_past.origin, their_past.leaves.shape
            )
            if not giver.leaves[here].size:
                continue
            theirs, ours = _shares_within(giver, their_past), _shares_within(giver, own_past)
            strayed = np.flatnonzero((theirs > THEIRS_SHARE) & (ours < OURS_SHARE))
            # If most of a plant seems to have strayed, it is the pots that have moved.
            if 0 < len(strayed) < giver.leaf_count / 2:
                for leaf in strayed:
                    taker = _hand_over(giver, taker, int(leaf))
                kept = giver.leaves * ~np.isin(giver.leaves, strayed)
                result[index], result[other] = _with_leaves(giver, giver.origin, kept), taker
    return result
