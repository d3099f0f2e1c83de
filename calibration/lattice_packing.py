"""Choose the trays that explain the most pots without standing on each other.

A tray fits nearly as well one cell along, so no tray is judged alone: moving it must also be paid for by its
neighbours, those cut by the frame included. This is weighted set packing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.lattice_cues import PITCH, Map
from chamberctl.calibration.lattice_evidence import Cell, peaks

ANGLES = np.radians([0, -2, 2, -4, 4, -6, 6, -8, 8])
"""How askew a tray may stand among the others. A degree moves a corner pot by a twentieth of a pitch."""

OVERLAP = 0.15
"""Pitches by which a tray's edge may seem to reach into its neighbour."""

FLOOR_STEP = PITCH / 3
"""Spacing of the points on the floor, each of which only one tray may cover."""

MOST_PLACINGS = 1500
"""Per layout; eight trays give about 300."""


@dataclass(frozen=True)
class Layout:
    """A tray's cells as the picture shows them: how many across and down, and how far apart."""

    across: int
    down: int
    cell: Cell

    def turned(self) -> "Layout":
        return Layout(self.down, self.across, self.cell[::-1])

    def offsets(self) -> NDArray[np.complex128]:
        """From the tray's middle to each cell's, down x across, as x + iy."""
        x = (np.arange(self.across) - (self.across - 1) / 2) * self.cell[0]
        y = (np.arange(self.down) - (self.down - 1) / 2) * self.cell[1]
        return np.asarray(x[None] + 1j * y[:, None])


@dataclass(frozen=True)
class Placing:
    """One place where a tray might stand. `turn` is its rotation and scale, as a complex factor."""

    layout: Layout
    middle: complex
    turn: complex
    gain: float

    @property
    def centres(self) -> Points:
        return as_points(self.middle + self.turn * self.layout.offsets())

    def outline(self, margin: float) -> Points:
        """The corners of the cells' outer edge, moved out by `margin` pitches."""
        x = (self.layout.across / 2 + margin) * self.layout.cell[0]
        y = (self.layout.down / 2 + margin) * self.layout.cell[1]
        return as_points(self.middle + self.turn * (np.array([-x, x, x, -x]) + 1j * np.array([-y, -y, y, y])))


def as_points(places: NDArray[np.complex128]) -> Points:
    return np.stack([places.real, places.imag], axis=-1)


def as_complex(points: Points) -> NDArray[np.complex128]:
    return np.asarray(points[..., 0] + 1j * points[..., 1])


def placings(gain: Map, layout: Layout, least: float) -> list[Placing]:
    """Every local best place for a tray whose cells gain over `least` in all, even partly off the map."""
    offsets = layout.offsets()
    reach = int(np.abs(offsets).max()) + 2
    padded = cv2.copyMakeBorder(gain, *[3 * reach] * 4, cv2.BORDER_CONSTANT, value=0)
    totals = []
    for turn in np.exp(1j * ANGLES):
        rows = _shifted_sum(padded, offsets[0].real * turn, reach)
        totals.append(_shifted_sum(rows, 1j * offsets[:, 0].imag * turn, reach))
    best = totals[0].copy()
    for total in totals[1:]:
        np.maximum(best, total, out=best)
    middles = peaks(best, least, PITCH // 4)[:MOST_PLACINGS]
    x, y = np.rint(middles).astype(int).T
    turns = np.exp(1j * ANGLES[np.argmax([total[y, x] for total in totals], axis=0)])
    return [
        Placing(layout, complex(middle), complex(turn), float(total))
        for middle, turn, total in zip(as_complex(middles - reach), turns, best[y, x], strict=True)
    ]


def _shifted_sum(values: Map, shifts: NDArray[np.complex128], reach: int) -> Map:
    height, width = (side - 2 * reach for side in values.shape)
    total = np.zeros((height, width), np.float32)
    for x, y in np.rint(as_points(shifts)).astype(int) + reach:
        total += values[y : y + height, x : x + width]
    return total


def footprints(options: Sequence[Placing]) -> NDArray[np.bool_]:
    """Which floor points (columns) each placing (rows) covers."""
    outlines = np.array([option.outline(-OVERLAP) for option in options]) / FLOOR_STEP
    outlines -= outlines.min(axis=(0, 1))
    width, height = outlines.max(axis=(0, 1)).astype(int) + 1
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    covered = np.zeros((len(options), height, width), bool)
    for floor, (corner, along, _, down) in zip(covered, outlines.astype(np.float32), strict=True):
        floor[:] = True
        for side in (along - corner, down - corner):
            share = (x - corner[0]) * (side[0] / (side @ side)) + (y - corner[1]) * (side[1] / (side @ side))
            floor &= (share >= 0) & (share <= 1)
    return covered.reshape(len(options), -1)


def pack_greedily(covered: NDArray[np.bool_], gains: Points) -> list[int]:
    taken = np.zeros(covered.shape[1], bool)
    chosen = []
    for index in np.argsort(-gains, kind="stable"):
        if gains[index] > 0 and not (covered[index] & taken).any():
            chosen.append(int(index))
            taken |= covered[index]
    return chosen


def pack(covered: NDArray[np.bool_], gains: Points) -> list[int]:
    """The best packing, as an integer programme."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    contested = np.packbits(covered[:, covered.sum(axis=0) > 1].T, axis=1)
    distinct = np.unpackbits(np.unique(contested, axis=0), axis=1, count=len(gains))
    result = milp(
        -gains,
        integrality=np.ones(len(gains)),
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(distinct, ub=1),
        options={"node_limit": 200},
    )
    return [int(index) for index in np.flatnonzero(result.x > 0.5)]
