"""What the plant networks minimise. The weights give each term about the same share of the gradient."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy


def _step_loss(steps: Tensor, truth: Tensor, pull: Tensor) -> Tensor:
    """Linear in small errors, so that pixels gather tightly, and gentler on steps to the wrong centre."""
    error = torch.sqrt((steps - truth).square().sum(dim=1) + 0.01)
    return (torch.log1p(error) * pull).mean()


def leaf_loss(net: nn.Module, batch: Mapping[str, Tensor]) -> Tensor:
    fine, coarse = (output.float() for output in net(batch["image"], batch["level"], batch["stem"]))
    mask, peaks, emphasis = batch["fine"].unbind(1)
    truth = batch["coarse"]
    # A Poisson loss makes the density an unbiased mean, so that its sum is the expected count.
    density, true_density = coarse[:, 4].clamp(max=2).exp(), truth[:, 5]
    miscount = (density - true_density).sum(dim=(1, 2))
    loss: Tensor = (
        60 * (density - true_density * coarse[:, 4]).mean()
        + 0.06 * torch.sqrt(miscount.square() + 0.25).mean()
        + 2.5 * cross_entropy(fine[:, 0], mask)
        + 8 * cross_entropy(fine[:, 1], peaks, emphasis)
        + 1.5 * _step_loss(coarse[:, :2], truth[:, :2], truth[:, 4])
        + 0.5 * cross_entropy(coarse[:, 2], truth[:, 2], batch["complete"][:, None, None])
        + 3 * cross_entropy(coarse[:, 3], truth[:, 3])
    )
    return loss


def finder_loss(net: nn.Module, batch: Mapping[str, Tensor]) -> Tensor:
    maps, truth = net(batch["image"], batch["level"])[0].float(), batch["maps"]
    weight = truth[:, 6]
    return (
        2 * cross_entropy(maps[:, 0], truth[:, 0], weight)
        + 15 * cross_entropy(maps[:, 1], truth[:, 1], weight)
        + 2 * cross_entropy(maps[:, 2], truth[:, 2])
        + 2 * _step_loss(maps[:, 3:], truth[:, 3:5], truth[:, 5])
    )
