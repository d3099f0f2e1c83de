"""Soil, moss, pots and lids. Each function draws in place on a float RGB canvas (0 to 255)."""

from dataclasses import dataclass

import cv2
import numpy as np

from chamberctl.tools.synthetic.texture import Colour, Field, blend, log_uniform, mix, noise, vary


@dataclass(frozen=True)
class Soil:
    colour: Colour = (58, 44, 35)
    roughness: float = 0.25
    grain: float = 0.012
    """The size of a crumb, in pot widths."""
    perlite: float = 0.2
    """0 to 1."""
    perlite_colour: Colour = (200, 190, 165)
    moss: float = 0.0
    """0 to 1."""
    moss_colour: Colour = (100, 125, 30)
    bark: float = 0.0
    """0 to 1: pale chips and fibres, as large as a seedling."""


@dataclass(frozen=True)
class Pot:
    colour: Colour = (42, 42, 46)
    roundness: float = 0.3
    """Corner radius over half width: 1 is a round pot."""
    rim: float = 0.045
    """In pot widths."""


def random_soil(rng: np.random.Generator) -> Soil:
    colour = mix((40, 32, 28), (115, 90, 74), rng.random() ** 2.2)
    grit = mix((215, 210, 200), (185, 140, 70), rng.random())
    moss = mix((135, 155, 25), (50, 85, 30), rng.random())
    return Soil(
        colour=vary(rng, colour, 0.2, 0.06),
        roughness=log_uniform(rng, 0.08, 0.45),
        grain=log_uniform(rng, 0.005, 0.025),
        perlite=rng.random() ** 2,
        perlite_colour=vary(rng, mix(grit, colour, 0.7 * rng.random()), 0.1, 0.03),
        moss=rng.random() if rng.random() < 0.33 else 0.0,
        moss_colour=vary(rng, moss, 0.12, 0.06),
        bark=rng.random() if rng.random() < 0.3 else 0.0,
    )


def soil_texture(rng: np.random.Generator, shape: tuple[int, ...], pot_px: float, soil: Soil) -> Field:
    """Crumbs, damp patches, moss and grit."""
    grain = soil.grain * pot_px
    fine, crumbs, clods = (
        noise(rng, shape, grain / 2),
        noise(rng, shape, grain, True),
        noise(rng, shape, 4 * grain),
    )
    shade = np.exp(soil.roughness * (0.55 * fine + 0.6 * crumbs + 0.45 * clods))
    tint = 0.2 * soil.roughness * noise(rng, shape, 2 * grain)
    red, green, blue = soil.colour
    canvas: Field = cv2.merge([shade * (1 + tint) * red, shade * green, shade * (1 - tint) * blue])
    if soil.bark:
        chips = np.zeros(shape[:2], np.uint8)
        for _ in range(round(500 * soil.bark * chips.size / pot_px**2)):
            start, length = rng.uniform(0, chips.shape[::-1]), pot_px * log_uniform(rng, 0.006, 0.04)
            ends = (8 * np.array([start, start + rng.normal(0, length, 2)])).astype(int).tolist()
            width = max(round(length * rng.uniform(0.1, 0.9)), 1)
            cv2.line(chips, *ends, int(rng.integers(60, 255)), width, cv2.LINE_AA, shift=3)
        canvas *= cv2.merge([1 + chips * np.float32(gain / 255) for gain in (1.5, 1.45, 1.25)])
    if soil.moss:
        tufts = noise(rng, shape, pot_px * rng.uniform(0.004, 0.012))
        patches = noise(rng, shape, pot_px * rng.uniform(0.1, 0.4)) + 0.35 * clods + 2.6 * soil.moss - 1.6
        alpha = (0.45 * patches + rng.uniform(0.03, 0.35) * tufts).clip(0, 0.95)
        lit = 0.85 + rng.uniform(0.04, 0.18) * tufts + 0.07 * crumbs + 0.05 * clods
        blend(canvas, cv2.merge([lit * channel for channel in soil.moss_colour]), alpha)
    for size, rarity in ((1.0, 2.9), (2.6, 3.3)):
        lumps = noise(rng, shape, size * grain) + 0.25 * fine - rarity + 1.6 * soil.perlite
        lit = 0.85 + 0.12 * crumbs + 0.1 * clods
        blend(canvas, cv2.merge([lit * channel for channel in soil.perlite_colour]), (3 * lumps).clip(0, 1))
    return canvas


def _inside(
    canvas: Field, centre: tuple[float, float], width_px: float, roundness: float
) -> tuple[tuple[slice, slice], Field]:
    """The part of the canvas round a rounded square, and how far inside the square each pixel lies."""
    half, corner = width_px / 2, roundness * width_px / 2
    columns, rows = (
        slice(min(max(int(at - half) - 1, 0), limit), min(max(int(at + half) + 3, 0), limit))
        for at, limit in zip(centre, canvas.shape[1::-1], strict=True)
    )
    x = np.abs(np.arange(columns.start, columns.stop, dtype=np.float32) - float(centre[0])) - half + corner
    y = np.abs(np.arange(rows.start, rows.stop, dtype=np.float32) - float(centre[1]))[:, None] - half + corner
    outside = np.sqrt(np.maximum(x, 0) ** 2 + np.maximum(y, 0) ** 2) + np.minimum(np.maximum(x, y), 0)
    return (rows, columns), (corner - outside).astype(np.float32)


def draw_pot(
    canvas: Field,
    rng: np.random.Generator,
    centre: tuple[float, float],
    width_px: float,
    pot: Pot,
    soil: Soil | None,
) -> None:
    """A pot of soil, or with `soil=None` an empty cell of the tray."""
    window, depth = _inside(canvas, centre, width_px, pot.roundness)
    if not depth.size:
        return
    rim = pot.rim * width_px
    if soil is None:
        floor = rng.uniform(0.1, 0.9) * (1 + 0.4 * (depth > 0.2 * width_px).astype(np.float32))
        filling = cv2.merge([floor * channel for channel in pot.colour])
    else:
        filling = soil_texture(rng, depth.shape, width_px, soil)
    filling *= cv2.merge([(0.55 + (depth - rim) / (0.15 * width_px)).clip(0.55, 1)] * 3)
    shine = 1 + 0.3 * np.cos(depth * (5 / rim) - 2) + 0.1 * noise(rng, depth.shape, 0.1 * width_px)
    blend(filling, cv2.merge([shine * channel for channel in pot.colour]), (rim + 0.5 - depth).clip(0, 1))
    blend(canvas[window], filling, (depth + 0.5).clip(0, 1))


def draw_lid(canvas: Field, rng: np.random.Generator, centre: tuple[float, float], width_px: float) -> None:
    """A round germination lid, misted and dotted with drops."""
    window, depth = _inside(canvas, centre, width_px, 1.0)
    if depth.size:
        drops = (2 * (noise(rng, depth.shape, 0.06 * width_px) - rng.uniform(0.8, 2.5))).clip(0, 1)
        mist = (1 - 0.4 * drops) * (1 + 0.04 * noise(rng, depth.shape, 0.4 * width_px))
        paint = cv2.merge([mist * channel for channel in vary(rng, (185, 185, 190), 0.08, 0.01)])
        blend(canvas[window], paint, 0.92 * (depth + 0.5).clip(0, 1))
