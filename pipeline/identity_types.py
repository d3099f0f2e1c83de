"""What linking takes and gives, and how cells are named."""

from dataclasses import dataclass
from datetime import datetime
from string import ascii_uppercase

import numpy as np

from chamberctl.calibration.arrays import Points

Shape = tuple[int, int]
Cell = tuple[int, int]


@dataclass(frozen=True)
class SeenTray:
    """A tray in one frame, before anyone knows which it is."""

    centres: Points
    """(rows, cols, 2) plane pixels, as seen."""
    label: str | None
    label_cell: Cell | None
    """(row, col) as seen of the cell that holds a label, readable or not."""
    fingerprint: bytes

    @property
    def shape(self) -> Shape:
        return self.centres.shape[0], self.centres.shape[1]


@dataclass(frozen=True)
class KnownTray:
    """A tray as it was when last linked."""

    id: int
    label: str | None
    """The label most recently read on it in any linked frame, whatever name it goes by."""
    last: SeenTray
    turns: int
    last_seen: datetime
    disputed: bool = False
    """Whether any frame since `last_seen` left some tray in doubt."""


@dataclass(frozen=True)
class Assignment:
    """A person's word on one tray of this frame. It overrides all evidence."""

    position: int
    """Index in `seen`."""
    tray_id: int | None
    """None for a tray not seen before."""
    turns: int


@dataclass(frozen=True)
class TrayLink:
    """Which tray a sighting is: a known one, a new one (the caller allocates its id), or in doubt."""

    tray_id: int | None
    new: bool
    turns: int
    """Quarter turns anticlockwise that bring the tray as seen to its own orientation."""
    doubt: str | None
    """Why its rows stay unassigned, as a sentence."""
    replaces: int | None = None
    """For a new tray: the tray that stood in its place in the frame before and is now gone."""
    strangers: tuple[int, ...] = ()
    """Cells as seen, counted row by row, that look nothing like last time although the rest of the tray
    does: a pot has been exchanged, turned or refilled."""


def possible_turns(shape: Shape) -> tuple[int, ...]:
    """A tray is always seen with its own rows and columns, so only a square one can be a quarter off."""
    return (0, 1, 2, 3) if shape[0] == shape[1] else (0, 2)


def turn_cell(shape: Shape, cell: Cell, turns: int) -> Cell:
    """Where a cell as seen lies in the tray's own orientation."""
    (rows, cols), (row, col) = shape, cell
    for _ in range(turns % 4):
        rows, cols, row, col = cols, rows, cols - 1 - col, row
    return row, col


def cell_names(shape: Shape, turns: int) -> list[str]:
    """The names of the cells as seen, row by row: a column letter and a row number."""
    cells = (turn_cell(shape, (row, col), turns) for row, col in np.ndindex(shape))
    return [f"{_column_letters(col)}{row + 1}" for row, col in cells]


def _column_letters(col: int) -> str:
    lead, last = divmod(col, len(ascii_uppercase))
    return (_column_letters(lead - 1) if lead else "") + ascii_uppercase[last]
