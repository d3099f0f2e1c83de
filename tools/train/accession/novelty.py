"""How far a plant's recent days lie from the nearest class, allowing for its size.

These are Mahalanobis distances (Lee et al. 2018, arXiv:1807.03888). Days are averaged before the distance is
taken, since what sets a line apart lasts while the chance arrangement of its leaves does not.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.tools.train.accession.layers import Powers, Standardise, least_squares

COMPONENTS = 128
MEMORY = 0.7
"""The share of the past in the running average: one odd photo fades in days."""
FIRST_WEIGHT = 0.5
"""At this weight the first day is about as noisy as the running average of later ones."""


class Distance(nn.Module):
    centres: Tensor
    trend: Tensor
    whitening: Tensor

    def __init__(
        self, features: Tensor, labels: Tensor, columns: slice, limit_sd: float, floor: float
    ) -> None:
        """Standardised columns are held within `limit_sd`, and `floor` is added to their variances."""
        super().__init__()
        self.columns, self.limit_sd = columns, limit_sd
        self.standardise, self.size = Standardise(features[:, columns]), Powers(features[:, -1:], 3)
        members = functional.one_hot(labels.unique(return_inverse=True)[1]).float()
        design, rows = torch.cat([members, self.size(features[:, -1:])], 1), self._rows(features)
        fit = least_squares(design, rows)
        spread = rows - design @ fit
        variances, axes = torch.linalg.eigh(spread.T @ spread / len(spread))
        self.register_buffer("whitening", (axes / (variances + floor).sqrt())[:, -COMPONENTS:].contiguous())
        self.register_buffer("centres", fit[: members.shape[1]] @ self.whitening)
        self.register_buffer("trend", fit[members.shape[1] :] @ self.whitening)
        self.state_size = 1 + self.whitening.shape[1]

    def _rows(self, features: Tensor) -> Tensor:
        rows: Tensor = self.standardise(features[:, self.columns]).clamp(-self.limit_sd, self.limit_sd)
        return rows

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The state is the running average, after the total weight of the days in it."""
        offset = self._rows(features) @ self.whitening - self.size(features[:, -1:]) @ self.trend
        today = torch.cat([torch.ones_like(offset[:, :1]), offset], 1)
        state = torch.where(state[:, :1] > 0, MEMORY * state + (1 - MEMORY) * today, FIRST_WEIGHT * today)
        apart = state[:, None, 1:] - state[:, None, :1] * self.centres
        return apart.square().mean(2).amin(1, keepdim=True).sqrt(), state
