import json

import cv2
import numpy as np
import pytest
from skimage.color import deltaE_ciede2000

from chamberctl.calibration.card import Card, find_card
from chamberctl.calibration.card_chart import REFERENCE_SRGB
from chamberctl.calibration.colour import ColourFit, fit_colour
from chamberctl.calibration.colour_space import delta_e, to_lab
from support.drawn import LEAF, SOIL, card_corners, draw_card, draw_disc, photographed, soil
from support.photos import answers, photo

CARD = Card(card_corners((90, 60), 20))
DARK_LEAF = (30, 55, 22)
SAMPLES = np.array([[LEAF, DARK_LEAF, SOIL]], np.uint8)


def scene(colours=REFERENCE_SRGB):
    image = soil(180, 120)
    draw_card(image, CARD.corners, colours=colours)
    return image


def sample_errors(fit, **light):
    return delta_e(fit.apply(photographed(SAMPLES, **light)).astype(float), SAMPLES.astype(float))


def test_the_colour_difference_is_scikit_images_ciede2000():
    first, second = np.random.default_rng(0).uniform(0, 255, (2, 500, 3))
    assert delta_e(first, second) == pytest.approx(deltaE_ciede2000(to_lab(first), to_lab(second)), abs=1e-6)
    assert to_lab(np.array([255.0, 0, 0])) == pytest.approx([53.24, 80.09, 67.20], abs=0.05)


@pytest.mark.parametrize("gains", [(1, 0.6, 1.2), (1.1, 0.8, 0.35), (0.25, 0.25, 0.25)])
def test_a_cast_is_taken_out_of_leaves_and_soil(gains):
    fit = fit_colour(photographed(scene(), gains), CARD)
    assert fit.delta_e_after < 1.5 < 8 < fit.delta_e_before
    assert sample_errors(fit, gains=gains).max() < 1.5


@pytest.mark.parametrize("exposure", [2.5, 5])
def test_dark_greens_stay_right_when_the_card_is_overexposed(exposure):
    image = photographed(scene(), exposure=exposure)
    fit = fit_colour(image, CARD)
    x, y = np.rint(CARD.patches[list(fit.used_patches)]).astype(int).T
    assert image[y, x].max() < 255
    assert len(fit.used_patches) < 18
    assert sample_errors(fit, exposure=exposure).max() < 3


def test_blown_highlights_come_out_grey_and_black_stays_black():
    fit = fit_colour(photographed(scene(), exposure=2.5), CARD)
    white, black = fit.apply(np.array([[(255, 255, 255), (0, 0, 0)]], np.uint8))[0]
    assert np.ptp(white) <= 4
    assert not black.any()


@pytest.mark.parametrize("hidden", [(0,), (5, 10, 11, 17), (6, 12, 13, 18, 19, 20)])
def test_patches_under_a_leaf_are_left_out(hidden):
    image = scene()
    for patch in hidden:
        draw_disc(image, CARD.patches[patch], 9, LEAF)
    fit = fit_colour(photographed(image), CARD)
    assert not set(hidden) & set(fit.used_patches)
    assert sample_errors(fit).max() < 1.5


def test_shaded_patches_are_left_out():
    colours = REFERENCE_SRGB.copy()
    colours[5::6] *= 0.55
    colours[4::6] *= 0.55
    fit = fit_colour(photographed(scene(colours)), CARD)
    assert not {4, 5, 10, 11, 16, 17} & set(fit.used_patches)
    assert sample_errors(fit).max() < 2


def test_the_error_after_is_not_flattered_by_the_patches_in_the_fit():
    noisy = REFERENCE_SRGB + np.random.default_rng(1).normal(0, 5, (24, 3))
    image = photographed(scene(noisy.clip(0, 255)))
    fit = fit_colour(image, CARD)
    used = list(fit.used_patches)
    x, y = np.rint(CARD.patches[used]).astype(int).T
    assert (
        fit.delta_e_after > delta_e(fit.apply(image)[y, x].astype(float), REFERENCE_SRGB[used]).mean() + 0.1
    )


def test_a_photo_that_no_fit_improves_is_left_as_it_is():
    image = scene()
    fit = fit_colour(image, CARD)
    assert fit.is_identity
    assert fit.delta_e_after == fit.delta_e_before
    assert np.array_equal(fit.apply(image), image)


@pytest.mark.parametrize("level", [0, 255])
def test_a_black_or_blown_out_card_is_not_usable(level):
    assert fit_colour(np.full((120, 180, 3), level, np.uint8), CARD) is None


def test_a_card_read_upside_down_gives_no_fit():
    assert fit_colour(photographed(scene()), Card(np.roll(CARD.corners, 2, axis=0))) is None


def test_correcting_in_place_or_in_parts_gives_the_same_pixels():
    fit = fit_colour(photographed(scene(), exposure=2), CARD)
    image = np.random.default_rng(0).integers(0, 256, (500, 400, 3), np.uint8)
    original = image.copy()
    whole = fit.apply(image)
    assert np.array_equal(image, original)
    fit.apply(image[:, :150], in_place=True)
    fit.apply(image[:, 150:], in_place=True)
    assert np.array_equal(image, whole)


@pytest.mark.parametrize("image", [scene(), photographed(scene())], ids=["identity", "fitted"])
def test_a_fit_survives_json(image):
    fit = fit_colour(image, CARD)
    assert ColourFit.from_dict(json.loads(json.dumps(fit.to_dict()))) == fit


@pytest.mark.parametrize("name", ["BVZ0039*", "BVZ0071*", "*09_30*", "*10_21*", "*11_05*"])
def test_the_error_is_halved_and_empty_pots_are_not_green_in_real_purple_light(name):
    pattern = f"chamber-small/{name}"
    image, truth = photo(pattern), answers(pattern)
    fit = fit_colour(image, find_card(image, near=Card(card_corners(truth["card"], 9))))
    assert fit.delta_e_after <= fit.delta_e_before / 2
    corrected = fit.apply(image)
    for tray in truth["trays"]:
        for centre, holds in zip(tray["centres"], "".join(tray["cells"]), strict=True):
            if holds == "E":
                pot = np.median(cv2.getRectSubPix(corrected, (20, 20), centre), axis=(0, 1))
                assert to_lab(pot)[1] > -5
