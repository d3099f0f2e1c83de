"""From datasets to a model folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chamberctl.daemon.store.folders import replacing_folder, require_unused
from chamberctl.models.accession import FEATURES, NOVEL, SEQUENCE, AccessionManifest
from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import CARD, file_checksums
from chamberctl.tools.train.accession.calibration import Calibrated, Tracker
from chamberctl.tools.train.accession.confounds import confounds
from chamberctl.tools.train.accession.days import each_day
from chamberctl.tools.train.accession.loading import Dataset, load
from chamberctl.tools.train.accession.loop import Run, resumable
from chamberctl.tools.train.accession.model_folder import model_card, write_networks
from chamberctl.tools.train.accession.partition import folds, splits
from chamberctl.tools.train.accession.recipes import Classifier, DefaultRecipe, PaperRecipe
from chamberctl.tools.train.accession.scores import calibration_error
from chamberctl.tools.train.accession.series import Indices, Series
from chamberctl.tools.train.accession.settings import ALEXNET, PRESETS, Settings
from chamberctl.tools.train.accession.sources import list_pictures

log = logging.getLogger(__name__)

CALIBRATION_FOLDS = 5
FEWEST_PLANTS = 2
"""Of each class: one to learn from while the other is held out."""


@dataclass(frozen=True)
class Trained:
    manifest: AccessionManifest
    classifier: Classifier
    model: Calibrated
    dataset: Dataset


def train(folders: Sequence[Path], output: Path, target: str, settings: Settings, seed: int) -> Trained:
    require_unused(output)
    if settings.backbone == ALEXNET and settings.input_px != PRESETS["paper"].input_px:
        raise ChamberError(f"AlexNet can be exported only with --input-px {PRESETS['paper'].input_px}.")
    dataset = load(list_pictures(folders, target), {settings.framing: settings.input_px})
    series = dataset.series
    if dataset.unit == "px":
        raise ChamberError(
            "These pictures have no scale, so no chamber could use the model. Use `table2` on them."
        )
    warnings = list(confounds(dataset.plants))
    for warning in warnings:
        log.warning("Warning: %s", warning)
    training, validation, test = splits(dataset.plants, seed)
    if settings.recipe == "default":
        training = np.union1d(training, validation)
    counts = _class_counts(series, training)
    with resumable(output, series, (settings, training.tolist()), seed) as run:
        classifier, model = _fit(dataset, settings, training, validation, run)
        with replacing_folder(output) as folder:
            write_networks(folder, classifier.encoder, model, series.views[settings.framing])
            manifest = AccessionManifest(
                kind="accession",
                files=file_checksums(folder, [FEATURES, SEQUENCE]),
                format=1,
                target=target,
                classes=series.classes,
                recipe=settings.recipe,
                backbone=settings.backbone,
                framing=settings.framing,
                input_px=settings.input_px,
                unit=dataset.unit,
                px_per_unit=round(dataset.px_per_unit, 4),
                feature_size=classifier.features.shape[2],
                state_size=model.state_size,
                scores=_scores(classifier, model, series, test),
            )
            manifest.write(folder)
            (folder / CARD).write_text(model_card(manifest, counts, warnings), encoding="utf-8")
    return Trained(manifest, classifier, model, dataset)


def _class_counts(series: Series, plants: Indices) -> dict[str, int]:
    counts = {name: int((series.labels[plants] == label).sum()) for label, name in enumerate(series.classes)}
    if rare := [name for name, count in counts.items() if count < FEWEST_PLANTS]:
        raise ChamberError(
            f"Fewer than {FEWEST_PLANTS} plants are left to train on for {', '.join(rare[:10])}. "
            "Add plants, or export only the other classes."
        )
    return counts


def _fit(
    dataset: Dataset, settings: Settings, training: Indices, validation: Indices, run: Run
) -> tuple[Classifier, Calibrated]:
    """The default recipe fits so quickly that every plant can be held out in turn for the calibration."""
    series = dataset.series

    def tracked(classifier: Classifier, plants: Indices) -> Tracker:
        return Tracker(classifier.head, classifier.features, series, plants)

    if settings.recipe == "default":
        recipe = DefaultRecipe(settings, series, run)
        classifier = recipe.fit(training)
        tracker = tracked(classifier, training)
        parts = folds(dataset.plants, training, CALIBRATION_FOLDS, run.seed)
        trials = [(tracked(recipe.fit(others), others), held_out) for others, held_out in parts]
    elif len(validation):
        classifier = PaperRecipe(settings, series, run).fit(training, run)
        tracker = tracked(classifier, training)
        trials = [(tracker, validation)]
    else:
        raise ChamberError(
            "The paper's recipe is calibrated on a validation split. Export the dataset with one."
        )
    return classifier, Calibrated(tracker, trials, classifier.features[0], series, run.seed)


def _scores(classifier: Classifier, model: Calibrated, series: Series, test: Indices) -> dict[str, float]:
    if not len(test):
        return {"test_plants": 0}
    frames = series.frames(test)
    chances, novelty = (
        rows.numpy() for rows in each_day(model, classifier.features[0], series, series.sequences(test))
    )
    right = chances.argmax(1) == series.frame_labels[frames]
    scores = {
        "test_plants": len(test),
        "accuracy_last_day": right[series.is_last[frames]].mean(),
        "accuracy_all_days": right.mean(),
        "calibration_error": calibration_error(chances, series.frame_labels[frames]),
        "share_called_novel": (novelty > NOVEL).mean(),
    }
    return {name: round(float(value), 3) for name, value in scores.items()}
