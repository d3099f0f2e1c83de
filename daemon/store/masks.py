"""An analysis's leaf masks: one ZIP, with one PNG a plant."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Masks = Mapping[tuple[int, int], NDArray[np.uint8]]
"""By the tray's position and the cell's place in it."""


def pack_masks(masks: Masks) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for (position, place), leaves in masks.items():
            archive.writestr(zipfile.ZipInfo(f"{position}-{place}.png"), cv2.imencode(".png", leaves)[1].data)
    return buffer.getvalue()


def read_masks(path: Path) -> Masks:
    masks = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            position, place = map(int, Path(name).stem.split("-"))
            png = np.frombuffer(archive.read(name), np.uint8)
            masks[position, place] = cv2.imdecode(png, cv2.IMREAD_GRAYSCALE)
    return masks
