"""Score single-plant segmentation against labelled pictures, by the path that `chamberctl measure` takes."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.segment import Segmenter
from chamberctl.tools.evaluate.metrics import CountScores, count_scores, dice, symmetric_best_dice
from chamberctl.tools.train.scenes import Labelled, read_scene


@dataclass(frozen=True)
class PlantScores:
    pictures: int
    counts: CountScores
    dice: float
    worst_dice: float
    symmetric_best_dice: float
    within_two_sd_percent: float
    """How often the true count lies within two stated SDs. An honest SD gives about 95."""

    def __str__(self) -> str:
        rows = {
            "Pictures": self.pictures,
            "Mean absolute count error": f"{self.counts.abs_count_diff:.2f}",
            "Mean count error": f"{self.counts.count_diff:+.2f}",
            "Counts exactly right": f"{self.counts.agreement_percent:.0f}%",
            "Counts within two SD": f"{self.within_two_sd_percent:.0f}%",
            "Plant Dice": f"{self.dice:.3f}",
            "Worst plant Dice": f"{self.worst_dice:.3f}",
            "Leaf Symmetric Best Dice": f"{self.symmetric_best_dice:.3f}",
        }
        return "\n".join(
            ["| Measure | Value |", "|---|---|", *(f"| {name} | {value} |" for name, value in rows.items())]
        )


def _read_table(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows of a CSV file that must have these columns."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, restval="")
            if missing := [name for name in columns if name not in (reader.fieldnames or ())]:
                raise ChamberError(
                    f"{path} has no column {missing[0]}. Save it with commas and {', '.join(columns)}."
                )
            return [row for row in reader if any(row.values())]
    except UnicodeDecodeError as error:
        raise ChamberError(f"{path} is not UTF-8. Save it as CSV UTF-8.") from error


def split_column(pictures: Sequence[Labelled], split: Path, column: str) -> list[str]:
    """Each picture's value in a table that has a row for each `image`."""
    values = {row["image"].strip(): row[column].strip() for row in _read_table(split, ("image", column))}
    if missing := [each.picture.name for each in pictures if not values.get(each.picture.name)]:
        raise ChamberError(f"{split} gives no {column} for {missing[0]}. List every picture.")
    return [values[each.picture.name] for each in pictures]


def in_half(pictures: Sequence[Labelled], split: Path, half: str) -> list[Labelled]:
    halves = split_column(pictures, split, "half")
    if half not in halves:
        raise ChamberError(
            f"No picture is in the half {half!r}. Choose from {', '.join(sorted(set(halves)))}."
        )
    return [each for each, its in zip(pictures, halves, strict=True) if its == half]


def score(segmenter: Segmenter, pictures: Sequence[Labelled]) -> PlantScores:
    """A plant that is not found counts as no leaves and no area."""
    rows = []
    for labelled in pictures:
        scene = read_scene(labelled)
        found, sd = np.zeros_like(scene.leaves), 0.0
        if plant := segmenter.single(scene.image):
            found[plant.window], sd = plant.leaves, plant.leaf_count_sd
        overlaps = dice(found, scene.leaves), symmetric_best_dice(found, scene.leaves)
        rows.append((found.max(), scene.leaves.max(), sd, *overlaps))
    predicted, true, sds, dices, best = np.array(rows, float).T
    return PlantScores(
        pictures=len(rows),
        counts=count_scores(predicted, true),
        dice=float(dices.mean()),
        worst_dice=float(dices.min()),
        symmetric_best_dice=float(best.mean()),
        within_two_sd_percent=100 * float(np.mean(np.abs(predicted - true) <= 2 * sds)),
    )
