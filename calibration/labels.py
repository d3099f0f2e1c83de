"""Give each tray its label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.cell_view import cell_view, white_level
from chamberctl.calibration.labels_paper import paper_corners
from chamberctl.calibration.labels_qr import Code, look_closely, scan

RIM = 0.8
"""Pitches from the outer cells' centres within which a code is on the tray. The next tray's cells are
at least 1 away, and so is a reflection in a wall that the tray touches."""
CLEAR_MARGIN = 0.15
"""A code on the rim between two trays must be this many pitches nearer to one of them."""
IN_CELL = 0.38
"""A label this near to a cell's centre, in pitches, takes the place of a pot."""
_CELL_REACH = 0.75
"""Pitches searched on each side of a corner cell's centre."""
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], dtype=np.float64)

Cell = tuple[int, int]


@dataclass(frozen=True, eq=False)
class TrayLabel:
    text: str | None
    """None if a label is there but cannot be read, or if the tray's labels disagree."""
    cell: Cell | None
    """(row, column) in the tray's centres, or None if the label is not in a cell."""
    corners: Points


class _Tray:
    def __init__(self, centres: Points, pitch_px: float) -> None:
        self.centres = centres
        rows, columns = centres.shape[:2]
        self.corner_cells = sorted({(row, column) for row in (0, rows - 1) for column in (0, columns - 1)})
        across = (centres[:, -1] - centres[:, 0]).mean(axis=0) / max(columns - 1, 1)
        down = (centres[-1] - centres[0]).mean(axis=0) / max(rows - 1, 1)
        if columns == 1:
            across = np.array([down[1], -down[0]] if rows > 1 else [pitch_px, 0])
        if rows == 1:
            down = np.array([-across[1], across[0]])
        self.axes = np.array([across, down])

    def nearest_cell(self, point: Points) -> tuple[Cell, float]:
        """And how many pitches the point is from its centre, along the tray's axes."""
        distances = np.abs((point - self.centres) @ np.linalg.inv(self.axes)).max(axis=2)
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        return (int(row), int(column)), float(distances.min())

    def around(self, cell: Cell, pitches: float) -> Points:
        square: Points = self.centres[cell] + pitches * _SQUARE @ self.axes
        return square

    def label(self, code: Code) -> TrayLabel:
        cell, distance = self.nearest_cell(code.centre)
        return TrayLabel(code.text, cell if distance <= IN_CELL else None, code.corners)


def read_tray_labels(plane: Image, trays: Sequence[Points], pitch_px: float) -> list[TrayLabel | None]:
    """One label or None for each tray, given as its cells' centres (rows, columns, 2).

    A label in a corner cell outranks codes elsewhere, such as those on single pots.
    """
    located = [_Tray(centres, pitch_px) for centres in trays]
    return [_read(plane, tray, [other for other in located if other is not tray]) for tray in located]


def _read(plane: Image, tray: _Tray, others: list[_Tray]) -> TrayLabel | None:
    papers = _papers(plane, tray)
    in_corners = []
    for cell in tray.corner_cells:
        region = tray.around(cell, _CELL_REACH)
        labels = map(
            tray.label, look_closely(plane, region) if cell in papers else scan(plane, region, quick=True)
        )
        in_corners += [label for label in labels if label.cell == cell]
    if in_corners:
        return _agreed(in_corners)

    whole = np.concatenate([tray.around(cell, RIM + _CELL_REACH) for cell in tray.corner_cells])
    codes = [code for code in scan(plane, whole) if _belongs(code, tray, others)]
    if len(papers) != 1:
        return _agreed([tray.label(code) for code in codes]) if codes else None
    # With the tray's own label unreadable, a code on its rim may name it, but not one on a single pot.
    ((cell, corners),) = papers.items()
    on_rim = [tray.label(code) for code in codes if tray.nearest_cell(code.centre)[1] > 0.5]
    return TrayLabel(_agreed(on_rim).text if on_rim else None, cell, corners)


def _papers(plane: Image, tray: _Tray) -> dict[Cell, Points]:
    """The corner cells that hold a piece of paper, and its corners."""
    rows, columns = tray.centres.shape[:2]
    cells = [*tray.corner_cells, (rows // 2, columns // 2)]
    views = {cell: cell_view(plane, tray.centres[cell], tray.axes) for cell in cells}
    levels = sorted(map(white_level, views.values()))
    pots_white = levels[(len(levels) - 1) // 2] if len(levels) > 1 else 0
    found = {cell: paper_corners(views[cell], pots_white) for cell in tray.corner_cells}
    return {
        cell: tray.centres[cell] + corners @ tray.axes
        for cell, corners in found.items()
        if corners is not None
    }


def _belongs(code: Code, tray: _Tray, others: list[_Tray]) -> bool:
    distance = tray.nearest_cell(code.centre)[1]
    return distance <= RIM and all(
        other.nearest_cell(code.centre)[1] > distance + CLEAR_MARGIN for other in others
    )


def _agreed(labels: list[TrayLabel]) -> TrayLabel:
    """One label for the tray. Several give no orientation, and no name unless they all say the same."""
    if len(labels) == 1:
        return labels[0]
    texts = {label.text for label in labels}
    return TrayLabel(texts.pop() if len(texts) == 1 else None, None, labels[0].corners)
