"""Analyse stored photos again, after a new calibration or model."""

import json
from collections.abc import Iterator, Mapping
from datetime import date

from chamberctl.daemon.analyse import analyse, chamber_recipe
from chamberctl.daemon.ingest import Tally
from chamberctl.daemon.store.analyses import software
from chamberctl.daemon.store.calibrations import version_at
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.worker import load_models
from chamberctl.daemon.workers import Workers


def frames_to_reprocess(chamber: Chamber, first: date | None, last: date | None) -> dict[int, str]:
    """Paths by frame id. What an interrupted run finished is left out, unless something has changed since."""
    recipe = chamber_recipe(chamber)
    frames = {}
    for row in chamber.rows(
        """
        SELECT f.id, f.path, f.time, a.calibration, a.software, a.settings, a.models
        FROM frames f LEFT JOIN analyses a ON a.id = f.next_analysis_id
        WHERE f.day BETWEEN ? AND ? AND coalesce(f.reason, '') NOT LIKE 'retaken:%' ORDER BY f.time
        """,
        [str(first or date.min), str(last or date.max)],
    ):
        done = (
            row["calibration"] == version_at(chamber, row["time"])
            and row["software"] == software()
            and json.loads(row["settings"]) == recipe.settings
            and json.loads(row["models"]) == load_models(recipe).checksums
        )
        if not done:
            frames[row["id"]] = row["path"]
    return frames


def reprocess(chamber: Chamber, frames: Mapping[int, str], workers: Workers, tally: Tally) -> Iterator[None]:
    """Yield as each frame is done. The new analyses become current together, at the end."""
    for frame_id, reason in analyse(chamber, frames, workers, again=True):
        tally.count(frames[frame_id], reason)
        yield
