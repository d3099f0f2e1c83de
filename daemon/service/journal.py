"""Talk to systemd: log lines that journald ranks, and the notifications of sd_notify(3)."""

import logging
import os
import re
import socket
from contextlib import suppress

_PRIORITIES = {logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}
"""syslog's numbers, as in sd-daemon(3)."""


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", super().format(record))
        return f"<{_PRIORITIES.get(record.levelno, 3)}>{line}" if _stderr_is_journal() else line


def _stderr_is_journal() -> bool:
    stderr = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("chamberctl").setLevel(logging.INFO)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def notify(state: str) -> None:
    """Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        # If systemd cannot be reached its watchdog will act; that is no reason to stop now.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, re.sub("^@", "\0", address))
