"""A photo as the report holds it: a JPEG and each plant's outlines, made once and then kept."""

import base64
import json
import sqlite3
from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.files import write_durably
from chamberctl.daemon.store.masks import read_masks

CACHE = Path("cache", "report")
SMALL_PX, SMALL_QUALITY = 1500, 68
"""About 70 pixels a pot in a full chamber, for half the bytes of a preview."""
OUTLINE_PITCH_PX, SMALL_OUTLINE_PITCH_PX = 140, 80
"""Outlines are traced at about this many pixels a pot, which is finer than the picture under them."""
OUTLINE_TOLERANCE_PX = 1.0


def cache_name(photo: sqlite3.Row, small: bool) -> str:
    return f"{photo['analysis_id']}-{photo['sha256'][:12]}-{'small' if small else 'full'}.json"


def picture_json(chamber: Chamber, photo: sqlite3.Row, small: bool) -> str:
    """Lengths are in plane pixels, except the outlines', which `step` plane pixels make one of."""
    path = chamber.folder / CACHE / cache_name(photo, small)
    if not path.exists():
        write_durably(path, json.dumps(_picture(chamber, photo, small), separators=(",", ":")).encode())
    return path.read_text()


def prune_cache(chamber: Chamber, wanted: Collection[str]) -> None:
    for path in (chamber.folder / CACHE).glob("[0-9]*.json"):
        if path.name not in wanted:
            path.unlink(missing_ok=True)


def _picture(chamber: Chamber, photo: sqlite3.Row, small: bool) -> dict[str, object]:
    (analysis,) = chamber.rows("SELECT * FROM analyses WHERE id = ?", [photo["analysis_id"]])
    jpeg = (chamber.folder / analysis["preview"]).read_bytes()
    height, width = simplejpeg.decode_jpeg_header(jpeg)[:2]
    if small:
        factor = min(1, SMALL_PX / max(width, height))
        pixels = cv2.resize(
            simplejpeg.decode_jpeg(jpeg), None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA
        )
        jpeg = simplejpeg.encode_jpeg(pixels, quality=SMALL_QUALITY, colorsubsampling="420")
    step = max(1, round(analysis["pitch_px"] / (SMALL_OUTLINE_PITCH_PX if small else OUTLINE_PITCH_PX)))
    masks = read_masks(chamber.folder / analysis["masks"])
    return {
        "image": "data:image/jpeg;base64," + base64.b64encode(jpeg).decode(),
        "width": round(width / analysis["preview_scale"]),
        "height": round(height / analysis["preview_scale"]),
        "pitch": analysis["pitch_px"],
        "step": step,
        "outlines": {
            f"{position}-{place}": _outlines(np.ascontiguousarray(leaves[::step, ::step]))
            for (position, place), leaves in masks.items()
        },
    }


def _outlines(leaves: NDArray[np.uint8]) -> list[str]:
    """SVG paths: the whole plant's, then each leaf's."""
    if not leaves.size:
        return [""]
    return [
        _path(leaves),
        *(_path((leaves == leaf).view(np.uint8)) for leaf in range(1, int(leaves.max()) + 1)),
    ]


def _path(mask: NDArray[np.uint8]) -> str:
    path = ""
    for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        points = cv2.approxPolyDP(contour, OUTLINE_TOLERANCE_PX, closed=True).reshape(-1, 2)
        if len(points) > 2:
            moves = " ".join(map(str, (points[1:] - points[:-1]).ravel().tolist())).replace(" -", "-")
            path += f"M{points[0, 0]} {points[0, 1]}l{moves}z"
    return path
