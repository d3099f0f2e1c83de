"""Where each layout puts a picture, and what it writes beside it."""

import json
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

import cv2
import numpy as np
import PIL.Image
import simplejpeg
from numpy.typing import NDArray

from chamberctl.daemon.dataset.crops import Crop
from chamberctl.daemon.dataset.request import Layout
from chamberctl.daemon.export.cells import csv_bytes

METADATA = "metadata.csv"
COCO_HEAD = {
    "info": {"description": "Model-labelled leaves, exported by chamberctl"},
    "categories": [{"id": 1, "name": "leaf", "supercategory": "plant"}],
}
_PALETTE = bytes(3) + np.random.default_rng(0).integers(60, 256, 255 * 3, np.uint8).tobytes()
"""CVPPP labels are palette images, so that a viewer shows the leaves."""

Record = dict[str, object]


def folder_name(text: str) -> str:
    """Users' text as one harmless path component. `urllib.parse.unquote` gives it back."""
    return quote(text, safe=" +").replace(".", "%2E")


def run_lengths(mask: NDArray[np.bool_]) -> list[int]:
    """COCO's uncompressed RLE: column by column, starting with the background."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return [int(length) for length in np.diff(changes, prepend=0, append=mask.size)]


class SplitWriter:
    """One split's folder, or the whole of the paper's layout. Nothing but COCO's list of images piles up."""

    def __init__(self, folder: Path, layout: Layout, files: ExitStack) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._layout, self._files = folder, layout, files
        self._streams: dict[str, BinaryIO] = {}
        self._pictures = self._leaves = 0
        self._coco_images: list[Record] = []

    def add(self, crop: Crop, record: Record, local_time: datetime) -> None:
        self._pictures += 1
        names = self._paper(crop, record, local_time) if self._layout == "paper" else self._pair(crop)
        row = names | record
        if self._pictures == 1:
            self._append(METADATA, csv_bytes([row]))
        self._append(METADATA, csv_bytes([[None if value is None else str(value) for value in row.values()]]))
        if self._layout == "cvppp":
            self._append(
                "Leaf_counts.csv",
                csv_bytes([[str(names["file_name"]), str(len(np.unique(crop.leaves)) - 1)]]),
            )
        elif self._layout == "coco":
            self._coco(crop, names["file_name"])

    def finish(self) -> None:
        if self._layout == "coco":
            self._append("annotations.json", f'], "images": {json.dumps(self._coco_images)}}}\n'.encode())

    def _append(self, name: str, data: bytes) -> None:
        if name not in self._streams:
            self._streams[name] = self._files.enter_context((self._folder / name).open("wb"))
        self._streams[name].write(data)

    def _pair(self, crop: Crop) -> Record:
        picture, mask = (f"plant{self._pictures:06d}_{kind}.png" for kind in ("rgb", "label"))
        (self._folder / picture).write_bytes(cv2.imencode(".png", crop.image[..., ::-1])[1])
        labels = PIL.Image.fromarray(crop.leaves)
        if self._layout == "cvppp":
            labels.putpalette(_PALETTE)
        labels.save(self._folder / mask, compress_level=1)
        return {"file_name": picture, "mask_file_name": mask}

    def _paper(self, crop: Crop, record: Record, local_time: datetime) -> Record:
        plant = folder_name(str(record["plant"]).replace("/", "-"))
        name = (
            f"{folder_name(str(record['accession']))}/{plant}/{plant}_{local_time:%Y_%m_%d_%H_%M_%S}_00.jpg"
        )
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self._folder / name).open("xb") as file:
            file.write(simplejpeg.encode_jpeg(crop.image, quality=95, colorsubsampling="444"))
        return {"file_name": name}

    def _coco(self, crop: Crop, name: object) -> None:
        size = len(crop.leaves)
        if not self._coco_images:
            self._append("annotations.json", f'{json.dumps(COCO_HEAD)[:-1]}, "annotations": ['.encode())
        self._coco_images.append({"id": self._pictures, "file_name": name, "width": size, "height": size})
        for leaf in np.setdiff1d(crop.leaves, 0):
            mask = crop.leaves == leaf
            self._leaves += 1
            annotation = {
                "id": self._leaves,
                "image_id": self._pictures,
                "category_id": 1,
                "segmentation": {"size": [size, size], "counts": run_lengths(mask)},
                "area": int(mask.sum()),
                "bbox": cv2.boundingRect(mask.astype(np.uint8)),
                "iscrowd": 0,
            }
            self._append("annotations.json", f"{',' * (self._leaves > 1)}\n{json.dumps(annotation)}".encode())
