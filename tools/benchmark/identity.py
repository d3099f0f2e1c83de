"""Count the rows that linking files under the wrong plant, over seeded simulated experiments.

chambertrain benchmark-identity --experiments 200
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated

import cv2
import typer
from rich.console import Console
from rich.progress import track

from chamberctl.pipeline.identity import Assignment, KnownTray, SeenTray, TrayLink, link_trays
from chamberctl.pipeline.see import Models
from chamberctl.pipeline.segment import Segmenter
from chamberctl.tools.benchmark.identity_sightings import Sighted, sight
from chamberctl.tools.benchmark.identity_whole import sight_whole
from chamberctl.tools.synthetic.chamber_truth import TrueTray
from chamberctl.tools.synthetic.experiment_random import random_experiment

PHOTOS = 9
PITCH_PX = 48.0
"""Coarser than the smallest real photos (55 px), which makes it both cheap and hard."""
WHOLE_PITCH_PX = 90.0
"""Fine enough for the labels to be read."""
_DAY_ZERO = datetime(2030, 1, 1, 12, tzinfo=UTC)

Filing = dict[tuple[int, int], tuple[int, int]]
"""For each true (tray, sowing): the number it was first filed under, and its turn from the true one."""


@dataclass
class Fold:
    """What the store remembers between frames."""

    pitch_px: float
    known: dict[int, KnownTray] = field(default_factory=dict)

    def ask(self, seen: Sequence[SeenTray], day: float, words: Sequence[Assignment] = ()) -> list[TrayLink]:
        return link_trays(seen, list(self.known.values()), _DAY_ZERO + timedelta(day), self.pitch_px, words)

    def step(self, seen: Sequence[SeenTray], day: float, words: Sequence[Assignment] = ()) -> list[TrayLink]:
        """Link a frame and remember it. New trays come back with their ids."""
        links = self.ask(seen, day, words)
        if any(link.doubt for link in links):
            self.known = {number: replace(tray, disputed=True) for number, tray in self.known.items()}
        for index, (tray, link) in enumerate(zip(seen, links, strict=True)):
            if link.doubt is None:
                number = len(self.known) if link.tray_id is None else link.tray_id
                label = tray.label or (None if link.new else self.known[number].label)
                self.known[number] = KnownTray(number, label, tray, link.turns, _DAY_ZERO + timedelta(day))
                links[index] = replace(link, tray_id=number)
        return links


def score(frames: Sequence[Sighted], pitch_px: float) -> Counter[str]:
    """Count an experiment's `rows`, and those `wrong`, `unassigned`, `settled` by a person and `lost`.

    A row is wrong if its tray's number was first given to another tray, or if its sowing was first filed
    under another number or another way round. The person answers one kind of alert only: that of a label
    which truly was duplicated or exchanged, since that always needs a person.
    """
    fold, counts = Fold(pitch_px), Counter[str]()
    worn = {(tray.label, tray.id) for frame in frames for tray in frame.truth if tray and tray.label}
    confused = {label for label, wearers in Counter(label for label, _ in worn).items() if wearers > 1}
    true_id: dict[int, int] = {}
    filed: Filing = {}
    for frame in frames:
        words = _answers(frame, fold, filed, confused) if confused else []
        lost = sum(map(_rows, frame.lost))
        counts.update(rows=lost, lost=lost)
        for position, link in enumerate(fold.step(frame.seen, frame.day, words)):
            true = frame.truth[position]
            if true is None:
                counts["wrong"] += math.prod(frame.seen[position].shape) * (link.doubt is None)
                continue
            rows = _rows(true)
            counts["rows"] += rows
            counts["settled"] += rows * any(word.position == position for word in words)
            if link.tray_id is None:
                counts["unassigned"] += rows
                continue
            name = (link.tray_id, (link.turns - true.turns) % 4)
            mixed = true_id.setdefault(link.tray_id, true.id) != true.id
            renamed = filed.setdefault((true.id, true.sowing), name) != name
            counts["wrong"] += rows * (mixed or renamed)
    return counts


def _rows(tray: TrueTray) -> int:
    return sum(pot.holds not in ("label", "card") for pot in tray.pots)


def _answers(frame: Sighted, fold: Fold, filed: Filing, confused: set[str]) -> list[Assignment]:
    words = []
    for position, link in enumerate(fold.ask(frame.seen, frame.day)):
        tray = frame.truth[position]
        if tray and link.doubt and any(label in link.doubt for label in confused):
            earlier = [name for (true_id, _), name in filed.items() if true_id == tray.id]
            number, offset = earlier[-1] if earlier else (None, 0)
            words.append(Assignment(position, number, (tray.turns + offset) % 4))
    return words


def run_experiment(seed: int) -> Counter[str]:
    return score(sight(*random_experiment(seed, PHOTOS, PITCH_PX)), PITCH_PX)


def run_whole(seed: int, models: Models) -> Counter[str]:
    return score(sight_whole(*random_experiment(seed, PHOTOS, WHOLE_PITCH_PX), models), WHOLE_PITCH_PX)


def benchmark_identity(
    experiments: Annotated[int, typer.Option(min=1)] = 200,
    first_seed: Annotated[int, typer.Option(min=0)] = 0,
    whole: Annotated[bool, typer.Option(help="Find trays, labels, lids and plants for real too.")] = False,
) -> None:
    """Follow the trays of simulated experiments, and count wrong and unassigned rows."""
    cv2.setNumThreads(1)
    total, models = Counter[str](), Models(Segmenter(threads=1)) if whole else None
    for seed in track(range(first_seed, first_seed + experiments), console=Console(stderr=True)):
        counts = run_whole(seed, models) if models else run_experiment(seed)
        total.update(counts)
        if faults := [
            f"{counts[fault]} {fault}" for fault in ("wrong", "unassigned", "lost") if counts[fault]
        ]:
            print(f"seed {seed}: {', '.join(faults)}")
    print(f"{experiments} simulated experiments, {total['rows']} rows")
    for outcome in ("wrong", "unassigned", "settled", "lost"):
        print(f"{outcome}: {total[outcome]} ({total[outcome] / total['rows']:.2%})")
