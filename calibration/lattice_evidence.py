"""How much each place looks like the middle of a pot."""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.lattice_cues import Cues, Map

Cell = tuple[float, float]
"""Cue-map pixels to the next pot across and down."""

FAINTEST_POT = 0.1
"""General evidence below this is found on any textured surface."""

RIM_AT, RIM_REACH = 0.39, 0.085
"""In pitches from a pot's middle: a band beyond young plants and short of the next pot."""

NEIGHBOUR_SLACK = 0.25
"""How far, in pitches, the next pot may be from where the lattice puts it."""


def sample(values: Map, points: Points) -> Map:
    """Bilinear samples; 0 outside the map."""
    where = points.reshape(len(points) if points.ndim > 2 else 1, -1, 2).astype(np.float32)
    return np.asarray(cv2.remap(values, where, None, cv2.INTER_LINEAR).reshape(points.shape[:-1]))


def peaks(values: Map, lowest: float, reach: int) -> Points:
    """Places higher than all within `reach`, to a fraction of a pixel, the highest first."""
    highest = cv2.dilate(values, np.ones((2 * reach + 1, 2 * reach + 1), np.uint8))
    y, x = np.nonzero(((values == highest) & (values > lowest))[1:-1, 1:-1])
    order = np.argsort(-values[y + 1, x + 1], kind="stable")
    return summit(values, x[order] + 1, y[order] + 1)


def summit(values: Map, x: NDArray[np.intp], y: NDArray[np.intp]) -> Points:
    """The tops of parabolas through pixels and their neighbours."""
    shifts = []
    for before, after in ((values[y, x - 1], values[y, x + 1]), (values[y - 1, x], values[y + 1, x])):
        bend = np.maximum(2 * values[y, x] - before - after, 1e-9)
        shifts.append(np.clip((after - before) / (2 * bend), -0.5, 0.5))
    return np.stack([x + shifts[0], y + shifts[1]], axis=-1).astype(np.float64)


def general_evidence(cues: Cues, cell: Cell) -> Map:
    """On any rig, a rim or a lid's edge runs round a pot, and green leaves spread from its middle.

    Lengths are in pitches. The weights put plain rims, lids and rosettes each at about 0.5.
    """
    x, y = _offsets(cell)
    radius = np.hypot(x, y) + 1e-6
    cos2, sin2 = (x * x - y * y) / radius**2, 2 * x * y / radius**2
    inside = _window(x, y)

    def rim(a: Points, b: Points) -> Points:
        return _zero_mean(_bell(np.abs(a) - 0.45, 0.07) * _bell(b, 0.25), inside)

    sides, ends = _match(cues.upright, rim(x, y)), -_match(cues.upright, rim(y, x))
    corners = _match(cues.slanted, sin2 * _bell(np.abs(x) - 0.38, 0.07) * _bell(np.abs(y) - 0.38, 0.07))
    rims = 0.6 * np.minimum(sides, ends) + 0.15 * (sides + ends) + 0.3 * corners
    ring = _bell(radius - 0.25, 0.13)
    straight, diagonal = -_match(cues.upright, ring * cos2), -_match(cues.slanted, ring * sin2)
    green = _match(cues.green, _zero_mean(_bell(radius, 0.2), inside))
    plant = np.maximum(0.5 * green + 0.25 * (straight + diagonal), 0)
    # Rims cross in four spokes; only a rosette has them all round, and it needs no rim in sight.
    rosette = np.maximum(2.5 * np.minimum(straight, diagonal) - 0.1, 0)
    # A pot that stands apart is a ring of edges round rough soil, well inside its cell.
    rough = _match(cues.texture, _zero_mean(_bell(radius, 0.25), inside))
    island = np.maximum(1.5 * np.minimum(-straight, rough) - 0.15, 0)
    return np.asarray(rims + plant + rosette + island)


def neighbours(points: Points, cell: Cell) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """Indices of points, of the next point across or down, and which of the two (0 or 1)."""
    places = (points[:, 0] / cell[0] + 1j * points[:, 1] / cell[1]).astype(np.complex64)
    steps = places[None] - places[:, None]
    axis, first, second = np.nonzero([np.abs(steps - step) < NEIGHBOUR_SLACK for step in (1, 1j)])
    return first, second, axis


def likely_pots(evidence: Map, cell: Cell, lowest: float = FAINTEST_POT) -> Points:
    """Peaks of evidence with a neighbour both in their row and in their column."""
    points = peaks(evidence, lowest, round(0.35 * min(cell)))
    first, second, axis = neighbours(points, cell)
    linked = np.zeros((2, len(points)), bool)
    linked[axis, first] = linked[axis, second] = True
    return points[linked.all(axis=0)]


def learnt_evidence(cues: Cues, cell: Cell, pots: Points, rims_only: bool = False) -> Map:
    """Likeness to the mean of this photo's own pots, made symmetric so that its middle stays put."""
    x, y = _offsets(cell)
    inside = _window(x, y)
    if rims_only:
        inside *= abs(np.maximum(abs(x), abs(y)) - RIM_AT) < RIM_REACH
    patches = pots[:, None, None] + np.stack([x * cell[0], y * cell[1]], axis=-1)
    where = patches.reshape(len(pots), -1, 2).astype(np.float32)
    total, energy = np.zeros_like(cues.light), 1e-6
    for cue in (cues.upright, cues.slanted) if rims_only else cues.maps:
        mean = cv2.remap(cue, where, None, cv2.INTER_LINEAR).mean(axis=0).reshape(x.shape)
        mirror = -1 if cue is cues.slanted else 1
        mean = (mean + mirror * (mean[::-1] + mean[:, ::-1]) + mean[::-1, ::-1]) / 4
        kernel = (mean - np.average(mean, weights=inside)) * inside
        kernel /= np.square(cue[::3, ::3]).mean() + 1e-3
        total += cv2.filter2D(cue, -1, kernel.astype(np.float32), borderType=cv2.BORDER_CONSTANT)
        energy += float((kernel * mean).sum())
    return total / energy


def _offsets(cell: Cell) -> tuple[Points, Points]:
    """A kernel's pixels, in pitches from its middle."""
    x, y = (np.arange(-round(0.6 * step), round(0.6 * step) + 1) / step for step in cell)
    return np.meshgrid(x, y)


def _window(x: Points, y: Points) -> Points:
    """One cell, with soft edges that sum to one with the next cell's."""
    return np.asarray(np.clip((0.6 - np.abs(x)) / 0.2, 0, 1) * np.clip((0.6 - np.abs(y)) / 0.2, 0, 1))


def _bell(distance: Points, width: float) -> Points:
    return np.asarray(np.exp(-0.5 * (distance / width) ** 2))


def _zero_mean(kernel: Points, window: Points) -> Points:
    return np.asarray(kernel - window * kernel.sum() / window.sum())


def _match(cue: Map, kernel: Points) -> Map:
    """1 where the cue is 1 all over the kernel's positive part and -1 all over the rest."""
    scaled = (kernel / np.abs(kernel).sum()).astype(np.float32)
    return np.asarray(cv2.filter2D(cue, -1, scaled, borderType=cv2.BORDER_CONSTANT))
