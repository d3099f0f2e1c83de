import cv2
import numpy as np
import pytest

from chamberctl.calibration import labels_qr
from chamberctl.calibration.labels import read_tray_labels
from chamberctl.calibration.labels_qr import MAX_LABEL_LENGTH, find_codes
from support.drawn import (
    LEAF,
    card_corners,
    draw_card,
    draw_code,
    draw_disc,
    paste,
    photographed,
    soil,
    tray_centres,
)
from support.photos import answers, photo

PITCH = 140
LEFT, RIGHT = tray_centres((230, 230), PITCH), tray_centres((230 + 2.2 * PITCH, 230), PITCH)
SIDE = 116


@pytest.fixture
def plane():
    return soil(900, 680)


def read(plane, trays=(LEFT, RIGHT), pitch=PITCH):
    return [label and (label.text, label.cell) for label in read_tray_labels(plane, trays, pitch)]


def test_labels_in_cells_that_touch_go_each_to_its_own_tray(plane):
    draw_code(plane, "left", LEFT[0, 1], SIDE)
    draw_code(plane, "right", RIGHT[0, 0], SIDE)
    assert read(photographed(plane)) == [("left", (0, 1)), ("right", (0, 0))]


def test_an_unlabelled_tray_does_not_borrow_its_neighbours_label(plane):
    draw_code(plane, "left", LEFT[2, 1], SIDE)
    assert read(plane) == [("left", (2, 1)), None]


def test_the_label_of_a_tray_that_is_not_ours_is_ignored(plane):
    draw_code(plane, "next chamber", LEFT[0, 0] - (PITCH, 0), SIDE)
    assert read(plane) == [None, None]


def test_a_reflection_is_ignored_even_on_the_rim(plane):
    draw_code(plane, "left", LEFT[0, 1] - (0, 0.7 * PITCH), SIDE, mirrored=True)
    assert read(plane) == [None, None]


@pytest.mark.parametrize("text", ["T1", "7", "CH36L-T05-BVZ0073", "tray 12 of sowing B", "x" * 70])
@pytest.mark.parametrize("turns", range(4))
def test_a_code_is_told_from_its_mirror_image_in_every_turn(text, turns):
    image = soil(440, 220)
    draw_code(image, text, (110, 110), 200)
    draw_code(image, text, (330, 110), 200, mirrored=True)
    upright = np.rot90(np.indices(image.shape[:2])[1] < 220, turns)
    (code,) = find_codes(np.rot90(image, turns).copy())
    assert code.text == text
    assert upright[round(code.centre[1]), round(code.centre[0])]


def test_labels_on_the_rim_or_in_a_middle_cell_are_read(plane):
    draw_code(plane, "rim", LEFT[1, 0] - (0.65 * PITCH, 0), 90)
    draw_code(plane, "middle", RIGHT[1, 1], SIDE)
    assert read(plane) == [("rim", None), ("middle", (1, 1))]


def test_a_label_half_way_between_two_trays_names_neither(plane):
    draw_code(plane, "whose", (LEFT[1, 1] + RIGHT[1, 0]) / 2, 90)
    assert read(plane) == [None, None]


def test_two_different_labels_on_a_tray_give_no_name_and_no_orientation(plane):
    draw_code(plane, "old", LEFT[0, 1], SIDE)
    draw_code(plane, "new", LEFT[2, 0], SIDE)
    assert read(plane) == [(None, None), None]


def test_a_code_on_a_pot_never_outranks_the_trays_label(plane):
    draw_code(plane, "tray", LEFT[0, 1], SIDE)
    draw_code(plane, "pot 3", LEFT[1, 0], 80)
    assert read(plane)[0] == ("tray", (0, 1))
    draw_disc(plane, LEFT[0, 1] - 30, 34, LEAF)
    assert read(plane)[0] == (None, (0, 1))


