"""Time chamberctl and PlantCV side by side on one photo: `chambertrain speed`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date, timedelta
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from chamberctl.calibration.rig import Rig
from chamberctl.daemon.analyse import analyse
from chamberctl.daemon.store.calibrations import stored_rig
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.workers import Workers
from chamberctl.models.accession import DEMO_MODEL
from chamberctl.models.errors import ChamberError
from chamberctl.tools.benchmark.timing import CHAMBERCTL, Timed, timed

PLANTCV = "plantcv==4.11.*"

STAGES = {
    "decode": ["daemon.worker.decode_lit"],
    "undistort": ["calibration.geometry.Geometry.rectify"],
    "colour": ["pipeline.see.find_card", "pipeline.see.fit_colour", "calibration.colour.ColourFit.apply"],
    "trays, labels, lids": [
        "pipeline.see.locate_trays",
        "pipeline.see.read_tray_labels",
        "pipeline.see.find_lids",
    ],
    "segment": ["pipeline.segment.Segmenter.pots"],
    "traits": ["pipeline.see._describe_all"],
    "accession": ["pipeline.accession.AccessionFeatures.features"],
    "store": ["daemon.worker.pack_masks", "daemon.analyse.add_analysis", "daemon.analyse.settle"],
}
"""What is timed for each stage. The names that PlantCV's side shares mean the same step."""


def compare(photo: Path, tray: str, frames: int, environment: Path) -> Iterator[str]:
    """The lines of the result, as each becomes known."""
    python, cores = _plantcv_python(environment), len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = scratch / "chamber"
        here = (CHAMBERCTL, "-C", folder)
        yield _line("calibrate", timed(*here, "calibrate", photo, "--tray", tray, "--pitch", 66))
        yield _line("inspect", timed(CHAMBERCTL, "inspect", photo, "--tray", tray))
        timed(*here, "models", "install", DEMO_MODEL)
        copies = _copies(photo, scratch, frames + 1)
        yield _line("ingest, one photo", timed(*here, "ingest", copies[0]))
        batch = timed(*here, "ingest", *copies[1:])
        yield _line(f"ingest, {frames} photos", batch)
        yield _line("capture (virtual camera)", _capture(folder, photo, scratch))
        yield from _other_commands(folder, scratch)
        for command in ("--help", "status"):
            yield _line(command, min((timed(*here, command) for _ in range(5)), key=lambda run: run.seconds))

        with Chamber(folder) as chamber:
            ours = _stage_seconds(chamber)
            job = _plantcv_job(stored_rig(chamber, 1), scratch)
        script = (python, Path(__file__).with_name("plantcv_job.py"), job, photo)
        alone = timed(*script)
        yield _line("PlantCV, one photo", alone)
        with ThreadPoolExecutor(cores) as pool:
            together = list(pool.map(lambda _: timed(*script), range(cores)))

    theirs = json.loads(alone.stdout)
    yield f"\n{'Seconds for one photo':28}{'chamberctl':>12}{'PlantCV':>10}"
    for stage, seconds in ours.items():
        yield f"{stage:28}{seconds:12.2f}" + (f"{theirs[stage]:10.2f}" if stage in theirs else "")
    each, their_each = batch.seconds / frames, sum(theirs.values())
    shared = max(sum(json.loads(run.stdout).values()) for run in together) / cores
    yield f"\nchamberctl in a batch on {cores} cores, start-up included: {each:.2f} s a photo"
    for how, seconds in (("one process", their_each), (f"{cores} processes", shared)):
        yield f"PlantCV in {how}, start-up left out: {seconds:.1f} s, {seconds / each:.1f} times as long"


def _other_commands(folder: Path, scratch: Path) -> Iterator[str]:
    here, sheet = (CHAMBERCTL, "-C", folder), scratch / "sheet.csv"
    timed(*here, "plants", "template", sheet)
    yield _line("plants import", timed(*here, "plants", "import", sheet))
    yield _line("reprocess", timed(*here, "reprocess"))
    yield _line("export", timed(*here, "export"))
    yield _line("export-dataset", timed(*here, "export-dataset", scratch / "dataset"))
    plants = sorted((scratch / "dataset").rglob("*_rgb.png"))
    for count in (1, 10, 100):
        yield _line(f"measure, {len(plants[:count])} photos", timed(CHAMBERCTL, "measure", *plants[:count]))


def _line(name: str, run: Timed) -> str:
    return f"{name:28}{run.seconds:8.2f} s{run.peak_mb:8.0f} MB"


def _plantcv_python(environment: Path) -> Path:
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", PLANTCV], check=True)
    return python


def _copies(photo: Path, folder: Path, count: int) -> list[Path]:
    """The same picture on successive days. Bytes after a JPEG's end make it a new photo to the store."""
    copies = [folder / f"copy_{date(2020, 1, 1) + timedelta(day)}_12_00.jpg" for day in range(count)]
    for day, copy in enumerate(copies):
        copy.write_bytes(photo.read_bytes() + str(day).encode())
    return copies


def _capture(folder: Path, photo: Path, scratch: Path) -> Timed:
    (scratch / "camera").mkdir()
    shutil.copy(photo, scratch / "camera" / "photo.jpg")
    return timed("env", f"VCAMERADIR={scratch / 'camera'}", CHAMBERCTL, "-C", folder, "capture")


def _stage_seconds(chamber: Chamber) -> dict[str, float]:
    """Of one analysis in this process, on all cores, after another has loaded the models."""
    seconds: dict[str, float] = defaultdict(float)

    def clocked(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **options)
            seconds[stage] += time.perf_counter() - start
            return result

        return call

    last = [row["id"] for row in chamber.rows("SELECT id FROM frames ORDER BY time DESC LIMIT 1")]
    steps = analyse(chamber, last * 2, Workers(), again=True)
    next(steps)
    with ExitStack() as stack:
        for stage, names in STAGES.items():
            for name in names:
                target = f"chamberctl.{name}"
                stack.enter_context(patch(target, clocked(stage, resolve_name(target))))
        start = time.perf_counter()
        list(steps)
    whole = time.perf_counter() - start
    return {stage: seconds[stage] for stage in STAGES} | {"other": whole - sum(seconds.values())}


def _plantcv_job(rig: Rig, folder: Path) -> Path:
    """Our lens, card and pots, in the picture that PlantCV's own undistortion makes."""
    if rig.card is None:
        raise ChamberError("The benchmark needs a photo with a colour card.")
    lens = rig.geometry.lens
    matrix = np.array(
        [[lens.focal_px[0], 0, lens.centre[0]], [0, lens.focal_px[1], lens.centre[1]], [0, 0, 1]]
    )
    distortion = np.pad(lens.distortion, (0, 8 - len(lens.distortion)))
    np.savez(folder / "matrix.npz", matrix)
    np.savez(folder / "distortion.npz", distortion)
    new_matrix, _ = cv2.getOptimalNewCameraMatrix(matrix, distortion, lens.size, 1, lens.size)

    def undistorted(points: Any) -> Any:
        return (
            (lens.to_rays(points) * np.diag(new_matrix)[:2] + new_matrix[:2, 2]).round().astype(int).tolist()
        )

    pots = rig.geometry.to_photo(np.array([tray.centres for tray in rig.trays]).reshape(-1, 2))
    job = {
        "matrix": str(folder / "matrix.npz"),
        "distortion": str(folder / "distortion.npz"),
        "patches": undistorted(rig.card.patches),
        "patch_radius": round(rig.card.pitch_px / 4),
        "pots": undistorted(pots),
        "half_pot": round(rig.geometry.pitch_px / 2),
    }
    (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
    return folder / "job.json"
