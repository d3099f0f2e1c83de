"""Time a command and watch the memory of all its processes."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from chamberctl.models.errors import ChamberError

CHAMBERCTL = Path(sys.executable).with_name("chamberctl")
SAMPLE_S = 0.02


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_mb: float
    """The greatest sum of resident memory. Libraries that processes share are counted once for each."""
    stdout: str


def timed(*command: object) -> Timed:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start, peak = time.perf_counter(), 0
        words = [str(word) for word in command]
        with psutil.Popen(words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
                time.sleep(SAMPLE_S)
        seconds = time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise ChamberError(f"{' '.join(words)} failed:\n{stderr.read()}")
        return Timed(seconds, peak / 1e6, stdout.read())
