"""Judge a new photo against one of the same chamber from about a day before."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from chamberctl.daemon.camera.spool import JPEG, Take
from chamberctl.daemon.decode import BadPhoto, decode, decode_lit, read_bytes

WIDTH = 1024
"""Photos are compared at about this width, where noise has averaged out and blur that matters still shows."""
TILES = (6, 8)
DARK = 0.5
"""Of the earlier photo's brightness: over two stops less light."""
BLURRED = 0.7
"""Of the earlier photo's sharpness: a blur of about a leaf stalk's width. Real days differ by under 10%."""
FLAT = 0.3
"""A tile with less than this of its earlier detail has something smooth in front of it."""
BLOCKED = 0.15
"""The share of flat tiles that makes a photo blocked: more than one tray in eight taken away."""

Grey = NDArray[np.float32]


class Grade(IntEnum):
    GOOD = 0
    POOR = 1
    BLACK = 2
    BROKEN = 3


@dataclass(frozen=True)
class Verdict:
    take: Take
    grade: Grade
    doubt: str | None = None
    """Completes "The photo is ..."."""


def best(verdicts: list[Verdict]) -> Verdict:
    """Of equally good takes, the latest."""
    return min(reversed(verdicts), key=lambda verdict: verdict.grade)


def judge(take: Take, reference: Path | None) -> Verdict:
    if take.is_leftover:
        return Verdict(take, Grade.BROKEN, "one that an interrupted try left in the camera")
    if take.photo.suffix not in JPEG:
        return Verdict(take, Grade.BROKEN, 'a RAW file alone: set camera.image_format to "RAW + L"')
    data = b""
    try:
        data = read_bytes(take.photo)
        decode_lit(data)
    except BadPhoto as fault:
        return Verdict(take, Grade.BLACK if _decodes(data) else Grade.BROKEN, str(fault))
    try:
        doubt = compare(small_grey(data), small_grey(reference.read_bytes())) if reference else None
    except OSError:
        doubt = None  # The earlier photo has been moved away or damaged.
    return Verdict(take, Grade.POOR if doubt else Grade.GOOD, doubt)


def _decodes(data: bytes) -> bool:
    try:
        decode(data)
    except BadPhoto:
        return False
    return True


def small_grey(data: bytes) -> Grey:
    with PIL.Image.open(io.BytesIO(data)) as file:
        size = (min(WIDTH, file.width), max(1, min(WIDTH, file.width) * file.height // file.width))
        file.draft("L", size)
        return np.asarray(file.convert("L").resize(size, PIL.Image.Resampling.BOX), np.float32)


def compare(photo: Grey, earlier: Grey) -> str | None:
    """What is wrong with the photo, if anything."""
    if photo.shape != earlier.shape or min(photo.shape) < 8 * max(TILES):
        return None
    if photo.mean() < DARK * earlier.mean():
        return "much darker than the day before"
    sharper = per_tile(photo, sharpness) / per_tile(earlier, sharpness)
    if np.median(sharper) < BLURRED:
        return "blurred"
    kept = per_tile(photo, detail) / per_tile(earlier, detail)
    if np.mean(kept < FLAT * max(np.median(kept), photo.mean() / earlier.mean())) > BLOCKED:
        return "partly blocked"
    return None


def detail(grey: Grey, step: int = 1) -> float:
    """Root mean square difference between pixels `step` apart, across and down; never quite 0."""
    across, down = grey[:, step:] - grey[:, :-step], grey[step:] - grey[:-step]
    return float(np.sqrt((np.mean(across**2) + np.mean(down**2)) / 2)) + 1e-3


def sharpness(grey: Grey) -> float:
    """Fine detail over coarse, so free of exposure: from 0.25 with no fine detail to 1 for pure noise."""
    return detail(grey) / detail(grey, 4)


def per_tile(grey: Grey, measure: Callable[[Grey], float]) -> NDArray[np.float64]:
    bands = np.array_split(grey, TILES[0])
    return np.array([[measure(tile) for tile in np.array_split(band, TILES[1], axis=1)] for band in bands])
