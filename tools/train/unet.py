"""The plant networks: two small U-Nets (Ronneberger et al. 2015) of plain 3x3 convolutions.

Plain convolutions do several times more arithmetic a second on a CPU than depthwise ones.
`chamberctl.models.plant_nets` describes the inputs and outputs.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.models.plant_nets import Kind

OPPONENT = ((0.6, 1.1, 0.3), (-4.0, 4.0, 0.0), (1.5, 1.5, -3.0))
"""Brightness, green-red and yellow-blue, scaled so that colour weighs as much as brightness."""
RARE_LOGIT = -4.0
"""Where the outputs that are nearly always "no" start."""


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _conv(width, width), _conv(width, width)
        nn.init.constant_(self.second.get_parameter("1.weight"), 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.second(torch.relu(self.first(x))))


class UNet(nn.Module):
    """Gives features at half the picture's resolution. Each further level halves it again."""

    def __init__(self, widths: Sequence[int], down: Sequence[int], up: Sequence[int]) -> None:
        """`down` and `up` are the residual blocks at each level; an `up` of 0 is one convolution."""
        super().__init__()
        self.stem = _conv(3, widths[0], 4, 2)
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
        levels = [torch.relu(self.stem(functional.conv2d(scaled, mixing)))]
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

    def __init__(self) -> None:
        super().__init__()
        self.body = UNet((16, 24, 40, 56, 64), down=(0, 1, 1, 1), up=(0, 0, 0, 0))
        self.head = nn.Conv2d(16, 5, 1)
        self.head.get_parameter("bias").data[1:3] = RARE_LOGIT

    def forward(self, image: Tensor, level: Tensor) -> tuple[Tensor]:
        return (self.head(self.body(image, level)),)


class LeafNet(nn.Module):
    """Sides must be multiples of 16."""

    def __init__(self) -> None:
        super().__init__()
        self.body = UNet((24, 32, 64, 96), down=(1, 1, 2), up=(0, 1, 0))
        self.guide = nn.Conv2d(4, 32, 1)
        self.fine = nn.Conv2d(24, 2 * 4, 1)
        self.coarse = nn.Conv2d(24, 5, 1)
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


def build(kind: Kind) -> nn.Module:
    return LeafNet() if kind == "leaves" else Finder()
