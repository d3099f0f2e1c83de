import io
import re

import cv2
import numpy as np
import pytest
from PIL import Image, PdfParser

from chamberctl.calibration.labels import read_tray_labels
from chamberctl.calibration.labels_qr import find_codes
from chamberctl.daemon.export.label_sheet import MAX_LABELS, label_sheet
from chamberctl.models.errors import ChamberError
from support.drawn import paste, photographed, soil, tray_centres


def pages_seen(pdf, px_per_mm):
    """Each page as a camera would see it. Its picture is fax data, read behind a TIFF header."""
    with PdfParser.PdfParser(buf=pdf) as document:
        for page in map(document.read_indirect, document.pages):
            stream = document.read_indirect(page[b"Resources"][b"XObject"][b"image"])
            size = stream.dictionary[b"Width"], stream.dictionary[b"Height"]
            tags = {256: size[0], 257: size[1], 259: 4, 262: 1, 273: 8, 279: len(stream.buf)}
            directory = b"".join(
                np.array([tag | 4 << 16, 1, value], "<u4").tobytes() for tag, value in tags.items()
            )
            start = (8 + len(stream.buf)).to_bytes(4, "little")
            tiff = (
                b"II*\0" + start + bytes(stream.buf) + len(tags).to_bytes(2, "little") + directory + bytes(4)
            )
            dots = np.array(Image.open(io.BytesIO(tiff)).convert("L"))
            pixels = [round(points / 72 * 25.4 * px_per_mm) for points in page[b"MediaBox"][2:]]
            yield cv2.GaussianBlur(cv2.resize(dots, pixels, interpolation=cv2.INTER_AREA), (0, 0), 0.7)


@pytest.mark.parametrize(
    ("names", "px_per_mm"),
    [
        ([f"T{number:02d}" for number in range(14)], 1.5),
        (["CH36L-T05-BVZ0073", "Müller 托盘 5", "=1+1 (a/b) \\", "x" * 80], 4),
    ],
)
def test_every_label_is_read_back_at_the_cameras_resolution(names, px_per_mm):
    pages = pages_seen(label_sheet(names, px_per_mm, 70), px_per_mm)
    assert sorted(code.text for page in pages for code in find_codes(cv2.merge([page] * 3))) == sorted(names)


def test_a_label_cut_out_and_laid_in_a_cell_names_the_tray():
    (page,) = pages_seen(label_sheet(["T05"], 2, 70), 2)
    rows, columns = np.nonzero(page[:300] < 245)
    label = page[rows.min() : rows.max(), columns.min() : columns.max()]
    assert label.shape == pytest.approx((0.85 * 140,) * 2, abs=4)
    plane, tray = soil(400, 500), tray_centres((120, 110), 140)
    paste(plane, label, tray[0, 1], len(label))
    (found,) = read_tray_labels(photographed(plane), [tray], 140)
    assert (found.text, found.cell) == ("T05", (0, 1))


@pytest.mark.parametrize(("paper", "points"), [("a4", (595.3, 841.9)), ("letter", (612, 792))])
def test_the_page_has_the_papers_size_even_for_huge_pots(paper, points):
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", label_sheet(["T1"], 2, 400, paper))
    assert tuple(map(float, box.groups())) == pytest.approx(points, abs=0.2)


@pytest.mark.parametrize(
    ("names", "px_per_mm", "message"),
    [
        (["T1"], 0.8, "pixels a module"),
        (["x" * 80], 2, "shorter name"),
        (["T1", "T1"], 4, "its own name"),
        (["x" * 81], 40, "1 to 80 characters"),
        (["T1 "], 4, "no space"),
        ([], 4, "Give 1 to"),
        ([str(number) for number in range(MAX_LABELS + 1)], 4, "Give 1 to"),
        (["T1"], float("nan"), "above zero"),
    ],
)
def test_a_sheet_that_would_not_work_is_refused(names, px_per_mm, message):
    with pytest.raises(ChamberError, match=message):
        label_sheet(names, px_per_mm, 70)
