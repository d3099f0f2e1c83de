"""How well the leaf network counts once it has seen labelled pictures from the same rig."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from chamberctl.models.errors import ChamberError
from chamberctl.models.plant_nets import model_folder
from chamberctl.pipeline.segment import Segmenter
from chamberctl.tools.evaluate.plants import PlantScores, score
from chamberctl.tools.train.loop import Recipe
from chamberctl.tools.train.plants import make_model
from chamberctl.tools.train.scenes import Labelled

TEST_SHARE = 0.2
"""As in Ubbens et al. 2018."""


def held_out(groups: Sequence[object], seed: int) -> list[bool]:
    """Choose a fifth of the groups at random, and say for each member whether it was chosen."""
    names = list(dict.fromkeys(groups))
    if len(names) < 2:
        raise ChamberError("There is only one plant or picture, so none can be held out. Give more.")
    order = np.random.default_rng(seed).permutation(len(names))
    chosen = {names[index] for index in order[: max(round(TEST_SHARE * len(names)), 1)]}
    return [group in chosen for group in groups]


def fine_tuned_scores(
    pictures: Sequence[Labelled], groups: Sequence[object], seed: int, steps: int, rate: float
) -> PlantScores:
    """Fine-tune the shipped network on four fifths of the groups and score the rest. No weights are kept."""
    tested = held_out(groups, seed)
    training = [each for each, test in zip(pictures, tested, strict=True) if not test]
    with tempfile.TemporaryDirectory() as scratch:
        make_model(
            Recipe("leaves", training, steps, rate, seed, start=model_folder("leaves")),
            Path(scratch, "leaves"),
        )
        testing = [each for each, test in zip(pictures, tested, strict=True) if test]
        return score(Segmenter(installed=Path(scratch)), testing)
