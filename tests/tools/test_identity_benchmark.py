from dataclasses import replace

import pytest

from chamberctl.pipeline.see import Models
from chamberctl.pipeline.segment import Segmenter
from chamberctl.tools.benchmark.identity import run_experiment, score
from chamberctl.tools.benchmark.identity_sightings import sight
from chamberctl.tools.benchmark.identity_whole import sight_whole
from chamberctl.tools.synthetic.experiment import Event, Experiment


@pytest.mark.parametrize("seed", range(4))
def test_a_random_eventful_experiment_files_every_row_rightly(seed):
    counts = run_experiment(seed)
    assert counts["rows"] > 100
    assert counts["wrong"] == counts["unassigned"] == 0


def test_the_whole_path_follows_unlabelled_trays_from_lids_through_a_swap_and_a_turn():
    events = (Event(3, "swap", 0, other=1), Event(3, "turn", 1), Event(3, "bump", amount=0.3))
    experiment = Experiment(shape=(4, 3), pitch_px=70, labels_from=None, lids_until=1, events=events)
    counts = score(sight_whole(experiment, [0, 1, 3], Models(Segmenter())), 70)
    assert +counts == {"rows": 3 * 23}


def test_the_score_notices_trays_mixed_up_and_a_turn_missed():
    experiment = Experiment(shape=(3, 3), pitch_px=48, labels_from=None, card=False, age_days=-5)
    first, second = sight(experiment, [0, 1])
    one, two = second.truth
    assert score([first, second], 48)["wrong"] == 0
    assert score([first, replace(second, truth=(two, one))], 48)["wrong"] == 18
    assert score([first, replace(second, truth=(one, replace(two, turns=2)))], 48)["wrong"] == 9
