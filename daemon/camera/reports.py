"""What the camera's child processes tell their parent."""

from dataclasses import dataclass

from chamberctl.daemon.alerts.book import Alert
from chamberctl.models.errors import ChamberError


class CameraFault(ChamberError):
    """A fault that a retry, a USB reset or a power cycle may cure."""


@dataclass(frozen=True)
class CameraState:
    model: str
    serial: str
    warnings: tuple[Alert, ...]


@dataclass(frozen=True)
class Shot:
    """The best take of a sitting so far."""

    sha256: str
    doubt: str | None
    """Completes "The photo is ..."."""
    worth_retaking: bool
    camera: CameraState | None
    """None if the sitting already held a good take, and the camera was left alone."""
