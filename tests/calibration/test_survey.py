import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from chamberctl.calibration.lens import Lens
from chamberctl.calibration.survey import NoTrayFound, survey
from chamberctl.calibration.tray_pose import TrayPose
from chamberctl.models.errors import ChamberError
from chamberctl.tools.evaluate.tray_variations import TrayPhoto, seen_through
from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.chamber_props import card_picture
from chamberctl.tools.synthetic.experiment import Event
from chamberctl.tools.synthetic.pot import Pot, Soil, draw_pot
from support.photos import photo
from support.tray_cases import assert_all_found, experiment, real, simulated

SCENES = {
    "bare soil": experiment(age_days=-3, labels_from=None),
    "lids and cut neighbours": experiment(lids_until=3, neighbours=True),
    "closed canopy": experiment(age_days=40, pitch_mm=45, labels_from=None, card=False, neighbours=True),
    "one small tray": experiment(shape=(2, 2), trays=1),
    "plug trays": experiment(shape=(8, 12), trays=1, pitch_px=32, age_days=2),
    "askew camera": experiment(trays=4, slots=(2, 2), tilt_deg=(18, -12), k1=-0.15, roll_deg=12),
    "one tray sideways": experiment(
        trays=6, slots=(2, 3), events=(Event(0, "out", 0), Event(0, "out", 2), Event(0, "turn", 1, amount=90))
    ),
}


def corners_of(case):
    rng = np.random.default_rng(0)
    exact = [tray.reshape(*case.shape, 2)[[0, 0, -1, -1], [0, -1, -1, 0]] for tray in case.trays]
    return [rng.permutation(tray) + rng.normal(0, 0.05 * case.pitch_px, (4, 2)) for tray in exact]


def disc_areas(plan, lens=None):
    """The area that each pot's disc measures, over its true one."""
    frame = render_frame(plan, 0)
    geometry, _ = survey(frame.photo, plan.shape, lens and lens(frame.camera))
    mm_per_px = plan.pitch_mm / geometry.pitch_px
    pots = [pot for tray in frame.trays for pot in tray.pots]
    discs = geometry.rectify(np.uint8(frame.foliage > 0) * 255)
    reach = round(geometry.pitch_px / 2)
    middles = [np.rint(geometry.to_plane(pot.centre)).astype(int) for pot in pots]
    areas = [discs[y - reach : y + reach, x - reach : x + reach].sum() / 255 for x, y in middles]
    return geometry, np.array(areas) * mm_per_px**2 / [pot.area_mm2 for pot in pots]


@pytest.mark.parametrize("scene", SCENES)
def test_every_simulated_tray_is_found_and_no_other(scene):
    case = simulated(SCENES[scene])
    geometry, poses = survey(case.photo, case.shape)
    assert_all_found(case, geometry, poses)
    for pose in poses:
        across, down = pose.centres[0, 1] - pose.centres[0, 0], pose.centres[1, 0] - pose.centres[0, 0]
        assert pose.centres.shape == (*case.shape, 2)
        assert np.linalg.det([across, down]) > 0
        assert pose.pitch_px == pytest.approx(geometry.pitch_px, rel=0.025)


@pytest.mark.parametrize(
    "pattern",
    [
        "chamber-18mp/*10_31_06_10*",
        "chamber-small/BVZ0039*",
        "chamber-small/BVZ0073*",
        "other-rigs/E7*",
        "other-rigs/arabidopsis*",
    ],
)
def test_every_real_tray_is_found_and_no_other(pattern):
    case = real(pattern)
    assert_all_found(case, *survey(case.photo, case.shape))


def test_touching_trays_cut_on_both_sides_are_not_taken_a_cell_along():
    case = seen_through(
        real("chamber-small/BVZ0039*"), np.array([[1.0, 0, -180], [0, 1, 0], [0, 0, 1]]), (760, 720)
    )
    assert len(case.trays) == 4
    assert_all_found(case, *survey(case.photo, case.shape))


@pytest.mark.parametrize(("width", "roundness", "bench"), [(0.7, 1, 200), (0.55, 0.3, 40)])
def test_loose_pots_are_found_standing_apart_round_or_square(width, roundness, bench):
    rng = np.random.default_rng(0)
    canvas = np.full((360, 420, 3), bench, np.float32)
    centres = np.array([(120 + 60 * x, 120 + 60 * y) for y, x in np.ndindex(3, 4)]) + rng.normal(
        0, 1.5, (12, 2)
    )
    for x, y in centres:
        draw_pot(canvas, rng, (x, y), width * 60, Pot(roundness=roundness), Soil())
    case = TrayPhoto(canvas.clip(0, 255).astype(np.uint8), (3, 4), 60, [centres])
    assert_all_found(case, *survey(case.photo, case.shape))


def test_a_tray_that_fills_the_photo_is_found():
    crop = photo("tray-crops/Tray_03.png")
    geometry, (pose,) = survey(crop, (5, 4))
    assert geometry.to_photo(pose.centre) == pytest.approx(np.array(crop.shape[1::-1]) / 2, abs=40)