def test_a_label_too_small_to_read_is_still_placed(plane):
    draw_code(plane, "CH36L-T05-BVZ0073", LEFT[2, 0], SIDE)
    small = cv2.resize(plane, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    assert read(small, (LEFT / 5, RIGHT / 5), PITCH / 5) == [(None, (2, 0)), None]


def test_faded_shiny_ink_is_read(plane):
    draw_code(plane, "CH36L-T04-BVZ0073", LEFT[0, 1], SIDE)
    window = plane[170:290, 310:430]
    shine = 195 * np.sin(np.indices((120, 120)).sum(axis=0) / 7) ** 2
    window[2:-2, 2:-2] = np.maximum(window, 0.85 * shine[..., None])[2:-2, 2:-2]
    assert read(plane)[0] == ("CH36L-T04-BVZ0073", (0, 1))


def test_a_lid_a_tag_a_card_and_a_white_pot_are_no_labels(plane):
    draw_disc(plane, LEFT[0, 0], 0.4 * PITCH, (215, 215, 220))
    cv2.rectangle(
        plane, np.int32(LEFT[2, 1] - (30, 18)), np.int32(LEFT[2, 1] + (30, 18)), (240,) * 3, cv2.FILLED
    )
    draw_card(plane, card_corners(RIGHT[0, 1], 21))
    assert read(photographed(plane, exposure=2)) == [None, None]
    plane = soil(900, 680)
    cv2.rectangle(plane, np.int32(LEFT[0, 0] - 48), np.int32(LEFT[0, 0] + 48), (240,) * 3, 12)
    assert read(plane) == [None, None]


def test_a_tray_of_pale_square_pots_has_no_label(plane):
    for centre in LEFT.reshape(-1, 2):
        paste(plane, np.full((2, 2), 210, np.uint8), centre, SIDE)
    assert read(plane) == [None, None]


@pytest.mark.parametrize(
    ("payload", "text"),
    [
        ("Müller 托盘 5", "Müller 托盘 5"),
        (" T05\r\n", "T05"),
        ("a\x00b", None),
        ("x" * (MAX_LABEL_LENGTH + 1), None),
    ],
)
def test_a_labels_text_is_one_printable_line_within_the_limit(payload, text):
    image = soil(300, 300)
    draw_code(image, payload, (150, 150), 260)
    assert [code.text for code in find_codes(image)] == [text]


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (3, 1)])
def test_trays_of_one_row_or_column_are_read(plane, shape):
    tray = tray_centres((70, 70), PITCH, shape)
    draw_code(plane, "strip", tray[0, -1], SIDE)
    assert read(plane, [tray]) == [("strip", (0, shape[1] - 1))]


def test_a_tray_beyond_the_image_has_no_label(plane):
    assert read(plane, [LEFT + 5000, LEFT - 5000]) == [None, None]


def test_pyzbar_reads_what_zxing_misses(plane, monkeypatch):
    if labels_qr._pyzbar() is None:
        pytest.skip("libzbar is not installed")
    monkeypatch.setattr(labels_qr.zxingcpp, "read_barcodes", lambda *_, **__: [])
    draw_code(plane, "left", LEFT[0, 1], SIDE)
    draw_code(plane, "right", RIGHT[0, 1], SIDE, mirrored=True)
    assert read(plane) == [("left", (0, 1)), (None, (0, 1))]


def read_real(pattern):
    truth = answers(pattern)
    trays = [np.array(tray["centres"], float).reshape(*truth["tray"], 2) for tray in truth["trays"]]
    return read(photo(pattern), trays, truth["pitch_px"]), truth["trays"]


@pytest.mark.parametrize("name", ["*06_10*", "*06_20*", "*10_27*", "*10_28*"])
def test_every_real_label_is_read_even_without_libzbar(name, monkeypatch):
    monkeypatch.setattr(labels_qr, "_pyzbar", lambda: None)
    labels, trays = read_real(f"chamber-18mp/{name}")
    assert labels == [(tray["label"], (0, 3)) for tray in trays]


def test_a_faded_real_label_is_read_however_the_plane_is_resampled():
    cell = photo("chamber-18mp/*10_27*")[1690:2290, 4632:5184]
    for angle, scale in np.random.default_rng(0).normal((0, 1), (2, 0.08), (12, 2)):
        plane = cv2.warpAffine(cell, cv2.getRotationMatrix2D((290, 300), angle, scale), (600, 600))
        assert read(plane, [np.array([[(290.0, 300.0)]])], 288 * scale) == [("CH36L-T04-BVZ0073", (0, 0))]


@pytest.mark.parametrize("name", ["BVZ0039*", "BVZ0071*", "*09_29*", "*09_30*", "*10_21*", "*11_05*"])
def test_small_real_labels_are_placed_and_none_is_invented(name):
    labels, trays = read_real(f"chamber-small/{name}")
    places = ["".join(tray["cells"]).find("L") for tray in trays]
    assert [label and label[1] for label in labels] == [divmod(at, 4) if at >= 0 else None for at in places]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Tray_00*", "CH02L-TR01-BVZ0036-Keng"),
        ("Tray_03*", "CH02L-TR04-BVZ0036-Keng"),
        ("Tray_06*", "CH02L-TR07-BVZ0036-Keng"),
        ("BVZ0069*", "CH37L-T02-BVZ0069"),
    ],
)
def test_real_labels_are_found_anywhere_in_a_crop_but_not_in_its_mirror_image(name, text):
    image = photo(f"tray-crops/{name}")
    assert [code.text for code in find_codes(image)] == [text]
    assert find_codes(image[::-1].copy()) == []
