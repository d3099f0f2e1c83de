"""Paint one leaf lying along the x axis."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from chamberctl.tools.synthetic.lsystem import Leaf, Line
from chamberctl.tools.synthetic.texture import Colour, Field, log_uniform, mix, noise, vary

MARGIN_PX = 2
STRAW: Colour = (190, 150, 90)
VEIN: Colour = (175, 200, 130)


@dataclass(frozen=True)
class Look:
    """How light falls on the leaves."""

    light_deg: float = 60.0
    relief: float = 0.2
    """How much a leaf's slope changes its brightness."""
    gloss: float = 0.1
    shadow: float = 0.35
    depth_shade: float = 0.15
    """How much darker the lowest leaves are."""
    rim: float = 0.05
    """Brighter, yellower margins, where light shines through."""
    mottle: float = 0.04
    variety: float = 0.05
    """Differences of brightness between leaves."""


def random_look(rng: np.random.Generator, crowded: bool = False) -> Look:
    """From a light tent, where overlapping leaves barely differ, to hard light from above."""
    hardness = rng.uniform(0, 0.25) if rng.random() < 0.5 and not crowded else rng.uniform(0.25, 1)
    return Look(
        light_deg=rng.uniform(0, 360),
        relief=0.03 + 0.6 * hardness * rng.uniform(0.4, 1),
        gloss=0.5 * hardness * rng.random() ** 2,
        shadow=0.08 + 0.7 * hardness * rng.uniform(0.5, 1.1),
        depth_shade=rng.uniform(0, 0.22) + 0.3 * hardness * rng.random(),
        rim=rng.uniform(0.04 - 0.3 * hardness, 0.2 * (1 - hardness)),
        mottle=log_uniform(rng, 0.018, 0.085),
        variety=rng.uniform(0.015, 0.05) + 0.07 * hardness,
    )


def _half_widths(leaf: Leaf, line: Line, along: Field, px_per_mm: float, rng: np.random.Generator) -> Field:
    """The distance from midrib to margin on each side, for positions `along` the blade (0 to 1)."""
    inside = along.clip(0, 1)
    widest = 0.5 + (line.widest_at - 0.5) * leaf.adult + rng.normal(0, 0.03)
    warped = inside ** (math.log(0.5) / math.log(widest))
    power = 0.42 + (line.pointedness - 0.42) * leaf.adult + 0.16 * rng.random() ** 2
    outline = (4 * warped * (1 - warped)) ** power
    dice = rng.random((6, 2, 1), np.float32)
    teeth = (inside * (2.7 + 3.5 * dice[0]) + dice[1] + 0.25 * np.sin(9 * inside + 6.3 * dice[2])) % 1
    teeth = np.abs(np.sin(np.pi * teeth ** rng.uniform(0.7, 1.6))) ** rng.uniform(1, 2) - 0.55
    waves = np.sin(inside * (4 + 5 * dice[2]) + 6.3 * dice[3]) + 0.6 * np.sin(inside * 15 + 6.3 * dice[4])
    toothed = max(leaf.adult - line.smooth_until, 0) / (1 - line.smooth_until)
    ragged = 1 + line.serration * (0.12 + toothed**0.5) * teeth * (1.2 - 0.8 * inside)
    ragged += (
        (0.02 + (0.04 + 0.09 * line.curl) * (0.2 + toothed**0.5) + 0.15 * leaf.senescence) * waves * dice[5]
    )
    # Leaves past the juvenile phase are often sinuate: a few broad, rounded lobes, deepest when half grown.
    lobes = np.abs(
        np.sin(np.pi * (inside * (2.2 + 1.8 * dice[0, 0] + 0.5 * dice[3]) + 0.5 * dice[4] + dice[1, 0]))
    )
    ragged += (
        line.lobing * min(2.5 * toothed, 1) * (1.3 - 0.7 * leaf.grown) * rng.uniform(0.3, 1) * (lobes - 0.64)
    )
    # Where a margin curls under, the outline is pinched, and one leaf can look like two.
    for _ in range(rng.poisson((0.6 + 6 * line.serration + line.curl) * (0.12 + toothed**0.5))):
        sides = rng.uniform(0, 0.3, (2, 1)) * (rng.random((2, 1)) < 0.7)
        places = rng.uniform(0.15, 0.85) + rng.normal(0, 0.05, (2, 1))
        ragged = (
            ragged
            + 0.25 * sides
            - sides * np.exp(-(np.abs((inside - places) / rng.uniform(0.035, 0.13)) ** 1.3))
        )
    half_width = leaf.width_mm * px_per_mm / 2
    stalk = min(leaf.petiole_width_mm * px_per_mm / 2, 0.6 * half_width)
    # An adult blade runs down its petiole as a wing.
    taper = 0.05 + leaf.adult * rng.uniform(0.1, 0.2 + 0.5 * (1 - leaf.grown))
    wing = half_width * rng.uniform(0.25, 0.55) * np.exp(np.minimum(along - 0.08, 0) / taper)
    petiole = np.where(along < 0.4, stalk + np.maximum(wing - 0.5 * stalk, 0), 0)
    halves: Field = np.maximum(half_width * outline * ragged, petiole).astype(np.float32)
    return halves


