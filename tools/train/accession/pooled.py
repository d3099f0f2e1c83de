"""The default recipe's CNN: a frozen backbone's statistics over the plant, with its size and colour.

With a hundred plants, fine-tuning learns the individuals. Early and middle layers, pooled over the foliage
only, carry leaf shape and texture and cannot see the soil, the tray or the neighbours.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.tools.train.accession.backbone import Backbone, Normalise, as_planes
from chamberctl.tools.train.accession.loop import Run
from chamberctl.tools.train.accession.series import Views

STAGES = 4
"""Down to a sixteenth of the input. The last stage is made for ImageNet's classes, and added nothing."""
BACKGROUND = -1.5
"""A dark grey, in the backbone's units."""
MEASURES = 5
"""Every encoder's last features: ln of the mean red, green and blue, of the view's side, and of the area."""
TINY = 1e-6


def measures(views: Tensor, sides: Tensor) -> Tensor:
    planes, sides = as_planes(views), sides[:, None]
    colour = _mean_over(planes[:, :3], planes[:, 3:]) + 1 / 255
    area = (planes[:, 3:].mean((2, 3)) + TINY) * sides.square()
    return torch.cat([colour, sides, area], 1).log()


class PooledCnn(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.normalise, self.stages = Normalise(backbone), backbone.stages[:STAGES]

    def forward(self, views: Tensor, sides: Tensor) -> Tensor:
        planes = as_planes(views)
        coverage = planes[:, 3:]
        maps = self.normalise(planes) * coverage + BACKGROUND * (1 - coverage)
        features, weights = [], coverage
        for stage in self.stages:
            maps = stage(maps)
            weights = _shrunk(weights, int(maps.shape[-1]))
            mean = _mean_over(maps, weights)
            features += [mean, (_mean_over((maps - mean[..., None, None]).square(), weights) + TINY).sqrt()]
        return torch.cat([*features, measures(views, sides)], 1)

    def features(self, views: Views, run: Run) -> Tensor:
        """variants x frames x features. A line's plants stand at any angle and spiral either way."""
        pixels, sides = torch.from_numpy(views.pixels), torch.from_numpy(views.sides)
        self.to(run.device)
        variants = (pixels.rot90(turn, (1, 2)).flip([2] * (turn // 4)) for turn in range(8))
        return torch.stack(
            [
                run.remembered(f"pooled-{n}", partial(run.apply, self, x, sides))
                for n, x in enumerate(variants)
            ]
        )


def _shrunk(weights: Tensor, size: int) -> Tensor:
    return functional.interpolate(weights, (size, size), mode="bilinear")


def _mean_over(maps: Tensor, weights: Tensor) -> Tensor:
    return (maps * weights).mean((2, 3)) / (weights.mean((2, 3)) + TINY)
