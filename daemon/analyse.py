"""The one path from stored photos to rows, for the service, `capture`, `ingest`, `reprocess` and `demo`."""

import logging
import uuid
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from chamberctl.daemon.accession.installed import accession_folder
from chamberctl.daemon.alerts.rules import review
from chamberctl.daemon.decode import BadPhoto
from chamberctl.daemon.store.analyses import Analysis, add_analysis
from chamberctl.daemon.store.calibrations import rig_path, version_at
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.linking import relink
from chamberctl.daemon.store.originals import mark_unusable
from chamberctl.daemon.worker import Job, Recipe
from chamberctl.daemon.workers import Workers
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)


def analyse_pending(chamber: Chamber, only: Collection[int] | None = None) -> None:
    """Analyse pending frames in this process, and finish whatever a kill left half done."""
    rows = chamber.rows(
        "SELECT id FROM frames WHERE state = 'pending' AND next_analysis_id IS NULL ORDER BY time"
    )
    for _ in analyse(chamber, [row["id"] for row in rows if only is None or row["id"] in only], Workers()):
        pass


def analyse(
    chamber: Chamber, frame_ids: Iterable[int], workers: Workers, *, again: bool = False
) -> Iterator[tuple[int, str | None]]:
    """Yield each frame once it is stored, with the reason if it gave no measurements.

    The newest frame is linked at once. Late ones wait for the end, so that what follows them is relinked
    once for the batch and not once for each.
    """
    recipe = chamber_recipe(chamber, workers.threads)
    jobs = (job_for(chamber, frame_id, recipe) for frame_id in frame_ids)
    for job, outcome in workers.run(jobs):
        if isinstance(outcome, Analysis):
            with chamber.transaction():
                if again or _lacks_analysis(chamber, job.frame_id):  # Another process may have been faster.
                    add_analysis(chamber, job.frame_id, outcome)
                if not again and not _is_anything_late(chamber):
                    settle(chamber)
            yield job.frame_id, None
        else:
            yield job.frame_id, _note_fault(chamber, job, outcome)
    settle(chamber)


def settle(chamber: Chamber) -> None:
    """Make waiting analyses current, link them, and queue their messages, all or nothing."""
    with chamber.transaction():
        since = chamber.value("SELECT min(time) FROM frames WHERE next_analysis_id IS NOT NULL")
        if since is None:
            review(chamber)  # Rejected frames may call for an alert.
            return
        chamber.db.execute(
            "UPDATE frames SET analysis_id = next_analysis_id, next_analysis_id = NULL, "
            "state = 'analysed', reason = NULL WHERE next_analysis_id IS NOT NULL"
        )
        relink(chamber, datetime.fromisoformat(since))


def chamber_recipe(chamber: Chamber, threads: int = 0) -> Recipe:
    method = chamber.config.analysis.segmentation
    return Recipe(method, chamber.folder / "models", accession_folder(chamber), threads, uuid.uuid4().hex)


def job_for(chamber: Chamber, frame_id: int, recipe: Recipe) -> Job:
    ((time, path),) = chamber.rows("SELECT time, path FROM frames WHERE id = ?", [frame_id])
    version = version_at(chamber, time)
    return Job(frame_id, chamber.folder / path, version, rig_path(chamber, version), recipe)


def _lacks_analysis(chamber: Chamber, frame_id: int) -> bool:
    return not chamber.value(
        "SELECT coalesce(analysis_id, next_analysis_id) FROM frames WHERE id = ?", [frame_id]
    )


def _is_anything_late(chamber: Chamber) -> bool:
    sql = """SELECT 1 FROM frames WHERE analysis_id IS NOT NULL
             AND time > (SELECT min(time) FROM frames WHERE next_analysis_id IS NOT NULL)"""
    return chamber.row(sql) is not None


def _note_fault(chamber: Chamber, job: Job, error: BaseException) -> str:
    if isinstance(error, BadPhoto):
        reason = f"The photo is {error}."
        mark_unusable(chamber, job.frame_id, "rejected", reason)
    elif isinstance(error, ChamberError):
        raise error  # The set-up is at fault, such as a damaged model, so every photo would fail alike.
    else:
        reason = f"The analysis failed ({type(error).__name__}: {error})."
        log.debug("Analysing %s", job.photo, exc_info=error)
        mark_unusable(chamber, job.frame_id, "failed", reason)
    return reason
