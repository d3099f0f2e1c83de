"""Flower stalks, which lean over the rosettes and are no part of their area."""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.texture import Field, blend, mix, vary

SUBPIXEL_BITS = 3
STEPS = 10


def draw_stalk(
    canvas: Field, rng: np.random.Generator, base: tuple[float, float], length_px: float, width_px: float
) -> Field:
    """Draw a branched stalk with pods and flowers on a float RGB canvas. Returns its alpha."""
    stems, flowers = np.zeros((2, *canvas.shape[:2]), np.uint8)
    main = _shoot(stems, flowers, rng, np.array(base), rng.uniform(0, 2 * np.pi), length_px, width_px)
    for step in rng.integers(1, STEPS - 2, rng.integers(0, 4)):
        dx, dy = main[step + 1] - main[step]
        heading = np.arctan2(dy, dx) + rng.normal(0, 0.9)
        _shoot(stems, flowers, rng, main[step], heading, length_px * rng.uniform(0.3, 0.7), 0.75 * width_px)
    stem_alpha, flower_alpha = stems / np.float32(255), flowers / np.float32(255)
    blend(canvas, vary(rng, mix((105, 155, 65), (170, 180, 135), rng.random()), 0.2, 0.04), stem_alpha)
    blend(canvas, vary(rng, (230, 235, 205), 0.08, 0.02), flower_alpha)
    alpha: Field = np.maximum(stem_alpha, flower_alpha)
    return alpha


def _shoot(
    stems: NDArray[np.uint8],
    flowers: NDArray[np.uint8],
    rng: np.random.Generator,
    start: NDArray[np.float64],
    heading: float,
    length_px: float,
    width_px: float,
) -> NDArray[np.float64]:
    headings = heading + np.cumsum(rng.normal(rng.normal(0, 0.05), 0.07, STEPS))
    steps = np.column_stack([np.cos(headings), np.sin(headings)]) * length_px / STEPS
    path = np.vstack([start, start + np.cumsum(steps, axis=0)])
    _stroke(stems, path, width_px)
    for point in path[STEPS - rng.integers(0, 6) :]:
        _stroke(stems, np.array([point, point + rng.normal(0, 4 * width_px, 2)]), 0.6 * width_px)
    for spray in rng.normal(0, 2.5 * width_px, (rng.integers(3, 12), 2)):
        _stroke(stems, np.array([path[-1], path[-1] + spray]), 0.6 * width_px)
        _stroke(
            flowers if rng.random() < 0.6 else stems, path[-1] + np.outer((1, 1.2), spray), 1.2 * width_px
        )
    return path


def _stroke(mask: NDArray[np.uint8], points: NDArray[np.float64], width_px: float) -> None:
    fixed = np.rint(points * (1 << SUBPIXEL_BITS)).astype(np.int32)
    cv2.polylines(mask, [fixed], False, 255, max(round(width_px), 1), cv2.LINE_AA, SUBPIXEL_BITS)
