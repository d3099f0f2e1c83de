"""Segmentation of simulated pots, whose true masks are known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from chamberctl.pipeline.segment import Segmenter
from chamberctl.pipeline.traits import measure
from chamberctl.tools.evaluate.metrics import dice
from chamberctl.tools.synthetic.lsystem import PURPLE, Line
from chamberctl.tools.synthetic.pot import Pot, Soil, draw_pot, random_soil
from chamberctl.tools.synthetic.rosette import Rosette, overlap, paste, render
from chamberctl.tools.synthetic.stalk import draw_stalk

PITCH = 200
SHAPE = (2 * PITCH, 4 * PITCH)
CENTRES = np.array([(PITCH * column, PITCH) for column in (1, 2, 3)], float)


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(threads=1)


def tray(*plants, soil=None, stalks=0, seed=0):
    """Three pots. Each plant is (x, y, age, line); gives the photo and each plant's true leaves."""
    rng, canvas = np.random.default_rng(seed), np.full((*SHAPE, 3), 30, np.float32)
    for centre in CENTRES:
        draw_pot(canvas, rng, centre, 0.95 * PITCH, Pot(), soil or Soil())
    truths = []
    for number, (x, y, age, line) in enumerate(plants):
        sprite = render(Rosette(line, number), age, px_per_mm=4)
        paste(canvas, sprite, (x, y))
        there, here = overlap(SHAPE, sprite, (x, y))
        truths.append(np.zeros(SHAPE, np.uint8))
        truths[-1][there] = sprite.labels[here]
        for _ in range(stalks):
            draw_stalk(canvas, rng, (x, y), 170, 2.5)
    return (cv2.GaussianBlur(canvas, (0, 0), 0.6) + rng.normal(0, 2, canvas.shape)).clip(0, 255).astype(
        np.uint8
    ), truths


def placed(plant):
    leaves = np.zeros(SHAPE, np.uint8)
    leaves[plant.window] = plant.leaves
    return leaves


@pytest.mark.parametrize(
    "light", [(1, 1, 1), (0.25, 0.3, 0.15), (1.15, 0.85, 1.4)], ids=["white", "dim", "magenta"]
)
def test_plants_are_outlined_and_counted_under_any_light(segmenter, light):
    photo, truths = tray((200, 200, 20, Line()), (610, 190, 12, Line()))
    first, empty, last = segmenter.pots(
        (photo * np.array(light)).clip(0, 255).astype(np.uint8), CENTRES, PITCH
    )
    assert empty is None
    for plant, truth in zip((first, last), truths, strict=True):
        assert dice(placed(plant), truth) > 0.9
        assert abs(plant.leaf_count - int(truth.max())) <= 3 * plant.leaf_count_sd
        assert np.array_equal(np.unique(plant.leaves), np.arange(plant.leaf_count + 1))
        assert "touching" not in plant.flags


