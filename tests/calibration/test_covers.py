import numpy as np
import pytest

from chamberctl.calibration.covers import find_lids
from support.drawn import LEAF, draw_code, draw_disc, photographed, soil, tray_centres
from support.photos import answers, photo

PITCH = 80
CENTRES = tray_centres((60, 60), PITCH, (3, 4)).reshape(-1, 2)
RADIUS, FOG = 0.38 * PITCH, (175, 175, 180)


@pytest.fixture
def plane():
    return soil(360, 280)


def lids(plane):
    return np.flatnonzero(find_lids(photographed(plane), CENTRES, PITCH)).tolist()


def test_fogged_lids_are_found_beside_plants_labels_and_bare_soil(plane):
    for cell in (0, 1, 5):
        draw_disc(plane, CENTRES[cell] + (6, -5), RADIUS, FOG)
    draw_disc(plane, CENTRES[7], RADIUS, LEAF)
    draw_code(plane, "T01", CENTRES[3], 64)
    assert lids(plane) == [0, 1, 5]


def test_a_clear_lid_is_found_among_fogged_ones(plane):
    for centre in CENTRES[:5]:
        draw_disc(plane, centre, RADIUS, FOG)
    draw_disc(plane, CENTRES[5], RADIUS, (85, 78, 72))
    draw_disc(plane, CENTRES[5], 6, LEAF)
    draw_disc(plane, CENTRES[6], 6, LEAF)
    assert lids(plane) == [0, 1, 2, 3, 4, 5]


def test_round_white_pots_are_no_lids(plane):
    for centre in CENTRES:
        draw_disc(plane, centre, RADIUS, (230, 230, 230), thickness=6)
    assert lids(plane) == []


def test_seedlings_on_pale_sand_in_round_pots_are_not_under_lids(plane):
    for centre in CENTRES:
        draw_disc(plane, centre, RADIUS, FOG)
    for centre in CENTRES[3:]:
        draw_disc(plane, centre, 5, LEAF)
    assert lids(plane) == []


def test_no_cells_and_cells_beyond_the_image_have_no_lids(plane):
    assert find_lids(plane, np.empty((0, 2)), PITCH).shape == (0,)
    assert not find_lids(plane, CENTRES + 5000, PITCH).any()


@pytest.mark.parametrize(
    "pattern", ["chamber-small/*09_29*", "chamber-small/BVZ0039*", "chamber-small/*11_05*", "other-rigs/E7*"]
)
def test_exactly_the_lids_are_found_in_real_photos(pattern):
    truth = answers(pattern)
    centres = np.concatenate([tray["centres"] for tray in truth["trays"]]).astype(float)
    expected = [holds == "D" for tray in truth["trays"] for holds in "".join(tray["cells"])]
    assert find_lids(photo(pattern), centres, truth["pitch_px"]).tolist() == expected
