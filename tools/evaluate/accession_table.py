"""Table 2 of Taghavi Namin et al. 2018, and the default recipe beside it, cross-validated by plant."""

import logging
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from chamberctl.daemon.store.folders import replacing_folder, require_unused
from chamberctl.models.errors import ChamberError
from chamberctl.tools.evaluate.accession_baselines import Crf, hand_crafted, svm
from chamberctl.tools.evaluate.accession_maps import activation_maps
from chamberctl.tools.evaluate.accession_report import METHODS, write_report
from chamberctl.tools.train.accession.confounds import confounds
from chamberctl.tools.train.accession.days import Step, each_day
from chamberctl.tools.train.accession.loading import Dataset, load
from chamberctl.tools.train.accession.loop import Run, resumable
from chamberctl.tools.train.accession.paper_cnn import PaperCnn
from chamberctl.tools.train.accession.paper_lstm import PaperLstm
from chamberctl.tools.train.accession.partition import folds
from chamberctl.tools.train.accession.recipes import DefaultRecipe, PaperRecipe
from chamberctl.tools.train.accession.series import Indices
from chamberctl.tools.train.accession.settings import Settings
from chamberctl.tools.train.accession.sources import Picture

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    paper: Settings
    default: Settings
    folds: int
    seeds: int
    by_image: bool = False
    """Split images at random. Other days of a test plant are then trained on, which leaks."""


def compare(pictures: list[Picture], output: Path, comparison: Comparison) -> str:
    """Write the report's folder and return its table."""
    require_unused(output)
    if comparison.by_image:
        pictures = [replace(picture, plant=str(picture.path)) for picture in pictures]
    sizes = {settings.framing: settings.input_px for settings in (comparison.paper, comparison.default)}
    dataset = load(pictures, sizes, hand_crafted=True)
    series, everyone = dataset.series, np.arange(len(dataset.plants))
    if len({plant.plant for plant in dataset.plants}) < 2 * comparison.folds:
        raise ChamberError(f"{len(everyone)} plants are too few for {comparison.folds} folds. Lower --folds.")
    notes = list(confounds(dataset.plants))
    if len(everyone) == len(series.owners):
        notes.append("Images are split at random. If they show the same plants on several days, that leaks.")
    with resumable(output, series, comparison, 0) as run:
        recipes = PaperRecipe(comparison.paper, series, run), DefaultRecipe(comparison.default, series, run)
        guesses = np.zeros((comparison.seeds, len(METHODS), len(series.owners)), np.intp)
        for seed in range(comparison.seeds):
            for fold, (training, test) in enumerate(folds(dataset.plants, everyone, comparison.folds, seed)):
                log.info(
                    "Seed %d of %d, fold %d of %d", seed + 1, comparison.seeds, fold + 1, comparison.folds
                )
                part = run.part(f"{seed}-{fold}", seed * comparison.folds + fold)
                found = run.remembered(
                    f"{seed}-{fold}", partial(_fold, dataset, comparison, *recipes, training, test, part)
                )
                guesses[seed][:, series.frames(test)] = found.numpy()
        with replacing_folder(output) as folder:
            shutil.copy(run.checkpoints / "activation-maps.png", folder)
            return write_report(folder, dataset, guesses, [_how(comparison), *notes])


def _fold(
    dataset: Dataset,
    comparison: Comparison,
    paper: PaperRecipe,
    default: DefaultRecipe,
    training: Indices,
    test: Indices,
    run: Run,
) -> Tensor:
    """Each method's class for each test frame. None sees the days after that frame."""
    series, frames = dataset.series, dataset.series.frames(test)

    def followed(step: Step, features: Tensor) -> Tensor:
        return each_day(step, features, series, series.sequences(test))[0].argmax(1)

    traits, standardise = hand_crafted(series, training)
    # Without turned copies, the same number of updates takes four times the epochs.
    epochs = 4 * comparison.paper.lstm_epochs
    traits_lstm = PaperLstm(traits[None], standardise, series, training, epochs, run.part("traits", run.seed))
    deep, ours = paper.fit(training, run), default.fit(training)
    assert isinstance(deep.encoder, PaperCnn)
    if run.seed == 0:
        activation_maps(deep.encoder, series, test, run).save(run.checkpoints.parent / "activation-maps.png")
    rows = [
        torch.from_numpy(svm(dataset, training, run.seed)[frames]),
        followed(traits_lstm, traits),
        deep.encoder.class_probabilities(deep.features[0, frames], run).argmax(1),
        followed(Crf(deep.features[0], series, training), deep.features[0]),
        followed(deep.head, deep.features[0]),
        each_day(ours.head, ours.features[0], series, frames[:, None])[0].argmax(1),
        followed(ours.head, ours.features[0]),
    ]
    shutil.rmtree(run.checkpoints)
    return torch.stack(rows)


def _how(comparison: Comparison) -> str:
    paper, default = comparison.paper, comparison.default
    return (
        f"Folds: {comparison.folds}. Seeds: {comparison.seeds}. "
        f"The CNN rows use {paper.backbone} at {paper.input_px} px, "
        f"{paper.frozen_stages} stages frozen, {paper.cnn_epochs} epochs; "
        f"the LSTM {paper.lstm_epochs} epochs. "
        f"The default recipe uses {default.backbone} at {default.input_px} px."
    )
