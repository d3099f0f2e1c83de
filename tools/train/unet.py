"""The plant networks: two small U-Nets (Ronneberger et al. 2015) of plain 3x3 convolutions.

Plain convolutions do several times more arithmetic a second on a CPU than depthwise ones.
`chamberctl.models.plant_nets` describes the inputs and outputs.
"""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.models.plant_nets import STATE, Kind

OPPONENT = ((0.6, 1.1, 0.3), (-4.0, 4.0, 0.0), (1.5, 1.5, -3.0))
"""Brightness, green-red and yellow-blue, scaled so that colour weighs as much as brightness."""
RARE_LOGIT = -4.0
"""Where the outputs that are nearly always "no" start."""
DETAIL_GAIN = 10.0
"""Where one leaf lies on another the brightness steps by a few percent, a tenth of the step to the soil."""


class Shape(NamedTuple):
    widths: tuple[int, ...]
    down: tuple[int, ...]
    up: tuple[int, ...]
    """The residual blocks at each level, on the way down and up. An `up` of 0 is one convolution."""
    detail: bool = False
    """Adds an input in which faint edges are as strong as bold ones."""

    @classmethod
    def of(cls, state: Mapping[str, Tensor]) -> "Shape":
        def count(start: str, end: str = ".first.0.weight") -> int:
            return sum(name.startswith(f"body.{start}.") and name.endswith(end) for name in state)

        levels, stem = range(count("narrow", ".0.weight")), state["body.stem.0.weight"]
        return cls(
            (len(stem), *(len(state[f"body.down.{level}.0.0.weight"]) for level in levels)),
            tuple(count(f"down.{level}") for level in levels),
            tuple(count(f"up.{level}") for level in levels),
            detail=stem.shape[1] > len(OPPONENT),
        )


SHAPES: dict[Kind, Shape] = {
    "segment": Shape((16, 24, 40, 56, 64), down=(0, 1, 1, 1), up=(0, 0, 0, 0)),
    "leaves": Shape((24, 48, 80, 128), down=(1, 2, 2), up=(0, 1, 0), detail=True),
}
"""Of a network trained from random weights. One that goes on from a model has that model's shape."""


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def _detail(brightness: Tensor) -> Tensor:
    """Each pixel against the mean of the nine round it, with large differences flattened."""
    rows = brightness[:, :, :-2] + brightness[:, :, 1:-1] + brightness[:, :, 2:]
    mean = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    return functional.pad(torch.tanh(DETAIL_GAIN * (brightness[:, :, 1:-1, 1:-1] - mean)), (1, 1, 1, 1))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _conv(width, width), _conv(width, width)
        nn.init.constant_(self.second.get_parameter("1.weight"), 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.second(torch.relu(self.first(x))))


class UNet(nn.Module):
    """Gives features at half the picture's resolution. Each further level halves it again."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        widths, down, up, self.detail = shape
        self.stem = _conv(len(OPPONENT) + self.detail, widths[0], 4, 2)
        self.down = nn.ModuleList(
            nn.Sequential(_conv(fine, coarse, 3, 2), nn.ReLU(), *(Residual(coarse) for _ in range(blocks)))
            for (fine, coarse), blocks in zip(pairwise(widths), down, strict=True)
        )
        self.narrow = nn.ModuleList(_conv(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(blocks)))
            if blocks
            else nn.Sequential(_conv(width, width), nn.ReLU())
            for width, blocks in zip(widths[:-1], up, strict=True)
        )

    def forward(self, image: Tensor, level: Tensor, guide: Tensor | None = None) -> Tensor:
        """`guide` is added to the second level."""
        mixing = torch.tensor(OPPONENT, device=image.device)[:, :, None, None]
        scaled = (image.permute(0, 3, 1, 2).float() / level[:, None, None, None]).clamp(max=2.5) - 0.5
        with torch.autocast(image.device.type, enabled=False):
            planes = functional.conv2d(scaled, mixing)
            if self.detail:
                planes = torch.cat([planes, _detail(planes[:, :1])], dim=1)
        levels = [torch.relu(self.stem(planes.contiguous(memory_format=torch.channels_last)))]
        for depth, down in enumerate(self.down):
            levels.append(down(levels[-1]))
            if depth == 0 and guide is not None:
                levels[-1] = levels[-1] + guide
        x: Tensor = levels.pop()
        for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
            x = up(torch.relu(levels.pop() + functional.interpolate(narrow(x), scale_factor=2.0)))
        return x


class Finder(nn.Module):
    """Sides must be multiples of 32."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.body = UNet(shape)
        self.head = nn.Conv2d(shape.widths[0], 5, 1)
        self.head.get_parameter("bias").data[1:3] = RARE_LOGIT

    def forward(self, image: Tensor, level: Tensor) -> tuple[Tensor]:
        return (self.head(self.body(image, level)),)


class LeafNet(nn.Module):
    """Sides must be multiples of 16."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.body = UNet(shape)
        self.guide = nn.Conv2d(4, shape.widths[1], 1)
        self.fine = nn.Conv2d(shape.widths[0], 2 * 4, 1)
        self.coarse = nn.Conv2d(shape.widths[0], 5, 1)
        """The fourth channel, borders between leaves, only serves training."""
        self.fine.get_parameter("bias").data[4:] = RARE_LOGIT
        self.coarse.get_parameter("bias").data[2:] = RARE_LOGIT

    def forward(self, image: Tensor, level: Tensor, stem: Tensor) -> tuple[Tensor, Tensor]:
        rows, columns = (torch.arange(side // 4, device=image.device) * 4 + 1.5 for side in image.shape[1:3])
        dx = columns[None, None, :] - stem[:, 0, None, None]
        dy = rows[None, :, None] - stem[:, 1, None, None]
        distance = torch.sqrt(dx * dx + dy * dy + 16)
        guide = torch.stack([dx / distance, dy / distance, distance / 40, 8 / distance], dim=1)
        features = self.body(image, level, self.guide(guide))
        return functional.pixel_shuffle(self.fine(features), 2), self.coarse(features)


def build(kind: Kind, start: Path | None = None) -> nn.Module:
    """With the weights of the model folder `start`, or else random ones."""
    network = LeafNet if kind == "leaves" else Finder
    if start is None:
        return network(SHAPES[kind])
    with np.load(start / STATE) as saved:
        state = {name: torch.from_numpy(values) for name, values in saved.items()}
    net = network(Shape.of(state))
    net.load_state_dict(state)
    return net
