"""Run risky work in child processes with deadlines, so that a crash or a hang costs only that work."""

import math
import os
import pickle
import pkgutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import Any, BinaryIO

from chamberctl.daemon.store import times
from chamberctl.models.errors import ChamberError

POLL_S = 0.25
"""How often a parent that waits turns to its other duties."""
REAP_S = 5
"""A process stuck in a USB call outlives SIGKILL, and must not take its parent with it."""


class ChildFailed(ChamberError):
    """The child crashed or hung. The message completes "It ..."."""


class Child:
    """A running program. Its arguments and input never pass through a shell.

    Input and output are files in memory: unlike pipes they never block, and they work on a full disk.
    """

    def __init__(
        self,
        command: Sequence[str],
        deadline_s: float,
        given: bytes = b"",
        *,
        lock: int | None = None,
        cwd: os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        with ExitStack() as stack, _memory_file() as stdin:
            stdin.write(given)
            stdin.seek(0)
            self._stdout = stack.enter_context(_memory_file())
            self._process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=self._stdout,
                cwd=cwd,
                env=os.environ | dict(env or {}),
                pass_fds=() if lock is None else (lock,),
                process_group=0,
            )
            stack.pop_all()
        self._deadline_s = deadline_s
        self._started = time.monotonic()
        self.output = b""

    def finished(self, wait_s: float = 0) -> bool:
        """Whether it has ended well. Raises ChildFailed once it has ended badly or is overdue."""
        try:
            code = self._process.wait(wait_s)
        except subprocess.TimeoutExpired:
            if time.monotonic() - self._started < self._deadline_s:
                return False
            code = -signal.SIGALRM
        self._stdout.seek(0)
        self.output = self._stdout.read()
        self.kill()
        if code == -signal.SIGALRM:
            raise ChildFailed(f"did not finish within {self._deadline_s:g} s")
        if code < 0:
            raise ChildFailed(f"crashed ({signal.strsignal(-code)})")
        if code:
            raise ChildFailed(f"exited with code {code}")
        return True

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(REAP_S)
        self._stdout.close()


def _memory_file() -> BinaryIO:
    return os.fdopen(os.memfd_create("chamberctl"), "r+b")


class Runtime:
    """The clock, and the way to wait and to start children. The service does its chores in `attend`."""

    interpreter: Sequence[str] = (sys.executable, "-P", "-m", "chamberctl.daemon.children")

    def now(self) -> datetime:
        return times.now()

    def attend(self) -> None:
        """Called several times a second during every wait."""

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, POLL_S))
            self.attend()

    def start(self, job: str, *arguments: Any, deadline_s: float, lock: int | None = None) -> Child:
        """Start `module:function`, named so that this process need not import it. `answer` reads its result.

        The child shares `lock`, which therefore stays held if this process is killed.
        """
        request = pickle.dumps((f"chamberctl.daemon.{job}", arguments, deadline_s))
        return Child(self.interpreter, deadline_s, request, lock=lock)

    def wait(self, child: Child) -> None:
        try:
            while not child.finished(POLL_S):
                self.attend()
        finally:
            child.kill()

    def call(self, job: str, *arguments: Any, deadline_s: float, lock: int | None = None) -> Any:
        child = self.start(job, *arguments, deadline_s=deadline_s, lock=lock)
        self.wait(child)
        return answer(child)


def answer(child: Child) -> Any:
    """What a finished job returned. Raises what it raised, if a person can put that right."""
    result = pickle.loads(child.output)
    if isinstance(result, ChamberError):
        raise result
    return result


def work() -> None:
    """The child's side: read a job from stdin, run it, and write its result to stdout."""
    from chamberctl.daemon.service.journal import log_to_stderr

    reply = os.dup(1)
    os.dup2(2, 1)  # Whatever a library prints goes to the log.
    job, arguments, deadline_s = pickle.load(sys.stdin.buffer)
    signal.alarm(math.ceil(deadline_s))  # Ends the child even if its parent is gone.
    log_to_stderr()
    try:
        result = pkgutil.resolve_name(job)(*arguments)
    except ChamberError as error:
        result = error
    except (OSError, sqlite3.OperationalError) as error:
        result = ChamberError(f"The chamber folder cannot be used ({error}). Run `chamberctl doctor`.")
    with os.fdopen(reply, "wb") as file:
        pickle.dump(result, file)


if __name__ == "__main__":
    work()
