from dataclasses import replace

import numpy as np
import pytest

from chamberctl.pipeline import identity_evidence
from chamberctl.pipeline.identity import Assignment, cell_names
from chamberctl.tools.benchmark.identity import Fold
from support.speckled_trays import PITCH, outcome, speckle, tray


def after(*trays):
    """A fold that saw these trays on day 0 and numbered them from 0."""
    fold = Fold(PITCH)
    assert outcome(fold.step(trays, 0)) == ["new"] * len(trays)
    return fold


def test_cells_are_named_in_the_trays_own_orientation():
    assert cell_names((2, 3), 0) == ["A1", "B1", "C1", "A2", "B2", "C2"]
    assert cell_names((2, 3), 2) == ["C2", "B2", "A2", "C1", "B1", "A1"]
    assert np.rot90(np.reshape(cell_names((2, 2), 1), (2, 2)), 1).tolist() == [["A1", "B1"], ["A2", "B2"]]
    assert cell_names((1, 28), 0)[-3:] == ["Z1", "AA1", "AB1"]


@pytest.mark.parametrize(("shape", "turns"), [((5, 4), 0), ((5, 4), 2), ((4, 4), 1), ((4, 4), 3)])
def test_a_new_tray_has_its_label_top_right(shape, turns):
    seen = tray(1, 0, turns=turns, label="T1", shape=shape)
    (link,) = Fold(PITCH).ask([seen], 0)
    assert cell_names(shape, link.turns)[np.ravel_multi_index(seen.label_cell, shape)] == "D1"


@pytest.mark.parametrize(
    ("shape", "turns"), [((5, 4), 2), ((4, 4), 1), ((2, 3), 2), ((1, 6), 2), ((9, 12), 2)]
)
def test_unlabelled_trays_are_followed_through_a_shuffle_and_a_turn(shape, turns):
    fold = after(*(tray(n, n, shape=shape) for n in range(3)))
    seen = [tray(2, 0, shape=shape), tray(0, 1, turns=turns, shape=shape), tray(1, 2, shape=shape)]
    assert outcome(fold.ask(seen, 1)) == [(2, 0), (0, turns), (1, 0)]


def test_single_pots_are_followed_by_place():
    fold = after(*(tray(n, n, plants=8, shape=(1, 1)) for n in range(3)))
    seen = [tray(n, n + 0.1, plants=9, shape=(1, 1)) for n in range(3)]
    assert outcome(fold.ask(seen, 1)) == [(0, 0), (1, 0), (2, 0)]


def test_a_bump_of_a_whole_trays_width_does_not_pass_each_tray_its_neighbours_name():
    fold = after(tray(0, 0), tray(1, 1), tray(2, 2))
    assert outcome(fold.ask([tray(0, 1), tray(1, 2)], 1)) == [(0, 0), (1, 0)]


def test_a_tray_returns_from_days_away_and_one_added_meanwhile_is_new():
    fold = after(tray(0, 0), tray(1, 1))
    assert outcome(fold.step([tray(0, 0), tray(7, 2)], 1)) == [(0, 0), "new"]
    assert outcome(fold.step([tray(1, 0, turns=2), tray(0, 1), tray(7, 2)], 6)) == [(1, 2), (0, 0), (2, 0)]


@pytest.mark.parametrize("day", [1, 22, -22])
def test_with_nothing_to_match_trays_that_stayed_put_are_linked(day):
    fold = after(tray(0, 0, lids=True), tray(1, 1, lids=True))
    assert outcome(fold.ask([tray(5, 0.2, plants=3), tray(6, 1.2, plants=3)], day)) == [(0, 0), (1, 0)]


def test_place_counts_for_nothing_once_another_tray_has_been_moved():
    fold = after(tray(0, 0, lids=True), tray(1, 1, lids=True), tray(2, 2, label="T3"))
    seen = [tray(5, 0), tray(6, 1), tray(2, 3, label="T3")]
    assert outcome(fold.ask(seen, 1)) == ["doubt", "doubt", (2, 0)]


def test_the_one_tray_not_recognised_after_the_lids_come_off_is_doubted():
    fold = after(*(tray(n, n, lids=True) for n in range(3)))
    assert outcome(fold.ask([tray(0, 0), tray(9, 1), tray(2, 2)], 1)) == [(0, 0), "doubt", (2, 0)]


def test_a_shelf_of_other_plants_weeks_later_is_not_taken_for_the_same():
    fold = after(*(tray(n, n, plants=10) for n in range(4)))
    assert outcome(fold.ask([tray(n + 10, n, plants=10) for n in range(4)], 21)) == ["doubt"] * 4


def test_doubt_never_ages_into_a_link_and_clears_when_the_tray_is_recognised():
    fold = after(tray(0, 0, plants=8))
    for day in (1, 2, 10, 25):
        assert outcome(fold.step([tray(9, 0, plants=8)], day)) == ["doubt"]
    assert outcome(fold.step([tray(0, 0, plants=8), tray(9, 1, plants=8)], 26)) == [(0, 0), "new"]


def test_cells_keep_their_names_when_a_label_arrives_in_another_corner():
    fold = after(tray(0, 0))
    assert outcome(fold.step([tray(0, 0, label="T1", label_cell=(4, 0))], 3)) == [(0, 0)]
    unrecognisable = tray(8, 1, turns=2, label="T1", label_cell=(4, 0))
    assert outcome(fold.step([unrecognisable], 24)) == [(0, 2)]


def test_a_label_arriving_on_top_of_a_plant_shows_that_the_tray_was_turned():
    fold = after(replace(tray(0, 0, label_cell=(0, 3), plants=3), label_cell=None))
    assert outcome(fold.ask([tray(8, 0, turns=2, label="T1", plants=15)], 21)) == ["doubt"]
    assert outcome(fold.ask([tray(8, 0, label="T1", plants=15)], 21)) == [(0, 0)]


