"""Turn a sequence model's scores into honest probabilities and a novelty score, from held-out plants."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.tools.train.accession.days import Step, each_day
from chamberctl.tools.train.accession.novelty import Distance
from chamberctl.tools.train.accession.pooled import MEASURES
from chamberctl.tools.train.accession.series import Indices, Series

NOVEL_QUANTILE = 0.99
NOVEL_MARGIN = 1.15
"""Held-out plants share their sowing with the training plants; the next sowing will differ a little more."""
THINNINGS = 4
KEPT_SHARE = 0.7
"""Calibration also sees sequences that start late and lack days, half of them without an age."""
TEMPERATURE_STEPS = 200
PENALTY = 1e-3
"""Holds the temperature's slopes near zero where there are few plants."""


class Tracker(nn.Module):
    """A sequence model, with what its confidence depends on and the plant's distances from the classes."""

    def __init__(self, head: Step, features: Tensor, series: Series, plants: Indices) -> None:
        super().__init__()
        frames = series.frames(plants)
        rows = features[:, frames].flatten(0, 1)
        labels = torch.from_numpy(series.frame_labels[frames]).repeat(len(features))
        self.head = head
        # Rarely active CNN features have long tails. An odd colour would be lost among hundreds of them.
        self.looks = Distance(rows, labels, slice(-MEASURES), limit_sd=3, floor=0.1)
        self.measures = Distance(rows, labels, slice(-MEASURES, None), limit_sd=30, floor=0.003)
        self.parts = [1, head.state_size, self.looks.state_size, self.measures.state_size]
        self.state_size = sum(self.parts)

    def forward(self, features: Tensor, age: Tensor, gap: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        steps, *states = state.split(self.parts, 1)
        logits, states[0] = self.head(features, age, gap, states[0])
        looks, states[1] = self.looks(features, states[1])
        measures, states[2] = self.measures(features, states[2])
        steps = steps + 1
        size = self.looks.size(features[:, -1:])[:, :1]
        context = torch.cat([torch.ones_like(steps), steps.rsqrt(), size, age.isnan()[:, None].float()], 1)
        return logits.log_softmax(1), context, torch.cat([looks, measures], 1), torch.cat([steps, *states], 1)


class Calibrated(nn.Module):
    """Temperature scaling (Guo et al. 2017, arXiv:1706.04599) by days seen, size and lack of an age."""

    temperature: Tensor
    limits: Tensor

    def __init__(
        self,
        tracker: Tracker,
        trials: Sequence[tuple[Tracker, Indices]],
        features: Tensor,
        series: Series,
        seed: int,
    ) -> None:
        """`trials` are models like `tracker`, each with plants that it was not fitted on."""
        super().__init__()
        self.tracker, self.state_size = tracker, tracker.state_size
        rng, no_ages = np.random.default_rng(seed), np.full_like(series.days, np.nan)
        outputs = []
        for trial, plants in trials:
            whole = series.sequences(plants)
            for draw in range(1 + THINNINGS):
                sequences = _thinned(whole, rng) if draw else whole
                labels = torch.from_numpy(series.frame_labels[sequences[sequences >= 0]])
                outputs.append(
                    [*each_day(trial, features, series, sequences, no_ages if draw % 2 else None), labels]
                )
        logits, context, distances, labels = map(torch.cat, zip(*outputs, strict=True))
        self.register_buffer(
            "temperature", _temperature(logits, context, labels, sum(len(p) for _, p in trials))
        )
        self.register_buffer("limits", distances.quantile(NOVEL_QUANTILE, 0) * NOVEL_MARGIN + 1e-6)

    def forward(self, features: Tensor, age: Tensor, gap: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        logits, context, distances, state = self.tracker(features, age, gap, state)
        return _cooled(logits, context, self.temperature).softmax(1), (distances / self.limits).amax(1), state


def _cooled(logits: Tensor, context: Tensor, temperature: Tensor) -> Tensor:
    return logits * (-context @ temperature).exp()


def _thinned(sequences: Indices, rng: np.random.Generator) -> Indices:
    thinned = np.full_like(sequences, -1)
    for row, frames in zip(thinned, sequences, strict=True):
        late = frames[rng.integers((frames >= 0).sum()) : (frames >= 0).sum()]
        kept = late[(rng.random(len(late)) < KEPT_SHARE) | (np.arange(len(late)) == 0)]
        row[: len(kept)] = kept
    return thinned


def _temperature(logits: Tensor, context: Tensor, labels: Tensor, plants: int) -> Tensor:
    """Targets are softened as by Platt 1999, so that a few plants, all right, cannot promise certainty."""
    temperature = torch.zeros(context.shape[1], 1)
    temperature[0] = (1 - logits.amin(1).median() / 5).log()
    optimiser = torch.optim.Adam([temperature.requires_grad_()], lr=0.05)
    for _ in range(TEMPERATURE_STEPS):
        optimiser.zero_grad()
        cooled = _cooled(logits, context, temperature)
        loss = functional.cross_entropy(cooled, labels, label_smoothing=1 / (plants + 2))
        (loss + PENALTY * temperature[1:].square().sum()).backward()
        optimiser.step()
    return temperature.detach()
