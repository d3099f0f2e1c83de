"""The CNN half of an accession model: one vector for each plant of one photo."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.models.accession import FEATURES, AccessionManifest, Floats, open_network, run_network
from chamberctl.pipeline.accession_view import plant_view
from chamberctl.pipeline.plant import Plant

BATCH = 16
"""Larger batches are no faster and take more memory."""


def vector_name(manifest: AccessionManifest) -> str:
    """The key in the store. It holds the checksum, so another model's vectors are never mixed in."""
    return f"cnn-{manifest.checksum[:16]}"


class AccessionFeatures:
    def __init__(self, folder: Path, threads: int = 0) -> None:
        self.manifest = AccessionManifest.read(folder)
        self.checksum, self.name = self.manifest.checksum, vector_name(self.manifest)
        self._network = open_network(folder, self.manifest, FEATURES, threads)

    def features(
        self,
        plane: Image,
        centres: Points,
        pitch_px: float,
        plants: Sequence[Plant | None],
        mm_per_px: float | None,
    ) -> Floats:
        """A row a pot: NaN without a plant, or without the millimetres that the model was trained on."""
        manifest = self.manifest
        rows = np.full((len(plants), manifest.feature_size), np.nan, np.float32)
        units_per_px = mm_per_px if manifest.unit == "mm" else 1 / pitch_px
        if units_per_px is None:
            return rows
        present = [(index, plant) for index, plant in enumerate(plants) if plant and plant.leaves.any()]
        for start in range(0, len(present), BATCH):
            batch = present[start : start + BATCH]
            seen = [
                plant_view(plane, plant, tuple(centres[index]), pitch_px, manifest.framing, manifest.input_px)
                for index, plant in batch
            ]
            views = np.stack([view for view, _ in seen])
            sides = np.array([side * units_per_px for _, side in seen], np.float32)
            (rows[[index for index, _ in batch]],) = run_network(self._network, views=views, sides=sides)
        return rows
