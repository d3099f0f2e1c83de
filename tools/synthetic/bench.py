"""What lies under and round the plants in a training picture: trays, pots, mats, tags and debris."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.pot import Pot, draw_lid, draw_pot, random_soil
from chamberctl.tools.synthetic.texture import Colour, Field, log_uniform, mix, noise, vary

TRAY_COLOURS: tuple[Colour, ...] = (
    (25, 25, 28),
    (45, 45, 50),
    (110, 115, 120),
    (200, 100, 65),
    (215, 215, 215),
)
SUBPIXEL_BITS = 3


def draw_bench(
    rng: np.random.Generator,
    size: int,
    pitch: float,
    origin: NDArray[np.float64],
    mossy: bool,
    filled: bool = True,
) -> tuple[Field, list[NDArray[np.float64]]]:
    """A tray with a grid of pots through `origin`, and the centres of those that could hold a plant.

    `filled` says whether the pot at `origin` has soil.
    """
    tray = (
        TRAY_COLOURS[rng.integers(len(TRAY_COLOURS))]
        if rng.random() < 0.85
        else tuple(rng.uniform(20, 200, 3))
    )
    ribs = noise(rng, (1, size), pitch * log_uniform(rng, 0.02, 0.3)).clip(-2, 2) * rng.uniform(0, 0.2)
    shade = 1 + ribs + rng.uniform(0, 0.1) * noise(rng, (size, size), log_uniform(rng, 1, 40))
    canvas = cv2.merge([shade * channel for channel in vary(rng, (tray[0], tray[1], tray[2]), 0.2, 0.05)])
    plastic = TRAY_COLOURS[rng.choice(len(TRAY_COLOURS), p=(0.3, 0.4, 0.2, 0.05, 0.05))]
    pot = Pot(vary(rng, plastic, 0.25, 0.08), min(rng.uniform(0.1, 1.3), 1), rng.uniform(0.015, 0.07))
    soil, width = random_soil(rng), pitch * rng.uniform(0.86, 1)
    alone, litter, open_pots = rng.random() < 0.2, log_uniform(rng, 0.2, 8), []
    for step in [(0, 0)] if alone else itertools.product((0, -1, 1, -2, 2), repeat=2):
        centre = origin + pitch * np.array(step)
        if np.abs(centre - size / 2).max() > size / 2 + pitch / 2:
            continue
        at, fate = (float(centre[0]), float(centre[1])), rng.random() if any(step) else float(filled)
        own_soil = replace(
            soil, colour=vary(rng, soil.colour, 0.15, 0.02), moss=mossy * soil.moss * rng.uniform(0.5, 1.2)
        )
        draw_pot(canvas, rng, at, width, pot, own_soil if fate > 0.12 else None)
        if fate <= 0.12:
            _draw_moulding(canvas, rng, centre, pot, width)
        elif fate < 0.15:
            draw_lid(canvas, rng, at, 0.8 * width)
        else:
            open_pots.append(centre)
            for spot in rng.uniform(-0.4, 0.4, (rng.poisson(litter), 2)):
                draw_debris(canvas, rng, centre + spot * width, width * log_uniform(rng, 0.015, 0.08))
    if rng.random() < 0.04:
        _draw_mesh(canvas, rng, pitch)
    for _ in range(rng.poisson(0.5)):
        draw_tag(canvas, rng, pitch)
    return canvas, open_pots


def _draw_mesh(canvas: Field, rng: np.random.Generator, pitch: float) -> None:
    """The mat that some rigs lay over the soil."""
    wave = np.sin(np.arange(len(canvas), dtype=np.float32) * (6.3 / max(pitch * rng.uniform(0.03, 0.09), 4)))
    weave = (0.6 + wave + wave[:, None]).clip(0.2, 1)
    mat = (60, 90, 170) if rng.random() < 0.4 else (85, 82, 88)
    canvas[:] = 0.2 * canvas + cv2.merge([weave * channel for channel in vary(rng, mat, 0.3, 0.06)])


def draw_tag(canvas: Field, rng: np.random.Generator, pitch: float) -> None:
    """A plastic tag, a sticker or a stray twig."""
    centre = rng.uniform(0, len(canvas), 2)
    sides = min(pitch, 200) * np.array([rng.uniform(0.08, 0.5), log_uniform(rng, 0.008, 0.3)])
    colour = rng.uniform(20, 240, 3) if rng.random() < 0.4 else vary(rng, (205, 200, 190), 0.2, 0.05)
    corners = cv2.boxPoints((tuple(centre), tuple(sides), rng.uniform(0, 180)))
    cv2.fillConvexPoly(canvas, corners.astype(np.int32), tuple(map(float, colour)))


def draw_debris(canvas: Field, rng: np.random.Generator, centre: NDArray[np.float64], size_px: float) -> None:
    """A few lumps of grit, fertiliser or bark, or glints: the size of a seedling, but never green."""
    colour = vary(rng, mix((235, 232, 228), (195, 150, 85), rng.random() ** 1.5), 0.25, 0.02)
    for _ in range(rng.integers(1, 4)):
        corners = rng.normal(0, 0.22 * size_px, (8, 2)) * (1, rng.uniform(0.3, 1))
        corners += centre + rng.normal(0, 0.3 * size_px, 2)
        outline = cv2.convexHull((corners * (1 << SUBPIXEL_BITS)).astype(np.int32))
        cv2.fillConvexPoly(canvas, outline, vary(rng, colour, 0.15, 0.01), shift=SUBPIXEL_BITS)


def _draw_moulding(
    canvas: Field, rng: np.random.Generator, centre: NDArray[np.float64], pot: Pot, width: float
) -> None:
    """The walls, floor and drain holes of an empty pot."""
    floor = (tuple(centre + rng.normal(0, 0.08 * width, 2)), (0.5 * width,) * 2, 0)
    below, above = (
        cv2.boxPoints(box).astype(np.int32) for box in (floor, (tuple(centre), (0.85 * width,) * 2, 0))
    )
    if pot.roundness < 0.6:
        for side in range(4):
            wall = np.array([above[side - 1], above[side], below[side], below[side - 1]])
            cv2.fillConvexPoly(canvas, wall, vary(rng, pot.colour, 0.4, 0.08))
    cv2.fillConvexPoly(canvas, below, vary(rng, pot.colour, 0.6, 0.08))
    for _ in range(rng.integers(2, 8)):
        ends = (
            centre
            + rng.uniform(-0.4, 0.4, 2) * width
            + rng.normal(0, log_uniform(rng, 0.01, 0.2) * width, (2, 2))
        )
        thickness = max(round(width * log_uniform(rng, 0.005, 0.06)), 1)
        cv2.polylines(canvas, [ends.astype(np.int32)], False, vary(rng, pot.colour, 1, 0.04), thickness)
