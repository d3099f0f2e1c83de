"""Draw what was found on the tray plane, for a person to check."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.pipeline.plant import Plant

WHITE, YELLOW, RED, CYAN = (255, 255, 255), (255, 220, 0), (255, 70, 70), (0, 255, 255)
PLANT_COLOURS = ((255, 90, 255), CYAN, (255, 160, 40), WHITE)
"""Dealt in a 2 x 2 pattern, so that neighbours differ."""
BRIGHT_LEVEL = 190
"""Dark photos are brightened until a tenth of their pixels reach this."""

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class DrawnTray:
    title: str
    centres: Points
    """(rows, cols, 2) on the plane. Captions and plants follow it row by row."""
    captions: Sequence[str]
    plants: Sequence[Plant | None]
    in_doubt: bool = False


def caption(cell: str, holds: str, leaf_count: float | None) -> str:
    """The cell's name, and its leaf count or else what it holds."""
    if holds != "plant":
        return f"{cell} {holds}"
    return cell if leaf_count is None else f"{cell} {leaf_count}"


def draw_overlay(
    picture: Image, scale: float, pitch_px: float, trays: Sequence[DrawnTray], patches: Points | None = None
) -> Image:
    """`picture` is the plane resized by `scale`. `patches` are the colour card's, on the plane."""
    level = np.percentile(picture[::8, ::8].max(axis=2), 90)
    canvas: Image = cv2.convertScaleAbs(picture, alpha=np.clip(BRIGHT_LEVEL / max(level, 1), 1, 3))
    pitch = pitch_px * scale
    for tray in trays:
        for (row, column), plant in zip(np.ndindex(tray.centres.shape[:2]), tray.plants, strict=True):
            if plant:
                _outline_leaves(canvas, plant, scale, PLANT_COLOURS[row % 2 * 2 + column % 2])
    for tray in trays:
        centres, colour = tray.centres * scale, RED if tray.in_doubt else YELLOW
        middle, size, angle = cv2.minAreaRect(centres.reshape(-1, 2).astype(np.float32))
        box = cv2.boxPoints((middle, (size[0] + pitch, size[1] + pitch), angle))
        cv2.polylines(canvas, [box.round().astype(np.int32)], True, colour, 2, cv2.LINE_AA)
        for centre, text in zip(centres.reshape(-1, 2), tray.captions, strict=True):
            _write(canvas, text, centre + pitch * np.array([-0.46, 0.45]), pitch / 6, WHITE)
        _write(canvas, tray.title, box.min(axis=0) + pitch * np.array([0.06, 0.22]), pitch / 4.5, colour)
    for x, y in [] if patches is None else patches * scale:
        cv2.circle(canvas, (round(x), round(y)), max(round(pitch / 40), 1), WHITE, 1, cv2.LINE_AA)
    return canvas


def shrink(plane: Image, longest_px: int) -> tuple[Image, float]:
    """The plane reduced by a whole factor, which is several times faster than any other, and that scale."""
    factor = -(-max(plane.shape[:2]) // longest_px)
    height, width = (side // factor for side in plane.shape[:2])
    whole = plane[: height * factor, : width * factor]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), 1 / factor


def _outline_leaves(canvas: Image, plant: Plant, scale: float, colour: Colour) -> None:
    for leaf in range(1, int(plant.leaves.max()) + 1):
        mask = (plant.leaves == leaf).view(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=plant.origin)
        sixteenths = [(((outline + 0.5) * scale - 0.5) * 16).astype(np.int32) for outline in outlines]
        cv2.polylines(canvas, sixteenths, True, colour, 1, cv2.LINE_AA, shift=4)


def _write(canvas: Image, text: str, at: Points, height: float, colour: Colour) -> None:
    font, (x, y), size = cv2.FontFace("sans"), at.round().astype(int).tolist(), max(round(height), 9)
    left, top, width, tall = cv2.getTextSize(canvas.shape[1::-1], text, (x, y), font, size)
    canvas[max(top, 0) : max(top + tall, 0), max(left, 0) : max(left + width, 0)] //= 3
    cv2.putText(canvas, text, (x, y), colour, font, size)
