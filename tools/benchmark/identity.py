"""Count the rows that linking files under the wrong plant, over seeded simulated experiments.

python -m chamberctl.tools.benchmark.identity --experiments 200
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated

import cv2
import typer
from rich.console import Console
from rich.progress import track

from chamberctl.pipeline.identity import Assignment, KnownTray, SeenTray, TrayLink, cell_names, link_trays
from chamberctl.tools.benchmark.identity_sightings import Sighted, sight
from chamberctl.tools.synthetic.chamber_truth import TrueTray
from chamberctl.tools.synthetic.experiment_random import random_experiment

PHOTOS = 9
PITCH_PX = 48.0
"""Coarser than the smallest real photos (55 px), which makes it both cheap and hard."""
_DAY_ZERO = datetime(2030, 1, 1, 12, tzinfo=UTC)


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
    """Count an experiment's `rows`, and those `wrong`, `unassigned` and `settled` by a person.

    A row is wrong if its name was first given to another pot, or its plant first went by another name.
    The person answers one kind of alert: that of a duplicated or misplaced label, which always needs one.
    """
    fold, counts = Fold(pitch_px), Counter[str]()
    pot_of: dict[tuple[int, str], tuple[int, str]] = {}
    name_of: dict[str, tuple[int, str]] = {}
    filed: dict[tuple[int, int], tuple[int, int]] = {}
    for frame in frames:
        words = _answers(frame, fold, filed)
        for position, link in enumerate(fold.step(frame.seen, frame.day, words)):
            true = frame.truth[position]
            names = cell_names(frame.seen[position].shape, link.turns)
            pots = [(pot, name) for pot, name in zip(true.pots_as_seen, names, strict=True)]
            pots = [(pot, name) for pot, name in pots if pot.holds not in ("label", "card")]
            counts["rows"] += len(pots)
            counts["settled"] += len(pots) * any(word.position == position for word in words)
            if link.tray_id is None:
                counts["unassigned"] += len(pots)
                continue
            filed.setdefault((true.id, true.sowing), (link.tray_id, link.turns - true.turns))
            for pot, cell in pots:
                name, place = (link.tray_id, cell), (true.id, pot.name)
                mixed = pot_of.setdefault(name, place) != place
                counts["wrong"] += mixed or name_of.setdefault(pot.plant_id, name) != name
    return counts


def _answers(frame: Sighted, fold: Fold, filed: dict[tuple[int, int], tuple[int, int]]) -> list[Assignment]:
    def mislabelled(tray: TrueTray) -> bool:
        return tray.label is not None and int(tray.label[1:]) != tray.id + 1

    def word(position: int, tray: TrueTray) -> Assignment:
        earlier = [filed[key] for key in sorted(filed) if key[0] == tray.id]
        number, offset = earlier[-1] if earlier else (None, 0)
        return Assignment(position, number, (tray.turns + offset) % 4)

    worn = {tray.label for tray in frame.truth if mislabelled(tray)}
    worn |= {label for tray in frame.truth if _wore_another(tray, fold, filed) for label in [tray.label]}
    if not worn:
        return []
    links = fold.ask(frame.seen, frame.day)
    return [word(n, tray) for n, tray in enumerate(frame.truth) if links[n].doubt and tray.label in worn]


def _wore_another(tray: TrueTray, fold: Fold, filed: dict[tuple[int, int], tuple[int, int]]) -> bool:
    """Whether its label has just been put right."""
    number, _ = filed.get((tray.id, tray.sowing), (None, 0))
    return number is not None and fold.known[number].label not in (None, tray.label)


def run_experiment(seed: int) -> Counter[str]:
    return score(sight(*random_experiment(seed, PHOTOS, PITCH_PX)), PITCH_PX)


def main(
    experiments: Annotated[int, typer.Option(min=1)] = 200,
    first_seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Follow the trays of simulated experiments, and count wrong and unassigned rows."""
    cv2.setNumThreads(1)
    total = Counter[str]()
    for seed in track(range(first_seed, first_seed + experiments), console=Console(stderr=True)):
        counts = run_experiment(seed)
        total.update(counts)
        if counts["wrong"] or counts["unassigned"]:
            print(f"seed {seed}: {counts['wrong']} wrong, {counts['unassigned']} unassigned")
    print(f"{experiments} simulated experiments, {total['rows']} rows")
    for outcome in ("wrong", "unassigned", "settled"):
        print(f"{outcome}: {total[outcome]} ({total[outcome] / total['rows']:.2%})")


if __name__ == "__main__":
    typer.run(main)
