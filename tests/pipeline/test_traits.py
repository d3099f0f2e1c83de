import json
import math
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from skimage.color import rgb2hsv
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import perimeter_crofton, regionprops
from skimage.morphology import convex_hull_image

from chamberctl.pipeline.plant import Plant
from chamberctl.pipeline.trait_registry import GLCM_ANGLES, MEASURED_TRAITS, TRAITS
from chamberctl.pipeline.traits import measure
from chamberctl.pipeline.traits_colour import GLCM_LEVELS, grey_levels

GREEN = (60, 120, 30)


def measured(mask, pixels=GREEN, mm_per_px=None, plant_count=1):
    """Measure a mask that lies inside a larger, red image."""
    image = np.full((mask.shape[0] + 9, mask.shape[1] + 9, 3), (255, 0, 0), np.uint8)
    plant = Plant((3, 5), mask.astype(np.uint8), 7, 0.5, plant_count)
    image[plant.window] = np.where(mask[..., None], pixels, image[plant.window])
    return measure(image, plant, mm_per_px)


def ellipse(half_length, half_width, angle=0.0):
    y, x = np.mgrid[-half_length : half_length + 1, -half_length : half_length + 1] + 0.3
    along, across = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
    return np.hypot(along / half_length, across / half_width) <= 1


def rosette():
    y, x = np.mgrid[-70:71, -70:71]
    angle = np.arctan2(y, x)
    return np.hypot(x, y) < 38 + 18 * np.cos(5 * angle) + 9 * np.cos(2 * angle + 1) + 4 * np.sin(angle)


def textured(shape):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 40, (*shape, 3)), (7, 3), 0)
    return np.clip(noise + GREEN, 1, 255).astype(np.uint8)


