"""Score what `inspect` says each cell holds against a file of answers."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.survey import NoTrayFound
from chamberctl.daemon.decode import load_photo
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.first_look import first_look
from chamberctl.pipeline.see import Models
from chamberctl.pipeline.segment import Segmenter
from chamberctl.pipeline.sighting import TraySighting
from chamberctl.tools.evaluate.trays import SAME_CELL, read_answers

LETTERS = {"P": "plant", "E": "empty", "D": "covered", "L": "label", "C": "card"}
"""Cells with any other letter are unclear, and are not scored."""


def calls(trays: Sequence[TraySighting], centres: Points, pitch_px: float) -> list[str]:
    """What was seen at each centre; `unknown` where no cell was found."""
    holds = [cell.holds for tray in trays for cell in tray.cells]
    found = np.array([tray.photo_centres for tray in trays]).reshape(-1, 2)
    apart = np.linalg.norm(centres[:, None] - found, axis=-1)
    return [holds[row.argmin()] if (row < SAME_CELL * pitch_px).any() else "unknown" for row in apart]


def evaluate_cells(
    answers: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="JSON beside its photos.")],
) -> None:
    """Score the calls of plant, empty, covered, label and card, from nothing but the tray's shape.

    Example: chambertrain evaluate-cells photos/answers.json
    """
    models, total = Models(Segmenter()), Counter[tuple[str, str]]()
    for name, shape, pitch, trays, letters in read_answers(answers):
        centres = np.array(trays).reshape(-1, 2)
        if len(letters) != len(centres):
            raise ChamberError(f"{answers} does not give a letter in `cells` for each centre of {name}.")
        try:
            seen = first_look(load_photo(answers.parent / name), shape, models).sighting.trays
        except NoTrayFound:
            seen = ()
        pairs = zip(letters, calls(seen, centres, pitch), strict=True)
        counts = Counter((LETTERS[letter], call) for letter, call in pairs if letter in LETTERS)
        wrong = [f"{count} {true} called {call}" for (true, call), count in counts.items() if true != call]
        print(f"{name}: {', '.join(wrong) or 'all right'}", flush=True)
        total += counts
    for holds in LETTERS.values():
        if cells := sum(count for (true, _), count in total.items() if true == holds):
            print(f"{holds}: {total[holds, holds]} of {cells} ({total[holds, holds] / cells:.1%})")
