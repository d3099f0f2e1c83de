import numpy as np
import pytest

from chamberctl.tools.evaluate.fine_tuning import held_out
from chamberctl.tools.evaluate.metrics import count_scores, dice, symmetric_best_dice


def test_count_scores_match_a_worked_example():
    scores = count_scores(predicted=[5, 7, 10, 11], true=[5, 8, 8, 11])
    assert (scores.abs_count_diff, scores.count_diff, scores.mse) == (0.75, 0.25, 1.25)
    assert scores.r2 == pytest.approx(1 - 5 / 18)
    assert scores.agreement_percent == 50


def test_plant_dice_ignores_leaf_numbers():
    assert dice(np.array([1, 2, 2, 0]), np.array([0, 4, 4, 4])) == pytest.approx(2 / 3)


def test_symmetric_best_dice_takes_the_worse_direction():
    true, merged = np.array([[1, 1, 1, 2]], np.uint8), np.array([[7, 7, 7, 7]], np.uint8)
    assert (
        symmetric_best_dice(true, merged)
        == symmetric_best_dice(merged, true)
        == pytest.approx((6 / 7 + 2 / 5) / 2)
    )
    assert symmetric_best_dice(true, 3 - true) == 1
    assert symmetric_best_dice(true, 0 * true) == 0


def test_a_plant_is_never_on_both_sides_of_a_split():
    plants = np.repeat(list("abcdefghij"), 3)
    tested = np.array(held_out(list(plants), seed=4))
    assert tested.sum() == 6
    assert not set(plants[tested]) & set(plants[~tested])
