"""What a person on a ladder needs to know: focus, exposure, framing and labels."""

import io
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image
from chamberctl.calibration.card import find_card
from chamberctl.calibration.labels import read_tray_labels
from chamberctl.calibration.labels_qr import find_codes
from chamberctl.calibration.lens import Lens
from chamberctl.calibration.lens_sources import lens_from_exif
from chamberctl.calibration.survey import NoTrayFound, survey
from chamberctl.daemon.calibrate import earlier_calibration
from chamberctl.daemon.camera.quality import sharpness
from chamberctl.daemon.camera.single import take_photo
from chamberctl.daemon.decode import decode
from chamberctl.daemon.photo_time import read_exif

ZONES = {
    "centre": (2, 2),
    "top left": (0, 0),
    "top right": (0, 4),
    "bottom left": (4, 0),
    "bottom right": (4, 4),
}
"""Rows and columns in fifths of the photo, less its rim."""
RIM = 0.08
"""The share of each side that mostly shows walls."""
WHITE, BLACK = 250, 5
MAX_WHITE, MAX_BLACK = 0.02, 0.25
"""Labels and lamps' glints may clip, and gaps between pots may be black; more than this is not only them."""
NO_DETAIL = 0.25
"""`sharpness` of a smooth ramp."""


def mounting_report(folder: Path, shape: tuple[int, int] | None) -> list[str]:
    """Takes a photo, and stores nothing."""
    rig = earlier_calibration(folder)[0]
    data = take_photo(folder)
    photo = decode(data)
    size = photo.shape[1], photo.shape[0]
    lines = [f"Photo: {size[0]}x{size[1]}", _focus(photo), _clipping(photo)]
    if rig and rig.geometry.photo_size != size:
        lines[0] += ", not the size of the calibration's: set camera.image_format, or calibrate again"
    lines.append("Card: found" if find_card(photo) else "Card: none found")
    if shape := shape or (rig.shape if rig else None):
        return [*lines, *_trays(photo, shape, lens_from_exif(read_exif(io.BytesIO(data)), size))]
    texts = sorted({code.text for code in find_codes(photo) if code.text})
    return [
        *lines,
        f"Labels: {', '.join(texts) or 'none read'}",
        "Trays: add --tray 5x4 to check the framing",
    ]


def _focus(photo: Image) -> str:
    top, left = (round(RIM * side) for side in photo.shape[:2])
    green = photo[top : -top or None, left : -left or None, 1]
    scores = []
    for name, (row, column) in ZONES.items():
        zone = np.array_split(np.array_split(green, 5)[row], 5, axis=1)[column].astype(np.float32)
        # Halved, or the sensor's noise would count as detail.
        zone = cv2.resize(zone, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        scores.append(f"{name} {max(0, 100 * (sharpness(zone) - NO_DETAIL) / (1 - NO_DETAIL)):.0f}")
    return f"Sharpness: {', '.join(scores)} (focus for the highest figures)"


def _clipping(photo: Image) -> str:
    brightest = photo[::4, ::4].max(axis=2)
    white, black = np.mean(brightest >= WHITE), np.mean(brightest <= BLACK)
    line = f"Clipping: {white:.1%} white, {black:.1%} black"
    if white > MAX_WHITE:
        return f"{line}. Too bright: use a faster shutter speed."
    return f"{line}. Too dark: use a slower shutter speed." if black > MAX_BLACK else line


def _trays(photo: Image, shape: tuple[int, int], lens: Lens | None) -> Iterator[str]:
    try:
        geometry, poses = survey(photo, shape, lens)
    except NoTrayFound as error:
        yield f"Trays: {error}"
        return
    labels = read_tray_labels(geometry.rectify(photo), [pose.centres for pose in poses], geometry.pitch_px)
    yield f"Trays: {len(poses)} found; if there are more, they are too far out of the picture"
    # A pot whose rim is a little outside still shows its plant.
    reach = 0.4 * geometry.pitch_px * np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
    for position, (pose, label) in enumerate(zip(poses, labels, strict=True), 1):
        cut = sum(not geometry.in_photo(centre + reach).all() for centre in pose.centres.reshape(-1, 2))
        framing = f"{cut} pots cut by the edge: zoom out or move the camera" if cut else "whole"
        name = "no label" if label is None else f"label {label.text or 'seen but unreadable'}"
        yield f"Tray {position}: {framing}; {name}"
