"""Copies of a labelled photo as another camera might have taken it."""

from dataclasses import dataclass

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.geometry import project
from chamberctl.calibration.lattice_cues import shrink

AT_THE_EDGE = 0.1
"""Labels are good to this many pitches, so a tray nearer than that to the frame's edge may be in or out."""

VARIED_WIDTH_PX = 1300
"""Variations are made from a copy no wider than this; the search looks no closer."""

TRIES = 50
"""Draws of a view before the photo is used as it is."""


@dataclass(frozen=True)
class TrayPhoto:
    """`trays` holds each whole tray's cell centres, n x 2, in the photo."""

    photo: Image
    shape: tuple[int, int]
    pitch_px: float
    trays: list[Points]


def reduced(case: TrayPhoto) -> TrayPhoto:
    height, width = case.photo.shape[:2]
    scale = min(1.0, VARIED_WIDTH_PX / width)
    photo = shrink(case.photo, (round(width * scale), round(height * scale)))
    return TrayPhoto(photo, case.shape, case.pitch_px * scale, [(t + 0.5) * scale - 0.5 for t in case.trays])


def seen_through(case: TrayPhoto, homography: Points, size: tuple[int, int]) -> TrayPhoto | None:
    """The case after a warp; None if no tray stays whole, or one is too near the edge to call."""
    pitch = case.pitch_px * float(np.sqrt(abs(np.linalg.det(homography[:2, :2] / homography[2, 2]))))
    trays = [project(homography, tray) for tray in case.trays]
    margins = np.array([min(tray.min(), (np.array(size) - 1 - tray).min()) / pitch for tray in trays])
    if margins.max() < 0 or np.abs(margins).min() < AT_THE_EDGE:
        return None
    photo = cv2.warpPerspective(case.photo, homography, size, borderValue=cv2.mean(case.photo))
    return TrayPhoto(
        photo, case.shape, pitch, [t for t, margin in zip(trays, margins, strict=True) if margin > 0]
    )


def remounted(case: TrayPhoto, rng: np.random.Generator) -> TrayPhoto:
    """Mirrored, turned by quarters and a few degrees, tilted, rescaled, cropped, darkened and recoloured."""
    whole = np.array(case.photo.shape[1::-1])
    for _ in range(TRIES):
        quarters, scale, kept = rng.integers(4), rng.uniform(0.6, 1.1), rng.uniform(0.55, 1.2, 2).clip(max=1)
        middle = whole * (0.5 + (1 - kept) * rng.uniform(-0.5, 0.5, 2))
        width, height = np.roll(whole * kept * scale, quarters).astype(int).tolist()
        view = np.eye(3)
        view[:2] = cv2.getRotationMatrix2D((0, 0), 90 * quarters + rng.normal(0, 4), scale)
        view[:, 0] *= rng.choice([1, -1])
        view[2, :2] = rng.normal(0, 0.1 / whole[0], 2)
        homography = _shift(np.array([width, height]) / 2) @ view @ _shift(-middle)
        if varied := seen_through(case, homography, (width, height)):
            return TrayPhoto(_relit(varied.photo, rng), varied.shape, varied.pitch_px, varied.trays)
    return case


def bumped(case: TrayPhoto, rng: np.random.Generator) -> TrayPhoto:
    """Shifted by up to a pitch and a half, rolled by a few degrees and zoomed."""
    height, width = case.photo.shape[:2]
    for _ in range(TRIES):
        view = np.eye(3)
        view[:2] = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 3), rng.uniform(0.85, 1.1))
        if varied := seen_through(
            case, _shift(rng.uniform(-1.5, 1.5, 2) * case.pitch_px) @ view, (width, height)
        ):
            return varied
    return case


def _shift(by: Points) -> Points:
    return np.array([[1, 0, by[0]], [0, 1, by[1]], [0, 0, 1]])


def _relit(photo: Image, rng: np.random.Generator) -> Image:
    tone = 255 * np.linspace(0, 1, 256)[:, None] ** rng.uniform(0.7, 1.4)
    table = tone * rng.uniform(0.3, 1.1) * rng.uniform(0.75, 1.1, 3)
    noisy = cv2.LUT(photo, table[None].astype(np.float32)) + 1.5 * rng.standard_normal(
        photo.shape, np.float32
    )
    return np.asarray(noisy.clip(0, 255), np.uint8)
