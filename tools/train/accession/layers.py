"""Small fitted pieces that the sequence models share."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Mean 0 and SD 1 over the given rows. A column that hardly varies is not blown up."""

    mean: Tensor
    sd: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", rows.mean(0))
        self.register_buffer("sd", rows.std(0, correction=0) + 0.01 * rows.abs().mean(0) + 1e-3)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.sd


class Powers(nn.Module):
    """x, x squared... of one standardised column, held within the range that it was fitted on."""

    def __init__(self, column: Tensor, degree: int) -> None:
        super().__init__()
        self.standardise, self.degree = Standardise(column), degree
        self.low, self.high = float(column.min()), float(column.max())

    def forward(self, column: Tensor) -> Tensor:
        held = self.standardise(column.clamp(self.low, self.high))
        return torch.cat([held**power for power in range(1, self.degree + 1)], 1)

    def excess(self, column: Tensor) -> Tensor:
        """How many SDs outside that range."""
        return (column - column.clamp(self.low, self.high)).abs() / self.standardise.sd


def least_squares(inputs: Tensor, targets: Tensor) -> Tensor:
    """With a trace of ridge, so that too few rows give zeros and not an error."""
    inputs = inputs.double()
    gram = inputs.T @ inputs + 1e-2 * torch.eye(inputs.shape[1])
    solution: Tensor = torch.linalg.solve(gram, inputs.T @ targets.double()).float()
    return solution
