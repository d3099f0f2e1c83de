"""Render a rosette from above.

sprite = render(Rosette(Line(), seed=7), age_days=18, px_per_mm=3)
paste(canvas, sprite, (x, y))
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.leaf import MARGIN_PX, Look, paint_leaf
from chamberctl.tools.synthetic.lsystem import Leaf, Line, develop
from chamberctl.tools.synthetic.texture import Field, blend

Window = tuple[slice, slice]
PLAIN_LIGHT = Look()
SLIVER_SHARE = 0.003
"""A leaf that shows less than this share of the plant is not counted: a person would not see it."""


@dataclass(frozen=True)
class Rosette:
    """One plant: the same on every day, at every scale."""

    line: Line
    seed: int

    def leaves(self, age_days: float) -> list[Leaf]:
        return list(develop(self.line, self.seed, age_days))

    def radius_mm(self, age_days: float) -> float:
        return max((leaf.petiole_mm + leaf.blade_mm for leaf in self.leaves(age_days)), default=0.0)


@dataclass(frozen=True)
class Sprite:
    """A square picture of a plant whose stem is at the middle pixel."""

    rgb: Field
    """0 to 255, not premultiplied."""
    alpha: Field
    labels: NDArray[np.uint8]
    """0 for background, 1..n for the visible leaves, oldest first."""

    @property
    def leaf_count(self) -> int:
        return int(self.labels.max())

    @property
    def area_px(self) -> float:
        return float(self.alpha.sum())


def render(
    plant: Rosette, age_days: float, px_per_mm: float, rotation_deg: float = 0.0, look: Look = PLAIN_LIGHT
) -> Sprite:
    """The plant `age_days` after germination, turned clockwise on the screen by `rotation_deg`."""
    leaves = plant.leaves(age_days)
    reach = max((math.hypot(x.petiole_mm + x.blade_mm, 0.3 * x.width_mm) for x in leaves), default=0.0)
    middle = math.ceil(reach * px_per_mm) + 2 * MARGIN_PX
    canvas = np.zeros((2 * middle + 1, 2 * middle + 1, 4), np.float32)
    labels = np.zeros(canvas.shape[:2], np.uint8)
    for leaf in leaves:
        heading = leaf.azimuth_deg + rotation_deg
        flat = paint_leaf(leaf, plant.line, look, px_per_mm, heading)
        lit = 1 - look.depth_shade * (1 - (leaf.node + 1) / len(leaves)) ** 1.5
        flat *= np.array([lit, lit, (1 + lit) / 2, 1], np.float32)
        softness = 0.5 + 0.07 * leaf.width_mm * px_per_mm
        window, turned = _turn(flat, heading, middle, math.ceil(2 * softness))
        alpha = np.ascontiguousarray(turned[..., 3])
        kept = 1 - alpha
        shaded = kept * (1 - look.shadow * _cast(alpha, softness, look.light_deg))
        canvas[window] = canvas[window] * cv2.merge([shaded, shaded, shaded, kept]) + turned
        labels[window][(alpha > 0.5) | (alpha > canvas[window][..., 3] / 2 + 1e-3)] = leaf.node + 1
    alpha = np.ascontiguousarray(canvas[..., 3])
    rgb = cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB) / cv2.merge([np.maximum(alpha, 1e-3)] * 3)
    return Sprite(rgb.clip(0, 255), alpha, number_visible(labels * (alpha > 0.5)))


def number_visible(labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Number the leaves 1..n, giving slivers to the leaves beside them."""
    areas = np.bincount(labels.ravel(), minlength=256)
    areas[0] = 0
    counted = areas > SLIVER_SHARE * areas.sum()
    numbered = cv2.LUT(labels, (np.cumsum(counted) * counted).astype(np.uint8))
    beside = cv2.dilate(numbered, np.ones((5, 5), np.uint8))
    visible: NDArray[np.uint8] = np.where((labels > 0) & (numbered == 0), beside, numbered)
    return visible


def overlap(shape: tuple[int, ...], sprite: Sprite, centre: tuple[float, float]) -> tuple[Window, Window]:
    """The matching parts of a canvas and of a sprite whose stem is at (x, y), to the nearest pixel."""
    size = len(sprite.alpha)
    there, here = [], []
    for position, limit in zip(centre[::-1], shape[:2], strict=True):
        start = round(position) - size // 2
        low = min(max(start, 0), start + size)
        high = max(min(start + size, limit), low)
        there.append(slice(max(low, 0), max(high, 0)))
        here.append(slice(low - start, high - start))
    return (there[0], there[1]), (here[0], here[1])


def paste(canvas: Field, sprite: Sprite, centre: tuple[float, float], look: Look = PLAIN_LIGHT) -> None:
    """Draw the plant and its shadow on a float RGB canvas, in place."""
    there, here = overlap(canvas.shape, sprite, centre)
    if canvas[there].size:
        shadow = _cast(sprite.alpha, 0.5 + 0.015 * len(sprite.alpha), look.light_deg)
        canvas[there] *= cv2.merge([1 - look.shadow * shadow[here]] * 3)
        blend(canvas[there], sprite.rgb[here], sprite.alpha[here])


def _turn(flat: Field, heading_deg: float, middle: int, pad: int) -> tuple[Window, Field]:
    """Turn a painted leaf about its base, which goes to the middle of the sprite."""
    height, width = flat.shape[:2]
    matrix = cv2.getRotationMatrix2D((MARGIN_PX, height // 2), -heading_deg, 1)
    matrix[:, 2] += (middle - MARGIN_PX, middle - height // 2)
    corners = matrix @ np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    left, top = (max(int(low) - pad, 0) for low in corners.min(axis=1))
    right, bottom = (min(int(high) + pad, 2 * middle + 1) for high in corners.max(axis=1))
    matrix[:, 2] -= (left, top)
    return (slice(top, bottom), slice(left, right)), cv2.warpAffine(
        flat, matrix, (right - left, bottom - top)
    )


def _cast(alpha: Field, softness_px: float, light_deg: float) -> Field:
    """The soft shadow of a shape, falling away from the light."""
    size = 2 * round(1.5 * softness_px) + 1
    light = math.radians(light_deg)
    anchor = [size // 2 + round(0.3 * (size - 1) * toward) for toward in (math.cos(light), math.sin(light))]
    shadow: Field = cv2.blur(alpha, (size, size), anchor=anchor, borderType=cv2.BORDER_CONSTANT)
    return shadow