def test_a_hidden_label_changes_nothing():
    fold = after(tray(0, 0, label="T1"), tray(1, 1, label="T2"))
    assert outcome(fold.step([tray(1, 0), tray(0, 1, label="T1")], 1)) == [(1, 0), (0, 0)]
    assert outcome(fold.step([tray(1, 0, label="T2"), tray(0, 1)], 2)) == [(1, 0), (0, 0)]


def test_a_new_label_where_an_old_tray_stood_is_a_new_tray_unless_it_looks_the_same():
    fold = after(tray(0, 0, label="T1", lids=True))
    assert outcome(fold.ask([tray(9, 0, label="T9", lids=True)], 1)) == ["new"]
    assert outcome(fold.ask([tray(0, 0, label="T9", lids=True)], 1)) == [(0, 0)]


def test_a_resown_tray_keeps_its_label_but_without_one_is_new():
    fold = after(tray(0, 0, label="T1", plants=15), tray(1, 1, plants=15))
    links = fold.ask([tray(5, 0, label="T1"), tray(6, 1)], 1)
    assert outcome(links) == [(0, 0), "new"]
    assert links[1].replaces == 1


def test_a_harvested_tray_is_known_by_its_soil():
    assert outcome(after(tray(0, 0, plants=15)).ask([tray(0, 1)], 1)) == [(0, 0)]


def test_labels_exchanged_between_trays_leave_both_in_doubt():
    fold = after(tray(0, 0, label="T1"), tray(1, 1, label="T2"))
    links = fold.ask([tray(0, 0, label="T2"), tray(1, 1, label="T1")], 1)
    assert all("moved from one tray to another" in link.doubt for link in links)


def test_a_label_moved_to_a_stranger_is_doubted():
    fold = after(tray(0, 0, label="T1", plants=8), tray(1, 1, label="T2", plants=8))
    seen = [tray(9, 0, label="T1", plants=8), tray(1, 1, label="T2", plants=8)]
    for day in (1, 12):
        assert outcome(fold.step(seen, day)) == ["doubt", (1, 0)]


def test_two_trays_with_one_label_wait_for_a_person_and_then_stay_settled():
    fold = after(tray(0, 0, label="T1"), tray(1, 1, label="T2"))
    twins = [tray(0, 0, label="T1"), tray(1, 1, label="T1")]
    assert [link.doubt for link in fold.step(twins, 1)] == ["2 trays carry the label T1."] * 2
    assert outcome(fold.step(twins, 2, [Assignment(1, 1, 0)])) == [(0, 0), (1, 0)]
    assert outcome(fold.step([tray(1, 0, label="T1"), tray(0, 1)], 3)) == [(1, 0), (0, 0)]
    assert outcome(fold.step(twins, 4)) == [(0, 0), (1, 0)]


def test_two_trays_that_look_like_one_are_both_doubted():
    assert outcome(after(tray(0, 0), tray(1, 1)).ask([tray(0, 0), tray(0, 1)], 1)) == ["doubt", "doubt"]


def test_a_persons_word_overrides_label_and_look_but_names_a_tray_only_once():
    fold = after(tray(0, 0, label="T1"), tray(1, 1, label="T2"))
    seen = [tray(0, 0, label="T1"), tray(1, 1, label="T2")]
    assert outcome(fold.ask(seen, 1, [Assignment(0, 1, 2), Assignment(1, None, 0)])) == [(1, 2), "new"]
    assert outcome(fold.ask(seen, 1, [Assignment(0, 1, 0)])) == [(1, 0), "doubt"]
    assert outcome(fold.ask(seen, 1, [Assignment(0, 1, 0), Assignment(1, 1, 0)])) == ["doubt", "doubt"]


@pytest.mark.parametrize("label", [None, "T1"])
def test_a_grid_found_a_row_off_is_doubted(label):
    slipped = np.vstack([speckle(0)[PITCH:], speckle(9)[:PITCH]])
    (link,) = after(tray(0, 0, label=label)).ask([tray(slipped, 0, label=label)], 1)
    assert "a row or a column" in link.doubt


def test_two_pots_exchanged_within_a_tray_are_pointed_out():
    soil = speckle(0)
    soil[:PITCH, : 2 * PITCH] = np.roll(soil[:PITCH, : 2 * PITCH], PITCH, axis=1)
    (link,) = after(tray(0, 0)).ask([tray(soil, 0, turns=2)], 1)
    assert {cell_names((5, 4), link.turns)[cell] for cell in link.strangers} == {"A1", "B1"}


def test_the_order_of_the_known_trays_makes_no_difference():
    fold = after(*(tray(n, n) for n in range(4)))
    seen = [tray(3, 0), tray(9, 1), tray(0, 2, turns=2)]
    backwards = Fold(PITCH, dict(reversed(fold.known.items())))
    assert backwards.ask(seen, 1) == fold.ask(seen, 1)


def test_past_experiments_add_no_work_yet_an_old_label_is_still_known(monkeypatch):
    fold = Fold(PITCH)
    for n in range(20):
        fold.step([tray(n, 0, label=f"T{n}", plants=15)], 40 * n)
    unpacked, unpack = [], identity_evidence.unpack
    monkeypatch.setattr(identity_evidence, "unpack", lambda packed: unpacked.append(packed) or unpack(packed))
    assert outcome(fold.ask([tray(99, 0, label="T3")], 800)) == [(3, 0)]
    assert len(unpacked) == 3


def test_a_frame_without_trays_has_no_links():
    assert after(tray(0, 0)).ask([], 1) == []
