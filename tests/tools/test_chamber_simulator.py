import math
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
import zxingcpp

from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.experiment import Event, Experiment
from chamberctl.tools.synthetic.experiment_state import state_on
from chamberctl.tools.synthetic.lines import LINES

TINY = Experiment(shape=(2, 3), pitch_px=90, age_days=12)


def with_events(*events, **changes):
    return replace(TINY, events=events, **changes)


def labels_read(frame):
    """The text of each code that lies in a tray's label cell, by tray."""
    read = {}
    for code in zxingcpp.read_barcodes(frame.photo):
        a, b = code.position.top_left, code.position.bottom_right
        for tray in frame.trays:
            if math.dist(((a.x + b.x) / 2, (a.y + b.y) / 2), tray.centres[0, -1]) < 15:
                read[tray.id] = code.text
    return read


def test_a_day_is_the_same_whatever_was_rendered_before():
    first = render_frame(TINY, 3).photo
    render_frame(TINY, 14)
    assert np.array_equal(render_frame(pickle.loads(pickle.dumps(TINY)), 3).photo, first)
    assert not np.array_equal(render_frame(replace(TINY, seed=1), 3).photo, first)


def test_labels_are_real_codes_that_move_and_turn_with_their_trays():
    frame = render_frame(with_events(Event(1, "swap", 0, other=1), Event(1, "turn", 1)), 1)
    assert [(tray.id, tray.turns) for tray in frame.trays] == [(1, 2), (0, 0)]
    assert labels_read(frame) == {0: "T01", 1: "T02"}
    assert frame.trays[0].pots_as_seen[3].holds == "label"


def test_labels_can_be_late_hidden_or_duplicated():
    events = Event(3, "hide_label", 0), Event(4, "duplicate_label", 1, other=0)
    experiment = with_events(*events, labels_from=2, age_days=-9)
    read = [labels_read(render_frame(experiment, day)) for day in (1, 3, 4)]
    assert read == [{}, {1: "T02"}, {0: "T01", 1: "T01"}]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_the_grid_as_seen_runs_right_and_down_however_a_tray_is_turned(angle):
    (tray,) = render_frame(with_events(Event(0, "turn", amount=angle), shape=(2, 2), trays=1), 0).trays
    seen = tray.centres_as_seen
    assert (seen[0, 1] - seen[0, 0], seen[1, 0] - seen[0, 0]) == (
        pytest.approx([90, 0], abs=8),
        pytest.approx([0, 90], abs=8),
    )
    assert np.array_equal([pot.centre for pot in tray.pots_as_seen], seen.reshape(-1, 2))


def test_discs_lie_at_the_true_centres_and_have_the_true_area_through_any_lens():
    frame = render_frame(with_events(Event(0, "bump"), disc_mm=40, k1=-0.16, tilt_deg=(8, -6)), 0)
    shelf = frame.camera.shelf_map()
    (dx_dy, dy_dy), (dx_dx, dy_dx) = (np.moveaxis(np.gradient(shelf, axis=axis), -1, 0) for axis in (0, 1))
    mm2 = dx_dx * dy_dy - dx_dy * dy_dx
    green = frame.photo[..., 1] > 1.2 * frame.photo[..., 0] + 5
    for pot in (pot for tray in frame.trays for pot in tray.pots if pot.holds == "plant"):
        disc = frame.foliage == pot.number
        assert pot.area_mm2 == pytest.approx(math.pi * 20**2, rel=0.002)
        assert mm2[disc].sum() == pytest.approx(pot.area_mm2, rel=0.015)  # The mask has whole pixels.
        assert np.argwhere(disc).mean(axis=0)[::-1] == pytest.approx(pot.centre, abs=0.9)
        assert green[disc].mean() > 0.95


def test_the_card_lies_where_the_answers_say():
    frame = render_frame(replace(TINY, cast=(1, 1, 1)), 0)
    to_photo = cv2.findHomography(np.array([(0, 0), (6, 0), (6, 4), (0, 4)], float), frame.card_corners)[0]
    patches = cv2.perspectiveTransform(np.array([[(0.5, 2.5), (1.5, 2.5), (2.5, 2.5)]]), to_photo)[0]
    assert [frame.photo[round(y), round(x)].argmax() for x, y in patches] == [2, 1, 0]


def test_plants_grow_unless_something_befalls_them():
    events = [Event(1, kind, 1, (1, col)) for col, kind in enumerate(("stall", "vanish", "yellow"))]
    frames = [render_frame(with_events(*events), day) for day in (1, 6)]
    before, after = (frame.trays[1].pots for frame in frames)
    assert after[0].area_mm2 > 1.5 * before[0].area_mm2
    assert after[0].leaf_count > before[0].leaf_count
    assert after[3].area_mm2 == pytest.approx(before[3].area_mm2, rel=0.03)
    assert (after[4].holds, after[4].area_mm2) == ("empty", 0)
    red, green, _ = frames[1].photo[frames[1].foliage == after[5].number].mean(axis=0)
    assert red > green


def test_a_tray_goes_from_lids_through_thinning_and_harvest_to_a_new_sowing():
    events = Event(3, "thin"), Event(4, "harvest"), Event(5, "resow")
    experiment = with_events(*events, trays=1, lids_until=1, seedlings=3, age_days=4, pitch_px=50)
    pots = [render_frame(experiment, day).trays[0].pots[0] for day in (0, 2, 3, 4, 5)]
    assert [pot.holds for pot in pots] == ["covered", "plant", "plant", "empty", "covered"]
    assert [pot.plant_count for pot in pots[1:3]] == [3, 1]
    assert pots[0].plant_id == pots[3].plant_id != pots[4].plant_id


def test_lines_are_dealt_evenly_and_some_pots_stay_bare():
    experiment = Experiment(trays=1, pitch_px=30, lines=tuple(LINES.values()), ungerminated=0.4, card=False)
    (tray,) = render_frame(experiment, 0).trays
    assert np.bincount([pot.line for pot in tray.pots]).tolist() == [5] * 4
    assert 2 < sum(pot.holds == "empty" for pot in tray.pots) < 15


def test_a_tray_that_was_out_comes_back_to_a_free_slot():
    experiment = with_events(Event(1, "out", 0, days=3), Event(2, "add", 2), slots=(1, 3))
    assert state_on(experiment, 3).trays[0].slot is None
    assert {tray.slot for tray in state_on(experiment, 4).trays.values()} == {0, 1, 2}
    with pytest.raises(ValueError, match="no slot is free"):
        state_on(with_events(Event(1, "add", 2)), 1)


def test_a_lens_that_would_fold_the_corners_still_renders_but_the_horizon_is_refused():
    steep = Experiment(trays=4, slots=(2, 2), pitch_px=20, age_days=-9, k1=-0.25, tilt_deg=(18, -12))
    assert len(render_frame(steep, 0).trays) == 4
    with pytest.raises(ValueError, match="horizon"):
        render_frame(replace(steep, tilt_deg=(70, 0)), 0)
