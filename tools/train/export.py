"""Write a trained plant network as a model folder, checked against torch."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import file_checksums
from chamberctl.models.plant_nets import MODEL, STATE, Kind, PlantManifest
from chamberctl.models.runtime import Network

TOLERANCE = 2e-3
"""On logits of up to about 20. Folding the batch norms changes the rounding."""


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


def export(net: nn.Module, kind: Kind, folder: Path, threshold: float) -> None:
    if not all(values.isfinite().all() for values in net.state_dict().values()):
        raise ChamberError("Training diverged. Run it again with a lower --rate and another --output.")
    folder.mkdir(parents=True, exist_ok=True)
    inputs = _inputs(kind, 2, 64, 96)
    axes = {name: {0: "n"} for name in inputs} | {"image": {0: "n", 1: "height", 2: "width"}}
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but takes one second where its successor takes twenty.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net.eval(),
            tuple(inputs.values()),
            folder / MODEL,
            input_names=list(inputs),
            output_names=["fine", "coarse"] if kind == "leaves" else ["maps"],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    if (error := parity_error(net, kind, folder / MODEL)) > TOLERANCE:
        raise ChamberError(
            f"The ONNX model differs from torch by {error:.2g}. Update torch and onnx, then run again."
        )
    logging.getLogger(__name__).info("ONNX Runtime agrees with torch to %.1g", error)
    np.savez(folder / STATE, **{name: values.numpy() for name, values in net.state_dict().items()})
    PlantManifest(kind=kind, files=file_checksums(folder, [MODEL, STATE]), threshold=threshold).write(folder)
