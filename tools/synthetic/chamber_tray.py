"""One tray on one day: its pots, and what grows in them."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from chamberctl.tools.synthetic.chamber_camera import Points
from chamberctl.tools.synthetic.chamber_props import Picture
from chamberctl.tools.synthetic.experiment import Cell, Experiment
from chamberctl.tools.synthetic.experiment_state import TrayState
from chamberctl.tools.synthetic.lines import GERMINATION_DAYS, individual
from chamberctl.tools.synthetic.lsystem import YELLOW, Line
from chamberctl.tools.synthetic.pot import Pot, Soil, draw_lid, draw_pot
from chamberctl.tools.synthetic.rosette import Rosette, Sprite, render
from chamberctl.tools.synthetic.texture import mix, noise, vary

RIM = 0.1
"""The tray's edge beyond its outer cells, in pitches."""
_POT_WIDTH, _LID_WIDTH = 0.92, 0.72
_PLASTIC = (40, 40, 44)
_POT = Pot(colour=(54, 54, 60), roundness=0.42, rim=0.055)
_SOIL_DAYS = 10
"""Watering and algae make the soil's surface over in this time, so old photos stop matching."""
_OFF_CENTRE = 0.055
"""SD, in pitches, of where a seed lands."""
_SWAY_DEG = 2.0
_DISC_GREEN = (80, 140, 55)


@dataclass(frozen=True)
class Growth:
    """What shows in one pot."""

    line: int
    age_days: float
    sprites: list[tuple[Points, Sprite]]
    """Each seedling, with its stem's place in pitches from the pot's centre."""
    stalk_days: float


def label_cell(experiment: Experiment, tray: TrayState) -> Cell | None:
    """The cell kept free for a label, whether or not that has arrived."""
    if experiment.labels_from is None or tray.number in experiment.unlabelled:
        return None
    return experiment.label_cell or (0, experiment.shape[1] - 1)


def card_cell(experiment: Experiment, tray: TrayState) -> Cell | None:
    rows, cols = experiment.shape
    return (rows - 1, cols - 1) if experiment.card and tray.number == 0 else None


def has_lids(experiment: Experiment, tray: TrayState, day: float) -> bool:
    return day - tray.sown_on < experiment.lids_until


def tray_picture(experiment: Experiment, tray: TrayState, day: float) -> Picture:
    """Plastic, pots, soil and lids, the right way up."""
    potless = (label_cell(experiment, tray), card_cell(experiment, tray))
    key = (experiment.seed, tray.number, tray.sowing)
    spell, share = divmod((day - tray.sown_on) / _SOIL_DAYS + 100, 1)
    before, after = (
        _pots(key, int(spell) + n, experiment.shape, experiment.pitch_px, potless) for n in (0, 1)
    )
    damp = np.random.default_rng([*key, 2, day_number(day)]).uniform(0.9, 1.1)
    picture: Picture = cv2.addWeighted(before, damp * (1 - share), after, damp * share, 0)
    if not has_lids(experiment, tray, day):
        return picture
    canvas = picture.astype(np.float32)
    for cell in np.ndindex(experiment.shape):
        if cell not in potless:
            slip = np.random.default_rng([*key, 3, *cell]).normal(0, 0.025, 2)
            x, y = _in_picture(picture.shape, experiment.shape, cell, slip, experiment.pitch_px)
            mist = np.random.default_rng([*key, 4, *cell, day_number(day)])
            draw_lid(canvas, mist, (x, y), _LID_WIDTH * experiment.pitch_px)
    return canvas.clip(0, 255).astype(np.uint8)


def day_number(day: float) -> int:
    """A seed that changes from day to day; days before the first are allowed."""
    return math.floor(day) % (1 << 32)


def cell_offset(shape: tuple[int, int], cell: tuple[int, ...]) -> Points:
    """(x, y) of a cell's centre from the tray's, in pitches."""
    return np.array([cell[1] - (shape[1] - 1) / 2, cell[0] - (shape[0] - 1) / 2])


def _in_picture(
    size: tuple[int, ...], shape: tuple[int, int], cell: tuple[int, ...], slip: Points, pitch_px: float
) -> Points:
    return np.asarray((np.array(size[1::-1]) - 1) / 2 + (cell_offset(shape, cell) + slip) * pitch_px)


