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
from chamberctl.tools.evaluate.accession_report import DEFAULTS, MAPS, NETWORKS, SVM, Guesses, write_report
from chamberctl.tools.train.accession.confounds import confounds
from chamberctl.tools.train.accession.days import Step, each_day
from chamberctl.tools.train.accession.loading import Dataset, load
from chamberctl.tools.train.accession.loop import Run, resumable
from chamberctl.tools.train.accession.paper_cnn import PaperCnn
from chamberctl.tools.train.accession.paper_lstm import PaperLstm
from chamberctl.tools.train.accession.partition import folds
from chamberctl.tools.train.accession.recipes import DefaultRecipe, PaperRecipe
from chamberctl.tools.train.accession.series import Indices, Series
from chamberctl.tools.train.accession.settings import Settings
from chamberctl.tools.train.accession.sources import Picture

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    paper: Settings | None
    """None leaves out the paper's networks, which take nearly all of the time."""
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
    sizes = {recipe.framing: recipe.input_px for recipe in (comparison.paper, comparison.default) if recipe}
    dataset = load(pictures, sizes, hand_crafted=True)
    series = dataset.series
    if (count := len({plant.plant for plant in dataset.plants})) < 2 * comparison.folds:
        raise ChamberError(f"{count} plants are too few for {comparison.folds} folds. Lower --folds.")
    notes = [_how(comparison), *confounds(dataset.plants)]
    if len(dataset.plants) == len(series.owners):
        notes.append("Images are split at random. If they show the same plants on several days, that leaks.")
    with resumable(output, series, comparison, 0) as run:
        guesses = _cross_validate(dataset, comparison, run)
        with replacing_folder(output) as folder:
            if comparison.paper:
                shutil.copy(run.checkpoints / MAPS, folder)
            return write_report(folder, dataset, guesses, notes)


def _cross_validate(dataset: Dataset, comparison: Comparison, run: Run) -> Guesses:
    """No method sees the days after the frame that it classifies."""
    series, everyone = dataset.series, np.arange(len(dataset.plants))
    paper = comparison.paper and PaperRecipe(comparison.paper, series, run)
    default = DefaultRecipe(comparison.default, series, run)
    methods = [SVM, *(NETWORKS if paper else ()), *DEFAULTS]
    guesses = np.zeros((len(methods), comparison.seeds, len(series.owners)), np.intp)

    def fold_guesses(training: Indices, test: Indices, part: Run) -> Tensor:
        frames, ours = series.frames(test), default.fit(training)
        return torch.stack(
            [
                torch.from_numpy(svm(dataset, training, part.seed)[frames]),
                *(_networks(paper, series, training, test, part) if paper else ()),
                _followed(ours.head, ours.features[0], series, frames[:, None]),
                _followed(ours.head, ours.features[0], series, series.sequences(test)),
            ]
        )

    for seed in range(comparison.seeds):
        for fold, (training, test) in enumerate(folds(dataset.plants, everyone, comparison.folds, seed)):
            log.info("Seed %d of %d, fold %d of %d", seed + 1, comparison.seeds, fold + 1, comparison.folds)
            part = run.part(f"{seed}-{fold}", seed * comparison.folds + fold)
            found = run.remembered(f"{seed}-{fold}", partial(fold_guesses, training, test, part))
            guesses[:, seed, series.frames(test)] = found.numpy()
    return dict(zip(methods, guesses, strict=True))


def _followed(step: Step, features: Tensor, series: Series, sequences: Indices) -> Tensor:
    return each_day(step, features, series, sequences)[0].argmax(1)


def _networks(paper: PaperRecipe, series: Series, training: Indices, test: Indices, run: Run) -> list[Tensor]:
    """The rows of NETWORKS."""
    traits, standardise = hand_crafted(series, training)
    # Without turned copies, the same number of updates takes four times the epochs.
    epochs = 4 * paper.settings.lstm_epochs
    traits_lstm = PaperLstm(traits[None], standardise, series, training, epochs, run.part("traits", run.seed))
    deep = paper.fit(training, run)
    cnn, features, sequences = deep.encoder, deep.features[0], series.sequences(test)
    assert isinstance(cnn, PaperCnn)
    if run.seed == 0:
        activation_maps(cnn, series, test, run).save(run.checkpoints.parent / MAPS)
    rows = [
        _followed(traits_lstm, traits, series, sequences),
        cnn.class_probabilities(features[series.frames(test)], run).argmax(1),
        _followed(Crf(features, series, training), features, series, sequences),
        _followed(deep.head, features, series, sequences),
    ]
    shutil.rmtree(run.checkpoints)
    return rows


def _how(comparison: Comparison) -> str:
    paper, default = comparison.paper, comparison.default
    text = (
        f"Folds: {comparison.folds}. Seeds: {comparison.seeds}. "
        f"The default recipe uses {default.backbone} at {default.input_px} px."
    )
    if paper:
        text += (
            f" The CNN rows use {paper.backbone} at {paper.input_px} px with {paper.frozen_stages} stages "
            f"frozen, for {paper.cnn_epochs} epochs, and the LSTM trains for {paper.lstm_epochs}."
        )
    return text
