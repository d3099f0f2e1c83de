"""Score the card finder, the colour fit, the label reader and the lid finder on a folder of photos."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from typing import Annotated, Any, TypeVar

import cv2
import numpy as np
import typer

from chamberctl.calibration.arrays import Image
from chamberctl.calibration.card import find_card
from chamberctl.calibration.colour import fit_colour
from chamberctl.calibration.covers import find_lids
from chamberctl.calibration.labels import read_tray_labels
from chamberctl.calibration.labels_qr import find_codes
from chamberctl.daemon.decode import load_photo
from chamberctl.models.errors import ChamberError

_Result = TypeVar("_Result")
_SUFFIXES = {".jpg", ".jpeg", ".png"}


class Scores:
    """What the photos of one folder add up to."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.errors: list[tuple[float, float]] = []
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, image: Image, answer: dict[str, Any] | None) -> str:
        """Score a photo against its entry in answers.json, if it has one. Returns a line about it."""
        self.counts["photos"] += 1
        if answer:
            self._add_cells(image, answer)
        else:
            self.counts["codes read"] += len(find_codes(image))
        card = self._timed("card search", lambda: find_card(image))
        if answer:
            true = answer["card"]
            right = bool(card and true and np.linalg.norm(card.centre - true) < card.pitch_px)
            self.counts.update(
                {"cards missed": bool(true) and not right, "cards false": bool(card) and not right}
            )
        if card is None:
            return "no card"
        self.counts["cards found"] += 1
        self._timed("card where it was", lambda: find_card(image, card))
        fit = self._timed("colour fit", lambda: fit_colour(image, card))
        if fit is None:
            return "card not usable"
        self.errors.append((fit.delta_e_before, fit.delta_e_after))
        if not fit.is_identity:
            self._timed("correction", lambda: fit.apply(image, in_place=True))
        return f"error {fit.delta_e_before:.1f} -> {fit.delta_e_after:.1f} on {len(fit.used_patches)} patches"

    def _add_cells(self, image: Image, answer: dict[str, Any]) -> None:
        trays = np.array([tray["centres"] for tray in answer["trays"]], float).reshape(-1, *answer["tray"], 2)
        holds = np.array([[list(row) for row in tray["cells"]] for tray in answer["trays"]])
        pitch = answer["pitch_px"]
        labels = self._timed("labels", lambda: read_tray_labels(image, list(trays), pitch))
        for label, tray, cells in zip(labels, answer["trays"], holds, strict=True):
            placed = bool(label and label.cell and cells[label.cell] == "L")
            text = label and label.text
            self.counts.update(
                {
                    "labels placed": placed,
                    "labels missed": "L" in cells and not placed,
                    "labels false": bool(label) and not placed,
                    "labels read": bool(text),
                    "labels unread or misread": bool(tray["label"]) and text != tray["label"],
                }
            )
        lids = self._timed("lids", lambda: find_lids(image, trays.reshape(-1, 2), pitch))
        true = holds.ravel() == "D"
        for name, which in (("found", lids & true), ("missed", ~lids & true), ("false", lids & ~true)):
            self.counts[f"lids {name}"] += int(which.sum())

    def _timed(self, name: str, step: Callable[[], _Result]) -> _Result:
        start = time.process_time()
        result = step()
        self.seconds[name].append(time.process_time() - start)
        return result

    def summary(self) -> str:
        lines = [", ".join(f"{name} {count:d}" for name, count in self.counts.items())]
        if self.errors:
            before, after = map(mean, zip(*self.errors, strict=True))
            lines.append(f"mean CIEDE2000 {before:.1f} -> {after:.1f}")
        timings = (f"{name} {median(seconds):.3f}" for name, seconds in self.seconds.items())
        return "\n".join([*lines, f"median CPU seconds: {', '.join(timings)}"])


def evaluate_colour(
    folders: Annotated[list[Path], typer.Argument(exists=True, file_okay=False, help="Of photos.")],
    answers: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="JSON of true cards and cells, by photo.")
    ] = None,
) -> None:
    """Score the finding of cards, labels and lids, and the colour error on left-out patches.

    Example: chambertrain evaluate-colour photos/cards photos/chamber-small --answers photos/answers.json
    """
    cv2.setNumThreads(1)
    known = {}
    if answers:
        try:
            entries = json.loads(answers.read_bytes())
        except ValueError as error:
            raise ChamberError(f"{answers} is not JSON ({error}). Name the photos' answers.json.") from error
        known = {(answers.parent / name).resolve(): entry for name, entry in entries.items()}
    for folder in folders:
        scores = Scores()
        for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES):
            typer.echo(f"  {path.name}: {scores.add(load_photo(path), known.get(path.resolve()))}")
        typer.echo(f"{folder}: {scores.summary()}\n")
