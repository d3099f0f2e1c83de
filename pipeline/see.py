"""From a photo and its calibration to a sighting. Stateless, so photos can be seen in any order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.card import Card, find_card
from chamberctl.calibration.colour import ColourFit, fit_colour
from chamberctl.calibration.covers import find_lids
from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.labels import TrayLabel, read_tray_labels
from chamberctl.calibration.rig import Rig
from chamberctl.calibration.tray_pose import TrayPose
from chamberctl.calibration.trays import locate_trays
from chamberctl.pipeline.accession import AccessionFeatures
from chamberctl.pipeline.fingerprint import fingerprint
from chamberctl.pipeline.identity_types import SeenTray
from chamberctl.pipeline.plant import Plant
from chamberctl.pipeline.quality import picture_quality
from chamberctl.pipeline.segment import Segmenter
from chamberctl.pipeline.sighting import CellSighting, Holds, Sighting, TraySighting
from chamberctl.pipeline.traits import measure

SCALE_TOLERANCE = 0.03
"""The pitch measured on unmoved trays varies by about 1% as plants hide the pots."""
GOOD_DELTA_E = 8.0
"""Fits to real cards leave errors of 3 to 7, so a photo within this needed no correction."""
EDGE_PX = 2
"""Foliage this close to the photo's edge probably goes on beyond it."""


@dataclass(frozen=True)
class Models:
    segmenter: Segmenter
    accession: AccessionFeatures | None = None

    @property
    def checksums(self) -> dict[str, str]:
        accession = {"accession": self.accession.checksum} if self.accession else {}
        return self.segmenter.checksums | accession


@dataclass(frozen=True)
class View:
    """All that is needed of a photo, so that the photo's memory can be freed."""

    plane: Image
    card: Card | None
    card_fit: ColourFit | None


def take_view(photo: Image, rig: Rig) -> View:
    card = find_card(photo, near=rig.card)
    return View(rig.geometry.rectify(photo), card, fit_colour(photo, card) if card else None)


def see(view: View, rig: Rig, models: Models, poses: Sequence[TrayPose] | None = None) -> Sighting:
    """Find and measure every plant. The view's plane is colour-corrected in place.

    `poses` says where the trays are, when that is already known.
    """
    plane, geometry = view.plane, rig.geometry
    if poses is None:
        poses = locate_trays(plane, geometry, rig.shape, rig.trays)
    pitch_px = _pitch(poses, geometry)
    centres = np.array([pose.centres for pose in poses]).reshape(-1, 2)
    brightness, sharpness = picture_quality(plane, [pose.centres for pose in rig.trays], geometry.pitch_px)
    labels = read_tray_labels(plane, [pose.centres for pose in poses], pitch_px)
    covers = _covers(view, rig, centres, labels, pitch_px)

    colour = view.card_fit or rig.colour
    if colour:
        colour.apply(plane, in_place=True)
    pots = [index for index, cover in enumerate(covers) if cover is None]
    measured = iter(_measure_pots(plane, centres[pots], pitch_px, rig, models))
    cells = [CellSighting(cover) if cover else next(measured) for cover in covers]

    size = rig.shape[0] * rig.shape[1]
    trays = tuple(
        _tray(plane, geometry, pose, label, cells[index * size : (index + 1) * size], pitch_px)
        for index, (pose, label) in enumerate(zip(poses, labels, strict=True))
    )
    flags = {
        "no_card": view.card_fit is None,
        "colour_uncorrected": colour is None or (colour.is_identity and colour.delta_e_before > GOOD_DELTA_E),
        "scale_changed": pitch_px != geometry.pitch_px,
        "no_trays": not trays,
    }
    raised = tuple(flag for flag, holds in flags.items() if holds)
    return Sighting(trays, view.card, view.card_fit, colour, pitch_px, brightness, sharpness, raised)


def _pitch(poses: Sequence[TrayPose], geometry: Geometry) -> float:
    """The calibrated pitch, unless the trays clearly have another. Millimetres follow it."""
    measured = float(np.median([pose.pitch_px for pose in poses])) if poses else geometry.pitch_px
    return measured if abs(measured / geometry.pitch_px - 1) > SCALE_TOLERANCE else geometry.pitch_px


def _covers(
    view: View, rig: Rig, centres: Points, labels: Sequence[TrayLabel | None], pitch_px: float
) -> list[Holds | None]:
    """What hides each cell, or None where a plant could be seen."""
    if not len(centres):
        return []
    covers: list[Holds | None] = [
        "covered" if lid else None for lid in find_lids(view.plane, centres, pitch_px)
    ]
    rows, columns = rig.shape
    for tray, label in enumerate(labels):
        if label and label.cell:
            covers[(tray * rows + label.cell[0]) * columns + label.cell[1]] = "label"
    if view.card:
        outline = rig.geometry.to_plane(view.card.corners).astype(np.float32)
        for index, centre in enumerate(centres):
            if cv2.pointPolygonTest(outline, centre.tolist(), measureDist=False) >= 0:
                covers[index] = "card"
    return covers


def _measure_pots(
    plane: Image, centres: Points, pitch_px: float, rig: Rig, models: Models
) -> list[CellSighting]:
    if not len(centres):
        return []
    mm_per_px = rig.pitch_mm / pitch_px if rig.pitch_mm else None
    plants = models.segmenter.pots(plane, centres, pitch_px)
    cells = _describe_all(plane, plants, mm_per_px, rig.geometry)
    if not models.accession:
        return cells
    features = models.accession.features(plane, centres, pitch_px, plants, mm_per_px)
    return [
        replace(cell, vectors={**cell.vectors, models.accession.name: row}) if cell.plant else cell
        for cell, row in zip(cells, features, strict=True)
    ]


def _describe_all(
    plane: Image, plants: Sequence[Plant | None], mm_per_px: float | None, geometry: Geometry
) -> list[CellSighting]:
    def describe(plant: Plant | None) -> CellSighting:
        if plant is None:
            return CellSighting("empty")
        traits, fourier = measure(plane, plant, mm_per_px)
        flags = plant.flags + (("clipped",) if _is_clipped(plant, geometry) else ())
        return CellSighting("plant", plant, traits, {} if fourier is None else {"fourier": fourier}, flags)

    with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
        return list(pool.map(describe, plants))


def _is_clipped(plant: Plant, geometry: Geometry) -> bool:
    hull = plant.hull.astype(np.float64)
    return any(
        bool((points < EDGE_PX).any() or (points > np.subtract(size, 1 + EDGE_PX)).any())
        for points, size in ((hull, geometry.plane_size), (geometry.to_photo(hull), geometry.photo_size))
    )


def _tray(
    plane: Image,
    geometry: Geometry,
    pose: TrayPose,
    label: TrayLabel | None,
    cells: Sequence[CellSighting],
    pitch_px: float,
) -> TraySighting:
    hidden = [cell.holds not in ("plant", "empty") for cell in cells]
    look = fingerprint(plane, pose.centres, pitch_px, [cell.plant for cell in cells], hidden)
    seen = SeenTray(pose.centres, label.text if label else None, label.cell if label else None, look)
    flags = ("grid_doubtful",) if pose.doubtful else ("grid_assumed",) if pose.assumed else ()
    return TraySighting(seen, geometry.to_photo(pose.centres), tuple(cells), flags)
