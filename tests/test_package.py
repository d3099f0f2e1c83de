import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from support.chambers import chamberctl

ROOT = Path(__file__).parents[1]
FOLDERS = ("calibration", "daemon", "models", "pipeline", "tools")


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def test_the_wheel_holds_every_file_and_works_outside_the_checkout(archive, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", "*.sh"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = [path.relative_to(source) for folder in FOLDERS for path in (source / folder).rglob("*")]

    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
        source,
    )

    assert [file for file in files if not (site / "chamberctl" / file).exists()] == []
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "chamberctl"}
    # Without the site module, the editable install of the checkout is out of reach.
    environment = os.environ | {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    command = (site / "bin" / "chamberctl", "inspect", archive.photos[0], "--tray", "4x3", "--json")
    found = json.loads(run(sys.executable, "-S", *command, cwd=tmp_path, env=environment))
    assert [tray["label"] for tray in found["trays"]] == ["T01", "T02"]


def test_version_and_shell_completion_work():
    assert chamberctl("--version").stdout.startswith("chamberctl 0.")
    typed = {"_CHAMBERCTL_COMPLETE": "complete_bash", "COMP_WORDS": "chamberctl cal", "COMP_CWORD": "1"}
    assert chamberctl(env=os.environ | typed).stdout.split() == ["calibrate"]


def test_a_name_that_the_terminal_cannot_show_is_escaped(ingested, tmp_path):
    folder = shutil.copytree(ingested, tmp_path / "chamber")
    done = chamberctl(
        "-C", folder, "experiment", "start", "Löv", env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.stdout.startswith(r"L\xf6v runs from")


def test_status_loads_no_heavy_library(ingested):
    loaded = chamberctl(
        "-C", ingested, "status", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr.split()
    assert "sqlite3" in loaded
    assert {"numpy", "cv2", "onnxruntime", "sqlite_utils"}.isdisjoint(loaded)
