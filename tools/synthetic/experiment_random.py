"""Experiments in which everything that can confuse two trays happens at random."""

from dataclasses import replace

import numpy as np

from chamberctl.tools.synthetic.experiment import Event, Experiment, Kind
from chamberctl.tools.synthetic.lines import LINES

_SHAPES = ((5, 4), (4, 3), (3, 4), (3, 3), (4, 4), (2, 4))
_DAILY_CHANCE: dict[Kind, float] = {
    "nudge": 0.3,
    "swap": 0.12,
    "shuffle": 0.14,
    "turn": 0.25,
    "out": 0.12,
    "hide_label": 0.25,
    "duplicate_label": 0.03,
    "swap_labels": 0.015,
    "bump": 0.1,
    "zoom": 0.04,
    "thin": 0.1,
    "harvest": 0.02,
    "resow": 0.03,
    "bolt": 0.1,
    "stall": 0.1,
    "yellow": 0.1,
    "vanish": 0.1,
}
"""Before each photo. A shuffle is weekly; the rest is several times commoner than in any lab."""
_FIRST_HARVEST_DAY = 7
"""Nobody harvests a tray, or gives it up and sows again, before the seed has had a week."""


def random_experiment(seed: int, photos: int, pitch_px: float) -> tuple[Experiment, list[int]]:
    """An eventful experiment, and the days on which it is photographed: most days, with some gaps."""
    rng = np.random.default_rng([seed, 20])
    days = [0, *np.cumsum(rng.choice((1, 2, 3, 7), photos - 1, p=(0.7, 0.17, 0.1, 0.03))).tolist()]
    rows, cols = shape = _SHAPES[rng.integers(len(_SHAPES))]
    trays = int(rng.integers(2, 4))
    age = float(rng.uniform(-3, 8))
    labels_from = (0, 0, int(rng.choice(days[1:4])), None, None)[rng.integers(5)]
    experiment = Experiment(
        seed=seed,
        shape=shape,
        trays=trays,
        slots=(2, 2) if trays == 3 else (1, 3),
        pitch_px=pitch_px,
        lines=tuple(LINES.values()),
        age_days=age,
        ungerminated=float(rng.uniform(0, 0.2)),
        seedlings=2 if rng.random() < 0.1 else 1,
        lids_until=int(rng.integers(1, 4)) if age < 1 else 0,
        labels_from=labels_from,
        label_cell=(rows - 1, 0) if rng.random() < 0.2 else (0, cols - 1),
        unlabelled=(1,) if rng.random() < 0.15 else (),
        card=bool(rng.random() < 0.8),
        k1=float(rng.uniform(-0.16, 0)),
        tilt_deg=(float(rng.normal(0, 3)), float(rng.normal(0, 3))),
        noise=float(rng.uniform(1, 4)),
    )
    return replace(experiment, events=_events(experiment, days, rng)), days


def _events(experiment: Experiment, days: list[int], rng: np.random.Generator) -> tuple[Event, ...]:
    rows, cols = experiment.shape
    events, trays = [], experiment.trays
    relabelled = False
    for day in days[1:]:
        for kind, chance in _DAILY_CHANCE.items():
            tray, other = (int(number) for number in rng.choice(trays, 2, replace=False))
            on_labels = kind in ("duplicate_label", "swap_labels")
            too_soon = kind in ("harvest", "resow") and day < _FIRST_HARVEST_DAY
            if rng.random() >= chance or too_soon or (on_labels and relabelled):
                continue
            relabelled |= on_labels
            one_pot = kind in ("bolt", "stall", "yellow", "vanish")
            cell = (int(rng.integers(rows)), int(rng.integers(cols))) if one_pot else None
            amounts = {
                "turn": 90.0 * rng.integers(1, 4) if rows == cols else 180.0,
                "zoom": rng.uniform(0.94, 1.04),
                "bump": rng.uniform(0.1, 0.5),
            }
            events.append(Event(day, kind, tray, cell, other, int(rng.integers(1, 6)), amounts.get(kind)))
        if trays == experiment.trays and rng.random() < 0.1:
            events.append(Event(day, "add", trays, amount=float(rng.uniform(-2, 12))))
            trays += 1
    return tuple(events)
