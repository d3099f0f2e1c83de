"""The two counting networks of Ubbens et al. 2018, and how they were trained.

The paper gives the layers' number and kind. The widths, kernels, rate and weight decay are our choices.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from chamberctl.pipeline.segment_maps import resize

SMALL = ((5, 32), (5, 32), (5, 64))
"""Kernel size and width of each convolution: three, for the augmentation experiment."""
LARGE = ((5, 32), (5, 32), (3, 64), (3, 64))
HIDDEN_UNITS = 1024
CROP_SHARE = 0.9
BATCH = 16
RATE = 3e-4
SYNTHETIC_WEIGHT_DECAY = 1e-4


@dataclass(frozen=True)
class Counted:
    """Square pictures of one size and their leaf counts."""

    images: NDArray[np.uint8]
    counts: NDArray[np.float32]

    @classmethod
    def of(cls, pairs: Sequence[tuple[NDArray[np.uint8], int]], side: int) -> "Counted":
        images = np.stack([resize(image, side, side) for image, _ in pairs])
        return cls(images, np.array([count for _, count in pairs], np.float32))

    def __getitem__(self, chosen: NDArray[np.bool_] | slice) -> "Counted":
        return Counted(self.images[chosen], self.counts[chosen])

    def __add__(self, other: "Counted") -> "Counted":
        return Counted(
            np.concatenate([self.images, other.images]), np.concatenate([self.counts, other.counts])
        )


def _network(large: bool, side: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    channels = 3
    for size, width in LARGE if large else SMALL:
        layers += [nn.Conv2d(channels, width, size, padding=size // 2), nn.MaxPool2d(3, 2, 1), nn.Tanh()]
        channels, side = width, (side + 1) // 2
    features = channels * side * side
    head = (
        [nn.Linear(features, HIDDEN_UNITS), nn.Tanh(), nn.Linear(HIDDEN_UNITS, 1)]
        if large
        else [nn.Linear(features, 1)]
    )
    return nn.Sequential(*layers, nn.Flatten(), *head)


def _tensor(images: NDArray[np.uint8]) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(images)).permute(0, 3, 1, 2) / 64.0 - 1


def _augmented(rng: np.random.Generator, images: NDArray[np.uint8], side: int) -> Tensor:
    """Flips, a random crop, and brightness and contrast."""
    corners, flips = (
        rng.integers(images.shape[1] - side + 1, size=(len(images), 2)),
        rng.choice((-1, 1), (len(images), 2)),
    )
    crops = [
        image[y : y + side, x : x + side][::down, ::across]
        for image, (x, y), (across, down) in zip(images, corners, flips, strict=True)
    ]
    contrast, brightness = torch.from_numpy(rng.uniform(-0.2, 0.2, (2, len(images), 1, 1, 1))).float()
    varied: Tensor = _tensor(np.stack(crops)) * (1 + contrast) + brightness
    return varied


class Counter:
    """A network trained to regress the leaf count."""

    def __init__(self, data: Counted, large: bool, synthetic: bool, steps: int, seed: int) -> None:
        torch.manual_seed(seed)
        rng = np.random.default_rng(seed)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._side, self._mean = round(CROP_SHARE * data.images.shape[1]), float(data.counts.mean())
        self._net = _network(large, self._side).to(self._device)
        decay = SYNTHETIC_WEIGHT_DECAY if synthetic else 0
        optimiser = torch.optim.Adam(self._net.parameters(), RATE, weight_decay=decay, fused=True)
        for chosen in rng.integers(len(data.counts), size=(steps, BATCH)):
            predicted = self._net(_augmented(rng, data.images[chosen], self._side).to(self._device))[:, 0]
            wanted = torch.from_numpy(data.counts[chosen] - self._mean).to(self._device)
            optimiser.zero_grad()
            (predicted - wanted).square().mean().backward()
            optimiser.step()

    @torch.no_grad()
    def count(self, data: Counted) -> NDArray[np.float32]:
        edge = (data.images.shape[1] - self._side) // 2
        middles = _tensor(data.images[:, edge : edge + self._side, edge : edge + self._side])
        predicted = torch.cat([self._net(part.to(self._device))[:, 0].cpu() for part in middles.split(BATCH)])
        counts: NDArray[np.float32] = np.rint(predicted.numpy() + self._mean).astype(np.float32)
        return counts
