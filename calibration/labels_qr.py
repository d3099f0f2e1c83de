"""Read QR codes: zxing-cpp first, and pyzbar, which misses different ones, second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import NamedTuple

import cv2
import numpy as np
import zxingcpp
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.labels_mirror import is_mirrored

MAX_LABEL_LENGTH = 80
"""Characters. A longer text is no name for a tray, and its code is too fine to read from above a chamber."""

Grey = NDArray[np.uint8]


class _View(NamedTuple):
    """A way to prepare a picture. Each makes some codes readable and others not."""

    enlargement: float = 1
    """Helps below 3 px a module."""
    blur: float = 0
    """In pixels. Evens out speckled print."""
    darken: bool = False
    """Brings back ink that is faded or shiny."""
    thicken: bool = False
    """Undoes the bloom of overexposed paper."""


_QUICK_VIEWS = (_View(), _View(blur=0.8, darken=True))
_SCAN_VIEWS = (*_QUICK_VIEWS, _View(0.5, 0.8), _View(0.7, 0.8, thicken=True))
"""Cheap enough for a whole tray or photo."""
_CLOSE_VIEWS = (
    *_SCAN_VIEWS,
    _View(1, 1.3),
    _View(0.7, darken=True),
    _View(0.35, 1.5),
    _View(1.5),
    _View(1.5, 1.3),
    _View(1.5, darken=True),
    _View(1.5, thicken=True),
    _View(2, 0.8),
    _View(3, 0.8),
    _View(3, darken=True),
    _View(3, thicken=True),
)
_ZBAR_VIEWS = (_View(blur=0.8, thicken=True), _View(darken=True), _View(1.5))
_INK_POWER = 3
_LARGEST_VIEW_PX = 1000
"""A code that fills much of so large a crop gains nothing from enlarging."""
_MOST_RETRIES = 32
"""Places in one scan where a code was seen but not decoded."""


@dataclass(frozen=True, eq=False)
class Code:
    text: str | None
    """None if it is not one line of 1 to MAX_LABEL_LENGTH printable characters."""
    corners: Points

    @property
    def centre(self) -> Points:
        centre: Points = self.corners.mean(axis=0)
        return centre


def find_codes(image: Image) -> list[Code]:
    """Every QR code in an image that can be read and is not a mirror image."""
    return scan(image, np.array([(0, 0), image.shape[1::-1]], dtype=np.float64))


def scan(image: Image, region: Points, *, quick: bool = False) -> list[Code]:
    """The codes in the bounding box of `region`. Those seen but not decoded get a close look."""
    grey, origin = _crop(image, region)
    views = _QUICK_VIEWS if quick else _SCAN_VIEWS
    seen = [found for view in views for found in _zxing(grey, view)]
    codes = _distinct(grey, origin, seen)
    failed = _apart([corners + origin for text, corners in seen if text is None])
    for corners in failed[:_MOST_RETRIES]:
        if not any(_overlap(corners, code.corners) for code in codes):
            around = corners + 0.5 * (corners - corners.mean(axis=0))
            codes += [
                close
                for close in look_closely(image, around)
                if not any(_overlap(close.corners, code.corners) for code in codes)
            ]
    return codes


def look_closely(image: Image, region: Points) -> list[Code]:
    """The codes that the first successful view of a small region shows."""
    grey, origin = _crop(image, region)
    for reader, views in ((_zxing, _CLOSE_VIEWS), (_zbar, _ZBAR_VIEWS)):
        for view in views:
            if view.enlargement <= 1 or view.enlargement * max(grey.shape) <= _LARGEST_VIEW_PX:
                seen = [(text, corners) for text, corners in reader(grey, view) if text is not None]
                if seen:
                    return _distinct(grey, origin, seen)
    return []


def label_text(payload: str) -> str | None:
    """A code's text as a tray's name, or None if it cannot be one."""
    text = payload.strip()
    return text if 0 < len(text) <= MAX_LABEL_LENGTH and text.isprintable() else None


def _crop(image: Image, region: Points) -> tuple[Grey, Points]:
    (left, top), (right, bottom) = np.maximum([region.min(axis=0), region.max(axis=0)], 0).astype(int)
    window = image[top:bottom, left:right]
    # Green is the sharpest channel, and the last to clip under a chamber's purple light.
    grey = cv2.extractChannel(window, 1) if window.size else np.zeros((0, 0), np.uint8)
    return grey, np.array([left, top], dtype=np.float64)


def _viewed(grey: Grey, view: _View) -> Grey:
    enlargement, blur, darken, thicken = view
    if darken:
        paper = max(1.0, float(grey.max()))
        grey = cv2.LUT(grey, np.uint8(255 * np.minimum(np.arange(256) / paper, 1) ** _INK_POWER))
    if blur:
        grey = cv2.GaussianBlur(grey, (0, 0), blur)
    if enlargement != 1:
        grey = cv2.resize(grey, None, fx=enlargement, fy=enlargement, interpolation=cv2.INTER_CUBIC)
    return cv2.erode(grey, np.ones((2, 2), np.uint8)) if thicken else grey


def _zxing(grey: Grey, view: _View) -> Iterator[tuple[str | None, Points]]:
    """Text and corners of each code; no text where one was seen but not decoded."""
    if min(grey.shape) < 21:
        return
    picture = _viewed(grey, view)
    for binarizer in (zxingcpp.Binarizer.GlobalHistogram, zxingcpp.Binarizer.LocalAverage):
        for code in zxingcpp.read_barcodes(
            picture,
            zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCodeModel2),
            try_rotate=False,
            try_downscale=False,
            try_invert=False,
            text_mode=zxingcpp.TextMode.Plain,
            binarizer=binarizer,
            return_errors=True,
        ):
            at = code.position
            corners = [
                (point.x, point.y) for point in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)
            ]
            yield code.text if code.valid else None, np.array(corners) / view.enlargement - 0.5


@cache
def _pyzbar() -> ModuleType | None:
    try:
        from pyzbar import pyzbar
    except ImportError:  # libzbar is not installed
        return None
    module: ModuleType = pyzbar
    return module


def _zbar(grey: Grey, view: _View) -> Iterator[tuple[str | None, Points]]:
    if min(grey.shape) < 21 or (pyzbar := _pyzbar()) is None:
        return
    for code in pyzbar.decode(_viewed(grey, view), [pyzbar.ZBarSymbol.QRCODE]):
        # libzbar guesses the encoding of other text, and would give one tray a second name.
        if code.data.isascii() and len(code.polygon) == 4:
            yield code.data.decode(), np.array(code.polygon) / view.enlargement - 0.5


def _distinct(grey: Grey, origin: Points, seen: Sequence[tuple[str | None, Points]]) -> list[Code]:
    codes: list[Code] = []
    for text, corners in seen:
        if text is not None and not any(_overlap(corners, code.corners) for code in codes):
            codes.append(Code(label_text(text), corners))
    return [Code(code.text, code.corners + origin) for code in codes if not is_mirrored(grey, code.corners)]


def _apart(outlines: list[Points]) -> list[Points]:
    return [
        one for at, one in enumerate(outlines) if not any(_overlap(one, other) for other in outlines[:at])
    ]


def _overlap(one: Points, other: Points) -> bool:
    side = min(np.linalg.norm(corners[1] - corners[0]) for corners in (one, other))
    return bool(np.linalg.norm(one.mean(axis=0) - other.mean(axis=0)) < side / 2)
