import json
import subprocess
import sys
from pathlib import Path

from chamberctl.tools.benchmark.soak_rig import can_mount


def test_a_short_soak_loses_and_doubles_nothing():
    command = [Path(sys.executable).with_name("chambertrain"), "soak", "--days", "14", "--kills", "6"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert set(result["faults"].values()) == {0}
    assert result["kills"] >= 6
    assert result["rows"] >= 10 * 8
    assert result["days without a broker"] > 0
    assert ("disk full" in result["troubles"]) == can_mount()
