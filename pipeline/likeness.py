"""How alike two sightings of a tray are, in standard deviations above chance.

Every cell of one sighting is compared with every cell of the other. The pairs that cannot be the same pot
show what chance looks like for these trays under this light, so nothing is learnt from other photos.
Kinds of evidence are added by Stouffer's weighted z method.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from chamberctl.pipeline.fingerprint import TILE, Look

Matrix = NDArray[np.float32]

FEWEST_CELLS = 4
"""With fewer there are too few wrong pairs to know chance by."""
_LARGEST_SIDE = 8
"""The middle 8 x 8 cells of a larger tray are evidence enough, and the cost goes with cells squared."""
_REACH = 2
"""Samples (a twelfth of a cell) that a pot may shift by: it sits loose, and cell centres are estimates."""
_WINDOW = TILE - 2 * _REACH
_CELL_CAP = 5.0
"""No cell counts for more, so a pot or two moved between trays cannot make them match."""
_PLAIN_MATCH, _NO_MATCH = 8.0, 2.5
"""Scores of one cell. Where most of a real tray's cells pass the first, none falls near the second."""
_LEAST_SPREAD = 0.03
"""Correlations of unrelated tiles spread by about 0.04; less than this is an accident of few pairs."""
_BORDER = np.hypot(*np.mgrid[:_WINDOW, :_WINDOW] - (_WINDOW - 1) / 2) >= 0.4 * TILE
"""The rim and corners of a cell, which neither a lid nor a young rosette covers."""
_BORDER_CAP = 3.0
_BEST_SHIFT_GAIN = 1.3
"""What taking the best of 25 shifts adds to the score of unrelated trays, measured on real ones."""
_SIZE_WEIGHT = 0.5
"""Replicate trays share a pattern of genotypes, hence of sizes, so sizes count for half."""
_SPECK = 0.1
"""Foliage under this share of the tray's mean is as likely moss, which is found somewhere else each day."""
FEWEST_PLANTS = 6
"""A plane fitted to fewer plants leaves too little to correlate."""


@dataclass(frozen=True)
class Likeness:
    score: float
    """About 1.4 +- 0.7 for different trays; 20 for one tray of 20 pots a day apart."""
    slipped: float
    """The best score with one grid moved by a row or a column."""
    strangers: NDArray[np.bool_]
    """(rows, cols): the cells that do not match although the rest match plainly."""


