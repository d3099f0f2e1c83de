"""Get a good photo out of a camera that may need persuading: retry, USB reset, power cycle."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from chamberctl.daemon.camera.reports import CameraFault, CameraState, Shot
from chamberctl.daemon.camera.spool import Sitting
from chamberctl.daemon.children import Child, ChildFailed, Runtime
from chamberctl.daemon.config import Camera
from chamberctl.daemon.service.locks import holding
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)

BOOT_PAUSES = 4
"""After a power cycle the camera has to start and reappear on the bus: 20 s by default."""

T = TypeVar("T")


@dataclass(frozen=True)
class Photographer:
    folder: Path
    config: Camera
    runtime: Runtime
    lock: int
    """The camera lock."""

    def probe(self) -> CameraState:
        """One try, with no remedies."""
        state: CameraState = self._call("camera.jobs:probe", self.config)
        return state

    def photograph(self, sitting: Sitting, reference: Path | None) -> Shot:
        """Take photos into the sitting until one is good or the retakes are used up."""

        def shoot() -> Shot:
            shot: Shot = self._call("camera.jobs:shoot", self.config, sitting, self.runtime.now(), reference)
            return shot

        while (shot := self.insist(shoot)).worth_retaking:
            log.warning("The photo is %s. Taking another.", shot.doubt)
            self.runtime.pause(self.config.retry_seconds)
        return shot

    def insist(self, attempt: Callable[[], T]) -> T:
        """Try again after each remedy in turn. Raises the last fault when none has helped."""
        remedies = self._remedies()
        while True:
            try:
                return attempt()
            except CameraFault as fault:
                pause_s = next(remedies, None)
                if pause_s is None:
                    raise
                log.warning("%s Trying again.", fault)
            self.runtime.pause(pause_s)

    def _remedies(self) -> Iterator[float]:
        """Apply the next remedy that is available, and yield how long it needs to act."""
        pause_s = self.config.retry_seconds
        yield pause_s
        try:
            if self._call("camera.device:reset_usb", self.config.serial):
                log.warning("Reset the camera's USB connection.")
                yield pause_s
        except CameraFault as fault:
            log.warning("%s", fault)
        if command := self.config.power_cycle_command:
            log.warning("Running camera.power_cycle_command.")
            try:
                self.runtime.wait(Child(command, self.config.timeout_seconds, cwd=self.folder))
            except (ChildFailed, OSError) as error:
                log.error("camera.power_cycle_command failed: %s.", error)
            yield BOOT_PAUSES * pause_s

    def _call(self, job: str, *arguments: Any) -> Any:
        try:
            return self.runtime.call(
                job, self.folder, *arguments, deadline_s=self.config.timeout_seconds, lock=self.lock
            )
        except ChildFailed as failure:
            raise CameraFault(f"The camera's driver {failure}. Switch the camera off and on.") from None


@contextmanager
def in_turn(folder: Path, config: Camera) -> Iterator[Photographer]:
    """For commands: wait until the service, or another command, has finished with the camera."""
    with holding(folder, "camera", wait_s=config.timeout_seconds) as lock:
        if lock is None:
            raise ChamberError(
                "Another chamberctl is using this chamber's camera. Try again in a few minutes."
            )
        yield Photographer(folder, config, Runtime(), lock)
