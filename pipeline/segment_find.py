"""The first pass: where the rosettes are, and roughly how far each reaches."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.models.plant_nets import STEP_PX
from chamberctl.models.runtime import Network
from chamberctl.pipeline.segment_maps import Map, cut, nearest_zones, peaks, resize, sigmoid

TILE_PX = 640
"""Bounds the network's memory to some tens of megabytes."""
TILE_MARGIN_PX = 32
SIDE_MULTIPLE = 32
CELL_PX = 2
"""The maps have half the resolution of the network's input. Lengths below are in these cells."""
FOLIAGE_LOGIT = -0.4
STALK_LOGIT = 0.0
STALK_REACH = 0.1
SAME_STEM_CELLS = 3.5
"""Two peaks this close are one plant."""
LEAST_HALF_BOX_CELLS = 1.5
HEADLESS_CELLS = 60
"""This much foliage pointing at one spot is a rosette, though flowers or a tag hide its stem."""


@dataclass(frozen=True)
class Rosette:
    """In pixels of the image that was searched."""

    stem: Points
    box: Points
    """The top left and bottom right corners of its foliage."""
    area_px: float
    confidence: float
    stalk_share: float
    """How much of its box is flower stalk."""
    off_centre: float = 0.0
    """From its pot's centre to its stem, in pitches, once the pot is known."""

    @property
    def size_px(self) -> float:
        return float((self.box[1] - self.box[0]).max())


def _maps(network: Network, small: Image, level: float) -> Map:
    """Run the network in equal tiles."""
    sides = np.array(small.shape[:2])
    counts = -(-sides // TILE_PX)
    height, width = (-(-sides // (counts * SIDE_MULTIPLE)) * SIDE_MULTIPLE).tolist()
    margin = TILE_MARGIN_PX if counts.max() > 1 else 0
    maps = np.empty((5, counts[0] * height // CELL_PX, counts[1] * width // CELL_PX), np.float32)
    rows, columns, skip = height // CELL_PX, width // CELL_PX, margin // CELL_PX
    for row, column in itertools.product(*map(range, counts)):
        tile = cut(
            small, column * width - margin, row * height - margin, width + 2 * margin, height + 2 * margin
        )
        (found,) = network.run(image=tile[None], level=np.array([level], np.float32))
        there = np.s_[:, row * rows : (row + 1) * rows, column * columns : (column + 1) * columns]
        maps[there] = found[0, :, skip : skip + rows, skip : skip + columns]
    return maps[:, : math.ceil(sides[0] / CELL_PX), : math.ceil(sides[1] / CELL_PX)]


def _stems(maps: Map, votes: NDArray[np.intp], threshold: float) -> tuple[NDArray[np.intp], Map]:
    """Peaks of the stem map, and spots that much foliage points at. Stronger ones silence those beside."""
    shape = maps.shape[1:]
    tally = np.bincount(votes[:, 1] * shape[1] + votes[:, 0], minlength=maps[0].size).astype(np.float32)
    gathered = cv2.boxFilter(cv2.blur(tally.reshape(shape), (3, 3)), -1, (7, 7), normalize=False)
    seen, logits = peaks(maps[1], math.log(threshold / (1 - threshold)))
    implied, _ = peaks(gathered, HEADLESS_CELLS)
    points = np.vstack([seen, implied])
    confidence = np.concatenate([sigmoid(logits), np.full(len(implied), threshold, np.float32)])
    # A large rosette's heart is wide, and can hold two peaks.
    reach = SAME_STEM_CELLS + 0.35 * np.sqrt(gathered[points[:, 1], points[:, 0]].clip(0))
    kept = np.ones(len(points), bool)
    for index in range(len(points)):
        if kept[index]:
            apart = np.hypot(*(points[index + 1 :] - points[index]).T)
            kept[index + 1 :] &= apart > np.maximum(reach[index], reach[index + 1 :])
    return points[kept], confidence[kept]


def find_rosettes(
    network: Network, threshold: float, image: Image, scale: float, level: float
) -> list[Rosette]:
    """Search the image resized by `scale`. Each bit of foliage votes for its stem (a Hough transform)."""
    width, height = (max(round(side * scale), 1) for side in image.shape[1::-1])
    maps = _maps(network, resize(image, width, height), level)
    rows, columns = np.nonzero(maps[0] > FOLIAGE_LOGIT)
    foliage = np.column_stack([columns, rows])
    votes = np.rint(foliage + maps[3:, rows, columns].T * (STEP_PX / CELL_PX)).astype(np.intp)
    votes = votes.clip(0, np.array(maps.shape[:0:-1]) - 1)
    stems, confidence = _stems(maps, votes, threshold)
    if not len(stems):
        return []
    owner = nearest_zones(stems, maps.shape[1:])[votes[:, 1], votes[:, 0]]
    # Aim worsens with distance.
    aimed = np.hypot(*(votes - stems[owner]).T) < 2 + 0.4 * np.hypot(*(foliage - stems[owner]).T)
    owner, foliage = owner[aimed], foliage[aimed]
    groups = np.split(
        foliage[np.argsort(owner, kind="stable")], np.bincount(owner, minlength=len(stems)).cumsum()[:-1]
    )
    cell = CELL_PX * np.array(image.shape[1::-1]) / (width, height)
    rosettes = []
    for stem, sure, own in zip(stems, confidence, groups, strict=True):
        spread = np.vstack([own, stem - LEAST_HALF_BOX_CELLS, stem + LEAST_HALF_BOX_CELLS])
        box = np.array([spread.min(axis=0), spread.max(axis=0) + 1])
        (left, top), (right, bottom) = (
            (box + STALK_REACH * np.array([[-1], [1]]) * (box[1] - box[0])).clip(0).astype(int)
        )
        stalks = float((maps[2, top:bottom, left:right] > STALK_LOGIT).mean())
        area = float(len(own) * cell.prod())
        rosettes.append(Rosette((stem + 0.5) * cell - 0.5, box * cell, area, float(sure), stalks))
    return rosettes
