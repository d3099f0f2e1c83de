"""Write a torch module as an ONNX file."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn


def trace(
    net: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    free_axes: Mapping[str, dict[int, str]] | None = None,
) -> None:
    """Every input's first axis may vary in length, and so may `free_axes`."""
    axes = {name: {0: "n"} for name in (*inputs, *outputs)} | dict(free_axes or {})
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but takes one second where its successor takes twenty.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