def test_a_disc_measures_as_geometry_says():
    traits, _ = measured(ellipse(80, 80), mm_per_px=0.25)
    expected = {
        "area_px": math.pi * 80**2,
        "area_mm2": math.pi * 20**2,
        "hull_area_mm2": math.pi * 20**2,
        "perimeter_mm": math.pi * 40,
        "diameter_mm": 40,
        "ellipse_length_mm": 40,
        "ellipse_width_mm": 40,
        "area_per_perimeter_mm": 10,
        "circularity": 1,
        "compactness": 1,
        "hull_axis_ratio": 1,
        "extent": math.pi / 4,
    }
    assert {name: traits[name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert traits["ellipse_eccentricity"] < 0.1


@pytest.mark.parametrize("angle", [0, 0.4, math.pi / 4])
def test_an_ellipse_measures_the_same_at_any_angle(angle):
    traits, _ = measured(ellipse(90, 45, angle))
    expected = {
        "ellipse_length_px": 180,
        "ellipse_width_px": 90,
        "diameter_px": 180,
        "perimeter_px": 436.0,
        "hull_axis_ratio": 2,
        "ellipse_eccentricity": math.sqrt(3) / 2,
    }
    assert {name: traits[name] for name in expected} == pytest.approx(expected, rel=0.01)


def test_the_perimeter_counts_holes_but_not_the_jump_between_detached_leaves():
    disc = ellipse(40, 40)
    apart = np.hstack([disc, np.zeros((81, 100), bool), disc])
    ring = disc & ~np.pad(ellipse(20, 20), 20)
    assert measured(apart)[0]["perimeter_px"] == pytest.approx(2 * math.pi * 80, rel=0.01)
    assert measured(ring)[0]["perimeter_px"] == pytest.approx(2 * math.pi * 60, rel=0.01)


def test_shape_traits_agree_with_scikit_image():
    mask = rosette()
    (region,) = regionprops(mask.astype(int))
    expected = {
        "area_px": region.area,
        "hull_area_px": convex_hull_image(mask, offset_coordinates=False).sum(),
        "perimeter_px": perimeter_crofton(mask, 4),
        "ellipse_length_px": region.axis_major_length,
        "ellipse_width_px": region.axis_minor_length,
        "ellipse_eccentricity": region.eccentricity,
        "extent": region.extent,
    }
    traits, _ = measured(mask)
    assert {name: traits[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_colour_is_of_the_foliage_alone_and_agrees_with_scikit_image():
    mask = rosette()
    pixels = textured(mask.shape)
    traits, _ = measured(mask, pixels)
    for channel, values in zip(("red", "green", "blue"), pixels[mask].T, strict=True):
        found = [traits[f"{channel}_{statistic}"] for statistic in ("mean", "max", "min")]
        assert found == pytest.approx([values.mean(), values.max(), values.min()], rel=1e-5)
    found = [traits["hue_mean_deg"] / 360, traits["saturation_mean"], traits["value_mean"]]
    assert found == pytest.approx(rgb2hsv(pixels)[mask].mean(axis=0), abs=0.001)
    assert measured(mask)[0]["greenness"] == pytest.approx(120 / 210, rel=1e-5)


def test_the_circular_mean_of_hue_wraps_at_red():
    traits, _ = measured(
        np.ones((1, 2), bool), np.array([[(180, 90, 0), (180, 0, 30)]])
    )  # 30 and 350 degrees
    assert (traits["hue_circular_mean_deg"], traits["hue_mean_deg"]) == pytest.approx((10, 190))


def test_foliage_is_divided_into_green_purple_and_senescent():
    yellow, tan, purple, dark_brown = (190, 170, 50), (160, 120, 80), (80, 40, 90), (55, 45, 38)
    pixels = np.array([[GREEN] * 5 + [yellow, tan, purple, purple, dark_brown]])
    traits, _ = measured(np.ones((1, 10), bool), pixels)
    assert [traits[f"{name}_fraction"] for name in ("green", "senescent", "purple")] == [0.5, 0.2, 0.3]


def test_texture_agrees_with_scikit_image():
    mask = rosette()
    pixels = textured(mask.shape)
    levels = grey_levels(pixels, np.uint8(mask) * 255)
    # scikit-image measures angles with y down.
    counts = graycomatrix(levels, [1], -np.radians(GLCM_ANGLES), symmetric=True)[:GLCM_LEVELS, :GLCM_LEVELS]
    traits, _ = measured(mask, pixels)
    for name in ("energy", "contrast", "homogeneity"):
        found = [traits[f"glcm_{name}_{angle}"] for angle in GLCM_ANGLES]
        assert found == pytest.approx(graycoprops(counts, name)[0], rel=1e-5)


def test_texture_has_the_stated_directions_and_ignores_exposure():
    y, x = np.indices((40, 40))
    rising_stripes = np.dstack([60 + 40 * ((x + y) % 4 < 2)] * 3)
    traits, brighter = (measured(np.ones((40, 40), bool), rising_stripes * gain)[0] for gain in (1, 2))
    assert traits["glcm_contrast_45"] == 0 < traits["glcm_contrast_0"] < traits["glcm_contrast_135"]
    assert brighter["glcm_contrast_0"] == traits["glcm_contrast_0"]


def magnitudes(fourier):
    return np.hypot(fourier[:512], fourier[512:])


def test_a_disc_has_one_fourier_term_its_radius():
    _, fourier = measured(ellipse(80, 80))
    assert (fourier.shape, fourier.dtype) == ((1024,), np.float32)
    *rest, largest = np.sort(magnitudes(fourier))
    assert largest == pytest.approx(80, abs=1)
    assert max(rest) < 1


def test_fourier_values_ignore_position_and_their_magnitudes_ignore_a_turn():
    _, fourier = measured(rosette())
    assert measured(np.pad(rosette(), ((13, 0), (4, 0))))[1] == pytest.approx(fourier, abs=1e-4)
    assert magnitudes(measured(np.rot90(rosette()))[1]) == pytest.approx(magnitudes(fourier), abs=1e-3)


def test_the_fourier_outline_takes_in_detached_leaves():
    disc = ellipse(20, 20)
    _, fourier = measured(np.hstack([disc, np.zeros((41, 60), bool), disc]))
    outline = np.fft.ifft(fourier[:512] + 1j * fourier[512:], norm="forward")
    assert np.ptp(outline.real) == pytest.approx(140, abs=2)


def test_every_trait_of_one_photo_is_given_with_its_type():
    traits, _ = measured(rosette(), mm_per_px=0.2)
    assert tuple(traits) == MEASURED_TRAITS
    types = {trait.name: int if trait.integer else float for trait in TRAITS if not trait.linked}
    assert {name: type(value) for name, value in traits.items()} == types
    assert (traits["leaf_count"], traits["leaf_count_sd"], traits["plant_count"]) == (7, 0.5, 1)


def test_millimetres_are_missing_without_a_scale():
    missing = {name for name, value in measured(rosette())[0].items() if value is None}
    assert missing == {trait.name for trait in TRAITS if trait.unit.startswith("mm")}


def test_several_plants_in_a_pot_have_area_and_colour_but_no_shape_or_leaf_count():
    traits, fourier = measured(rosette(), mm_per_px=0.2, plant_count=3)
    missing = {name for name, value in traits.items() if value is None}
    assert missing == {trait.name for trait in TRAITS if trait.single_plant and not trait.linked}
    assert {"leaf_count", "diameter_mm"} <= missing
    assert (traits["area_px"], traits["plant_count"], fourier) == (rosette().sum(), 3, None)


@pytest.mark.parametrize("mask", [np.ones((1, 1)), np.ones((1, 9)), np.ones((9, 1)), np.eye(9)])
def test_a_dot_or_a_line_has_an_area_but_no_shape(mask):
    traits, fourier = measured(mask > 0)
    assert traits["area_px"] == mask.sum()
    assert traits["circularity"] is traits["hull_axis_ratio"] is fourier is None


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)), arrays(np.uint8, 3))
def test_no_mask_or_colour_gives_nan(mask, colour):
    traits, fourier = measured(mask, colour, 0.5)
    json.dumps(traits, allow_nan=False)
    assert fourier is None or np.isfinite(fourier).all()


def test_the_registry_loads_without_numpy():
    check = "import sys, chamberctl.pipeline.trait_registry; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_the_manual_lists_exactly_the_registry():
    lines = (Path(__file__).parents[2] / "docs" / "traits.md").read_text(encoding="utf-8").splitlines()
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| `")]
    assert len({trait.name for trait in TRAITS}) == len(TRAITS)
    assert rows == [
        [trait.name, trait.unit, trait.formula, "yes" * trait.single_plant, trait.plantcv or ""]
        for trait in TRAITS
    ]
