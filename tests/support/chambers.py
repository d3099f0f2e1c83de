"""Simulated chambers, taken through the real path."""

import subprocess
import sys
from pathlib import Path

from chamberctl.daemon.demo import calibrate_simulated, simulate
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.workers import Workers
from chamberctl.tools.synthetic.experiment import Experiment

SMALL = Experiment(shape=(4, 3), pitch_px=100, age_days=11)
"""Two labelled trays, T01 and T02, with a card."""


def simulated_chamber(folder, experiment=SMALL, days=(0, 1, 2)):
    """An open chamber, calibrated on day 0, that has measured those days."""
    chamber = Chamber(folder, create=True)
    calibrate_simulated(chamber, experiment)
    add_days(chamber, experiment, days)
    return chamber


def add_days(chamber, experiment, days):
    for _ in simulate(chamber, experiment, days, Workers()):
        pass


def chamberctl(*arguments, check=True, **options):
    """Run the installed command."""
    command = [Path(sys.executable).with_name("chamberctl"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == 0 or not check, done.stderr
    return done
