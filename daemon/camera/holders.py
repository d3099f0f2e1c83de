"""Find the programs that have a USB device open."""

import os
from contextlib import suppress
from pathlib import Path


def holders(port: str, devices: Path = Path("/dev/bus/usb")) -> list[str]:
    """Who holds a port such as usb:001,004, among the processes that this user may see."""
    node = devices / port.removeprefix("usb:").replace(",", "/")
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # Another user's process, or one that has just ended.
            files = (os.path.realpath(link) for link in (process / "fd").iterdir())
            if process.name != str(os.getpid()) and str(node) in files:
                found.append(f"{(process / 'comm').read_text().strip()} (process {process.name})")
    return found
