"""Place trays of a known shape and pitch on a level picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.lattice_cues import PITCH, Cues, Map
from chamberctl.calibration.lattice_evidence import (
    Cell,
    general_evidence,
    learnt_evidence,
    likely_pots,
    sample,
    summit,
)
from chamberctl.calibration.lattice_extent import painted, seams, stray_labels, wrong_size
from chamberctl.calibration.lattice_packing import (
    Layout,
    Placing,
    as_complex,
    as_points,
    footprints,
    pack,
    pack_greedily,
    placings,
    rivalries,
)

CLEAR_POT = 0.45
"""General evidence of a pot that is plain to see."""

FAINTEST_TRAY = 0.15
"""Mean general evidence of the faintest tray."""

MOST_HIDDEN = 0.5
"""Share of a tray's pots that may show no middle of their own."""

CELL_COST = 0.3
"""Evidence that a cell must show to add to its tray's gain: above walls and shelves, below hidden pots."""

# A tray moved one cell along differs by a line of cells, so these four are per cell of a side.
TRAY_COST = 0.1
"""Paid by every tray, so that one is not explained as the ends of two."""

CUT_COST, TURN_COST = 0.05, 0.1
"""Where the photo cannot tell, a tray is whole, and stands the same way as the others."""

SURE_MARGIN = 0.06
"""A tray is in doubt if another takes its pots once its gain is lowered by this much."""

EXPECTED_GAIN = 2 * SURE_MARGIN
"""Where the photo cannot tell, a tray is where it was."""

IN_PLACE = 0.25 * PITCH
"""A tray no further than this from where it was expected has not been moved."""

SNAP = 4
"""Pixels around a cell's place in the lattice in which its own middle is sought."""

SQUARE_ENOUGH = 0.08
"""Cells whose sides differ by less than this share look the same when turned."""


@dataclass(frozen=True)
class Evidence:
    """`general` holds on any rig; `blended` adds the look of this photo's pots, and is about 1 on them."""

    general: Map
    blended: Map


@dataclass(frozen=True)
class Found:
    """A tray in cue-map pixels. `middles` are its pots' own, NaN where a pot shows none."""

    placing: Placing
    middles: Points
    score: float
    doubtful: bool = False

    @property
    def convincing(self) -> bool:
        return self.score > FAINTEST_TRAY and np.isnan(self.middles).mean() < MOST_HIDDEN


def weigh(cues: Cues, cell: Cell, known: Points | None = None) -> Evidence:
    """`known` are pots to learn the look from; by default, the likely ones."""
    general = general_evidence(cues, cell)
    pots = likely_pots(general, cell) if known is None else known
    blended = np.minimum(general / CLEAR_POT, 1.5)
    if len(pots):
        blended = (blended + learnt_evidence(cues, cell, pots)) / 2
    return Evidence(general, blended)


