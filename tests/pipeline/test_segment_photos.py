"""Segmentation of real photos, against model-labelled cells and against itself."""

import numpy as np
import pytest

from chamberctl.pipeline.segment import Segmenter
from support.photos import PHOTOS, answers, photo, photo_path


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(threads=1)


def plants_in(segmenter, pattern):
    """What was found in the cells labelled as a plant, and in those labelled empty."""
    known = answers(pattern)
    cells = np.array([cell for tray in known["trays"] for row in tray["cells"] for cell in row])
    centres = np.array([centre for tray in known["trays"] for centre in tray["centres"]], float)
    pots = np.isin(cells, list("PE?"))
    found = list(
        zip(cells[pots], segmenter.pots(photo(pattern), centres[pots], known["pitch_px"]), strict=True)
    )
    return ([plant for cell, plant in found if cell == kind] for kind in "PE")


@pytest.mark.parametrize(
    ("pattern", "share"),
    [
        ("chamber-small/*2015_05_14*", 0.98),
        ("chamber-small/*09_30*", 0.98),
        ("chamber-small/*11_05*", 0.98),
        ("other-rigs/E7*", 0.9),
        pytest.param(
            "other-rigs/E7*", 0.98, marks=pytest.mark.xfail(reason="new seedlings on bark are missed")
        ),
    ],
)
def test_plants_are_found_and_empty_pots_are_empty(segmenter, pattern, share):
    planted, empty = plants_in(segmenter, pattern)
    assert np.mean([plant is not None for plant in planted]) >= share
    assert sum(plant is not None for plant in empty) <= 1


def test_thickly_sown_pots_are_flagged(segmenter):
    planted, _ = plants_in(segmenter, "chamber-small/BVZ0071*")
    assert np.mean([plant.plant_count > 1 for plant in planted if plant]) > 0.85


def test_photos_ten_minutes_apart_agree(segmenter):
    first, second = (next(plants_in(segmenter, f"chamber-18mp/*10_31_06_{minute}*")) for minute in (10, 20))
    areas = np.array([[np.count_nonzero(plant.leaves) for plant in frame] for frame in (first, second)])
    counts = np.array([[plant.leaf_count for plant in frame] for frame in (first, second)])
    assert np.median(np.abs(areas[1] / areas[0] - 1)) < 0.01
    assert np.mean(np.abs(counts[1] - counts[0]) <= 1) >= 0.9


def test_a_growing_plant_never_shrinks(segmenter):
    toppled = photo_path("pot-series/*2022_08_09*")
    days = [path for path in sorted(PHOTOS.glob("pot-series/*.png")) if path != toppled]
    areas = np.array(
        [np.count_nonzero(segmenter.single(photo(f"pot-series/{day.name}")).leaves) for day in days]
    )
    assert (areas[1:] / areas[:-1]).min() > 0.95
