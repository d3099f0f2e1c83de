"""Folders of labelled plant pictures in the CVPPP layout: NAME_rgb.png beside NAME_label.png.

`chamberctl export-dataset` names its files so too.
Synthetic folders add NAME_scene.npz, which knows the neighbours, the stalks and soft edges.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from chamberctl.models.errors import ChamberError
from chamberctl.tools.synthetic.scene import Scene, close_up, tray_view

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
TRAY_PREFIX = "synthetic-tray"
"""Names the scenes that are already at the scale at which plants are looked for."""


@dataclass(frozen=True)
class Labelled:
    picture: Path
    label: Path

    @property
    def extras(self) -> Path:
        return _beside(self.picture, "_scene.npz")


def _beside(picture: Path, ending: str) -> Path:
    return picture.with_name(picture.stem.removesuffix("_rgb") + ending)


def list_pictures(folder: Path, part: str = "train") -> list[Labelled]:
    """The labelled pictures of a folder; of a dataset in parts, only those of `part`."""
    if (folder / "train").is_dir():
        folder /= part
    pictures = sorted(path for path in folder.rglob("[!.]*_rgb.*") if path.suffix.lower() in PICTURE_SUFFIXES)
    found = [Labelled(picture, _beside(picture, "_label.png")) for picture in pictures]
    if not found:
        raise ChamberError(f"{folder} holds no NAME_rgb.png. Give a CVPPP-layout or export-dataset folder.")
    for each in found:
        if not each.label.is_file():
            raise ChamberError(f"{each.label} is missing. Label {each.picture.name}, or move it away.")
    return found


def read_labels(path: Path) -> NDArray[np.uint8]:
    """Leaves numbered 1..n, from palette indices, grey levels or one colour a leaf on black."""
    with Image.open(path) as file:
        values = np.array(file.convert("RGB") if file.mode in ("RGBA", "LA") else file).astype(np.int64)
    if values.ndim == 3:
        values = values @ (1 << 16, 1 << 8, 1)
    kinds = np.union1d(values, 0)
    if len(kinds) > 255:
        raise ChamberError(
            f"{path} has {len(kinds)} colours. Save it with one flat colour a leaf, unsmoothed."
        )
    return np.searchsorted(kinds, values).astype(np.uint8)


def read_scene(labelled: Labelled) -> Scene:
    picture = labelled.picture
    try:
        with Image.open(picture) as file:
            image = np.array(file.convert("RGB"))
        leaves = read_labels(labelled.label)
    except OSError as error:
        raise ChamberError(
            f"{picture} or its label cannot be read ({error}). Replace or remove it."
        ) from error
    if leaves.shape != image.shape[:2]:
        raise ChamberError(f"{picture} and its label differ in size. Save both at the same size.")
    if labelled.extras.is_file():
        with np.load(labelled.extras) as known:
            return Scene(image, leaves, known["cover"], known["owners"], known["stems"])
    owners = (leaves > 0).astype(np.uint8)
    return Scene(image, leaves, 255 * owners, owners, _stem(leaves))


def _stem(leaves: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Where the leaves meet: the median of each leaf's point nearest the rosette's middle."""
    points = np.argwhere(leaves)[:, ::-1].astype(np.float32)
    if not len(points):
        return np.zeros((0, 3), np.float32)
    each = [points[leaves[leaves > 0] == leaf] for leaf in range(1, int(leaves.max()) + 1)]
    stem = points.mean(axis=0)
    for _ in range(3):
        stem = np.median([leaf[np.linalg.norm(leaf - stem, axis=1).argmin()] for leaf in each], axis=0)
    return np.array([[*stem, max(np.linalg.norm(points - stem, axis=1).max(), 1)]], np.float32)


def write_scene(folder: Path, name: str, scene: Scene) -> None:
    """The picture is written last, so that an interrupted folder holds only whole scenes."""
    np.savez_compressed(
        folder / f"{name}_scene.npz", cover=scene.cover, owners=scene.owners, stems=scene.stems
    )
    (folder / f"{name}_label.png").write_bytes(cv2.imencode(".png", scene.leaves)[1])
    partial = folder / f".{name}.partial"
    partial.write_bytes(cv2.imencode(".png", scene.image[..., ::-1])[1])
    partial.replace(folder / f"{name}_rgb.png")


def synthesize(folder: Path, count: int, seed: int, trays: bool = False) -> None:
    """Write `count` random scenes, skipping those already there."""
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        name = f"{TRAY_PREFIX if trays else 'synthetic-plant'}{seed}-{index:06d}"
        if not (folder / f"{name}_rgb.png").is_file():
            rng = np.random.default_rng([seed, index, trays])
            write_scene(folder, name, tray_view(rng) if trays else close_up(rng))
