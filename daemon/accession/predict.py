"""Class probabilities for every plant of a frame: one step of the sequence model from the day before.

Every photo of a day starts from the same state, that of the previous day's photo nearest noon. So the model
sees one frame a day, as it did in training, and a frame costs the same however many came before it.
"""

import json
import sqlite3
from datetime import date, datetime
from functools import lru_cache

import numpy as np

from chamberctl.daemon.accession.installed import accession_folder
from chamberctl.daemon.accession.vectors import fill_vectors, lacking_vectors
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.daily import noon
from chamberctl.models.accession import NOVEL, Floats, SequenceModel
from chamberctl.pipeline.accession import AccessionFeatures, vector_name

sequence_model = lru_cache(maxsize=1)(SequenceModel)
"""An installed model's folder is named after its checksum, so it never changes."""

_PLANTS = """
    SELECT o.measurement_id, o.tray_id, o.cell, o.days_after_sowing, o.plant_count, v.data,
           json_extract(l.track, '$[0]') AS since
    FROM observations o
    JOIN links l ON l.measurement_id = o.measurement_id
    JOIN vectors v ON v.measurement_id = o.measurement_id AND v.name = ?
    WHERE o.frame_id = ? ORDER BY o.measurement_id
"""


def predict_frame(chamber: Chamber, frame_id: int) -> None:
    """Call it in time order, in the transaction that links the frame."""
    folder = accession_folder(chamber)
    if folder is None:
        return
    model = sequence_model(folder)
    manifest, name = model.manifest, vector_name(model.manifest)
    ((time, day, analysis_id),) = chamber.rows(
        "SELECT time, day, analysis_id FROM frames WHERE id = ?", [frame_id]
    )
    if lacking_vectors(chamber, analysis_id, name):  # The model came while this photo was being analysed.
        fill_vectors(chamber, analysis_id, AccessionFeatures(folder))
    plants = [
        row for row in chamber.rows(_PLANTS, [name, frame_id]) if np.isfinite(_floats(row["data"])).all()
    ]
    if not plants:
        return

    gaps, states = zip(*(_memory(chamber, plant, day, manifest.state_size) for plant in plants), strict=True)
    step = model.step(
        np.stack([_floats(plant["data"]) for plant in plants]),
        np.array([plant["days_after_sowing"] for plant in plants], np.float32),
        np.array(gaps, np.float32),
        np.stack(states),
    )
    checksum = manifest.checksum
    from_noon = abs(datetime.fromisoformat(time) - datetime.fromisoformat(noon(chamber, day)))
    for plant, probabilities, novelty, state in zip(plants, *step, strict=True):
        by_class = {name: round(float(p), 5) for name, p in zip(manifest.classes, probabilities, strict=True)}
        prediction = {
            "measurement_id": plant["measurement_id"],
            "model": checksum,
            "predicted_accession": None if novelty > NOVEL else manifest.classes[probabilities.argmax()],
            "probabilities": json.dumps(by_class),
            "novelty": round(float(novelty), 4),
        }
        chamber.insert("predictions", prediction)
        # A pot in doubt has no tomorrow to be linked to, and a clump of seedlings is no plant to remember.
        if plant["since"] is not None and plant["plant_count"] == 1:
            memory = {key: plant[key] for key in ("measurement_id", "tray_id", "cell", "since")}
            memory |= {"day": day, "from_noon_s": int(from_noon.total_seconds())}
            chamber.insert("sequence_states", memory | {"state": state.astype("<f4").tobytes()})


def day_before(chamber: Chamber, tray_id: int | None, cell: str, day: str) -> sqlite3.Row | None:
    """The pot's row of `sequence_states` that stands for the last day before this one."""
    return chamber.row(
        "SELECT * FROM sequence_states WHERE tray_id = ? AND cell = ? AND day < ? "
        "ORDER BY day DESC, from_noon_s, id LIMIT 1",
        [tray_id, cell, day],
    )


def _memory(chamber: Chamber, plant: sqlite3.Row, day: str, size: int) -> tuple[int, Floats]:
    """The days since this plant's last step, and the state after it."""
    last = day_before(chamber, plant["tray_id"], plant["cell"], day)
    if last is None or last["since"] != plant["since"]:
        return 0, np.zeros(size, np.float32)
    return (date.fromisoformat(day) - date.fromisoformat(last["day"])).days, _floats(last["state"])


def _floats(data: bytes) -> Floats:
    return np.frombuffer(data, "<f4")
