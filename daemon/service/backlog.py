"""What follows a photo, one child process at a time: adopt it, analyse it, refresh the report."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.camera.spool import sittings
from chamberctl.daemon.children import Child, ChildFailed, Runtime, answer
from chamberctl.daemon.service.jobs import REPORTED
from chamberctl.daemon.service.ledger import local_text
from chamberctl.daemon.service.locks import holding
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)

MAX_TRIES = 3
"""For an analysis that crashes or hangs. Shortage of memory passes; a fault of the program does not."""
RETRY = timedelta(minutes=5)
REPORT_INTERVAL = timedelta(hours=1)


@dataclass(frozen=True)
class Task:
    job: Literal["adopt", "analyse", "report"]
    frame_id: int = 0
    arguments: tuple[Any, ...] = field(default=(), compare=False)


class Backlog:
    def __init__(self, chamber: Chamber, runtime: Runtime, *, leftovers: bool) -> None:
        """With `leftovers`, also finish an interrupted `ingest` or `reprocess`; later ones are left alone."""
        self._chamber, self._runtime = chamber, runtime
        self._last_leftover = chamber.value("SELECT max(id) FROM frames") if leftovers else 0
        self._running: tuple[Task, Child] | None = None
        self._lock = ExitStack()
        self._crashes: Counter[Task] = Counter()
        self._resting: dict[Task, tuple[datetime, timedelta]] = {}
        self.obstacles: dict[Task, str] = {}
        """What keeps photos from being stored or analysed, through no fault of theirs."""

    def step(self, wait_s: float = 0) -> bool:
        """Move the work along. Returns whether there is more to do now."""
        if self._running and not self._collect(*self._running, wait_s):
            return True
        if self._next() is None:
            return False
        with ExitStack() as stack:
            lock = stack.enter_context(holding(self._chamber.folder, "worker", wait_s))
            if lock is not None and (task := self._next()):  # The last holder may have done it.
                deadline_s = 60 * self._chamber.config.analysis.timeout_minutes
                arguments = (self._chamber.folder, *task.arguments)
                child = self._runtime.start(
                    f"service.jobs:{task.job}", *arguments, deadline_s=deadline_s, lock=lock
                )
                self._running, self._lock = (task, child), stack.pop_all()
        return True

    def stop(self) -> None:
        """Every job is all or nothing, so the next start just runs it again."""
        if self._running:
            self._running[1].kill()
        self._running = None
        self._lock.close()

    def _next(self) -> Task | None:
        now, tasks = self._runtime.now(), list(self._tasks())
        self._resting = {
            task: (since, rest)
            for task, (since, rest) in self._resting.items()
            if since <= now < since + rest
        }
        self.obstacles = {task: why for task, why in self.obstacles.items() if task in tasks}
        return next((task for task in tasks if task not in self._resting), None)

    def _tasks(self) -> Iterator[Task]:
        chamber, now = self._chamber, self._runtime.now()
        if any(not sitting.is_open for sitting in sittings(chamber.folder)):
            yield Task("adopt", arguments=(now,))
        for (frame_id,) in chamber.rows(
            """
            SELECT id FROM (
                SELECT id, time, source FROM frames WHERE state = 'pending'
                UNION SELECT id, time, source FROM frames WHERE next_analysis_id IS NOT NULL
            )
            WHERE (source = 'camera' OR id <= ?) AND time >= (SELECT min(applies_from) FROM calibrations)
            ORDER BY source != 'camera', time
            """,
            [self._last_leftover],
        ):
            yield Task("analyse", frame_id, (frame_id,))
        if newest := chamber.value("SELECT max(id) FROM analyses"):
            alerts = chamber.value("SELECT count(*) || coalesce(' ' || max(since), '') FROM alerts")
            state = f"{now.astimezone(chamber.zone).date()} {newest} {alerts}"
            if state != chamber.fact(REPORTED):
                yield Task("report", arguments=(state,))

    def _collect(self, task: Task, child: Child, wait_s: float) -> bool:
        """Returns whether the child has ended."""
        try:
            if not child.finished(wait_s):
                return False
            answer(child)
        except ChamberError as error:
            self.stop()
            self._note_failure(task, error)
        else:
            self.stop()
            self.obstacles.pop(task, None)
        if task.job == "report":
            self._resting[task] = self._runtime.now(), REPORT_INTERVAL
        return True

    def _note_failure(self, task: Task, error: ChamberError) -> None:
        crashed = isinstance(error, ChildFailed)
        why = f"The {task.job} job {error}." if crashed else str(error)
        log.error("%s", why)
        if crashed and task.job == "analyse":
            self._crashes[task] += 1
            if self._crashes[task] >= MAX_TRIES:
                self._give_up(task.frame_id, f"The analysis {error}, on the last of {MAX_TRIES} tries.")
                del self._crashes[task]
        elif task.job != "report":
            self.obstacles[task] = why
            # However many photos wait behind one obstacle, about one is tried in each interval.
            self._resting[task] = self._runtime.now(), RETRY * len(self.obstacles)

    def _give_up(self, frame_id: int, reason: str) -> None:
        """Also drops an analysis that waits to be linked, or every later frame would crash on it."""
        with self._chamber.transaction():
            execute = self._chamber.connection.execute
            execute("UPDATE frames SET next_analysis_id = NULL WHERE id = ?", [frame_id])
            execute(
                "UPDATE frames SET state = 'failed', reason = ? WHERE id = ? AND state = 'pending'",
                [reason, frame_id],
            )

    def alerts(self) -> Iterator[Alert]:
        chamber = self._chamber
        if not chamber.value("SELECT 1 FROM calibrations"):
            message = "This chamber is not calibrated, so photos are kept but not measured."
            yield Alert("not-calibrated", "not_calibrated", message, "Run `chamberctl calibrate --tray 5x4`.")
        if self.obstacles:
            message = f"Photos are kept, but wait to be measured. {min(self.obstacles.values())}"
            yield Alert("analysis-waiting", "analysis_waiting", message, "The service keeps trying.")
        sql = "SELECT time, reason FROM frames WHERE state = 'failed' AND source = 'camera' ORDER BY time"
        if failed := chamber.rows(sql):
            time, reason = failed[-1]
            message = (
                f"{len(failed)} photo(s) up to {local_text(chamber, time)} have no measurements. {reason}"
            )
            yield Alert("analysis-failed", "analysis_failed", message, "Run `chamberctl reprocess`.")
