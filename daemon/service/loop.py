"""The resident service. It decides and supervises; whatever can hang or grow happens in a child process."""

import logging
import signal
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from chamberctl.daemon.alerts.book import Alert, set_alerts
from chamberctl.daemon.children import POLL_S, Runtime
from chamberctl.daemon.publish.publisher import Publisher
from chamberctl.daemon.service import ledger
from chamberctl.daemon.service.backlog import Backlog
from chamberctl.daemon.service.disk import disk_alerts
from chamberctl.daemon.service.journal import notify
from chamberctl.daemon.service.locks import holding
from chamberctl.daemon.service.notifier import Notifier
from chamberctl.daemon.service.opening import open_for_photos
from chamberctl.daemon.service.shutter import Shutter
from chamberctl.daemon.service.timetable import Timetable
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)

STOP_GRACE_S = 15
"""How long a photo that is being taken may hold up a stop."""
LOCK_PATIENCE = timedelta(minutes=30)
"""A long `ingest` or `reprocess` may keep the database locked for a while without anything being wrong."""


class _Stop(Exception):
    """Unwinds a wait."""


class _SlotTrigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, timetable: Timetable) -> None:
        self._timetable = timetable

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return self._timetable.after(now)


class Service(Runtime):
    heartbeat_s: float = 5
    """APScheduler wakes the loop on the second of each slot, but sleeps through a jump of the clock."""

    def __init__(self, chamber: Chamber) -> None:
        self._chamber = chamber
        self._timetable = Timetable(chamber.config.schedule, chamber.zone)
        self._shutter = Shutter(chamber, self, self._timetable)
        self._backlog = Backlog(chamber, self, leftovers=True)
        self._notifier = Notifier(chamber)
        self._publisher = Publisher(chamber.folder, self.now) if chamber.config.mqtt.host else None
        self._wake = threading.Event()
        self._stop_at: float | None = None
        self._busy = False
        self._troubles: dict[str, tuple[datetime, str]] = {}

    @classmethod
    def serve(cls, folder: Path) -> None:
        """Run until SIGTERM or SIGINT."""
        # `status` takes the lock for an instant to see whether it is free.
        with open_for_photos(folder) as chamber, holding(chamber.folder, "service", wait_s=1) as lock:
            if lock is None:
                raise ChamberError(f"A service is already running on {chamber.folder}. Stop that one first.")
            # Chores that meet a locked database give way, and are tried again.
            chamber.connection.execute("PRAGMA busy_timeout = 200")
            cls(chamber)._run()

    def _run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._ask_to_stop)
        with ExitStack() as stack:
            scheduler = BackgroundScheduler(timezone=UTC)
            scheduler.add_job(self._wake.set, _SlotTrigger(self._timetable), misfire_grace_time=None)
            scheduler.start()
            stack.callback(scheduler.shutdown)
            if self._publisher:
                self._publisher.start()
                stack.callback(self._publisher.stop)
            stack.callback(self._backlog.stop)
            stack.callback(self._notifier.stop)
            stack.callback(notify, "STOPPING=1")
            notify("READY=1")
            coming = ledger.local_text(self._chamber, stamp(self._timetable.after(self.now())))
            log.info("Running %s. The next photo is due at %s.", self._chamber.name, coming)
            with suppress(_Stop):
                while self._stop_at is None:
                    self._wake.clear()
                    busy = self.tick()
                    if self._stop_at is None:
                        self._wake.wait(min(POLL_S, self.heartbeat_s) if busy else self.heartbeat_s)
        log.info("Stopped.")

    def tick(self) -> bool:
        """Do what is due. Returns whether a child is still at work."""
        self._guard(self._shutter.step)
        if self._publisher:
            self._publisher.check()  # Only here, between photos.
        self.attend()
        return self._busy

    def _ask_to_stop(self, *_: object) -> None:
        self._stop_at = self._stop_at or time.monotonic()
        # From another thread, because this handler may have interrupted the event's own lock.
        threading.Thread(target=self._wake.set).start()

    def pause(self, seconds: float) -> None:
        """Pauses lie between tries, where stopping loses nothing."""
        end = time.monotonic() + seconds
        while self._stop_at is None and (left := end - time.monotonic()) > 0:
            super().pause(min(left, POLL_S))
        if self._stop_at is not None:
            raise _Stop

    def attend(self) -> None:
        if self._stop_at is not None:
            if time.monotonic() - self._stop_at > STOP_GRACE_S:
                raise _Stop
            return
        self._busy = False
        for chore in (self._work, self._keep_books, self._pass_on_alerts):
            self._guard(chore)
        if self._publisher:
            self._publisher.unstored = self._unstored()
        notify("WATCHDOG=1")

    def _guard(self, chore: Callable[[], None]) -> None:
        """A full disk or a locked database stops neither the service nor its other chores."""
        name = chore.__qualname__
        try:
            chore()
        except (OSError, sqlite3.DatabaseError) as error:
            if name not in self._troubles:
                log.warning("The chamber folder cannot be written just now: %s.", error)
            self._troubles.setdefault(name, (self.now(), str(error)))
        else:
            self._troubles.pop(name, None)

    def _unstored(self) -> Alert | None:
        """The one alert that cannot go through the store."""
        for since, error in sorted(self._troubles.values()):
            if "locked" not in error or self.now() - since > LOCK_PATIENCE:
                message = f"The chamber folder cannot be written ({error})."
                remedy = "Free some disk space, or close the program that has chamber.db locked."
                return Alert("store", "store", message, remedy, stamp(since))
        return None

    def _work(self) -> None:
        self._busy |= self._backlog.step()

    def _keep_books(self) -> None:
        chamber, now = self._chamber, self.now()
        for group in list(self._shutter.alerts):
            set_alerts(chamber, group, self._shutter.alerts[group], now)
            del self._shutter.alerts[group]
        set_alerts(chamber, "disk", disk_alerts(chamber, now), now)
        ledger.record_missed(chamber, self._timetable, now)
        set_alerts(chamber, "clock", ledger.clock_alerts(chamber, now), now)
        set_alerts(chamber, "slots", ledger.slot_alerts(chamber, now), now)
        set_alerts(chamber, "analysis", self._backlog.alerts(), now)
        set_alerts(chamber, "alert_command", self._notifier.alerts, now)
        if (broker := self._publisher.alerts if self._publisher else []) is not None:
            set_alerts(chamber, "broker", broker, now)
        self._notifier.forget_sent()

    def _pass_on_alerts(self) -> None:
        self._busy |= self._notifier.step(self.now(), self._unstored())
