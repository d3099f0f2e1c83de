"""An accession model: a folder with two networks and a manifest.

The paper is Taghavi Namin et al. 2018.

`features.onnx` takes `views` (n, size, size, 4) uint8 and `sides` (n,), and gives `features` (n, d).

`sequence.onnx` advances n plants by one day. It takes `features`, `age` (days after sowing, or NaN), `gap`
(days since the last step) and `state` (zeros at first), and gives probabilities, novelty and the new state.
"""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import MANIFEST, SHIPPED, Manifest
from chamberctl.models.runtime import Network

FEATURES = "features.onnx"
SEQUENCE = "sequence.onnx"
INPUTS = {FEATURES: ("views", "sides"), SEQUENCE: ("features", "age", "gap", "state")}
DEMO_MODEL = SHIPPED / "demo-accession"
"""For simulated lines. Only the demo installs it."""
NOVEL = 1.0
"""Novelty is scaled so that a plant above this is unlike anything in training."""

Floats = NDArray[np.float32]
Framing = Literal["plant", "pot"]
"""'plant' zooms in until the rosette fills the view; 'pot' shows one pot pitch, as in the paper."""
Unit = Literal["mm", "pitch"]


class AccessionManifest(Manifest):
    kind: Literal["accession"]
    format: Literal[1]
    target: str
    """The column of the plant sheet that the classes are values of."""
    classes: Annotated[tuple[str, ...], Field(min_length=2)]
    recipe: str
    backbone: str
    framing: Framing
    input_px: Annotated[int, Field(ge=32, le=1024)]
    unit: Unit
    """Of `sides`: millimetres, or pot pitches where the training photos had no scale."""
    px_per_unit: Annotated[float, Field(gt=0)]
    """The resolution of the training pictures."""
    feature_size: Annotated[int, Field(ge=1, le=65_536)]
    state_size: Annotated[int, Field(ge=1, le=65_536)]
    scores: dict[str, float]


class Step(NamedTuple):
    probabilities: Floats
    novelty: Floats
    state: Floats


def open_network(folder: Path, manifest: AccessionManifest, name: str, threads: int) -> Network:
    if name not in manifest.files:
        raise ChamberError(f"{folder / MANIFEST} does not list {name}. Train the model again.")
    network = Network(folder / name, threads)
    if not set(network.inputs) <= set(INPUTS[name]):
        raise ChamberError(f"{folder / name} is not part of an accession model. Train the model again.")
    return network


def run_network(network: Network, **inputs: NDArray[np.generic]) -> list[Floats]:
    """An exported graph drops the inputs that its recipe has no use for."""
    return network.run(**{name: inputs[name] for name in network.inputs})


class SequenceModel:
    def __init__(self, folder: Path) -> None:
        self.manifest = AccessionManifest.read(folder)
        self._network = open_network(folder, self.manifest, SEQUENCE, threads=1)

    def step(self, features: Floats, age: Floats, gap: Floats, state: Floats) -> Step:
        return Step(*run_network(self._network, features=features, age=age, gap=gap, state=state))
