import re
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "systemd"
UNIT = FOLDER / "chamberctl@.service"

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def test_the_unit_verifies():
    assert output("systemd-analyze", "verify", "--recursive-errors=no", UNIT) == ""


def test_the_unit_is_hardened():
    verdict = output("systemd-analyze", "security", "--offline=true", UNIT)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", verdict)[1]) <= 2.5


def test_the_sysusers_file_makes_the_units_user(tmp_path):
    (tmp_path / "etc").mkdir()
    assert "user 'chamberctl'" in output(
        "systemd-sysusers", "--dry-run", f"--root={tmp_path}", FOLDER / "chamberctl.conf"
    )
