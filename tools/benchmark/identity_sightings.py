"""Sightings of simulated trays, taken from the true answers with a detector's errors added.

The photo, its rectification and the fingerprint are real. Finding trays, labels, lids and plants is not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.lens import Lens
from chamberctl.pipeline.fingerprint import fingerprint
from chamberctl.pipeline.identity import SeenTray
from chamberctl.pipeline.plant import Plant
from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.chamber_camera import Camera
from chamberctl.tools.synthetic.chamber_truth import Frame, TrueTray
from chamberctl.tools.synthetic.experiment import Experiment

_TRAY_ERROR, _CELL_ERROR = 0.015, 0.01
"""SD, in pitches, of the error in where a tray and each of its cells are found."""
_LABEL_MISSED, _PLANT_MISSED = 0.05, 0.02


@dataclass(frozen=True)
class Sighted:
    """One photo's trays as seen, beside what they truly are."""

    day: float
    seen: list[SeenTray]
    truth: tuple[TrueTray | None, ...]
    """For each seen tray; None where its grid lies on no true tray."""
    lost: tuple[TrueTray, ...] = ()
    """True trays that were not found."""


def sight(experiment: Experiment, days: Sequence[float]) -> list[Sighted]:
    """The rig is calibrated on the first photo, so a later bump or zoom shows in the plane."""
    frames = [render_frame(experiment, day) for day in days]
    geometry = _true_geometry(experiment, frames[0].camera)
    rng = np.random.default_rng(experiment.seed)
    return [
        Sighted(day, _seen(frame, geometry, rng), frame.trays)
        for day, frame in zip(days, frames, strict=True)
    ]


def _true_geometry(experiment: Experiment, camera: Camera) -> Geometry:
    lens = Lens(camera.size, (camera.focal_px, camera.focal_px), camera.centre, (camera.k1,))
    scale = experiment.pitch_px / experiment.pitch_mm
    to_plane = np.array([[scale, 0, camera.centre[0]], [0, scale, camera.centre[1]], [0, 0, 1]])
    homography = to_plane @ np.linalg.inv(camera.shelf_to_rays)
    return Geometry(camera.size, lens, camera.size, experiment.pitch_px, tuple(homography.ravel()))


def _seen(frame: Frame, geometry: Geometry, rng: np.random.Generator) -> list[SeenTray]:
    plane, pitch = geometry.rectify(frame.photo), geometry.pitch_px
    trays = []
    for tray in frame.trays:
        pots = tray.pots_as_seen
        centres = geometry.to_plane(tray.centres_as_seen)
        centres += pitch * (rng.normal(0, _TRAY_ERROR, 2) + rng.normal(0, _CELL_ERROR, centres.shape))
        plants = [
            None if rng.random() < _PLANT_MISSED else _plant(frame, pot.number, geometry) for pot in pots
        ]
        hidden = [pot.holds in ("covered", "label", "card") for pot in pots]
        cells = [divmod(index, centres.shape[1]) for index, pot in enumerate(pots) if pot.holds == "label"]
        read = bool(cells) and not tray.label_hidden and rng.random() >= _LABEL_MISSED
        look = fingerprint(plane, centres, pitch, plants, hidden)
        trays.append(SeenTray(centres, tray.label if read else None, cells[0] if read else None, look))
    return trays


def _plant(frame: Frame, number: int, geometry: Geometry) -> Plant | None:
    """The true mask, moved to its place in the plane; over one pot the rest of the warp is slight."""
    mask = (frame.foliage == number).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    if not width:
        return None
    half = np.array([width, height]) / 2
    left, top = np.rint(geometry.to_plane(np.array([x, y]) + half) - half).astype(int)
    return Plant((int(left), int(top)), mask[y : y + height, x : x + width], 1, 0.0)
