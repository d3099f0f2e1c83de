"""One holder at a time for a folder's service, camera, analysis and outbox. A lock dies with its holders."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

LOCKS = ".locks"
Name = Literal["service", "camera", "worker", "outbox"]


@contextmanager
def holding(folder: Path, name: Name, wait_s: float = 0) -> Iterator[int | None]:
    """Yields the lock's file descriptor, or None if another process holds it for longer than `wait_s`."""
    (folder / LOCKS).mkdir(exist_ok=True)
    descriptor = os.open(folder / LOCKS / name, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        end = time.monotonic() + wait_s
        while not (held := _take(descriptor)) and time.monotonic() < end:
            time.sleep(0.05)
        yield descriptor if held else None
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing would leave it with a child that cannot be killed.
        os.close(descriptor)


def is_held(folder: Path, name: Name) -> bool:
    if not (folder / LOCKS / name).exists():
        return False
    with holding(folder, name) as lock:
        return lock is None


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
