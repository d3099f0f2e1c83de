"""What a tray looks like, small enough to store with every sighting."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.pipeline.plant import Plant

TILE = 24
"""Samples across a cell: about 3 mm each, the size of a grain of perlite or a young leaf."""
_OVERSAMPLING = 4
_LEVELS_PER_SD = 1.0
"""Texture is kept to the nearest standard deviation, which compresses to two bits a sample."""
_HEADER = struct.Struct("<HH")
_FACTS = 4


@dataclass(frozen=True)
class Look:
    """A fingerprint unpacked. Every array starts with the tray's (rows, cols)."""

    texture: NDArray[np.float32]
    """TILE x TILE of local contrast in each cell."""
    cover: NDArray[np.float32]
    """Plant area as a share of the cell's; 0 where there is no plant."""
    offset: NDArray[np.float32]
    """(x, y) of the plant's centroid from the cell's centre, in cells."""
    hidden: NDArray[np.bool_]
    """Cells under a lid, a label or the card."""

    def turned(self, turns: int) -> "Look":
        """The same tray after so many quarter turns anticlockwise."""
        offset = np.rot90(self.offset, turns)
        for _ in range(turns % 4):
            offset = np.stack([offset[..., 1], -offset[..., 0]], axis=-1)
        texture = np.rot90(np.rot90(self.texture, turns), turns, axes=(2, 3))
        return Look(texture, np.rot90(self.cover, turns), offset, np.rot90(self.hidden, turns))


def fingerprint(
    plane: Image,
    centres: Points,
    pitch_px: float,
    plants: Sequence[Plant | None],
    hidden: Sequence[bool] | None = None,
) -> bytes:
    """Describe the tray whose cells lie at `centres`; `plants` and `hidden` go row by row."""
    rows, cols = centres.shape[:2]
    to_plane = _grid_to_plane(centres, pitch_px)
    facts = np.zeros((rows * cols, _FACTS), "<f2")
    for index, plant in enumerate(plants):
        if plant is not None:
            facts[index, :3] = _cover_and_offset(plant, centres.reshape(-1, 2)[index], to_plane[:, :2])
    if hidden is not None:
        facts[:, 3] = hidden
    texture = _texture(plane, to_plane, rows, cols)
    return _HEADER.pack(rows, cols) + zlib.compress(facts.tobytes() + texture.tobytes(), 4)


def unpack(packed: bytes) -> Look:
    rows, cols = _HEADER.unpack_from(packed)
    body = zlib.decompress(packed[_HEADER.size :])
    facts = np.frombuffer(body, "<f2", rows * cols * _FACTS).reshape(rows, cols, _FACTS)
    texture = np.frombuffer(body, np.int8, offset=facts.nbytes).reshape(rows, TILE, cols, TILE)
    values = facts.astype(np.float32)
    return Look(
        texture.swapaxes(1, 2).astype(np.float32), values[..., 0], values[..., 1:3], facts[..., 3] > 0
    )


def _grid_to_plane(centres: Points, pitch_px: float) -> Points:
    """The affine map (2 x 3) from (column, row) to the plane. A single row or column gets square cells."""
    rows, cols = centres.shape[:2]
    across = (centres[:, -1] - centres[:, 0]).mean(axis=0) / max(cols - 1, 1)
    down = (centres[-1] - centres[0]).mean(axis=0) / max(rows - 1, 1)
    if cols == 1:
        across = np.array([down[1], -down[0]] if rows > 1 else [pitch_px, 0.0])
    if rows == 1:
        down = np.array([-across[1], across[0]])
    origin = centres.mean(axis=(0, 1)) - across * (cols - 1) / 2 - down * (rows - 1) / 2
    return np.column_stack([across, down, origin])


def _cover_and_offset(plant: Plant, centre: Points, axes: Points) -> tuple[float, float, float]:
    moments = cv2.moments(plant.leaves, binaryImage=True)
    if not moments["m00"]:
        return 0.0, 0.0, 0.0
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + plant.origin
    x, y = np.linalg.solve(axes, centroid - centre)
    return moments["m00"] / abs(np.linalg.det(axes)), x, y


def _texture(plane: Image, to_plane: Points, rows: int, cols: int) -> NDArray[np.int8]:
    """Band-passed brightness over its local spread, so that exposure and colour cast drop out."""
    fine = TILE * _OVERSAMPLING
    first = 0.5 / fine - 0.5
    sampling = to_plane @ np.array([[1 / fine, 0, first], [0, 1 / fine, first], [0, 0, 1]])
    tray = cv2.warpAffine(
        plane, sampling, (cols * fine, rows * fine), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    grey = cv2.cvtColor(tray, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = np.sqrt(cv2.resize(grey, (cols * TILE, rows * TILE), interpolation=cv2.INTER_AREA))
    detail = cv2.GaussianBlur(small, (0, 0), 0.5) - cv2.GaussianBlur(small, (0, 0), 1.5)
    spread = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 2.5) + 1e-4)
    levels: NDArray[np.int8] = np.clip(np.rint(detail / spread * _LEVELS_PER_SD), -2, 2).astype(np.int8)
    return levels
