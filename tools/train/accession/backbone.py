"""A pretrained network as a chain of stages, so that early ones can be frozen and any can be read."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import timm
import torch
import torchvision
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from torch import Tensor, nn

from chamberctl.models.errors import ChamberError
from chamberctl.tools.train.accession.settings import ALEXNET

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_SD = (0.229, 0.224, 0.225)
PROBE_PX = 96


@dataclass(frozen=True)
class Backbone:
    stages: nn.Sequential
    """Each ends in a feature map."""
    top: nn.Sequential
    """From the last map to the vector that the classifier saw."""
    mean: tuple[float, ...]
    sd: tuple[float, ...]


class Normalise(nn.Module):
    """From views as stored to the input that the backbone was trained on."""

    mean: Tensor
    sd: Tensor

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(backbone.mean).view(3, 1, 1))
        self.register_buffer("sd", torch.tensor(backbone.sd).view(3, 1, 1))

    def forward(self, planes: Tensor) -> Tensor:
        return (planes[:, :3] - self.mean) / self.sd


def as_planes(views: Tensor) -> Tensor:
    """n x size x size x 4 bytes become n x 4 x size x size shares of 1."""
    return views.permute(0, 3, 1, 2).float() / 255


def load_backbone(name: str, weights: Path | None) -> Backbone:
    """'alexnet' or a timm name. ImageNet weights are downloaded unless `weights` names a file of them."""
    if name != ALEXNET and not timm.is_model(name):
        raise ChamberError(f"There is no backbone called {name}. Use alexnet or one of timm's names.")
    try:
        backbone = _alexnet(weights) if name == ALEXNET else _timm(name, weights)
    except (OSError, RuntimeError, pickle.UnpicklingError, HfHubHTTPError, LocalEntryNotFoundError) as error:
        raise ChamberError(
            f"The weights of {name} could not be loaded ({str(error).splitlines()[0]}). "
            "Download them on another machine and name the file with --weights."
        ) from error
    backbone.stages.eval()
    backbone.top.eval()
    return backbone


def _alexnet(weights: Path | None) -> Backbone:
    network = torchvision.models.alexnet(weights=None if weights else "IMAGENET1K_V1")
    if weights:
        network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    layers = network.features
    stages = nn.Sequential(layers[:2], layers[2:5], layers[5:8], layers[8:10], layers[10:12])
    top = nn.Sequential(layers[12], network.avgpool, nn.Flatten(), *network.classifier[:-1])
    return Backbone(stages, top, IMAGENET_MEAN, IMAGENET_SD)


def _timm(name: str, weights: Path | None) -> Backbone:
    overlay = {"file": str(weights)} if weights else None
    network = timm.create_model(name, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay).eval()
    ends = {stage["module"] for stage in getattr(network, "feature_info", ())}
    stages, layers = nn.Sequential(), nn.Sequential()
    for child_name, child in network.named_children():
        opened = child.named_children() if child_name == "blocks" else ()
        for path, layer in [(f"blocks.{index}", part) for index, part in opened] or [(child_name, child)]:
            layers.append(layer)
            if path in ends:
                stages.append(layers)
                layers = nn.Sequential()
    probe = torch.ones(1, 3, PROBE_PX, PROBE_PX)
    if not ends or len(stages) != len(ends) or not torch.equal(layers(stages(probe)), network(probe)):
        raise ChamberError(f"{name} is not a plain chain of layers. Use a MobileNet, EfficientNet or ResNet.")
    settings = cast("dict[str, Any]", network.pretrained_cfg)
    return Backbone(stages, layers, settings["mean"], settings["std"])
