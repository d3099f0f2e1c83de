from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from chamberctl.calibration.survey import survey
from chamberctl.calibration.trays import locate_trays
from chamberctl.tools.evaluate.tray_variations import seen_through
from chamberctl.tools.synthetic.experiment import Event
from support.tray_cases import assert_all_found, experiment, real, simulated

PLAN = experiment(trays=3, slots=(2, 2), lids_until=1, neighbours=True, pitch_mm=55)


@cache
def calibration():
    return survey(simulated(PLAN).photo, PLAN.shape)


def locate(case, geometry, expected):
    return locate_trays(geometry.rectify(case.photo), geometry, case.shape, expected)


def after(*events):
    return simulated(replace(PLAN, events=events), 1)


@pytest.mark.parametrize(
    "events",
    [
        (),
        (Event(1, "nudge", 2, amount=0.3),),
        (Event(1, "shuffle"), Event(1, "turn", 0)),
        (Event(1, "out", 1),),
        (Event(1, "out", 0), Event(1, "out", 1), Event(1, "out", 2)),
        (Event(1, "add", 3, amount=0),),
        (Event(1, "bump", amount=0.7),),
    ],
    ids=lambda events: " ".join(event.kind for event in events) or "unmoved",
)
def test_trays_are_found_whatever_people_did_since_calibration(events):
    case, (geometry, expected) = after(*events), calibration()
    assert_all_found(case, geometry, locate(case, geometry, expected))


def test_trays_calibrated_under_lids_are_found_under_closed_canopy():
    case, (geometry, expected) = simulated(PLAN, 30), calibration()
    assert_all_found(case, geometry, locate(case, geometry, expected))


@pytest.mark.parametrize("zoom", [0.8, 0.96, 1.08])
def test_a_change_of_scale_shows_in_the_trays_pitch(zoom):
    case, (geometry, expected) = after(Event(1, "zoom", amount=zoom)), calibration()
    poses = locate(case, geometry, expected)
    assert all(
        min(np.abs(geometry.to_photo(p.centre) - t.mean(axis=0)).max() for p in poses) < 4 for t in case.trays
    )
    assert np.median([pose.pitch_px for pose in poses]) / geometry.pitch_px == pytest.approx(zoom, abs=0.015)


@pytest.mark.parametrize("cells", [(-1, 0), (0, 1)])
@pytest.mark.parametrize("source", ["simulated", "real"])
def test_a_bump_of_exactly_one_pitch_is_followed(source, cells):
    first = simulated(PLAN) if source == "simulated" else real("chamber-18mp/*10_31_06_10*")
    geometry, expected = (
        calibration() if source == "simulated" else real_calibration("chamber-18mp/*10_31_06_10*")
    )
    shift = np.eye(3)
    shift[:2, 2] = np.array(cells) * first.pitch_px
    case = seen_through(first, shift, first.photo.shape[1::-1])
    assert_all_found(case, geometry, locate(case, geometry, expected))


@cache
def real_calibration(pattern):
    return survey(real(pattern).photo, real(pattern).shape)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("chamber-small/*GC35L*09_29*", "chamber-small/*GC35L*09_30*"),
        ("chamber-small/*GC35L*09_29*", "chamber-small/*GC35L*10_21*"),
        ("tray-5-days/*09.07*", "tray-5-days/*09.11*"),
    ],
)
def test_real_trays_are_found_days_later(first, later):
    geometry, expected = real_calibration(first)
    assert_all_found(real(later), geometry, locate(real(later), geometry, expected))


def test_a_dark_frame_has_no_trays():
    case = simulated(PLAN)
    assert locate(replace(case, photo=case.photo * 0), *calibration()) == []


def test_doubt_at_calibration_is_not_settled_by_repeating_it():
    case = replace(simulated(experiment(trays=1, labels_from=None, card=False)), shape=(4, 4))
    (pose,) = locate(case, *survey(case.photo, case.shape))
    assert pose.doubtful


def test_corners_that_overrule_the_search_hold_until_the_tray_is_gone():
    case = simulated(PLAN)
    given = case.trays[2].reshape(5, 4, 2)[:, 1:]
    geometry, expected = survey(case.photo, (5, 3), corners=[given[[0, 0, -1, -1], [0, -1, -1, 0]]])
    place = expected[0].centre

    def there(later):
        poses = locate(replace(later, shape=(5, 3)), geometry, expected)
        return [pose for pose in poses if np.abs(pose.centre - place).max() < 0.2 * geometry.pitch_px]

    assert [pose.doubtful for pose in there(after())] == [False]
    assert there(after(Event(1, "out", 2))) == []


def test_a_tray_given_by_hand_that_cannot_be_seen_is_assumed_to_stay():
    blank = replace(simulated(PLAN), photo=np.full((300, 300, 3), 90, np.uint8))
    geometry, expected = survey(
        blank.photo, (5, 4), corners=[np.array([[50, 50], [200, 50], [200, 250], [50, 250]])]
    )
    (pose,) = locate(blank, geometry, expected)
    assert pose.assumed
    assert geometry.to_photo(pose.centres[1, 1]) == pytest.approx((100, 100), abs=0.5)
