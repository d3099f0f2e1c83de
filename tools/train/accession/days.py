"""Run a one-day step over whole sequences, as the chamber does from day to day."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from chamberctl.models.accession import Floats
from chamberctl.tools.train.accession.series import Indices, Series


class Step(Protocol):
    state_size: int

    def __call__(self, features: Tensor, age: Tensor, gap: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        """Its outputs, and last the new state."""


def each_day(
    step: Step, features: Tensor, series: Series, sequences: Indices, ages: Floats | None = None
) -> list[Tensor]:
    """The step's outputs, with a row for each of `sequences[sequences >= 0]`."""
    days = series.days[sequences]
    gaps = torch.from_numpy(np.diff(days, prepend=days[:, :1]))
    known_ages = torch.from_numpy((series.ages if ages is None else ages)[sequences])
    state, outputs = torch.zeros(len(sequences), step.state_size), []
    with torch.no_grad():
        for day, frames in enumerate(sequences.T):
            *today, state = step(features[frames], known_ages[:, day], gaps[:, day], state)
            outputs.append(today)
    return [torch.stack(output, 1)[torch.from_numpy(sequences >= 0)] for output in zip(*outputs, strict=True)]
