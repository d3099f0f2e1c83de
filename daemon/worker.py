"""See one stored photo. This is what runs in parallel, here or on a cluster; it writes nothing."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import cv2
import simplejpeg

from chamberctl.calibration.rig import Rig
from chamberctl.daemon.decode import BadPhoto, decode_lit, read_bytes
from chamberctl.daemon.store.analyses import Analysis
from chamberctl.daemon.store.calibrations import read_rig
from chamberctl.daemon.store.masks import pack_masks
from chamberctl.pipeline.accession import AccessionFeatures
from chamberctl.pipeline.overlay import shrink
from chamberctl.pipeline.see import Models, View, see, take_view
from chamberctl.pipeline.segment import Segmenter

PREVIEW_PX = 2048
"""About 100 pixels a pot in a full chamber, for 0.3 MB a photo."""


@dataclass(frozen=True)
class Recipe:
    """Which models to load, and how."""

    segmentation: Literal["network", "grabcut"] = "network"
    installed: Path | None = None
    accession: Path | None = None
    threads: int = 0
    """0 for all cores."""
    batch: str = ""
    """Differs from batch to batch, so that a long-lived worker notices newly installed models."""

    @property
    def settings(self) -> dict[str, str]:
        """Those that bear on the numbers."""
        return {"segmentation": self.segmentation}


@dataclass(frozen=True)
class Job:
    frame_id: int
    photo: Path
    calibration: int
    rig: Path
    recipe: Recipe


@lru_cache(maxsize=1)
def load_models(recipe: Recipe) -> Models:
    if recipe.threads:
        cv2.setNumThreads(recipe.threads)
    accession = AccessionFeatures(recipe.accession, recipe.threads) if recipe.accession else None
    return Models(Segmenter(recipe.segmentation, recipe.installed, recipe.threads), accession)


def analyse_photo(job: Job) -> Analysis:
    rig, models = read_rig(job.rig), load_models(job.recipe)
    view = _view(job.photo, rig)
    sighting = see(view, rig, models)
    preview, scale = shrink(view.plane, PREVIEW_PX)
    masks = {
        (position, place): cell.plant.leaves
        for position, tray in enumerate(sighting.trays, 1)
        for place, cell in enumerate(tray.cells)
        if cell.plant
    }
    return Analysis(
        sighting,
        job.calibration,
        job.recipe.settings,
        models.checksums,
        simplejpeg.encode_jpeg(preview, quality=85, colorsubsampling="420"),
        scale,
        pack_masks(masks),
    )


def _view(path: Path, rig: Rig) -> View:
    try:
        photo = decode_lit(read_bytes(path))
    except FileNotFoundError:
        raise BadPhoto("missing from the chamber folder; ingest a copy to put it back") from None
    (height, width), expected = photo.shape[:2], rig.geometry.photo_size
    if (width, height) != expected:
        raise BadPhoto(
            f"the wrong size: {width}x{height}, where the calibration is for {expected[0]}x{expected[1]}"
        )
    return take_view(photo, rig)
