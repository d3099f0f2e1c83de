"""Cut random training windows from scenes, with the maps that the networks should give for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.models.plant_nets import STEP_PX, exposure_level
from chamberctl.tools.synthetic.scene import STALK, Scene
from chamberctl.tools.synthetic.texture import Field, log_uniform, noise

Example = dict[str, NDArray[np.generic]]
LEAF_WINDOW_PX = 112
"""A window on the middle of a plant. It wastes little on soil, and the stem is always in view."""
WHOLE_SIDES_PX = (80, 96, 128, 128, 160, 160, 192)
"""Whole plants, framed as they are when measured. Only these show which leaves must be there but hidden."""
PLANT_SPAN_PX = (50, 170, 220)
"""The least, commonest and greatest diameter."""
FINDER_WINDOW_PX = 128
MOSAIC_LEVEL = 102.0
"""The networks clip at 2.5 times the level, so nothing is lost in 8 bits."""
OWN_POT_SHARE = 0.65
"""The middle of a picture of one pot, taken to be free of unlabelled neighbours."""
LARGEST_RADIUS_PX = 110
"""Larger plants are shrunk as they are read, so that warping them does not alias."""


@dataclass(frozen=True)
class Prepared:
    image: NDArray[np.uint8]
    layers: NDArray[np.uint8]
    """Coverage by the subject, by other plants and by stalks, 0 to 255."""
    leaves: NDArray[np.uint8]
    owners: NDArray[np.uint8]
    stems: Field
    centres: Field
    """(x, y, area) by leaf number."""
    is_tray: bool
    complete: bool
    """False where only the subject is labelled, so that neighbours may pass for background."""


def _borders(leaves: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Pixels beside a leaf of a higher number."""
    beside: NDArray[np.bool_] = (cv2.dilate(leaves, np.ones((3, 3), np.uint8)) != leaves) & (leaves > 0)
    return beside


def leaf_centres(leaves: NDArray[np.uint8]) -> Field:
    """For each leaf, the deep-lying pixel nearest the middle of its blade, and its area."""
    rows, columns = np.nonzero(leaves)
    number, count = leaves[rows, columns], int(leaves.max()) + 1
    interior = ((leaves > 0) & ~_borders(leaves)).astype(np.uint8)
    depth = cv2.distanceTransform(interior, cv2.DIST_L2, 3)[rows, columns] + 0.3
    mass = np.maximum(np.bincount(number, depth**3, count), 1e-6)
    x, y = (np.bincount(number, axis * depth**3, count) / mass for axis in (columns, rows))
    deepest = np.zeros(count, np.float32)
    np.maximum.at(deepest, number, depth)
    cost = np.hypot(columns - x[number], rows - y[number]) + 1000 * (depth < 0.6 * deepest[number])
    order = np.lexsort((cost, number))
    present, first = np.unique(number[order], return_index=True)
    centres = np.ones((count, 3), np.float32)
    centres[present] = np.column_stack(
        [columns[order[first]], rows[order[first]], np.bincount(number)[present]]
    )
    return centres


