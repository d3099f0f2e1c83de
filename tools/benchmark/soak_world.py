"""What the soak puts in place of the world: a clock that it sets, and children that start fast.

Run as a program, this is `chamberctl run` with those two exchanged.
"""

import json
import sys
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from chamberctl.daemon.config import CONFIG_FILE
from chamberctl.daemon.service.journal import log_to_stderr
from chamberctl.daemon.service.loop import Service
from chamberctl.daemon.store.files import write_durably

CLOCK, NURSERY = "clock", "nursery"


def write_config(folder: Path, name: str, sections: Mapping[str, Mapping[str, Any]]) -> None:
    lines = [f"name = {json.dumps(name)}"]
    for section, keys in sections.items():
        lines += [f"[{section}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    write_durably(folder / CONFIG_FILE, "\n".join(lines).encode())


def set_clock(scratch: Path, moment: datetime) -> None:
    partial = scratch / f"{CLOCK}.new"
    partial.write_text(moment.isoformat())
    partial.replace(scratch / CLOCK)


class SoakedService(Service):
    """Its working folder is the soak's scratch folder."""

    heartbeat_s = 0.05
    interpreter = (sys.executable, "-I", "-S", str(Path(__file__).with_name("soak_nursery.py")), NURSERY)

    def now(self) -> datetime:
        return datetime.fromisoformat(Path(CLOCK).read_text())


if __name__ == "__main__":
    log_to_stderr()
    SoakedService.serve(Path(sys.argv[1]))
