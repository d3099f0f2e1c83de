"""Random training pictures of plants in pots, with their true answers."""

import itertools
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.exposure import photograph
from chamberctl.tools.synthetic.leaf import Look, random_look
from chamberctl.tools.synthetic.lsystem import Line, emergence_day, random_line
from chamberctl.tools.synthetic.pot import Pot, draw_lid, draw_pot, random_soil
from chamberctl.tools.synthetic.rosette import Rosette, number_visible, overlap, paste, render
from chamberctl.tools.synthetic.stalk import draw_stalk
from chamberctl.tools.synthetic.texture import Colour, Field, log_uniform, noise, vary

STALK = 255
"""The value of `Scene.owners` on flower stalks."""
TRAY_VIEW_PX = 176
TRAY_COLOURS: tuple[Colour, ...] = (
    (25, 25, 28),
    (45, 45, 50),
    (110, 115, 120),
    (200, 100, 65),
    (215, 215, 215),
)
DENSE_PETIOLE = 0.38
"""Lines with shorter petioles than this are grown on to 40 leaves, as in short days."""


@dataclass(frozen=True)
class Scene:
    image: NDArray[np.uint8]
    leaves: NDArray[np.uint8]
    """The leaves of plant 1, the subject, numbered 1..n."""
    cover: NDArray[np.uint8]
    """How much of each pixel is rosette, of any plant: 0 to 255."""
    owners: NDArray[np.uint8]
    """0 for background, k for the k-th plant, or STALK."""
    stems: NDArray[np.float32]
    """(x, y, rosette radius) of each plant, in pixels."""


@dataclass(frozen=True)
class _Placed:
    plant: Rosette
    age_days: float
    at: tuple[float, float]
    radius_px: float


def close_up(rng: np.random.Generator) -> Scene:
    """One plant filling the picture, with whatever reaches in. One in 25 shows only soil."""
    line, age = _line_and_age(rng)
    radius = rng.uniform(50, 70) + 1.3 * min(age, 25)
    size = round(2.3 * radius)
    pitch = 2 * radius / _filling(rng, age)
    subject = _Placed(Rosette(line, _seed(rng)), age, (size // 2, size // 2), radius)
    plants = [subject] if rng.random() > 0.04 else []
    crowded = rng.random() < (0.6 if line.petiole_share < DENSE_PETIOLE else 0.12)
    for turn in rng.permutation(4)[: rng.integers(1, 4) * crowded * len(plants)]:
        heading, other = turn * math.pi / 2 + rng.normal(0, 0.2), radius * rng.uniform(0.7, 1.2)
        distance = (radius + other) * rng.uniform(0.62, 1.0)
        at = (size / 2 + distance * math.cos(heading), size / 2 + distance * math.sin(heading))
        plants.append(_Placed(Rosette(_relative(rng, line), _seed(rng)), age, at, other))
    canvas, _ = _bench(rng, size, pitch, size / 2 + rng.normal(0, 0.06 * pitch, 2))
    sensor_px = max(2 * radius / log_uniform(rng, 12 + 1.8 * age, 700), 1.0)
    return _finish(rng, canvas, plants, sensor_px, bolting=age > 20 and rng.random() < 0.2)


def tray_view(rng: np.random.Generator) -> Scene:
    """A few pots at the scale at which plants are looked for: empty, covered, sown thickly or overgrown."""
    line, age = _line_and_age(rng)
    if rng.random() < 0.25:
        age = rng.uniform(0, 9)
    pitch, filling = rng.uniform(75, 125), _filling(rng, age)
    canvas, pots = _bench(rng, TRAY_VIEW_PX, pitch, rng.uniform(0.3, 0.7, 2) * TRAY_VIEW_PX)
    thickly = filling < 0.33 and rng.random() < 0.35
    plants = []
    for centre in pots:
        if rng.random() < 0.15:
            continue
        spots = rng.normal(0, 0.07 if filling > 0.4 else 0.12, (1, 2))
        if thickly:
            corners = np.array([(-1, -1), (1, 1), (1, -1), (-1, 1), (0, 0)])[: rng.integers(2, 6)]
            spots = corners * rng.uniform(0.12, 0.24) + rng.normal(0, 0.04, corners.shape)
        for x, y in centre + spots * pitch:
            radius = max(pitch * filling / 2 * rng.uniform(0.65, 1.2), 2.0)
            if max(abs(x - TRAY_VIEW_PX / 2), abs(y - TRAY_VIEW_PX / 2)) < TRAY_VIEW_PX / 2 + 0.7 * radius:
                plant = Rosette(_relative(rng, line), _seed(rng))
                plants.append(_Placed(plant, age * rng.uniform(0.85, 1.1), (round(x), round(y)), radius))
    sensor_px = rng.uniform(1.2, 2.1) if rng.random() < 0.4 and filling > 0.1 else 1.0
    return _finish(rng, canvas, plants, sensor_px, bolting=age > 20 and rng.random() < 0.35)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 31))


def _line_and_age(rng: np.random.Generator) -> tuple[Line, float]:
    line = random_line(rng)
    most = 42 if line.petiole_share < DENSE_PETIOLE else 23
    node = int(rng.integers(3, most)) if rng.random() < 0.75 else int(rng.integers(1, 13))
    return line, rng.uniform(max(emergence_day(line, node), 0), emergence_day(line, node + 1))


