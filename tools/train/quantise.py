"""Store a plant network's inner layers in 8 bits, which nearly halves its running time."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

Feed = Mapping[str, NDArray[Any]]
INNER = ("/body/down", "/body/narrow", "/body/up", "/body/Add", "/body/Resize")
"""The first layers see faint differences of colour, and the last place edges, so those stay in floats."""


class _Feeds(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantise(path: Path, feeds: Iterable[Feed]) -> None:
    """In place. The range of each layer's values is taken from `feeds`."""
    nodes = [node.name for node in onnx.load(path).graph.node if node.name.startswith((*INNER, "/body/Relu"))]
    logging.disable(logging.WARNING)  # It advises a pre-processing that the export has already done.
    try:
        quantize_static(
            path,
            path,
            _Feeds(feeds),
            op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
            nodes_to_quantize=nodes,
            per_channel=True,
            # With all eight bits of the weights, sums overflow on x86 processors that lack VNNI.
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
    finally:
        logging.disable(logging.NOTSET)