def paint_leaf(leaf: Leaf, line: Line, look: Look, px_per_mm: float, heading_deg: float) -> Field:
    """Premultiplied RGBA. The leaf starts MARGIN_PX from the left, half way down."""
    rng = np.random.default_rng(leaf.seed)
    petiole, blade = leaf.petiole_mm * px_per_mm, leaf.blade_mm * px_per_mm
    length, width = petiole + blade, leaf.width_mm * px_per_mm
    u = np.arange(-MARGIN_PX, length + MARGIN_PX, dtype=np.float32)
    along = (u - petiole) / blade
    halves = _half_widths(leaf, line, along, px_per_mm, rng)
    share = u / length
    midrib = rng.normal(0, 0.08 + 0.2 * line.curl) * length * share * (1 - share)
    midrib += rng.normal(0, 0.04 + 0.1 * line.curl) * blade * along.clip(0)
    reach = math.ceil(halves.max() + np.abs(midrib).max()) + MARGIN_PX
    v = np.arange(-reach, reach + 1, dtype=np.float32)[:, None] - midrib
    off = np.abs(v)
    half = np.where(v > 0, halves[0], halves[1])
    slope = np.diff(halves[0] + halves[1], append=np.float32(0)) / 2
    depth = (half - off) / np.sqrt(1 + np.minimum(slope**2, 9))
    ends = (np.minimum(u, length - u) + 0.5).clip(0, 1)
    alpha = np.minimum((depth + 0.5).clip(0, 1), 2 * half) * ends

    # The blade is a dome, folded along its midrib, with cushions between the veins.
    across = (v / (0.5 * (half + width / 2))).clip(-1.2, 1.2)
    lengthwise = (2 * along - 1).clip(-1, 1)
    light = math.radians(look.light_deg - heading_deg)
    dome, fold, lean = rng.uniform(0, 1.1), rng.normal(0.1, 0.3), rng.normal(0, 0.3)
    side_slope = dome * across - fold * np.tanh(v * (12 / width)) + lean
    end_slope = rng.uniform(0, 1) * lengthwise
    bumps = noise(rng, alpha.shape, width * rng.uniform(0.12, 0.5))
    facing = side_slope * math.sin(light) + end_slope * math.cos(light) + (0.1 + 0.3 * line.curl) * bumps
    steepness = side_slope**2 + end_slope**2
    cushions = noise(rng, alpha.shape, max(width * rng.uniform(0.04, 0.1), 1.2), cellular=True)
    shade = 1 + look.relief * (0.6 * facing - 0.55 * steepness + 0.2)
    shade += look.mottle * ((0.35 + 0.5 * leaf.adult**0.5) * bumps + (0.2 + 0.6 * leaf.adult) * cushions)
    # A wavy margin tilts the blade beside it.
    waviness = halves - cv2.blur(halves, (2 * round(0.1 * blade) + 1, 1), borderType=cv2.BORDER_REPLICATE)
    shade += (
        np.where(v > 0, waviness[0], waviness[1]) * across**2 * (rng.uniform(0, 3) * leaf.adult**0.5 / width)
    )

    rib_px = leaf.petiole_width_mm * px_per_mm * 0.45 * (1 - 0.8 * along.clip(0, 1))
    veins = (rib_px + 0.5 - off).clip(0, 1) * (1 - along).clip(0, 1) * (0.3 + 0.7 * leaf.adult)
    ribs = np.abs((along * rng.uniform(3, 6) - off * (rng.uniform(1.5, 4) / width) + 0.08 * bumps) % 1 - 0.5)
    side_veins = (1 - 9 * ribs).clip(0, 1) * (along > 0.05) * leaf.adult
    shade -= side_veins * (rng.uniform(0, 2) * look.mottle)
    veins = line.veins * (0.6 * veins + 0.1 * side_veins) + rng.uniform(0, 0.3) * (-4 * along).clip(0, 1)
    rim = look.rim * rng.uniform(0.3, 1.3) * np.exp(-np.abs(depth) / (0.5 + 0.05 * width))
    rim += (
        look.rim * rng.uniform(0, 0.7) * lengthwise * leaf.grown**0.5
        + rng.normal(0, 0.4) * look.mottle * bumps
    )
    # A buckle across the blade shades it as the edge of another leaf would.
    if rng.random() < 0.3:
        buckle = (along - rng.uniform(0.25, 0.75) + rng.normal(0, 0.12) * across + 0.03 * bumps) * 12
        shade += rng.normal(0, 1.5) * look.mottle * np.tanh(buckle) * np.exp(-np.abs(buckle) / 4)
    shade -= rng.uniform(0, 0.3) * (-5 * along).clip(0, 1)
    white = look.gloss * np.exp(-5 * (facing - 0.4) ** 2) * (0.6 + 0.15 * cushions)
    hairs = (noise(rng, alpha.shape, max(0.012 * width, 1)) - 1.4).clip(0, 1)
    white += line.hairs * (hairs * (0.6 - 0.5 * leaf.grown) + 0.14 * (1 - leaf.grown) ** 5)
    if rng.random() < 0.1:
        specks = noise(rng, alpha.shape, max(width * rng.uniform(0.04, 0.12), 1))
        white += 0.7 * (2 * (specks - 2.2)).clip(0, 1)
    blight = leaf.senescence + (rng.uniform(0.3, 1) * leaf.grown**2 if rng.random() < 0.025 else 0)
    dead = (3 * (lengthwise + 0.3 * bumps - 1.6 + 2.4 * blight)).clip(0, 1) * (blight > 0)

    # Wax dulls the first leaves as they age.
    white += rng.uniform(0, 0.08) * (1 - leaf.adult) ** 2 * leaf.grown**4
    shade -= rng.uniform(0, 0.14) * (1 - leaf.adult) ** 2 * leaf.grown**4

    tinted = line.petiole_tint * (-4 * along).clip(0, 1) * (1 - 0.6 * u / max(petiole, 1)).clip(0, 1)

    colour = np.array(vary(rng, leaf.colour, look.variety, 0.3 * look.variety))
    palette = np.array(
        [
            [*colour, 0],
            [*(np.array(mix(VEIN, line.colour, 0.2)) - colour), 0],
            [*(colour * (1.5, 1, -0.3)), 0],
            [*(225 - colour), 0],
            [*(np.array(vary(rng, STRAW, 0.25, 0.1)) - colour), 0],
            [*(np.array(line.petiole_colour) - colour), 0],
            [0, 0, 0, 1],
        ],
        np.float32,
    )
    layers = np.array(np.broadcast_arrays(shade.clip(0.3), veins, rim, white, dead, tinted, 1), np.float32)
    layers *= alpha
    return (layers.reshape(len(palette), -1).T @ palette).reshape(*alpha.shape, 4)
