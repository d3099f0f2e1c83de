"""A printable sheet of QR labels for trays, sized for the pots and the camera."""

import io
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
import segno
from PIL import Image, ImageDraw, ImageFont

from chamberctl.calibration.labels_qr import MAX_LABEL_LENGTH, label_text
from chamberctl.models.errors import ChamberError

PAPER_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
MAX_LABELS = 200
"""More trays than any one camera sees."""

LABEL_SHARE = 0.85
"""Of the pot pitch: the label covers one cell and stays clear of the next."""
LARGEST_LABEL_MM = 150
GOOD_MODULE_PX = 4.0
LEAST_MODULE_PX = 2.5
"""Camera pixels to a module. With fewer, a little defocus makes the code unreadable."""

_DPI = 300
_DOTS_PER_MM = _DPI / 25.4
_MARGIN_MM, _FOOTER_MM, _RULER_MM = 12, 12, 100
_CAPTION_SHARE = 0.12
_QUIET_MODULES = 4


def label_sheet(
    names: Sequence[str], px_per_mm: float, pitch_mm: float, paper: Literal["a4", "letter"] = "a4"
) -> bytes:
    """A PDF at true size with a label for each name, for a camera that sees `px_per_mm` at the trays."""
    _check(names)
    if not (px_per_mm > 0 and pitch_mm > 0):
        raise ChamberError("The pot pitch and the camera's scale must be above zero.")
    side = _dots(min(LABEL_SHARE * pitch_mm, LARGEST_LABEL_MM))
    labels = [_label(name, side, px_per_mm) for name in names]

    width, height = map(_dots, PAPER_MM[paper])
    margin = _dots(_MARGIN_MM)
    places = [
        (x, y)
        for y in range(margin, height - margin - _dots(_FOOTER_MM) - side, side)
        for x in range(margin, width - margin - side, side)
    ]
    pages = []
    for first in range(0, len(labels), len(places)):
        page = Image.new("1", (width, height), "white")
        for label, place in zip(labels[first:], places, strict=False):
            page.paste(label, place)
        _draw_footer(page)
        pages.append(page)
    pdf = io.BytesIO()
    pages[0].save(pdf, "PDF", save_all=True, append_images=pages[1:], resolution=_DPI, title="Tray labels")
    return pdf.getvalue()


def _check(names: Sequence[str]) -> None:
    if not 0 < len(names) <= MAX_LABELS:
        raise ChamberError(f"There are {len(names)} tray names. Give 1 to {MAX_LABELS}.")
    for name, times in Counter(names).items():
        if label_text(name) != name:
            raise ChamberError(
                f"{name[: MAX_LABEL_LENGTH + 1]!r} cannot be a label. "
                f"Use one line of 1 to {MAX_LABEL_LENGTH} characters with no space at either end."
            )
        if times > 1:
            raise ChamberError(f"The label {name!r} is given {times} times. Give every tray its own name.")


def _dots(millimetres: float) -> int:
    return round(millimetres * _DOTS_PER_MM)


def _label(name: str, side: int, px_per_mm: float) -> Image.Image:
    """The most error correction that the camera resolves well, so that a leaf may cover part of it."""
    room = int(side * (1 - _CAPTION_SHARE))
    for level in "HQML":
        code = segno.make_qr(name, error=level, encoding="utf-8", eci=not name.isascii())
        light = np.array(list(code.matrix_iter(border=_QUIET_MODULES))) == 0
        module = room // len(light)
        module_px = module / _DOTS_PER_MM * px_per_mm
        if module_px >= GOOD_MODULE_PX:
            break
    if module_px < LEAST_MODULE_PX:
        remedy = "Use a shorter name, or" if code.version != 1 else "Do without labels, or"
        raise ChamberError(
            f"The camera would see the label {name!r} at {module_px:.1f} pixels a module, and needs "
            f"{LEAST_MODULE_PX}. {remedy} take larger photos."
        )

    label = Image.new("1", (side, side), "white")
    picture = Image.fromarray(light.repeat(module, axis=0).repeat(module, axis=1))
    label.paste(picture, ((side - picture.width) // 2, (room - picture.height) // 2))
    draw = ImageDraw.Draw(label)
    size = 0.8 * _CAPTION_SHARE * side
    size *= min(1, 0.9 * side / max(1, draw.textlength(name, _font(size))))
    draw.text((side / 2, room), name, "black", _font(size), anchor="mt")
    draw.rectangle((0, 0, side - 1, side - 1), outline="black", width=2)
    return label


def _font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)
    except OSError:  # Pillow's own font is always there, but has no accented letters
        return ImageFont.load_default(size)


def _draw_footer(page: Image.Image) -> None:
    draw = ImageDraw.Draw(page)
    left, bottom = _dots(_MARGIN_MM), page.height - _dots(_MARGIN_MM)
    advice = (
        f"Print at actual size on matt paper: the bar is {_RULER_MM} mm long. "
        "Lay each label flat over its tray's top right cell."
    )
    draw.text((left, bottom - _dots(7)), advice, "black", font_size=_dots(3))
    draw.rectangle((left, bottom - _dots(1), left + _dots(_RULER_MM) - 1, bottom), fill="black")