def prepare(scene: Scene, is_tray: bool, complete: bool) -> Prepared:
    image, cover, leaves, owners, stems = scene.image, scene.cover, scene.leaves, scene.owners, scene.stems
    if not is_tray and len(stems) and (scale := LARGEST_RADIUS_PX / float(stems[0, 2])) < 0.9:
        image, cover = (
            cv2.resize(x, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for x in (image, cover)
        )
        leaves, owners = (
            cv2.resize(x, cover.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) for x in (leaves, owners)
        )
        stems = (stems + np.float32(0.5)) * np.float32(scale) - np.float32(0.5)
    near = np.ones((3, 3), np.uint8)
    stalks = (owners == STALK).astype(np.uint8)
    owners = owners * (1 - stalks)
    owners = np.where(owners > 0, owners, cv2.dilate(owners, near))
    layers = cv2.merge([cover * (owners == 1), cover * (owners > 1), 255 * stalks])
    grown = np.where(leaves > 0, leaves, cv2.dilate(leaves, near))
    return Prepared(image, layers, grown, owners, stems, leaf_centres(leaves), is_tray, complete)


def _placement(rng: np.random.Generator, scale: float, source: Field, target: Field) -> NDArray[np.float64]:
    """A random turn, mirroring and slight squeeze that takes `source` to `target`."""
    turn, squeeze = rng.uniform(0, 2 * math.pi), math.exp(rng.normal(0, 0.04))
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    linear = scale * rotation * (rng.choice((-1, 1)) * squeeze, 1 / squeeze)
    return np.column_stack([linear, target - linear @ source])


def _view(
    rng: np.random.Generator, image: NDArray[np.uint8], matrix: NDArray[np.float64], side: int
) -> Example:
    border = cv2.BORDER_REPLICATE if rng.random() < 0.85 else cv2.BORDER_CONSTANT
    quality = cv2.INTER_CUBIC if rng.random() < 0.6 else cv2.INTER_LINEAR
    view = cv2.warpAffine(image, matrix, (side, side), flags=quality, borderMode=border)
    mixing = np.diag(np.exp(rng.normal(0, 0.06, 3))) + rng.normal(0, 0.12) * (np.eye(3) - 1 / 3)
    view = cv2.transform(view, mixing)
    if rng.random() < 0.5:
        size = rng.uniform(0.8, 2.5)
        grain = cv2.merge([noise(rng, view.shape, size) for _ in range(3)])
        view = cv2.add(view, grain * (float(view.mean()) * rng.uniform(0, 0.04)), dtype=cv2.CV_8U)
    return {
        "image": view,
        "level": np.array(exposure_level(view) * math.exp(rng.normal(0, 0.18)), np.float32),
    }


def _halve(values: NDArray[np.generic]) -> Field:
    halved: Field = cv2.resize(values.astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return halved


def leaf_example(rng: np.random.Generator, scene: Prepared, side: int) -> Example:
    middle = len(scene.image) / 2
    stem = scene.stems[0] if len(scene.stems) else np.array([middle, middle, 0.8 * middle], np.float32)
    if side in WHOLE_SIDES_PX:
        radius, slack = side / 2 * rng.uniform(0.78, 1.12), 0.07 * side
    else:
        radius = rng.triangular(*PLANT_SPAN_PX) / 2
        slack = max(radius - side / 2, 0) + 8
    at = (side / 2 + rng.uniform(-slack, slack, 2)).astype(np.float32)
    scale = radius / float(stem[2])
    matrix = _placement(rng, scale, stem[:2], at)
    layers = cv2.warpAffine(scene.layers, matrix, (side, side)) / np.float32(255)
    leaves = cv2.warpAffine(scene.leaves, matrix, (side, side), flags=cv2.INTER_NEAREST)
    x, y = (scene.centres[:, :2] @ matrix[:, :2].T + matrix[:, 2]).T.astype(np.float32)
    size = np.sqrt(scene.centres[:, 2]) * np.float32(scale)
    grid = np.arange(side, dtype=np.float32)
    dx, dy = x.take(leaves) - grid, y.take(leaves) - grid[:, None]
    spread = np.maximum(0.22 * size, 1.5).take(leaves)
    peaks = np.exp(-np.minimum((dx * dx + dy * dy) / (2 * spread * spread), 20)) * (leaves > 0)
    # The youngest leaves, and those nearly hidden, are a few pixels each, yet count as much as the largest.
    heart = 1 + 5 / (1 + ((grid - at[0]) ** 2 + (grid[:, None] - at[1]) ** 2) / (0.22 * radius) ** 2) ** 2
    smallness = (0.25 * radius / np.maximum(size, 1)).clip(1, 3).take(leaves) * (leaves > 0)
    # A step is learnt only where the four pixels under it agree on the leaf.
    pure = (leaves[::2, ::2] == leaves[1::2, 1::2]) & (leaves[::2, 1::2] == leaves[1::2, ::2])
    pull = _halve(layers[..., 0] * (leaves > 0) * 4 / (spread + 1)) * (0.1 + 0.9 * pure)
    coarse = [
        _halve(dx) / STEP_PX,
        _halve(dy) / STEP_PX,
        _halve(layers[..., 1]),
        _halve(_borders(leaves)),
        pull,
        4 * _halve(layers[..., 0] * (leaves > 0) / np.maximum(size, 2.5).take(leaves) ** 2),
    ]
    return _view(rng, scene.image, matrix, side) | {
        "stem": (at + rng.normal(0, radius * log_uniform(rng, 0.02, 0.12), 2)).astype(np.float32),
        "complete": np.array(scene.complete, np.float32),
        "fine": np.stack([layers[..., 0], peaks, np.maximum(heart, smallness)], dtype=np.float32),
        "coarse": np.stack(coarse, dtype=np.float32),
    }


def finder_example(rng: np.random.Generator, scene: Prepared) -> Example:
    side = FINDER_WINDOW_PX
    middle = (np.array(scene.image.shape[1::-1]) / 2).astype(np.float32)
    scale = log_uniform(rng, 0.8, 1.25) if scene.is_tray else rng.uniform(0.7, 1.4) * side / 2 / middle.max()
    matrix = _placement(rng, scale, middle, (side / 2 + rng.normal(0, 8, 2)).astype(np.float32))
    layers = _halve(cv2.warpAffine(scene.layers, matrix, (side, side))) / 255
    owners = cv2.warpAffine(scene.owners, matrix, (side, side), flags=cv2.INTER_NEAREST)[::2, ::2]
    stems = np.vstack([np.ones((1, 3), np.float32), scene.stems])
    x, y = (stems[:, :2] @ matrix[:, :2].T + matrix[:, 2]).T.astype(np.float32)
    radius = stems[:, 2] * np.float32(scale)
    grid = np.arange(0.5, side, 2, dtype=np.float32)
    peaks, emphasis = np.zeros((2, side // 2, side // 2), np.float32)
    for across, down, reach in zip(x[1:], y[1:], radius[1:], strict=True):
        distance = ((grid - across) ** 2 + (grid[:, None] - down) ** 2) / (2 * (2.2 + 0.07 * reach) ** 2)
        peaks = np.maximum(peaks, np.exp(-np.minimum(distance, 20)))
        emphasis = np.maximum(emphasis, np.exp(-np.minimum(distance / 3, 20)) * 12 / (reach + 2))
    foliage = (layers[..., 0] + layers[..., 1]).clip(0, 1)
    pull = foliage * (owners > 0) * (20 / (radius + 5)).take(owners)
    steps = (x.take(owners) - grid) / STEP_PX, (y.take(owners) - grid[:, None]) / STEP_PX
    # Beyond the scene's edge the picture is smeared and has no answer.
    known = cv2.warpAffine(np.ones_like(scene.owners), matrix, (side, side))[::2, ::2] * 0.9 + 0.1
    if not scene.complete and len(scene.stems):
        known *= np.hypot(grid - x[1], grid[:, None] - y[1]) < max(
            1.05 * radius[1], OWN_POT_SHARE * scale * middle.min()
        )
    maps = np.stack([foliage, peaks, layers[..., 2], *steps, pull, known * (1 + emphasis)], dtype=np.float32)
    return _view(rng, scene.image, matrix, side) | {"maps": maps}


def mosaic(examples: Sequence[Example]) -> Example:
    """Four finder examples as one. Trained only on small windows, the network leans on their borders, and
    misses seedlings in the middle of a whole photo."""
    images = [
        cv2.convertScaleAbs(each["image"], alpha=MOSAIC_LEVEL / float(each["level"])) for each in examples
    ]
    maps = [each["maps"] for each in examples]
    return {
        "image": np.vstack([np.hstack(images[:2]), np.hstack(images[2:])]),
        "level": np.array(MOSAIC_LEVEL, np.float32),
        "maps": np.block([maps[:2], maps[2:]]),
    }