@dataclass(frozen=True)
class Tiles:
    """A look cut up for comparing. It is made once and compared many times."""

    look: Look

    @cached_property
    def middle(self) -> tuple[slice, slice]:
        top, left = (max(0, side - _LARGEST_SIDE) // 2 for side in self.look.cover.shape)
        return slice(top, top + _LARGEST_SIDE), slice(left, left + _LARGEST_SIDE)

    @cached_property
    def _own(self) -> Matrix:
        """Texture less what all the tray's cells share, such as the rim."""
        tiles = self.look.texture[self.middle].reshape(-1, TILE, TILE)
        own: Matrix = tiles - tiles.mean(axis=0)
        return own

    @cached_property
    def centred(self) -> Matrix:
        return _unit(self._own[:, _REACH:-_REACH, _REACH:-_REACH].reshape(-1, _WINDOW**2))

    @cached_property
    def shifted(self) -> Matrix:
        return _unit(_windows(self._own).reshape(-1, _WINDOW**2))

    @cached_property
    def borders(self) -> Matrix:
        """(cells, shifts, samples): the finest detail round each cell, such as crumbs and stains."""
        fine = np.stack([tile - cv2.GaussianBlur(tile, (0, 0), 1) for tile in self._own])
        return _unit(_windows(fine)[..., _BORDER].reshape(len(fine), (2 * _REACH + 1) ** 2, -1))


def likeness(a: Tiles, b: Tiles) -> Likeness:
    """Compare two trays of one shape, as they are turned."""
    strangers = np.zeros(a.look.cover.shape, bool)
    if strangers.size < FEWEST_CELLS:
        return Likeness(0.0, 0.0, strangers)
    pairs = _cell_scores(a, b)
    usable = ~(a.look.hidden | b.look.hidden)[a.middle]
    own = pairs.diagonal().reshape(usable.shape)
    if (own[usable] >= _PLAIN_MATCH).sum() > own.size / 2:
        strangers[a.middle] = usable & (own < _NO_MATCH)
    if usable.mean() < 0.5:  # Lids, unlike labels and the card, belong to their tray and may match.
        usable[:] = True
    cells = np.arange(usable.size).reshape(usable.shape)
    texture = max(_pooled(own[usable]), _border_score(a, b, cells[usable]))
    neighbours = [(cells[1:], cells[:-1]), (cells[:, 1:], cells[:, :-1])]
    slipped = max(max(_pooled(pairs[i, j]), _pooled(pairs[j, i])) for i, j in neighbours)
    offsets, sizes = _layout_scores(a.look, b.look)
    together = (texture + offsets + _SIZE_WEIGHT * sizes) / np.sqrt(2 + _SIZE_WEIGHT**2)
    return Likeness(max(texture, float(together)), slipped, strangers)


def _cell_scores(a: Tiles, b: Tiles) -> Matrix:
    """Each cell of `a` against each of `b`: the best correlation over small shifts, against chance."""
    count = len(a.centred)
    pairs = (a.centred @ b.shifted.T).reshape(count, count, -1).max(axis=2)
    wrong = pairs[~np.eye(count, dtype=bool)]
    low, middle, high = np.sort(wrong)[[len(wrong) // 6, len(wrong) // 2, -1 - len(wrong) // 6]]
    scores: Matrix = (pairs - middle) / max((high - low) / 2, _LEAST_SPREAD)
    return scores


def _border_score(a: Tiles, b: Tiles, cells: NDArray[np.intp]) -> float:
    """One shift serves the whole tray here, so a trace too faint to find in any one cell still adds up."""
    count, shifts, samples = b.borders.shape
    pairs = (a.borders[:, shifts // 2] @ b.borders.reshape(-1, samples).T).reshape(count, count, shifts)
    wrong = pairs[~np.eye(count, dtype=bool)]
    scores = (pairs[cells, cells] - wrong.mean(axis=0)) / max(wrong.std(), _LEAST_SPREAD)
    best = scores.clip(-_BORDER_CAP, _BORDER_CAP).sum(axis=0).max() / len(cells) ** 0.5
    return float(best) - _BEST_SHIFT_GAIN


def _pooled(scores: Matrix) -> float:
    return float(np.clip(scores, -_CELL_CAP, _CELL_CAP).sum() / max(scores.size, 1) ** 0.5)


def _layout_scores(a: Look, b: Look) -> tuple[float, float]:
    """Whether plants stand at the same spots in their pots, and whether the same ones are large.

    Both outlast the texture by weeks. A slope across the tray is taken out first: parallax and uneven light
    give one to whichever tray stands in that place.
    """
    both = (a.cover > _SPECK * a.cover.mean()) & (b.cover > _SPECK * b.cover.mean())
    count = int(both.sum())
    if count < FEWEST_PLANTS:
        return 0.0, 0.0
    values = np.column_stack([a.offset[both], b.offset[both], np.log(a.cover[both]), np.log(b.cover[both])])
    slope = np.column_stack([np.ones(count), np.argwhere(both)])
    rest = values - slope @ np.linalg.lstsq(slope, values)[0]
    limit = 2 * np.median(np.abs(rest), axis=0)  # One weed or lost leaf must not outvote the rest.
    rest = rest.clip(-limit, limit)
    free = count - slope.shape[1]
    return (
        _cosine(rest[:, :2], rest[:, 2:4]) * (2 * free) ** 0.5,
        _cosine(rest[:, 4], rest[:, 5]) * free**0.5,
    )


def _cosine(a: NDArray[np.floating], b: NDArray[np.floating]) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))


def _windows(tiles: Matrix) -> Matrix:
    return sliding_window_view(tiles, (_WINDOW, _WINDOW), axis=(1, 2))


def _unit(rows: Matrix) -> Matrix:
    unit: Matrix = rows / (np.sqrt(np.einsum("...i,...i", rows, rows))[..., None] + 1e-6)
    return unit