def _relative(rng: np.random.Generator, line: Line) -> Line:
    """A neighbour: of the same line, or of another with much the same colour."""
    if rng.random() < 0.6:
        return line
    return replace(random_line(rng), colour=vary(rng, line.colour, 0.1, 0.04))


def _filling(rng: np.random.Generator, age_days: float) -> float:
    """Rosette diameter over pot pitch."""
    return float(
        min(0.055 * 1.17 ** min(age_days, 12) + 0.04 * max(age_days - 12, 0), 1.1) * rng.uniform(0.65, 1.5)
    )


def _bench(
    rng: np.random.Generator, size: int, pitch: float, origin: NDArray[np.float64]
) -> tuple[Field, list[NDArray[np.float64]]]:
    """A tray with a grid of pots through `origin`, and the centres of those that could hold a plant."""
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
    alone, open_pots = rng.random() < 0.2, []
    for step in [(0, 0)] if alone else itertools.product((0, -1, 1, -2, 2), repeat=2):
        centre = origin + pitch * np.array(step)
        if np.abs(centre - size / 2).max() > size / 2 + pitch / 2:
            continue
        at, fate = (float(centre[0]), float(centre[1])), rng.random() if any(step) else 1.0
        own_soil = replace(
            soil, colour=vary(rng, soil.colour, 0.15, 0.02), moss=soil.moss * rng.uniform(0.5, 1.2)
        )
        draw_pot(canvas, rng, at, width, pot, own_soil if fate > 0.07 else None)
        if 0.07 < fate < 0.1:
            draw_lid(canvas, rng, at, 0.8 * width)
        elif fate >= 0.1:
            open_pots.append(centre)
    if rng.random() < 0.04:
        _draw_mesh(canvas, rng, pitch)
    for _ in range(rng.poisson(0.5)):
        _draw_tag(canvas, rng, pitch)
    return canvas, open_pots


def _draw_mesh(canvas: Field, rng: np.random.Generator, pitch: float) -> None:
    """The mat that some rigs lay over the soil."""
    wave = np.sin(np.arange(len(canvas), dtype=np.float32) * (6.3 / max(pitch * rng.uniform(0.03, 0.09), 4)))
    weave = (0.6 + wave + wave[:, None]).clip(0.2, 1)
    mat = (60, 90, 170) if rng.random() < 0.4 else (85, 82, 88)
    canvas[:] = 0.2 * canvas + cv2.merge([weave * channel for channel in vary(rng, mat, 0.3, 0.06)])


def _draw_tag(canvas: Field, rng: np.random.Generator, pitch: float) -> None:
    """A plastic tag, a sticker or a stray twig."""
    centre = rng.uniform(0, len(canvas), 2)
    sides = min(pitch, 200) * np.array([rng.uniform(0.08, 0.5), log_uniform(rng, 0.008, 0.3)])
    colour = rng.uniform(20, 240, 3) if rng.random() < 0.4 else vary(rng, (205, 200, 190), 0.2, 0.05)
    corners = cv2.boxPoints((tuple(centre), tuple(sides), rng.uniform(0, 180)))
    cv2.fillConvexPoly(canvas, corners.astype(np.int32), tuple(map(float, colour)))


def _finish(
    rng: np.random.Generator, canvas: Field, plants: list[_Placed], sensor_px: float, bolting: bool
) -> Scene:
    look: Look = random_look(rng, crowded=any(len(p.plant.leaves(p.age_days)) > 22 for p in plants[:1]))
    leaves, owners = np.zeros((2, *canvas.shape[:2]), np.uint8)
    cover = np.zeros(canvas.shape[:2], np.float32)
    for index in rng.permutation(len(plants)):
        placed = plants[index]
        scale = placed.radius_px / placed.plant.radius_mm(placed.age_days)
        sprite = render(placed.plant, placed.age_days, scale, look=look)
        paste(canvas, sprite, placed.at, look)
        there, here = overlap(canvas.shape, sprite, placed.at)
        alpha = sprite.alpha[here]
        cover[there] += alpha * (1 - cover[there])
        shown = alpha > cover[there] / 2
        owners[there][shown] = index + 1
        leaves[there][shown] = sprite.labels[here][shown] if index == 0 else 0
    for placed in plants * int(rng.integers(1, 3)) if bolting else ():
        if rng.random() < 0.7:
            length, width = (
                placed.radius_px * rng.uniform(0.4, 3),
                placed.radius_px * rng.uniform(0.015, 0.035),
            )
            alpha = draw_stalk(canvas, rng, placed.at, length, width)
            # Close up, a leaf is seen to go on beneath a stalk.
            owners[(alpha > 0.5) & ((owners == 0) | (len(canvas) == TRAY_VIEW_PX and len(plants) > 1))] = (
                STALK
            )
    return Scene(
        image=photograph(rng, canvas, sensor_px),
        leaves=number_visible(leaves),
        cover=np.rint(255 * cover).astype(np.uint8),
        owners=owners,
        stems=np.array([(*placed.at, placed.radius_px) for placed in plants], np.float32).reshape(-1, 3),
    )
