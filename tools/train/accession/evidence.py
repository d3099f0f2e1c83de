"""The default recipe's sequence model: each day's evidence for each class, averaged over the plant's days.

The evidence is a linear discriminant with a shrunk covariance (Friedman 1989, JASA 84:165) of the CNN's
features, the plant's size and age, and how fast it has grown so far. Powers of size and age are
among the inputs, so the discriminant allows for how every plant changes as it develops. An LSTM has to learn
all that from a few dozen sequences; this is fitted in closed form, and a missing day is just one term fewer.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.tools.train.accession.days import each_day
from chamberctl.tools.train.accession.layers import Powers, Standardise, least_squares
from chamberctl.tools.train.accession.pooled import MEASURES
from chamberctl.tools.train.accession.series import Indices, Series

SHRINKAGE = 0.1
"""Added to the variance of each standardised CNN feature. Accuracy was flat from 0.02 to 0.5."""
MEASURE_GAIN = 10.0
"""The few measured inputs need hardly any shrinking."""
GROWTH_PRIOR_DAYS = 2.0
"""A growth rate seen over this long is believed by half."""
AGE_MARGIN_DAYS = 2.0
"""Further than this outside the training ages, an age is treated as unknown."""
FADING = 4.0
"""A day's weight falls by this much in ln, for each SD that its size lies outside the training sizes."""
OUTLIER_SD = 6.0
"""So that one failed segmentation cannot outvote all the other days."""


class Discriminant(nn.Module):
    weights: Tensor
    offsets: Tensor
    gains: Tensor

    def __init__(self, rows: Tensor, labels: Tensor, classes: int, measures: int) -> None:
        super().__init__()
        self.standardise = Standardise(rows)
        self.register_buffer("gains", torch.ones(rows.shape[1]))
        self.gains[-measures:] = MEASURE_GAIN
        inputs = self._inputs(rows).double()
        members = functional.one_hot(labels, classes).double()
        means = members.T @ inputs / members.sum(0).clamp(min=1)[:, None]
        spread = inputs - means[labels]
        weights = torch.linalg.solve(
            spread.T @ spread / len(rows) + SHRINKAGE * torch.eye(len(self.gains)), means.T
        )
        offsets = -(means * weights.T).sum(1) / 2
        self.register_buffer("weights", weights.float())
        # A fold may lack a rare class.
        self.register_buffer("offsets", torch.where(members.any(0), offsets, -1e4).float())

    def _inputs(self, rows: Tensor) -> Tensor:
        inputs: Tensor = self.standardise(rows).clamp(-OUTLIER_SD, OUTLIER_SD) * self.gains
        return inputs

    def forward(self, rows: Tensor) -> Tensor:
        return self._inputs(rows) @ self.weights + self.offsets


class Growth(nn.Module):
    """How much faster than is usual for its size a plant has grown so far, in ln area a day."""

    state_size = 3
    usual: Tensor

    def __init__(self, log_areas: Tensor, series: Series, frames: Indices) -> None:
        super().__init__()
        self.powers = Powers(log_areas[frames], 2)
        later = frames[1:][series.owners[frames[1:]] == series.owners[frames[:-1]]]
        gaps = torch.from_numpy(series.days[later] - series.days[later - 1])[:, None]
        rates = (log_areas[later] - log_areas[later - 1]) / gaps
        self.register_buffer(
            "usual", least_squares(self._stage(log_areas[later], log_areas[later - 1]), rates)
        )

    def _stage(self, now: Tensor, before: Tensor) -> Tensor:
        return torch.cat([torch.ones_like(now), self.powers((now + before) / 2)], 1)

    def forward(self, features: Tensor, age: Tensor, gap: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        now, gap = features[:, -1:], gap[:, None]
        before, surplus, days = state.split(1, 1)
        surplus = surplus + (gap > 0) * (now - before - gap * (self._stage(now, before) @ self.usual))
        days = days + gap
        return surplus / (days + GROWTH_PRIOR_DAYS), torch.cat([now, surplus, days], 1)


class Evidence(nn.Module):
    def __init__(self, features: Tensor, series: Series, plants: Indices) -> None:
        """`features` is variants x frames x features."""
        super().__init__()
        frames, classes = series.frames(plants), len(series.classes)
        self.state_size = Growth.state_size + 1 + classes
        self.growth = Growth(features[0, :, -1:], series, frames)
        self.size = Powers(features[0, frames, -1:], 3)
        sequences = series.sequences(plants)
        (growth,) = each_day(self.growth, features[0], series, sequences)
        variants = len(features)
        rows = self._rows(features[:, frames].flatten(0, 1), growth.repeat(variants, 1))
        labels = torch.from_numpy(series.frame_labels[frames]).repeat(variants)
        measures = MEASURES + rows.shape[1] - features.shape[2]
        self.ageless = Discriminant(rows, labels, classes, measures)
        self.aged = None
        if series.dated[frames].all():
            ages = torch.from_numpy(series.days[frames, None]).repeat(variants, 1)
            self.age = Powers(ages, 2)
            self.aged = Discriminant(torch.cat([rows, self.age(ages)], 1), labels, classes, measures + 2)

    def _rows(self, features: Tensor, growth: Tensor) -> Tensor:
        return torch.cat([features, self.size(features[:, -1:]), growth], 1)

    def forward(self, features: Tensor, age: Tensor, gap: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        grown, weight, total = state.split([Growth.state_size, 1, self.state_size - Growth.state_size - 1], 1)
        growth, grown = self.growth(features, age, gap, grown)
        rows = self._rows(features, growth)
        evidence = self.ageless(rows)
        if self.aged is not None:
            age = age[:, None]
            known = (age >= self.age.low - AGE_MARGIN_DAYS) & (age <= self.age.high + AGE_MARGIN_DAYS)
            aged = self.aged(torch.cat([rows, self.age(torch.where(known, age, self.age.low))], 1))
            evidence = torch.where(known, aged, evidence)
        today = (-FADING * self.size.excess(features[:, -1:]).clamp(max=OUTLIER_SD)).exp()
        weight, total = weight + today, total + today * evidence
        return total / weight, torch.cat([grown, weight, total], 1)