class Places:
    """Every place where a tray might stand. `evidence` is for the first of `layouts`, the usual one."""

    def __init__(self, cues: Cues, evidence: Evidence, layouts: Sequence[Layout]) -> None:
        usual = layouts[0]
        self.cues = cues
        self.seen = cues.seen.astype(np.float32)
        self.side = np.sqrt(usual.across * usual.down)
        self.evidence: dict[Layout, Evidence] = {}
        self.options: list[Placing] = []
        whole: list[bool] = []
        costs: list[float] = []
        for layout in layouts:
            alike = abs(np.log(layout.cell[0] / usual.cell[0])) < SQUARE_ENOUGH
            self.evidence[layout] = evidence if alike else weigh(cues, layout.cell)
            gain = np.asarray((np.tanh(self.evidence[layout].blended) - CELL_COST) * cues.seen, np.float32)
            options = placings(gain, layout, self.side * (TRAY_COST + CUT_COST))
            if options:
                middles, turns = np.array([(option.middle, option.turn) for option in options]).T
                centres = as_points(middles[:, None, None] + turns[:, None, None] * layout.offsets())
                # Leniently: a tray at the frame's edge is judged again once it has settled.
                shown = sample(self.seen, centres).min(axis=(1, 2)) > 0.1
                self.options += options
                whole.extend(shown)
                standing = self.side * (TRAY_COST + CUT_COST * ~shown + TURN_COST * (layout != usual))
                costs.extend(standing + seams(cues, centres) + stray_labels(cues, centres))
        self.whole = np.array(whole, bool)
        self.gains = np.array([option.gain for option in self.options]) - np.array(costs)

    def confirm(self, expected: Sequence[Points]) -> list[Found] | None:
        """The trays, if taking the best places first gives just those expected. This needs no solver."""
        if not self.options:
            return None
        near = self._near(expected, 2 * IN_PLACE)
        chosen = [index for index in pack_greedily(self._covered, self.gains) if self.whole[index]]
        all_expected = near[chosen].any(axis=1).all()
        passed_over = near.any(axis=0) & ~near[chosen].any(axis=0)
        if not chosen or not all_expected or passed_over.any():
            return None
        return self._settled(chosen, [False] * len(chosen))

    def solve(self, expected: Sequence[Points] = ()) -> list[Found]:
        """The whole trays of the best packing."""
        if not self.options:
            return []
        rivals = rivalries(self._covered)
        stayed = np.asarray(self._near(expected, IN_PLACE).any(axis=1))
        gains = self.gains + self.side * EXPECTED_GAIN * stayed
        packed = pack(rivals, gains)
        chosen = [index for index in packed if self.whole[index]]
        same = np.asarray(self._near([self.options[i].centres for i in chosen], 2 * IN_PLACE).any(axis=1))
        second = pack(rivals, gains - self.side * SURE_MARGIN * same)
        usurpers = [index for index in second if self.whole[index] and not same[index]]
        usurped = self._covered[usurpers].any(axis=0)
        pots = np.array([self.options[index].centres.reshape(-1, 2) for index in packed]).reshape(-1, 2)
        doubts = []
        for index in chosen:
            option = self.options[index]
            odd = not stayed[index] and wrong_size(
                self.cues, self.evidence[option.layout].blended, option.centres, pots
            )
            doubts.append(odd or (self._covered[index] & usurped).any())
        return self._settled(chosen, doubts)

    def hold(self, centres: Points) -> Found:
        """The tray at these centres, whatever else would fit."""
        layout = next(layout for layout in self.evidence if layout.across == centres.shape[1])
        return settle(Placing.through(layout, as_complex(centres)), self.evidence[layout])

    def _settled(self, chosen: Sequence[int], doubts: Sequence[bool]) -> list[Found]:
        found = []
        for index, doubt in zip(chosen, doubts, strict=True):
            tray = settle(self.options[index], self.evidence[self.options[index].layout])
            centres = tray.placing.centres
            if tray.convincing and sample(self.seen, centres).min() > 0.5 and not painted(self.cues, centres):
                found.append(replace(tray, doubtful=bool(doubt)))
        return found

    @cached_property
    def _covered(self) -> NDArray[np.bool_]:
        return footprints(self.options)

    def _near(self, trays: Sequence[Points], reach: float) -> NDArray[np.bool_]:
        """Options x trays: which stand the same way in the same place."""
        middles = np.array([option.middle for option in self.options])[:, None]
        across = np.array([option.layout.across for option in self.options])[:, None]
        close = np.abs(middles - [as_complex(tray).mean() for tray in trays]) < reach
        return np.asarray(close & (across == [tray.shape[1] for tray in trays]))


def settle(placing: Placing, evidence: Evidence) -> Found:
    """Shift, turn and scale the lattice onto its pots' own middles."""
    offsets = placing.layout.offsets()
    for _ in range(2):
        middles = _own_middles(evidence.blended, placing.centres)
        error = np.nan_to_num(as_complex(middles - placing.centres), nan=SNAP)
        weights = np.clip(sample(evidence.blended, np.nan_to_num(middles, nan=-9)), 0, 1)
        root = np.sqrt(weights / (1 + np.abs(error / 1.5) ** 2)).ravel()
        design = np.stack([np.ones(offsets.size), offsets.ravel()], axis=-1) * root[:, None]
        shift, turn = np.linalg.lstsq(design, error.ravel() * root)[0]
        placing = replace(placing, middle=placing.middle + shift, turn=placing.turn + turn)
    return Found(placing, middles, float(sample(evidence.general, placing.centres).mean()))


def _own_middles(evidence: Map, centres: Points) -> Points:
    """The peak of evidence near each centre; NaN where there is only a slope, or the picture's edge."""
    margin = PITCH // 2
    padded = cv2.copyMakeBorder(evidence, *[2 * margin] * 4, cv2.BORDER_CONSTANT, value=0)
    limit = np.array(evidence.shape[::-1]) + 2 * margin
    x, y = np.moveaxis(np.clip(np.rint(centres).astype(int) + margin, 0, limit) + margin, -1, 0)
    dy, dx = np.mgrid[-SNAP : SNAP + 1, -SNAP : SNAP + 1].reshape(2, -1)
    best = padded[y[..., None] + dy, x[..., None] + dx].argmax(axis=-1)
    x, y = x + dx[best], y + dy[best]
    middles = summit(padded, x, y) - 2 * margin
    middles[(np.maximum(abs(dx[best]), abs(dy[best])) == SNAP) | (padded[y, x] < CELL_COST)] = np.nan
    return middles
