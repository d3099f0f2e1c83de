"""Store what a photo showed. It waits as the frame's next analysis until it is linked."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.files import write_durably
from chamberctl.daemon.store.times import now, stamp
from chamberctl.pipeline.sighting import Sighting, TraySighting
from chamberctl.pipeline.trait_registry import MEASURED_TRAITS


@dataclass(frozen=True)
class Analysis:
    sighting: Sighting
    calibration: int
    settings: Mapping[str, str]
    models: Mapping[str, str]
    preview: bytes
    preview_scale: float
    masks: bytes


@cache
def software() -> str:
    return version("chamberctl")


def add_analysis(chamber: Chamber, frame_id: int, analysis: Analysis) -> None:
    sighting, fit = analysis.sighting, analysis.sighting.card_fit
    day = chamber.value("SELECT day FROM frames WHERE id = ?", [frame_id])
    record = {
        "frame_id": frame_id,
        "created_at": stamp(now()),
        "software": software(),
        "calibration": analysis.calibration,
        "settings": json.dumps(analysis.settings),
        "models": json.dumps(analysis.models, sort_keys=True),
        "flags": " ".join(sighting.flags),
        "colour": sighting.colour and json.dumps(sighting.colour.to_dict()),
        "delta_e_before": fit and fit.delta_e_before,
        "delta_e_after": fit and fit.delta_e_after,
        "brightness": sighting.brightness,
        "sharpness": sighting.sharpness,
        "pitch_px": sighting.pitch_px,
        "preview": _keep_file(chamber, f"previews/{day}", analysis.preview, "jpg"),
        "preview_scale": analysis.preview_scale,
        "masks": _keep_file(chamber, f"masks/{day}", analysis.masks, "zip"),
    }
    with chamber.transaction():
        analysis_id = chamber.insert("analyses", record)
        for position, tray in enumerate(sighting.trays, 1):
            place = {"analysis_id": analysis_id, "position": position, "flags": " ".join(tray.flags)}
            _add_measurements(chamber, chamber.insert("tray_sightings", place | tray_record(tray)), tray)
        chamber.db.execute("UPDATE frames SET next_analysis_id = ? WHERE id = ?", [analysis_id, frame_id])


def tray_record(tray: TraySighting) -> dict[str, Any]:
    """What a tray is known again by. Centres are in photo pixels, which outlast a calibration."""
    return {
        "label": tray.seen.label,
        "label_cell": tray.seen.label_cell and json.dumps([int(index) for index in tray.seen.label_cell]),
        "centres": json.dumps(tray.photo_centres.round(2).tolist()),
        "fingerprint": tray.seen.fingerprint,
    }


def _keep_file(chamber: Chamber, folder: str, data: bytes, suffix: str) -> str:
    """Named by content, so that work repeated after a kill leaves no stray copy."""
    path = f"{folder}/{hashlib.sha256(data).hexdigest()[:20]}.{suffix}"
    write_durably(chamber.folder / path, data)
    return path


def _add_measurements(chamber: Chamber, tray_sighting_id: int, tray: TraySighting) -> None:
    in_photo = tray.photo_centres.reshape(-1, 2).round(1).tolist()
    on_plane = tray.seen.centres.reshape(-1, 2).round(2).tolist()
    for place, cell in enumerate(tray.cells):
        record = {
            "tray_sighting_id": tray_sighting_id,
            "place": place,
            "holds": cell.holds,
            "flags": " ".join(cell.flags),
            "x": in_photo[place][0],
            "y": in_photo[place][1],
            "plane_x": on_plane[place][0],
            "plane_y": on_plane[place][1],
            "mask_x": cell.plant and int(cell.plant.origin[0]),
            "mask_y": cell.plant and int(cell.plant.origin[1]),
            **{name: cell.traits.get(name) for name in MEASURED_TRAITS},
        }
        measurement_id = chamber.insert("measurements", record)
        for name, vector in cell.vectors.items():
            data = vector.astype("<f4").tobytes()
            chamber.insert("vectors", {"measurement_id": measurement_id, "name": name, "data": data})