def test_seedlings_of_a_few_pixels_are_found_in_a_coarse_photo(segmenter):
    photo, _ = tray(*((x + dx, y + dy, 8, Line()) for x, y in CENTRES for dx, dy in ((-40, -40), (40, 30))))
    coarse = cv2.resize(photo, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    assert [plant.plant_count for plant in segmenter.pots(coarse, CENTRES / 4, PITCH / 4)] == [2, 2, 2]


def test_tufts_of_moss_are_seldom_taken_for_plants(segmenter):
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        photo, _ = tray(soil=replace(random_soil(rng), moss=rng.uniform(0.2, 0.9)), seed=rng)
        found += [plant is not None for plant in segmenter.pots(photo, CENTRES, PITCH)]
    assert np.mean(found) < 0.06


@pytest.mark.parametrize("soil", [Soil(), Soil(moss=0.5), Soil(moss=1), Soil(perlite=1)])
def test_soil_moss_and_perlite_are_not_plants(segmenter, soil):
    photo, _ = tray(soil=soil)
    assert segmenter.pots(photo, CENTRES, PITCH) == [None] * 3
    assert segmenter.single(photo[100:300, 100:300]) is None


def test_leaves_beyond_the_rim_stay_with_their_plant(segmenter):
    photo, (truth,) = tray((215, 200, 27, Line(leaf_length_mm=44)))
    plant, neighbour, _ = segmenter.pots(photo, CENTRES, PITCH)
    assert truth[:, 310:].any()
    assert dice(placed(plant)[:, 300:], truth[:, 300:]) > 0.9
    assert neighbour is None


def test_touching_rosettes_are_divided_and_flagged(segmenter):
    dense = Line(petiole_share=0.3, plastochron_days=1)
    photo, truths = tray((205, 200, 32, dense), (395, 200, 32, dense))
    left, right, _ = segmenter.pots(photo, CENTRES, PITCH)
    assert not (placed(left).astype(bool) & placed(right).astype(bool)).any()
    for plant, truth in zip((left, right), truths, strict=True):
        assert "touching" in plant.flags
        assert dice(placed(plant), truth) > 0.92


def test_seedlings_that_share_a_pot_are_counted(segmenter):
    photo, truths = tray(*((x, y, 8, Line()) for x, y in ((160, 165), (245, 170), (200, 245))))
    plant = segmenter.pots(photo, CENTRES, PITCH)[0]
    assert plant.plant_count == 3
    assert "several_plants" in plant.flags
    assert dice(placed(plant), sum(truths)) > 0.8


def test_a_purple_plant_is_found(segmenter):
    photo, (truth,) = tray((200, 200, 26, Line(purple=0.9, petiole_share=0.3)))
    assert np.abs(photo[truth > 0] - np.array(PURPLE)).sum(axis=1).min() < 15
    assert dice(placed(segmenter.pots(photo, CENTRES, PITCH)[0]), truth) > 0.9


def test_stalks_are_flagged_and_are_not_area(segmenter):
    photo, (truth,) = tray((400, 200, 24, Line()), stalks=2)
    before, plant, after = segmenter.pots(photo, CENTRES, PITCH)
    assert (before, after) == (None, None)
    assert "bolting" in plant.flags
    assert np.count_nonzero(plant.leaves) == pytest.approx(np.count_nonzero(truth), rel=0.1)


@pytest.mark.parametrize("zoom", [0.5, 1, 6])
def test_a_single_photo_of_any_size_gives_the_same_plant(segmenter, zoom):
    photo, (truth,) = tray((200, 200, 18, Line()))
    plant = segmenter.single(
        cv2.resize(photo[80:320, 60:380], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    )
    assert np.count_nonzero(plant.leaves) / zoom**2 == pytest.approx(np.count_nonzero(truth), rel=0.12)
    assert abs(plant.leaf_count - int(truth.max())) <= 2


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (300, 300)])
@pytest.mark.parametrize("value", [0, 255])
def test_a_blank_photo_holds_no_plant(segmenter, shape, value):
    assert segmenter.single(np.full((*shape, 3), value, np.uint8)) is None


def test_pots_at_and_beyond_the_edge_are_handled(segmenter):
    photo, _ = tray((200, 200, 20, Line()))
    cut, outside = segmenter.pots(photo[:, 170:], np.array([[30.0, 200], [-170, 200]]), PITCH)
    assert cut.origin[0] == 0
    assert outside is None
    assert segmenter.pots(photo, np.zeros((0, 2)), PITCH) == []


def test_the_thread_count_changes_nothing(segmenter):
    photo, _ = tray((200, 200, 28, Line()), (400, 200, 28, Line()), (600, 200, 9, Line()))
    one, three = (each.pots(photo, CENTRES, PITCH) for each in (segmenter, Segmenter(threads=3)))
    assert all(np.array_equal(placed(a), placed(b)) for a, b in zip(one, three, strict=True))


def test_grabcut_outlines_a_green_plant_on_soil(segmenter):
    photo, (truth,) = tray((200, 200, 20, Line()))
    by_grabcut, by_network = (
        each.pots(photo, CENTRES, PITCH)[0] for each in (Segmenter("grabcut"), segmenter)
    )
    assert dice(placed(by_grabcut), truth) > 0.88
    assert not np.array_equal(placed(by_grabcut), placed(by_network))


@pytest.mark.parametrize("age", [8, 16, 28])
def test_the_outline_lies_within_half_a_pixel_outside_the_true_edge(segmenter, age):
    photo, (truth,) = tray((200, 200, age, Line()))
    plant = segmenter.pots(photo, CENTRES, PITCH)[0]
    extra = np.count_nonzero(plant.leaves) - np.count_nonzero(truth)
    assert -0.1 < extra / measure(photo, plant, None)[0]["perimeter_px"] < 0.5


def test_a_pot_in_which_grabcut_keeps_nothing_is_empty(monkeypatch):
    monkeypatch.setattr("chamberctl.pipeline.segment.grabcut", lambda image: np.zeros(image.shape[:2], bool))
    photo, _ = tray((200, 200, 20, Line()))
    assert Segmenter("grabcut").pots(photo, CENTRES, PITCH) == [None] * 3
