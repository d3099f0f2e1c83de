"""Run an ONNX model on the CPU."""

import os
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from chamberctl.models.errors import ChamberError


class Network:
    """One ONNX file. `threads=0` uses every core. Several threads may call `run` at once."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        # onnxruntime reads this as it is imported, and otherwise reports usage to its makers.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from onnxruntime.capi import onnxruntime_pybind11_state as faults

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Spinning between runs would take a core from the NumPy work that lies between them.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Inputs vary in size, and a pattern is kept for each size.
        options.enable_mem_pattern = False
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except (
            faults.Fail,
            faults.InvalidProtobuf,
            faults.InvalidGraph,
            faults.InvalidArgument,
            faults.NoSuchFile,
        ) as error:
            raise ChamberError(
                f"{path} is not a usable ONNX model ({error}). Train or install it again."
            ) from error

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(node.name for node in self._session.get_inputs())

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """Every output, in the model's order."""
        outputs: list[NDArray[Any]] = self._session.run(None, inputs)
        return outputs
