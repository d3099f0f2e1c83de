"""Random training pictures of plants in pots, with their true answers."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.bench import draw_bench, draw_debris, draw_tag
from chamberctl.tools.synthetic.exposure import photograph
from chamberctl.tools.synthetic.leaf import Look, random_look
from chamberctl.tools.synthetic.lsystem import Line, emergence_day, random_line
from chamberctl.tools.synthetic.pot import Pot, draw_pot, random_soil
from chamberctl.tools.synthetic.rosette import Rosette, number_visible, overlap, paste, render
from chamberctl.tools.synthetic.stalk import draw_stalk
from chamberctl.tools.synthetic.texture import Field, log_uniform, mix, vary

STALK = 255
"""The value of `Scene.owners` on flower stalks."""
TRAY_VIEW_PX = 176
MOSS_DAY = 6
"""Fresh soil has no moss, and a seedling drawn on it could not be seen."""
DENSE_PETIOLE = 0.38
"""Lines with shorter petioles than this are grown on to 40 leaves, as in short days."""
PLAIN_SHARE = 0.45
"""The close-ups that show an open rosette in white light. Only in such a picture can a leaf that is nearly
hidden be made out, so they teach the most about counting."""
TUFT_SHARE = 0.1
TUFT_VIEW_PX = 128
SEEDLING_SHARE = 0.12
"""A seedling of a few pixels is much like a tuft of moss, so it must be the commoner of the two."""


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
    """One plant filling the picture, with whatever reaches in. One in six shows no plant."""
    if rng.random() < TUFT_SHARE:
        return moss_tuft(rng)
    plain = rng.random() < PLAIN_SHARE
    line, age = _line_and_age(rng, plain)
    if seedling := rng.random() < SEEDLING_SHARE:
        age = rng.uniform(0, 10)
        line = _at_age(line, age)
    if spent := not plain and rng.random() < 0.05:
        line, age = _spent(rng)
    if bare := not plain and rng.random() < 0.12:
        age = rng.uniform(0, 12)
    radius = rng.uniform(58, 72) + 1.5 * min(age, 22)
    size = round(2.2 * radius)
    hollow = bare and rng.random() < 0.4
    pitch = 2 * radius / (rng.uniform(0.4, 1.3) if hollow else _filling(rng, age))
    subject = _Placed(Rosette(line, _seed(rng)), age, (size // 2, size // 2), radius)
    plants = [] if bare else [subject]
    crowded = rng.random() < (0.6 if line.petiole_share < DENSE_PETIOLE else 0.2)
    for turn in rng.permutation(4)[: rng.integers(1, 4) * crowded * len(plants)]:
        heading, other = turn * math.pi / 2 + rng.normal(0, 0.2), radius * rng.uniform(0.7, 1.2)
        distance = (radius + other) * rng.uniform(0.55, 1.0)
        at = (size / 2 + distance * math.cos(heading), size / 2 + distance * math.sin(heading))
        plants.append(_Placed(Rosette(_relative(rng, line), _seed(rng)), age, at, other))
    canvas, _ = draw_bench(
        rng,
        size,
        pitch,
        size / 2 + rng.normal(0, (0.2 if hollow else 0.06) * pitch, 2),
        bare or age > MOSS_DAY,
        not hollow,
    )
    if bare and not hollow and rng.random() < 0.7:
        draw_debris(canvas, rng, np.full(2, size / 2), radius * rng.uniform(0.6, 1.5))
    sensor_px = max(
        2 * radius / log_uniform(rng, 7 + 2.3 * age, 70 if bare or seedling or age < 6 else 1000), 1.0
    )
    bolting = spent or (age > 20 and not plain and rng.random() < 0.2)
    return _finish(rng, canvas, plants, sensor_px, bolting, for_finder=False, well_lit=plain)


def moss_tuft(rng: np.random.Generator) -> Scene:
    """The most plant-like patch of a mossy pot, framed as a plant would be. The search points at these."""
    pitch = round(log_uniform(rng, 90, 320))
    canvas = np.full((pitch, pitch, 3), 40, np.float32)
    soil = replace(random_soil(rng), moss=rng.uniform(0.2, 0.85))
    draw_pot(canvas, rng, (pitch / 2, pitch / 2), 0.95 * pitch, Pot(), soil)
    radius = log_uniform(rng, 6, 0.3 * pitch)
    green = canvas[..., 1] - canvas[..., 2] - 0.5 * (canvas[..., 0] - canvas[..., 1])
    near, wide = (cv2.blur(green, (round(side * radius),) * 2) for side in (1.2, 3))
    margin = round(0.12 * pitch)
    *_, (x, y) = cv2.minMaxLoc((near - wide)[margin:-margin, margin:-margin])
    photo = photograph(rng, canvas, well_lit=rng.random() < PLAIN_SHARE)
    patch = cv2.getRectSubPix(photo, (round(2.6 * radius),) * 2, (x + margin, y + margin))
    image = cv2.resize(patch, (TUFT_VIEW_PX,) * 2, interpolation=cv2.INTER_CUBIC)
    leaves, cover, owners = np.zeros((3, *image.shape[:2]), np.uint8)
    return Scene(image, leaves, cover, owners, np.zeros((0, 3), np.float32))


def tray_view(rng: np.random.Generator) -> Scene:
    """A few pots at the scale at which plants are looked for: empty, covered, sown thickly or overgrown."""
    line, age = _line_and_age(rng)
    if rng.random() < 0.25:
        age = rng.uniform(0, 9)
        line = _at_age(line, age)
    if spent := rng.random() < 0.16:
        line, age = _spent(rng)
    pitch, filling = rng.uniform(75, 125), _filling(rng, age)
    canvas, pots = draw_bench(
        rng, TRAY_VIEW_PX, pitch, rng.uniform(0.3, 0.7, 2) * TRAY_VIEW_PX, age > MOSS_DAY
    )
    thickly = filling < 0.33 and rng.random() < 0.35
    plants = []
    for centre in pots:
        if rng.random() < 0.22:
            continue
        spots = rng.normal(0, 0.07 if filling > 0.4 else 0.14, (1, 2)).clip(-0.36, 0.36)
        if thickly:
            corners = np.array([(-1, -1), (1, 1), (1, -1), (-1, 1), (0, 0)])[: rng.integers(2, 6)]
            spots = corners * rng.uniform(0.12, 0.26) + rng.normal(0, 0.05, corners.shape)
        for x, y in centre + spots * pitch:
            stunted = filling > 0.5 and rng.random() < 0.25
            radius = max(
                pitch * filling / 2 * (rng.uniform(0.3, 0.7) if stunted else rng.uniform(0.65, 1.2)), 2.0
            )
            if max(abs(x - TRAY_VIEW_PX / 2), abs(y - TRAY_VIEW_PX / 2)) < TRAY_VIEW_PX / 2 + 0.7 * radius:
                plant = Rosette(_relative(rng, line), _seed(rng))
                plants.append(_Placed(plant, age * rng.uniform(0.85, 1.1), (round(x), round(y)), radius))
    sensor_px = rng.uniform(1.2, 2.1) if rng.random() < 0.4 and filling > 0.1 else 1.0
    return _finish(
        rng, canvas, plants, sensor_px, bolting=spent or (age > 17 and rng.random() < 0.3), for_finder=True
    )


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 31))


def _line_and_age(rng: np.random.Generator, plain: bool = False) -> tuple[Line, float]:
    line = random_line(rng, 0.0 if plain else 0.4)
    most = 42 if line.petiole_share < DENSE_PETIOLE else 23
    node = int(rng.integers(3, most)) if rng.random() < 0.75 else int(rng.integers(4 if plain else 1, 13))
    age = rng.uniform(max(emergence_day(line, node), 0), emergence_day(line, node + 1))
    return _at_age(line, age), age


def _spent(rng: np.random.Generator) -> tuple[Line, float]:
    """An old, dense, purple rosette, as at the end of an experiment."""
    line = replace(
        random_line(rng),
        petiole_share=rng.uniform(0.15, 0.35),
        blade_aspect=rng.uniform(0.33, 0.55),
        purple=rng.uniform(0.6, 1.8),
        lifespan_days=90,
        sprawl=0.1,
    )
    return line, emergence_day(line, int(rng.integers(20, 40)))


def _at_age(line: Line, age_days: float) -> Line:
    """Seedlings are a paler, fresher green."""
    if age_days > 10:
        # The weight of a full rosette holds it flat.
        return replace(line, sprawl=line.sprawl * min(18 / age_days, 1) ** 2)
    return replace(line, purple=line.purple * age_days / 20, colour=mix(line.colour, (150, 190, 70), 0.4))


def _relative(rng: np.random.Generator, line: Line) -> Line:
    """A neighbour: of the same line, or of another with much the same colour."""
    if rng.random() < 0.6:
        return line
    return replace(
        random_line(rng), colour=vary(rng, line.colour, 0.1, 0.04), purple=line.purple * rng.uniform(0, 1.3)
    )


def _filling(rng: np.random.Generator, age_days: float) -> float:
    """Rosette diameter over pot pitch."""
    return float(
        min(0.055 * 1.17 ** min(age_days, 12) + 0.04 * max(age_days - 12, 0), 1.1) * rng.uniform(0.65, 1.5)
    )


def _finish(
    rng: np.random.Generator,
    canvas: Field,
    plants: list[_Placed],
    sensor_px: float,
    bolting: bool,
    for_finder: bool,
    well_lit: bool = False,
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
    for placed in plants * int(rng.integers(1, 10 if for_finder else 5)) if bolting else ():
        if rng.random() < 0.7:
            length, width = (
                placed.radius_px * rng.uniform(0.4, 4),
                placed.radius_px * rng.uniform(0.012, 0.032),
            )
            alpha = draw_stalk(canvas, rng, placed.at, length, width)
            # Close up, a leaf is seen to go on beneath a stalk.
            owners[(alpha > 0.5) & ((owners == 0) | for_finder)] = STALK
    if bolting and rng.random() < 0.3:
        draw_tag(canvas, rng, plants[0].radius_px if plants else 50)
    return Scene(
        image=photograph(rng, canvas, sensor_px, well_lit),
        leaves=number_visible(leaves),
        cover=np.rint(255 * cover).astype(np.uint8),
        owners=owners,
        stems=np.array([(*placed.at, placed.radius_px) for placed in plants], np.float32).reshape(-1, 3),
    )
