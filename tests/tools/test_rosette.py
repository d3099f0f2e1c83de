from dataclasses import replace

import numpy as np
import pytest

from chamberctl.tools.synthetic.lsystem import GOLDEN_ANGLE, Line
from chamberctl.tools.synthetic.rosette import Rosette, paste, render
from chamberctl.tools.synthetic.scene import close_up, moss_tuft, tray_view

PLANT = Rosette(Line(), seed=3)


def test_a_plant_keeps_its_leaves_in_place_as_it_grows():
    young, old = PLANT.leaves(12), PLANT.leaves(20)
    assert 4 < len(young) < len(old)
    for before, after in zip(young, old, strict=False):
        assert after.azimuth_deg == pytest.approx(before.azimuth_deg)
        assert after.blade_mm + after.petiole_mm > before.blade_mm + before.petiole_mm


def test_adult_leaves_follow_the_golden_angle():
    azimuths = [leaf.azimuth_deg for leaf in Rosette(replace(Line(), sprawl=0), 1).leaves(45)[7:]]
    turns = np.abs((np.diff(azimuths) + 180) % 360 - 180)
    assert turns.mean() == pytest.approx(GOLDEN_ANGLE, abs=3)


def test_a_seed_shows_nothing_and_a_seedling_two_cotyledons():
    assert render(PLANT, -1, 10).area_px == 0
    assert render(PLANT, 1, 10).leaf_count == 2


def test_only_the_cotyledons_of_a_frail_plant_shrivel_and_not_at_first():
    frail = Rosette(Line(frailty=1), PLANT.seed)
    assert frail.leaves(5) == [replace(leaf, colour=pytest.approx(leaf.colour)) for leaf in PLANT.leaves(5)]
    assert frail.leaves(15)[2:] == PLANT.leaves(15)[2:]
    for shrivelled, whole in zip(frail.leaves(15)[:2], PLANT.leaves(15), strict=False):
        assert shrivelled.blade_mm * shrivelled.width_mm < whole.blade_mm * whole.width_mm


def test_lobes_begin_with_the_adult_leaves():
    def change(age_days):
        plain, lobed = (Rosette(Line(lobing=lobing, smooth_until=0.6), 3) for lobing in (0, 0.5))
        return np.abs(render(plain, age_days, 4).alpha - render(lobed, age_days, 4).alpha).sum()

    assert 0.3 < PLANT.leaves(12)[-1].adult < 0.6
    assert change(12) == 0
    assert change(25) > 50


def test_area_in_millimetres_does_not_depend_on_scale_or_turn():
    coarse, fine = render(PLANT, 20, 3), render(PLANT, 20, 8, rotation_deg=33)
    assert coarse.area_px / 3**2 == pytest.approx(fine.area_px / 8**2, rel=0.02)


def test_rotation_is_clockwise():
    upright, turned = render(PLANT, 15, 5), render(PLANT, 15, 5, rotation_deg=90)
    assert np.abs(np.rot90(upright.alpha, -1) - turned.alpha).mean() < 0.002


@pytest.mark.parametrize(
    ("centre", "drawn"), [((0, 0), True), ((59, 20), True), ((-200, 5), False), ((5, 300), False)]
)
def test_a_plant_can_be_pasted_over_or_beyond_the_edge(centre, drawn):
    canvas = np.zeros((40, 60, 3), np.float32)
    paste(canvas, render(PLANT, 15, 3), centre)
    assert canvas.any() == drawn


def test_a_tuft_of_moss_is_labelled_as_no_plant():
    scene = moss_tuft(np.random.default_rng(0))
    assert scene.image.std() > 1
    assert scene.leaves.max() == scene.cover.max() == len(scene.stems) == 0


@pytest.mark.parametrize("make", [close_up, tray_view])
def test_scenes_repeat_and_their_labels_lie_on_their_subject(make):
    for seed in range(5):
        scene, again = make(np.random.default_rng(seed)), make(np.random.default_rng(seed))
        assert np.array_equal(scene.image, again.image)
        assert (scene.cover[scene.leaves > 0] > 127).all()
        assert len(np.unique(scene.leaves)) == scene.leaves.max() + 1
