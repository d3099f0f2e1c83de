"""Compute from stored photos the CNN features that their analyses lack."""

import logging
import sqlite3
from collections.abc import Sequence

import numpy as np

from chamberctl.daemon.store.calibrations import stored_rig
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.masks import read_masks
from chamberctl.daemon.store.replay import corrected_plane
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.accession import AccessionFeatures
from chamberctl.pipeline.plant import Plant

log = logging.getLogger(__name__)


def lacking_vectors(chamber: Chamber, analysis_id: int, name: str) -> list[sqlite3.Row]:
    return chamber.rows(
        "SELECT m.id, m.plane_x, m.plane_y "
        "FROM tray_sightings s JOIN measurements m ON m.tray_sighting_id = s.id "
        "WHERE s.analysis_id = ? AND m.holds = 'plant' "
        "AND NOT EXISTS (SELECT 1 FROM vectors WHERE measurement_id = m.id AND name = ?)",
        [analysis_id, name],
    )


def stored_plants(chamber: Chamber, analysis_id: int, measurement_ids: Sequence[int]) -> list[Plant]:
    """The masks of these measurements, placed on the tray plane."""
    masks = read_masks(
        chamber.folder / chamber.value("SELECT masks FROM analyses WHERE id = ?", [analysis_id])
    )
    rows = chamber.rows(
        "SELECT m.id, s.position, m.place, m.mask_x, m.mask_y, m.leaf_count, m.leaf_count_sd "
        "FROM tray_sightings s JOIN measurements m ON m.tray_sighting_id = s.id "
        "WHERE s.analysis_id = ? AND m.holds = 'plant'",
        [analysis_id],
    )
    plants = {
        id_: Plant((x, y), masks[position, place], count or 0, spread or 0.0)
        for id_, position, place, x, y, count, spread in rows
    }
    return [plants[id_] for id_ in measurement_ids]


def fill_vectors(chamber: Chamber, analysis_id: int, model: AccessionFeatures) -> None:
    lacking = lacking_vectors(chamber, analysis_id, model.name)
    if not lacking:
        return
    ((version, pitch_px),) = chamber.rows(
        "SELECT calibration, pitch_px FROM analyses WHERE id = ?", [analysis_id]
    )
    ids = [row["id"] for row in lacking]
    try:
        plane, plants = corrected_plane(chamber, analysis_id), stored_plants(chamber, analysis_id, ids)
    except (ChamberError, FileNotFoundError) as error:
        log.warning("A photo gets no predictions until it is put back: %s", error)
        return
    centres = np.array([(row["plane_x"], row["plane_y"]) for row in lacking])
    pitch_mm = stored_rig(chamber, version).pitch_mm
    features = model.features(plane, centres, pitch_px, plants, pitch_mm / pitch_px if pitch_mm else None)
    with chamber.transaction():
        chamber.connection.executemany(
            "INSERT OR IGNORE INTO vectors (measurement_id, name, data) VALUES (?, ?, ?)",
            [(id_, model.name, row.astype("<f4").tobytes()) for id_, row in zip(ids, features, strict=True)],
        )
