import json

import numpy as np
import pytest

from chamberctl.calibration.card import Card, find_card
from chamberctl.calibration.card_chart import REFERENCE_SRGB
from chamberctl.models.errors import ChamberError
from support.drawn import LEAF, card_corners, draw_card, draw_code, draw_disc, photographed, soil
from support.photos import answers, photo


def scene(corners, **card):
    image = soil(280, 220)
    draw_card(image, corners, **card)
    return image


def error_in_patches(card, corners):
    return np.linalg.norm(card.corners - corners, axis=1).max() / Card(corners).pitch_px


@pytest.mark.parametrize(
    ("pitch", "angle", "tilt", "gap"),
    [
        (6, 0, 0, 0),
        (9, 37, 0, 0.2),
        (14, 97, 30, 0),
        (22, 188, 0, 0.12),
        (17, 232, 45, 0.2),
        (25, 322, 20, 0),
    ],
)
def test_a_card_is_found_to_a_tenth_of_a_patch_at_any_size_angle_and_tilt(pitch, angle, tilt, gap):
    corners = card_corners((141.3, 108.6), pitch, angle, tilt)
    card = find_card(photographed(scene(corners, gap=gap)))
    assert error_in_patches(card, corners) < 0.1


@pytest.mark.parametrize(("model", "gap", "pitch_mm"), [("cameratrax", 0, 11.2), ("classic", 0.12, 46)])
def test_a_stated_model_gives_the_scale(model, gap, pitch_mm):
    card = find_card(scene(card_corners((140, 110), 20, 12), gap=gap))
    assert card.mm_per_px(model) == pytest.approx(pitch_mm / 20, rel=0.005)


def test_an_unknown_model_is_refused_with_the_known_ones():
    with pytest.raises(ChamberError, match="passport"):
        Card(card_corners((0, 0), 10)).mm_per_px("spyder")


def test_patches_run_from_dark_skin_to_black_on_a_turned_card():
    image = scene(card_corners((140, 110), 20, 200))
    x, y = np.rint(find_card(image).patches).astype(int).T
    assert np.array_equal(image[y, x], REFERENCE_SRGB)


@pytest.mark.parametrize("corner", range(4))
def test_a_leaf_over_a_corner_does_not_pull_the_grid_askew(corner):
    corners = card_corners((140, 110), 14, 20)
    image = scene(corners)
    draw_disc(image, corners[corner], 28, LEAF)
    assert error_in_patches(find_card(photographed(image)), corners) < 0.25


def test_a_card_cut_by_the_edge_keeps_its_true_corners():
    corners = card_corners((35, 110), 18, 3)
    assert error_in_patches(find_card(scene(corners, gap=0.12)), corners) < 0.15


@pytest.mark.parametrize(
    ("centre", "angle"), [((141, 110), 1), ((140, 110), 180), ((165, 95), 70), ((50, 40), 0)]
)
def test_a_card_is_found_again_however_it_moved(centre, angle):
    corners = card_corners(centre, 8, angle)
    card = find_card(scene(corners), near=Card(card_corners((140, 110), 8)))
    assert error_in_patches(card, corners) < 0.1


def test_of_two_cards_the_one_in_its_usual_place_is_taken():
    usual = card_corners((70, 60), 10)
    image = scene(card_corners((200, 160), 14))
    draw_card(image, usual)
    assert error_in_patches(find_card(image, near=Card(usual)), usual) < 0.1


def test_a_card_that_was_taken_away_is_not_found_in_its_old_place():
    assert find_card(soil(280, 220), near=Card(card_corners((140, 110), 12))) is None
    assert find_card(soil(280, 220), near=Card(card_corners((900, -500), 12))) is None


def test_a_qr_code_or_a_grid_of_other_colours_is_no_card():
    image = scene(card_corners((70, 110), 15), colours=np.random.default_rng(0).permutation(REFERENCE_SRGB))
    draw_code(image, "T01", (205, 110), 120)
    assert find_card(image) is None


def test_a_reflected_card_is_no_card():
    assert find_card(scene(card_corners((140, 110), 15))[::-1].copy()) is None


@pytest.mark.parametrize(("shape", "level"), [((1, 1), 9), ((15, 900), 128), ((60, 80), 0), ((60, 80), 255)])
def test_blank_and_tiny_images_have_no_card(shape, level):
    assert find_card(np.full((*shape, 3), level, np.uint8)) is None


def test_a_card_survives_json():
    card = Card(card_corners((140, 110), 15, 33))
    assert np.array_equal(Card.from_dict(json.loads(json.dumps(card.to_dict()))).corners, card.corners)


@pytest.mark.parametrize("name", ["BVZ0039*", "BVZ0071*", "*09_30*", "*10_21*", "*11_05*"])
def test_the_card_is_found_in_small_chamber_photos(name):
    pattern = f"chamber-small/{name}"
    assert find_card(photo(pattern)).centre == pytest.approx(answers(pattern)["card"], abs=4)


def test_a_real_card_is_followed_when_it_turns_overnight():
    before = find_card(photo("chamber-18mp/*10_27*"))
    after = find_card(photo("chamber-18mp/*10_28*"), near=before)
    assert before.centre == pytest.approx(answers("chamber-18mp/*10_27*")["card"], abs=10)
    assert after.corners == pytest.approx(np.roll(before.corners, 2, axis=0), abs=25)


@pytest.mark.parametrize("name", ["*checker (2)*", "*mini (3)*", "*exposure30*", "macduff*", "*tobacco*"])
def test_real_cards_of_each_model_are_found(name):
    assert find_card(photo(f"cards/{name}")) is not None


def test_a_real_overexposed_card_cut_by_the_edge_is_found():
    assert find_card(photo("tray-crops/Tray_06*")).centre == pytest.approx((105, 1214), abs=5)


@pytest.mark.parametrize("pattern", ["chamber-small/*09_29*", "tray-crops/Tray_03*", "other-rigs/E7*"])
def test_no_card_is_found_in_real_photos_without_one(pattern):
    assert find_card(photo(pattern)) is None
