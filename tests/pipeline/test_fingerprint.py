import numpy as np
import pytest

from chamberctl.pipeline.fingerprint import fingerprint, unpack
from chamberctl.pipeline.identity_evidence import LIKELY
from chamberctl.pipeline.likeness import Tiles, likeness
from chamberctl.pipeline.plant import Plant
from support.speckled_trays import PITCH, speckle, tray

CENTRES = tray(0, 0).centres


def score(a, b):
    return likeness(Tiles(unpack(a.fingerprint)), Tiles(unpack(b.fingerprint))).score


def test_a_plants_size_and_place_turn_with_the_tray():
    plant = Plant((14, 6), np.ones((6, 6), np.uint8), 1, 0.0)
    look = unpack(fingerprint(speckle(0), CENTRES, PITCH, [plant] + [None] * 19))
    assert look.cover[0, 0] == pytest.approx(36 / PITCH**2, rel=0.01)
    assert look.offset[0, 0] * PITCH == pytest.approx([5, -3], abs=0.01)
    assert look.turned(1).offset[-1, 0] * PITCH == pytest.approx([-3, -5], abs=0.01)


def test_exposure_and_colour_cast_do_not_matter():
    dim_purple = (speckle(0) * (0.4, 0.2, 0.5)).astype(np.uint8)
    assert score(tray(0, 0), tray(dim_purple, 0)) > 20


def test_what_every_tray_shares_is_no_likeness():
    rims = np.tile(speckle(50, (1, 1)), (5, 4, 1)) // 4 * 3
    assert score(tray(rims + speckle(0) // 4, 0), tray(rims + speckle(1) // 4, 0)) < LIKELY


def test_a_black_tray_is_like_nothing():
    black = tray(np.zeros_like(speckle(0)), 0)
    assert score(black, black) == score(black, tray(0, 0)) == 0


def test_a_fingerprint_is_a_few_kilobytes():
    assert len(tray(0, 0).fingerprint) < 4500