@lru_cache(maxsize=24)
def _pots(
    key: tuple[int, int, int],
    spell: int,
    shape: tuple[int, int],
    pitch_px: float,
    potless: tuple[Cell | None, ...],
) -> Picture:
    size = tuple(round((side + 2 * RIM) * pitch_px) for side in shape)
    sheen = 1 + 0.07 * noise(np.random.default_rng([*key[:2], 5]), size, 0.7 * pitch_px)
    canvas = cv2.merge([sheen * channel for channel in _PLASTIC])
    lip = max(round(0.035 * pitch_px), 1)
    cv2.rectangle(canvas, (0, 0), (size[1] - 1, size[0] - 1), (68, 68, 74), 2 * lip)
    compost = np.random.default_rng([key[0], 6])
    soil = Soil(colour=vary(compost, (58, 46, 38), 0.1, 0.03), perlite=compost.uniform(0.2, 0.55))
    for cell in np.ndindex(shape):
        seat = np.random.default_rng([*key, 7, *cell])
        x, y = _in_picture(size, shape, cell, seat.normal(0, 0.008, 2), pitch_px)
        filling = None if cell in potless else replace(soil, colour=vary(seat, soil.colour, 0.08, 0.01))
        surface = np.random.default_rng([*key, 8, *cell, spell])
        draw_pot(canvas, surface, (x, y), _POT_WIDTH * pitch_px, _POT, filling)
    picture: Picture = canvas.clip(0, 255).astype(np.uint8)
    return picture


def growth(experiment: Experiment, tray: TrayState, cell: Cell, day: float, angle_deg: float) -> Growth:
    """The plants of one pot, drawn for a tray that stands turned clockwise by `angle_deg`."""
    key = (experiment.seed, tray.number, tray.sowing)
    deal = np.random.default_rng([*key, 9]).permutation(math.prod(experiment.shape)).reshape(experiment.shape)
    line = int(deal[cell] + tray.number) % len(experiment.lines)
    rng = np.random.default_rng([*key, 10, *cell])
    age = (
        min(day, tray.since("stall", cell))
        - tray.sown_on
        + tray.age_at_sowing
        + rng.normal(0, GERMINATION_DAYS[1])
    )
    px_per_mm = experiment.pitch_px / experiment.pitch_mm
    gone = min(tray.since("harvest", cell), tray.since("vanish", cell)) <= day
    potless = cell in (label_cell(experiment, tray), card_cell(experiment, tray))
    if rng.random() < experiment.ungerminated or gone or potless or has_lids(experiment, tray, day):
        return Growth(line, age, [], 0)
    if experiment.disc_mm is not None:
        return Growth(line, age, [(np.zeros(2), _disc(experiment.disc_mm * px_per_mm))], 0)
    sway = np.random.default_rng([*key, 11, *cell, day_number(day)]).normal(0, _SWAY_DEG)
    sprites = []
    around = rng.uniform(0, 2 * math.pi)
    for seedling in range(1 if tray.since("thin", cell) <= day else experiment.seedlings):
        heading = around + 2 * math.pi * seedling / experiment.seedlings
        stem = rng.normal(0, _OFF_CENTRE, 2).clip(-0.14, 0.14)
        stem += 0.2 * (experiment.seedlings > 1) * np.array([math.cos(heading), math.sin(heading)])
        own = _yellowed(individual(experiment.lines[line], rng), day - tray.since("yellow", cell))
        plant = Rosette(own, int(rng.integers(1 << 31)))
        if age >= 0:
            sprites.append((stem, render(plant, age, px_per_mm, angle_deg + sway)))
    stalk_days = max(day + 1 - tray.since("bolt", cell), age - experiment.lines[line].bolting_day, 0)
    return Growth(line, age, sprites, stalk_days)


def _yellowed(line: Line, days: float) -> Line:
    return replace(line, colour=mix(line.colour, YELLOW, 0.8 * min(max((days + 1) / 3, 0), 1)))


def _disc(diameter_px: float) -> Sprite:
    reach = math.ceil(diameter_px / 2) + 2
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    alpha = (diameter_px / 2 + 0.5 - np.hypot(x, y)).clip(0, 1).astype(np.float32)
    return Sprite(np.full((*alpha.shape, 3), _DISC_GREEN, np.float32), alpha, (alpha > 0.5).astype(np.uint8))
