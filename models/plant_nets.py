"""The two plant networks: where they are kept and what they take and give.

Both take `image` (n, height, width, 3) uint8 RGB and `level` (n,), from `exposure_level`.

`segment` sees trays at FINDER_PITCH_PX a pot. At half that resolution it gives `maps`: foliage, stem and
stalk logits, then the (x, y) step from each pixel to its own plant's stem.

`leaves` sees one plant close up and is told its `stem` (n, 2). It gives `fine`, the logits of that plant's
mask and of its leaves' centres, and at half resolution `coarse`: the (x, y) step from each pixel to its
leaf's centre, the logits of other plants' foliage and of borders between leaves, and the logarithm of a
density that sums to one over each leaf.

Steps are in units of STEP_PX input pixels.
"""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import MANIFEST, SHIPPED, Manifest
from chamberctl.models.runtime import Network

Kind = Literal["segment", "leaves"]
MODEL = "model.onnx"
STATE = "state.npz"
"""The same weights in the form that fine-tuning starts from."""
FINDER_PITCH_PX = 96
"""The least at which a pair of cotyledons still covers a few pixels."""
STEP_PX = 8.0
DARKEST_LEVEL = 12.0
"""Anything darker is noise, and is not stretched further."""


class PlantManifest(Manifest):
    kind: Kind
    threshold: float = Field(gt=0, lt=1)
    """The least height of a peak that counts as a stem, or as a leaf."""
    count_gain: float = Field(default=1.0, gt=0.5, lt=2)
    """Counts are scaled by this, since people find a few tiny or hidden leaves that the network does not."""


def exposure_level(image: NDArray[np.uint8]) -> float:
    """The brightness by which a picture is divided. Black padding is left out."""
    step = max(min(image.shape[:2]) // 32, 1)
    sample = image[::step, ::step].astype(np.float32)
    brightness = np.maximum(np.maximum(sample[..., 0], sample[..., 1]), sample[..., 2])
    lit = brightness[brightness > 0]
    return max(float(lit.mean() + lit.std()), DARKEST_LEVEL) if lit.size else DARKEST_LEVEL


def model_folder(kind: Kind, installed: Path | None = None) -> Path:
    """`installed/<kind>` if there is one, else the shipped model."""
    return installed / kind if installed and (installed / kind).is_dir() else SHIPPED / kind


def load(folder: Path, threads: int = 0) -> tuple[PlantManifest, Network]:
    """Check a plant model's folder and open it. It installs under the name `manifest.kind`."""
    manifest = PlantManifest.read(folder)
    if MODEL not in manifest.files:
        raise ChamberError(f"{folder / MANIFEST} does not list {MODEL}. Train the model again.")
    network = Network(folder / MODEL, threads)
    if network.inputs != ("image", "level", "stem")[: 3 if manifest.kind == "leaves" else 2]:
        raise ChamberError(f"{folder / MODEL} is not a {manifest.kind} model. Train it again.")
    return manifest, network
