"""Find out, before it is installed, whether an accession model runs and suits the chamber."""

import logging
from pathlib import Path

import numpy as np

from chamberctl.daemon.store.calibrations import calibration
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.models.accession import AccessionManifest, SequenceModel
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.accession import AccessionFeatures
from chamberctl.pipeline.plant import Plant

log = logging.getLogger(__name__)

RESOLUTION_TOLERANCE = 1.5
"""Beyond this factor, leaves look blurred or sharp enough to count as novel."""
TRIAL_PLANTS = 3
TRIAL_PX = 64


def check_runs(folder: Path) -> None:
    """Two days of a few made-up plants must give what the manifest promises."""
    encoder, model = AccessionFeatures(folder), SequenceModel(folder)
    manifest = model.manifest
    plane = np.random.default_rng(0).integers(256, size=(TRIAL_PX, TRIAL_PX, 3), dtype=np.uint8)
    plants = [Plant((0, 0), np.ones((TRIAL_PX, TRIAL_PX), np.uint8), 1, 0.0)] * TRIAL_PLANTS
    state = np.zeros((TRIAL_PLANTS, manifest.state_size), np.float32)
    try:
        features = encoder.features(plane, np.full((TRIAL_PLANTS, 2), TRIAL_PX / 2), TRIAL_PX, plants, 0.5)
        for gap, age in enumerate((np.nan, 20)):
            ages, gaps = (np.full(TRIAL_PLANTS, days, np.float32) for days in (age, gap))
            probabilities, novelty, state = model.step(features, ages, gaps, state)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise ChamberError(f"The model does not run ({error}). Train it again.") from error
    shapes = [(TRIAL_PLANTS, len(manifest.classes)), (TRIAL_PLANTS,), (TRIAL_PLANTS, manifest.state_size)]
    if not (
        [probabilities.shape, novelty.shape, state.shape] == shapes
        and np.allclose(probabilities.sum(1), 1, atol=1e-3)
        and np.isfinite(novelty).all()
    ):
        raise ChamberError("The model's output is not what its manifest describes. Train it again.")


def check_suits(chamber: Chamber, manifest: AccessionManifest) -> None:
    if (rig := calibration(chamber)) is not None:
        if manifest.unit == "pitch":
            resolution = rig.geometry.pitch_px
        elif rig.mm_per_px is None:
            raise ChamberError(
                "The model measures plants in millimetres, and this chamber has no scale. "
                "Calibrate again with the pot pitch (see `chamberctl calibrate --help`), then reprocess."
            )
        else:
            resolution = 1 / rig.mm_per_px
        ratio = resolution / manifest.px_per_unit
        if max(ratio, 1 / ratio) > RESOLUTION_TOLERANCE:
            log.warning("This camera has %.1f times the resolution of the model's training photos.", ratio)
    listed = chamber.rows(
        "SELECT DISTINCT iif(:target = 'accession', accession, "
        "(SELECT value FROM json_each(extra) WHERE key = :target)) FROM sheet",
        {"target": manifest.target},
    )
    if unknown := sorted(str(name) for (name,) in listed if name and name not in manifest.classes):
        log.warning("The model does not know, and so never calls mislabelled: %s.", ", ".join(unknown))
