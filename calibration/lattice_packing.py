"""Choose the trays that explain the most pots without standing on each other.

A tray fits nearly as well one cell along, so no tray is judged alone: moving it must also be paid for by its
neighbours, those cut by the frame included. This is weighted set packing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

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

MOST_PLACINGS = 1000
"""Per layout; eight trays give about 150."""

MOST_BRANCHES = 20
"""Bounds the search by work done, not by time, so that it ends alike on every machine."""


@dataclass(frozen=True)
class Layout:
    """A tray's cells as the picture shows them: how many across and down, and how far apart."""

    across: int
    down: int
    cell: Cell

    def turned(self) -> "Layout":
        return Layout(self.down, self.across, self.cell[::-1])

    def both_ways(self) -> list["Layout"]:
        return [self] if self.across == self.down else [self, self.turned()]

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

    @classmethod
    def through(cls, layout: Layout, centres: NDArray[np.complex128]) -> "Placing":
        offsets = layout.offsets()
        return cls(
            layout, complex(centres.mean()), complex(np.vdot(offsets, centres) / np.vdot(offsets, offsets)), 0
        )

    @property
    def centres(self) -> Points:
        return as_points(self.middle + self.turn * self.layout.offsets())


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
    """Placings x floor rows x floor columns: the points that each covers."""
    middles = np.array([option.middle for option in options])
    turns = np.array([option.turn for option in options], np.complex64)[:, None, None]
    halves = np.array(
        [(np.array([o.layout.across, o.layout.down]) / 2 - OVERLAP) * o.layout.cell for o in options],
        np.float32,
    )[..., None, None]
    reach = int(np.linalg.norm(halves, axis=1).max() / FLOOR_STEP) + 1
    nearest = np.rint(as_points(middles) / FLOOR_STEP).astype(int)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] * FLOOR_STEP
    start = (as_complex(nearest * FLOOR_STEP) - middles).astype(np.complex64)[:, None, None]
    local = (start + (x + 1j * y).astype(np.complex64)) * turns.conj()
    inside = (np.abs(local.real) <= halves[:, 0]) & (np.abs(local.imag) <= halves[:, 1])
    nearest -= nearest.min(axis=0)
    covered = np.zeros((len(options), *(nearest.max(axis=0)[::-1] + len(x))), bool)
    for floor, (left, top), patch in zip(covered, nearest, inside, strict=True):
        floor[top : top + len(x), left : left + len(x)] = patch
    return covered


def pack_greedily(covered: NDArray[np.bool_], gains: Points) -> list[int]:
    taken = np.zeros_like(covered[0])
    chosen = []
    for index in np.argsort(-gains, kind="stable"):
        if gains[index] > 0 and not (covered[index] & taken).any():
            chosen.append(int(index))
            taken |= covered[index]
    return chosen


def rivalries(covered: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Sets of placings (rows) that share a floor point, less those that the next point's set contains."""
    sets = np.packbits(covered, axis=0)
    needed = sets.any(axis=0)
    for step, axis in product((1, -1), (1, 2)):
        beside = np.roll(sets, step, axis=axis)
        needed &= (sets & ~beside).any(axis=0) | (sets == beside).all(axis=0)
    return np.unpackbits(np.unique(sets[:, needed].T, axis=0), axis=1, count=len(covered))


def pack(rivals: NDArray[np.uint8], gains: Points) -> list[int]:
    """The best choice with at most one from each set of rivals. The linear relaxation is mostly enough."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    for integral in (0, 1):
        shares = milp(
            -gains,
            integrality=np.full(len(gains), integral),
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(rivals, ub=1),
            options={"presolve": False, "node_limit": MOST_BRANCHES, "mip_rel_gap": 0.002},
        ).x
        if shares is not None and np.allclose(shares, np.rint(shares), atol=1e-4):
            return [int(index) for index in np.flatnonzero(shares > 0.5)]
    return []
