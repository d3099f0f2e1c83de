"""The service's use of the camera: probe it before a slot, then photograph until the slot is filled."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.camera.photographer import Photographer
from chamberctl.daemon.camera.reports import CameraState
from chamberctl.daemon.camera.spool import Sitting, sittings
from chamberctl.daemon.children import Runtime
from chamberctl.daemon.service.disk import reference_photo
from chamberctl.daemon.service.ledger import EARLIEST, due_slot
from chamberctl.daemon.service.locks import holding
from chamberctl.daemon.service.timetable import Timetable
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)

RETRY = timedelta(minutes=5)
"""Between rounds of remedies, once all have failed."""
TOO_CLOSE = timedelta(seconds=30)
"""A probe this near the slot gives nobody time to act, and could delay the photo."""


def camera_alerts(outcome: CameraState | ChamberError | None) -> dict[str, list[Alert]]:
    """By group. A camera that did not answer, or was not asked, keeps the warnings it had."""
    if isinstance(outcome, ChamberError):
        return {"camera": [Alert("camera", "camera", str(outcome), "`chamberctl doctor` checks it again.")]}
    return {"camera": [], **({"camera_settings": list(outcome.warnings)} if outcome else {})}


class Shutter:
    def __init__(self, chamber: Chamber, runtime: Runtime, timetable: Timetable) -> None:
        self._chamber, self._runtime, self._timetable = chamber, runtime, timetable
        self._probed: datetime | None = None
        self._failed: tuple[tuple[str, datetime], datetime] | None = None
        self.alerts: dict[str, list[Alert]] = {}
        """By group, until the service has stored them."""

    def step(self) -> None:
        chamber, now = self._chamber, self._runtime.now()
        slot, coming = due_slot(chamber, self._timetable, now), self._timetable.after(now)
        if slot:
            self._attempt("photo", slot, self._photograph)
        elif coming != self._probed and now >= EARLIEST:
            lead = timedelta(minutes=chamber.config.schedule.probe_minutes)
            # Frequent photos are probe enough.
            if TOO_CLOSE < coming - now <= lead < coming - next(self._timetable.until(now)):
                self._attempt("probe", coming, self._probe)
        if abandoned := [s for s in sittings(chamber.folder) if s.is_open and (not slot or s.slot != slot)]:
            with holding(chamber.folder, "camera") as lock:
                for sitting in abandoned if lock is not None else ():
                    sitting.close()

    def _attempt(
        self, what: str, slot: datetime, act: Callable[[Photographer, datetime], CameraState | None]
    ) -> None:
        chamber, runtime = self._chamber, self._runtime
        if self._failed and self._failed[0] == (what, slot) and abs(runtime.now() - self._failed[1]) < RETRY:
            return
        with holding(chamber.folder, "camera") as lock:
            if lock is None:
                return
            outcome: CameraState | ChamberError | None
            try:
                outcome = act(Photographer(chamber.folder, chamber.config.camera, runtime, lock), slot)
            except ChamberError as error:
                log.error("The %s for %s failed. %s", what, stamp(slot), error)
                outcome, self._failed = error, ((what, slot), runtime.now())
        self.alerts |= camera_alerts(outcome)

    def _probe(self, photographer: Photographer, slot: datetime) -> CameraState:
        state = photographer.insist(photographer.probe)
        self._probed = slot
        return state

    def _photograph(self, photographer: Photographer, slot: datetime) -> CameraState | None:
        """A stop leaves the sitting open, for the next start to go on with."""
        sitting = Sitting.for_slot(self._chamber.folder, slot)
        try:
            shot = photographer.photograph(sitting, reference_photo(self._chamber, slot))
        except ChamberError:
            sitting.close()  # If it has only damaged takes, they are stored and the slot stays due.
            raise
        sitting.close()
        log.info("Took the photo for %s.", stamp(slot))
        return shot.camera
