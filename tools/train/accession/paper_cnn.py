"""The CNN of Taghavi Namin et al. 2018 (doi:10.1186/s13007-018-0333-4), fine-tuned on area sub-classes."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.tools.train.accession.backbone import Backbone, Normalise, as_planes
from chamberctl.tools.train.accession.loop import Run
from chamberctl.tools.train.accession.pooled import MEASURES, measures
from chamberctl.tools.train.accession.series import Indices, Series

SUBCLASSES = 5
TURNS = 4
SGD: dict[str, Any] = {"lr": 0.001, "momentum": 0.9, "weight_decay": 1e-6}


def area_subclasses(series: Series, frames: Indices) -> Indices:
    """Each class is cut into five equally filled ranges of area: class x 5 + range."""
    labels, areas = series.frame_labels[frames], series.areas[frames]
    subclasses = labels * SUBCLASSES
    for label in np.unique(labels):
        own = labels == label
        edges = np.quantile(areas[own], np.arange(1, SUBCLASSES) / SUBCLASSES)
        subclasses[own] += np.searchsorted(edges, areas[own])
    return subclasses


class Trunk(nn.Module):
    """The layers that are not trained. Their output for every frame and quarter turn is computed once."""

    def __init__(self, backbone: Backbone, frozen: int) -> None:
        super().__init__()
        self.normalise, self.stages = Normalise(backbone), backbone.stages[:frozen]
        self._views = self._maps = torch.empty(0)

    def forward(self, views: Tensor) -> Tensor:
        maps: Tensor = self.stages(self.normalise(as_planes(views)))
        return maps

    def prepare(self, series: Series, run: Run) -> None:
        self.to(run.device)
        self._views = torch.from_numpy(series.views["pot"].pixels)
        if len(self.stages):
            turned = (self._views.rot90(turn, (1, 2)) for turn in range(TURNS))
            self._maps = run.remembered("trunk", lambda: torch.stack([run.apply(self, x) for x in turned]))

    def maps(self, frames: Tensor, turns: Tensor) -> Tensor:
        device = self.normalise.mean.device
        frames, turns = frames.cpu(), turns.cpu()
        if len(self.stages):
            return self._maps[turns, frames].to(device).contiguous(memory_format=torch.channels_last)
        views = [self._views[frame].rot90(int(turn)) for frame, turn in zip(frames, turns, strict=True)]
        return self.forward(torch.stack(views).to(device))


class PaperCnn(nn.Module):
    """As an encoder, it gives the layer before the classifier and then the measures that novelty needs."""

    def __init__(
        self, backbone: Backbone, trunk: Trunk, series: Series, plants: Indices, epochs: int, run: Run
    ):
        super().__init__()
        torch.manual_seed(run.seed)
        self.trunk = trunk
        self.stages, self.top = copy.deepcopy((backbone.stages[len(trunk.stages) :], backbone.top))
        layers = nn.Sequential(self.stages, self.top).to(run.device)
        frames = series.frames(plants)
        width = layers(trunk.maps(torch.tensor([0]), torch.tensor([0]))).shape[1]
        self.classifier = nn.Linear(width, len(series.classes) * SUBCLASSES).to(run.device)
        tuned = nn.Sequential(layers, self.classifier)
        targets = torch.from_numpy(area_subclasses(series, frames)).to(run.device)

        def loss(batch: Indices, _: np.random.Generator) -> Tensor:
            chosen, turns = np.divmod(batch, TURNS)
            maps = trunk.maps(torch.from_numpy(frames[chosen]), torch.from_numpy(turns))
            return functional.cross_entropy(tuned(maps), targets[chosen])

        run.fit("CNN", tuned, torch.optim.SGD(tuned.parameters(), **SGD), loss, len(frames) * TURNS, epochs)

    def forward(self, views: Tensor, sides: Tensor) -> Tensor:
        return torch.cat([self.top(self.stages(self.trunk(views))), measures(views, sides)], 1)

    def features(self, series: Series, plants: Indices, run: Run) -> Tensor:
        """turns x frames x features. Only the frames of `plants`, the training set, are turned."""

        def encode(frames: Tensor, turns: Tensor) -> Tensor:
            features: Tensor = self.top(self.stages(self.trunk.maps(frames, turns)))
            return features

        every, turned = torch.arange(len(series.owners)), torch.from_numpy(series.frames(plants))
        features = run.apply(encode, every, torch.zeros_like(every)).repeat(TURNS, 1, 1)
        for turn in range(1, TURNS):
            features[turn, turned] = run.apply(encode, turned, torch.full_like(turned, turn))
        views = series.views["pot"]
        measured = run.apply(measures, torch.from_numpy(views.pixels), torch.from_numpy(views.sides))
        return torch.cat([features, measured.repeat(TURNS, 1, 1)], 2)

    def class_probabilities(self, features: Tensor, run: Run) -> Tensor:
        """Of single frames: the sum over each class's sub-classes."""
        chances = run.apply(self.classifier, features[:, :-MEASURES]).softmax(1)
        return chances.reshape(len(chances), -1, SUBCLASSES).sum(2)
