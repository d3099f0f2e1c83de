import math

import numpy as np
import pytest

from chamberctl.pipeline.growth import Reading, follow, was_emptied


def grow(readings):
    track, steps = None, []
    for reading in readings:
        steps.append(follow(reading, track, track))
        track = steps[-1].track
    return steps


def plant(day, size=0.2, leaves=8, plants=1):
    return Reading(day, size, plants, leaves if plants == 1 else None, 1.0)


def test_exponential_growth_gives_its_rate_across_a_gap():
    steps = grow(plant(day, 0.05 * math.exp(0.2 * day)) for day in (0, 1, 4))
    assert [step.relative_growth_rate for step in steps] == [None, pytest.approx(0.2), pytest.approx(0.2)]
    assert not any(step.abrupt for step in steps)


def test_a_hidden_day_changes_nothing():
    steps = grow([plant(0, 0.1), None, plant(2, 0.1 * math.e**0.5)])
    assert steps[1].relative_growth_rate is None
    assert steps[2].relative_growth_rate == pytest.approx(0.25)


def test_growth_starts_afresh_at_thinning():
    steps = grow([plant(0, 0.2, plants=3), plant(1, 0.07), plant(2, 0.07 * math.e**0.2)])
    assert (steps[1].relative_growth_rate, steps[1].abrupt) == (None, False)
    assert steps[2].relative_growth_rate == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("before", "after", "abrupt"),
    [
        (0.2, 0.1, True),
        (0.2, 0, True),
        (0, 0.3, True),
        (0.1, 0.4, True),
        (0, 0.01, False),
        (0.01, 0.004, False),
    ],
)
def test_only_changes_beyond_growth_and_noise_are_abrupt(before, after, abrupt):
    assert grow([plant(0, before), plant(1, after)])[1].abrupt is abrupt


def test_a_plant_that_is_gone_is_flagged_once():
    steps = grow([plant(0), Reading(1, 0), Reading(2, 0)])
    assert [step.abrupt for step in steps] == [False, True, False]


def test_the_steadied_count_beats_the_raw_one_and_finds_the_emergence_rate():
    rng = np.random.default_rng(0)
    truth = 4 + 0.9 * np.arange(22)
    raw_errors, steady_errors, rates = [], [], []
    for _ in range(50):
        counts = np.round(truth + rng.normal(0, 1, 22))
        steps = grow(plant(day, leaves=count) for day, count in enumerate(counts))
        raw_errors.append(np.abs(counts - truth).mean())
        steady_errors.append(np.abs([step.leaf_count_steady for step in steps] - truth).mean())
        rates.append(steps[-1].leaf_emergence_rate)
        assert steps[0].leaf_emergence_rate is None
    assert np.mean(steady_errors) < 0.7 * np.mean(raw_errors)
    assert np.mean(rates) == pytest.approx(0.9, abs=0.05)


def test_a_tray_is_emptied_only_when_nearly_all_plants_go():
    tracks = [grow([plant(0)])[0].track] * 10
    assert was_emptied(tracks, [Reading(1, 0)] * 5 + [None] * 2 + [plant(1, 0.02)] * 3)
    assert not was_emptied(tracks, [Reading(1, 0)] * 5 + [plant(1)] * 5)
    assert not was_emptied([None] * 10, [Reading(1, 0)] * 10)
