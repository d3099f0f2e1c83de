"""Train or fine-tune a plant network, from pictures to a finished model folder."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from chamberctl.models.manifest import CARD
from chamberctl.models.plant_nets import PlantManifest, load
from chamberctl.pipeline.segment import SINGLE_VIEWS
from chamberctl.pipeline.segment_leaves import close_up, leaf_count
from chamberctl.tools.train.export import export
from chamberctl.tools.train.loop import Batches, Recipe, train
from chamberctl.tools.train.quantise import Feed
from chamberctl.tools.train.scenes import Labelled, read_scene

THRESHOLDS = np.linspace(0.15, 0.65, 21)
GAINS = np.linspace(0.95, 1.05, 11)
"""A wider range would fit little better, and would carry over to fuller rosettes than were labelled."""
THRESHOLD_PICTURES = 200
FIRST_THRESHOLD = 0.3
TYPICAL_BATCHES = 8


def typical_inputs(recipe: Recipe) -> list[Feed]:
    batches = map(Batches(recipe, rank=0).__getitem__, range(TYPICAL_BATCHES))
    return [
        {name: batch[name].numpy() for name in batch.keys() & {"image", "level", "stem"}} for batch in batches
    ]


def best_counting(folder: Path, pictures: Sequence[Labelled]) -> dict[str, float]:
    """The threshold and gain at which a leaf model's counts come nearest those of the labels."""
    manifest, network = load(folder)
    errors = np.zeros((len(THRESHOLDS), len(GAINS)))
    for labelled in pictures[:: 1 + len(pictures) // THRESHOLD_PICTURES]:
        scene = read_scene(labelled)
        if scene.leaves.any():
            x, y, width, height = cv2.boundingRect(scene.leaves)
            box, stem = np.array([[x, y], [x + width, y + height]], float), scene.stems[0, :2].astype(float)
            if seen := close_up(network, manifest, scene.image, stem, box, SINGLE_VIEWS):
                counts = [[leaf_count(seen.heights, seen.density, t, g) for g in GAINS] for t in THRESHOLDS]
                errors += np.abs(np.array(counts) - int(scene.leaves.max()))
    if not errors.any():
        return {}
    # Smoothed, so that one lucky picture does not decide.
    row, column = np.unravel_index(cv2.GaussianBlur(errors, (5, 5), 1).argmin(), errors.shape)
    return {"threshold": round(float(THRESHOLDS[row]), 3), "count_gain": round(float(GAINS[column]), 2)}


def make_model(recipe: Recipe, folder: Path, validation: Sequence[Labelled] = ()) -> bool:
    """Train and write the model. False in the helper processes of torchrun, which write nothing."""
    threshold = PlantManifest.read(recipe.start).threshold if recipe.start else FIRST_THRESHOLD
    if (net := train(recipe, folder)) is None:
        return False
    export(net, recipe.kind, folder, threshold, typical_inputs(recipe))
    if recipe.kind == "leaves":
        tuned = best_counting(folder, validation or recipe.pictures)
        PlantManifest.read(folder).model_copy(update=tuned).write(folder)
    return True


def write_card(folder: Path, recipe: Recipe, command: str, scores: str) -> None:
    synthetic = sum(each.extras.is_file() for each in recipe.pictures)
    start = (
        f"the model with checksum {PlantManifest.read(recipe.start).checksum}"
        if recipe.start
        else "random weights"
    )
    (folder / CARD).write_text(
        f"# A `{recipe.kind}` model for chamberctl\n\n"
        f"## Data\n\n{len(recipe.pictures) - synthetic} labelled and {synthetic} synthetic pictures, "
        f"starting from {start}. The terms of the labelled pictures may bind this model.\n\n"
        f"## Command\n\n    {command}\n\n## Scores\n\n{scores}\n\n"
        "## Known failures\n\nNot examined. Look at overlays of your own plants before relying on it.\n",
        encoding="utf-8",
    )
