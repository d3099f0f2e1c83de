"""A stored frame's overlay, from its preview and masks."""

import numpy as np
import simplejpeg

from chamberctl.daemon.store.calibrations import stored_rig
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.masks import read_masks
from chamberctl.pipeline.overlay import DrawnTray, caption, draw_overlay
from chamberctl.pipeline.plant import Plant


def overview_jpeg(chamber: Chamber, frame_id: int) -> bytes:
    """Each tray with its position and name, each cell with its name and leaf count, each leaf outlined."""
    (analysis,) = chamber.rows(
        "SELECT a.* FROM frames f JOIN analyses a ON a.id = f.analysis_id WHERE f.id = ?", [frame_id]
    )
    shape = stored_rig(chamber, analysis["calibration"]).shape
    masks = read_masks(chamber.folder / analysis["masks"])
    trays = []
    for tray in chamber.rows("SELECT * FROM tray_observations WHERE frame_id = ?", [frame_id]):
        cells = chamber.rows(
            "SELECT m.*, l.cell FROM measurements m JOIN links l ON l.measurement_id = m.id "
            "WHERE m.tray_sighting_id = ? ORDER BY m.place",
            [tray["tray_sighting_id"]],
        )
        plants = [
            Plant((cell["mask_x"], cell["mask_y"]), masks[tray["position"], cell["place"]], 0, 0.0)
            if cell["holds"] == "plant"
            else None
            for cell in cells
        ]
        trays.append(
            DrawnTray(
                f"{tray['position']}: {tray['tray'] or 'unassigned'}",
                np.array([(cell["plane_x"], cell["plane_y"]) for cell in cells]).reshape(*shape, 2),
                [caption(cell["cell"], cell["holds"], cell["leaf_count"]) for cell in cells],
                plants,
                in_doubt=tray["tray"] is None,
            )
        )
    preview = simplejpeg.decode_jpeg((chamber.folder / analysis["preview"]).read_bytes())
    overlay = draw_overlay(preview, analysis["preview_scale"], analysis["pitch_px"], trays)
    jpeg: bytes = simplejpeg.encode_jpeg(overlay, quality=75, colorsubsampling="420")
    return jpeg