def test_trays_come_in_reading_order_at_the_scale_asked_for():
    case = simulated(SCENES["askew camera"])
    geometry, poses = survey(case.photo, case.shape, pitch_px=100)
    assert geometry.pitch_px == 100
    for pose, tray in zip(poses, case.trays, strict=True):
        assert geometry.to_photo(pose.centres).reshape(-1, 2) == pytest.approx(tray, abs=3)
        assert TrayPose.from_dict(json.loads(json.dumps(pose.to_dict()))).pitch_px == pytest.approx(
            100, abs=1
        )


def test_oblong_pots_stay_oblong():
    case = simulated(SCENES["bare soil"])
    wide = cv2.resize(case.photo, None, fx=1.25, fy=1)
    geometry, poses = survey(wide, case.shape)
    assert geometry.aspect == pytest.approx(1.25, abs=0.02)
    assert_all_found(replace(case, trays=[tray * (1.25, 1) for tray in case.trays]), geometry, poses)


@pytest.mark.parametrize("known", [False, True], ids=["lens from the lattice", "lens given"])
def test_a_disc_measures_the_same_anywhere_in_the_frame(known):
    plan = experiment(
        trays=4,
        slots=(2, 2),
        pitch_px=80,
        disc_mm=50,
        card=False,
        labels_from=None,
        k1=-0.15,
        tilt_deg=(8, -6),
    )

    def true_lens(camera):
        return Lens(camera.size, (camera.focal_px,) * 2, camera.centre, (camera.k1,), "the maker")

    geometry, areas = disc_areas(plan, true_lens if known else None)
    assert geometry.lens.source == ("the maker" if known else "the tray lattice")
    assert areas == pytest.approx(1, abs=0.015)


def test_a_lens_that_bends_the_rows_is_set_aside():
    case = simulated(SCENES["askew camera"])
    wrong = replace(Lens.ideal(case.photo.shape[1::-1]), distortion=(0.1,), source="an old file")
    geometry, _ = survey(case.photo, case.shape, wrong)
    assert geometry.lens.source == "the tray lattice, because the rows were crooked with an old file"
    assert geometry.lens.distortion[0] < -0.05


@pytest.mark.parametrize("shape", [(4, 4), (6, 4), (5, 5)])
def test_a_wrong_shape_never_gives_a_sure_tray(shape):
    _, poses = survey(simulated(SCENES["bare soil"]).photo, shape)
    assert all(pose.doubtful for pose in poses)


@pytest.mark.parametrize(
    "picture",
    [
        lambda: np.zeros((400, 600, 3), np.uint8),
        lambda: np.zeros((1, 1, 3), np.uint8),
        lambda: np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8),
        lambda: simulated(experiment(trays=0, slots=(1, 2))).photo,
        lambda: np.pad(cv2.resize(card_picture(), None, fx=2, fy=2), ((60, 60), (60, 60), (0, 0))),
        lambda: photo("cards/luimoli-exposure30.jpg"),
        lambda: photo("boards-good/left01.jpg"),
    ],
    ids=["black", "one pixel", "noise", "empty shelf", "drawn card", "real card", "chessboard"],
)
def test_a_photo_with_no_tray_is_refused(picture):
    with pytest.raises(NoTrayFound, match="corner pots"):
        survey(picture(), (5, 4))


def test_rough_corners_in_any_order_are_drawn_onto_the_pots():
    case = simulated(SCENES["askew camera"])
    geometry, poses = survey(case.photo, case.shape, corners=corners_of(case))
    assert not any(pose.assumed for pose in poses)
    for pose, tray in zip(poses, case.trays, strict=True):
        assert geometry.to_photo(pose.centres).reshape(-1, 2) == pytest.approx(tray, abs=0.04 * case.pitch_px)


def test_a_single_line_of_pots_needs_corners_and_is_taken_as_square():
    case = simulated(experiment(shape=(1, 6), trays=3, slots=(3, 1), card=False, labels_from=None))
    with pytest.raises(NoTrayFound, match="single line"):
        survey(case.photo, case.shape)
    geometry, poses = survey(case.photo, case.shape, corners=corners_of(case))
    assert_all_found(case, geometry, poses)
    assert poses[0].pitch_px == pytest.approx(geometry.pitch_px, rel=0.02)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda corners: [corners[0], corners[0]], "overlap"),
        (lambda corners: [corners[0] + 5000], "inside the"),
        (lambda corners: [corners[0][:3]], "not four points"),
        (lambda corners: [corners[0][[0, 0, 1, 2]]], "px apart"),
    ],
)
def test_impossible_corners_are_refused(spoil, cause):
    case = simulated(SCENES["bare soil"])
    with pytest.raises(ChamberError, match=cause):
        survey(case.photo, case.shape, corners=spoil(corners_of(case)))
