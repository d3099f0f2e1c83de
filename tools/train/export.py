"""Write a trained plant network as a model folder, checked against torch."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import file_checksums
from chamberctl.models.plant_nets import MODEL, STATE, Kind, PlantManifest
from chamberctl.models.runtime import Network
from chamberctl.tools.train.quantise import Feed, quantise
from chamberctl.tools.train.tracing import trace

TOLERANCE = 2e-3
"""On logits of up to about 20. Folding the batch norms changes the rounding."""
ROUNDING = 0.01
"""The mean change in the chance of foliage that 8-bit layers may cause."""


def _inputs(kind: Kind, count: int, height: int, width: int) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(0)
    image = torch.randint(256, (count, height, width, 3), generator=generator, dtype=torch.uint8)
    inputs = {"image": image, "level": torch.full((count,), 180.0)}
    return inputs | ({"stem": torch.rand(count, 2, generator=generator) * width} if kind == "leaves" else {})


def parity_error(net: nn.Module, kind: Kind, path: Path) -> float:
    """The largest difference between torch and ONNX Runtime, at sizes other than the one traced."""
    network, worst = Network(path, threads=1), 0.0
    for inputs in (_inputs(kind, 1, 160, 160), _inputs(kind, 3, 32, 128)):
        with torch.no_grad():
            expected = net(**inputs)
        found = network.run(**{name: values.numpy() for name, values in inputs.items()})
        worst = max(
            worst, *(float(np.abs(a.numpy() - b).max()) for a, b in zip(expected, found, strict=True))
        )
    return worst


def rounding_error(net: nn.Module, path: Path, feeds: Sequence[Feed]) -> float:
    """The mean difference between torch and ONNX Runtime in the chance that a pixel is foliage."""
    network, errors = Network(path, threads=1), []
    for feed in feeds:
        with torch.no_grad():
            expected = net(**{name: torch.from_numpy(values) for name, values in feed.items()})[0]
        found = torch.from_numpy(network.run(**feed)[0])
        errors.append(float((expected[:, 0].sigmoid() - found[:, 0].sigmoid()).abs().mean()))
    return float(np.mean(errors))


def write_onnx(net: nn.Module, kind: Kind, path: Path) -> None:
    """In floats, for pictures of any size."""
    inputs = _inputs(kind, 2, 64, 96)
    outputs = ["fine", "coarse"] if kind == "leaves" else ["maps"]
    trace(net, inputs, outputs, path, {"image": {0: "n", 1: "height", 2: "width"}})


def export(net: nn.Module, kind: Kind, folder: Path, threshold: float, feeds: Sequence[Feed]) -> None:
    """`feeds` are typical inputs."""
    if not all(values.isfinite().all() for values in net.state_dict().values()):
        raise ChamberError("Training diverged. Run it again with a lower --rate and another --output.")
    folder.mkdir(parents=True, exist_ok=True)
    write_onnx(net, kind, folder / MODEL)
    if (error := parity_error(net, kind, folder / MODEL)) > TOLERANCE:
        raise ChamberError(
            f"The ONNX model differs from torch by {error:.2g}. Update torch and onnx, then run again."
        )
    quantise(folder / MODEL, feeds)
    if (rounding := rounding_error(net, folder / MODEL, feeds)) > ROUNDING:
        raise ChamberError(
            f"In 8 bits the masks are {rounding:.1%} off. Train for more --steps or at a lower --rate."
        )
    logging.getLogger(__name__).info(
        "ONNX Runtime agrees with torch to %.1g in floats, and in 8 bits to %.2f%% of the mask",
        error,
        100 * rounding,
    )
    np.savez(folder / STATE, **{name: values.numpy() for name, values in net.state_dict().items()})
    PlantManifest(kind=kind, files=file_checksums(folder, [MODEL, STATE]), threshold=threshold).write(folder)
