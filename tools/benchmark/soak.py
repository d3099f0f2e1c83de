"""Run the service through a simulated year of kills, outages, camera faults and a full disk."""

import json
import subprocess
import sys
import tempfile
from typing import Annotated

import typer


def soak(
    days: Annotated[int, typer.Option(min=10)] = 365,
    kills: Annotated[int, typer.Option(min=0, help="SIGKILLs at random moments of the daily job.")] = 220,
    seed: int = 0,
) -> None:
    """Run the service through simulated days of trouble, and print the audit as JSON. Needs Mosquitto.

    \b
    Example:
        chambertrain soak --days 365
    """
    from chamberctl.tools.benchmark.soak_rig import PRIVATE_MOUNTS, can_mount

    mount = can_mount()
    with tempfile.TemporaryDirectory(prefix="soak") as scratch:
        arguments = json.dumps([scratch, days, kills, seed, mount])
        command = [sys.executable, "-m", "chamberctl.tools.benchmark.soak_run", arguments]
        raise typer.Exit(subprocess.run([*(PRIVATE_MOUNTS if mount else ()), *command]).returncode)
