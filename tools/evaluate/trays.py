"""Score the tray search against a file of answers."""

import json
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.survey import NoTrayFound, survey
from chamberctl.calibration.tray_pose import TrayPose
from chamberctl.calibration.trays import locate_trays
from chamberctl.daemon.decode import load_photo
from chamberctl.models.errors import ChamberError
from chamberctl.tools.evaluate.tray_variations import TrayPhoto, bumped, reduced, remounted

ON_CENTRE, SAME_CELL = 0.25, 0.5
"""In pitches: a good centre, and the furthest that any of a found tray's centres may be."""


@dataclass(frozen=True)
class Score:
    """`wrong` counts trays reported where there is none, `doubtful` all those reported with doubt."""

    trays: int = 0
    found: int = 0
    wrong: int = 0
    wrong_and_sure: int = 0
    doubtful: int = 0
    cells: int = 0
    cells_on_centre: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        return (
            f"{self.found}/{self.trays} trays, {self.wrong} wrong ({self.wrong_and_sure} with no doubt), "
            f"{self.doubtful} doubtful, {self.cells_on_centre}/{self.cells} centres within a quarter pitch"
        )


def score(case: TrayPhoto, geometry: Geometry | None, poses: Sequence[TrayPose]) -> Score:
    """A tray is found if one pose has a centre in each of its cells."""
    matched, on_centre = set(), 0
    shown = [geometry.to_photo(pose.centres).reshape(-1, 2) for pose in poses] if geometry else []
    for tray in case.trays:
        for index, centres in enumerate(shown):
            errors = np.linalg.norm(tray[:, None] - centres, axis=-1).min(axis=1) / case.pitch_px
            if errors.max() < SAME_CELL:
                matched.add(index)
                on_centre += int((errors <= ON_CENTRE).sum())
                break
    wrong = [pose for index, pose in enumerate(poses) if index not in matched]
    return Score(
        len(case.trays),
        len(matched),
        len(wrong),
        sum(not pose.doubtful for pose in wrong),
        sum(pose.doubtful for pose in poses),
        sum(map(len, case.trays)),
        on_centre,
    )


def evaluate_trays(
    answers: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="JSON beside its photos.")],
    variations: Annotated[int, typer.Option(min=0, help="Remounted and bumped copies of each photo.")] = 0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Score finding trays from nothing, and finding them again, on photos with known cell centres.

    Example: chambertrain evaluate-trays photos/answers.json --variations 5
    """
    rng = np.random.default_rng(seed)
    totals = dict.fromkeys(("From nothing", "Found again", "Remounted", "Bumped"), Score())
    for name, shape, pitch, trays, _ in read_answers(answers):
        case = TrayPhoto(load_photo(answers.parent / name), shape, pitch, trays)
        geometry, poses, seconds = _survey(case)
        first = score(case, geometry, poses)
        again, daily_seconds = _locate(case, geometry, poses)
        print(f"{name}: {first}; survey {seconds:.2f} s, daily {daily_seconds:.2f} s", flush=True)
        totals["From nothing"] += first
        totals["Found again"] += again
        if variations:
            case = reduced(case)
            geometry, poses, _ = _survey(case)
        for _ in range(variations):
            other = remounted(case, rng)
            totals["Remounted"] += score(other, *_survey(other)[:2])
            totals["Bumped"] += _locate(bumped(case, rng), geometry, poses)[0]
    for title, total in totals.items():
        if total.trays:
            print(f"{title}: {total}")


def read_answers(answers: Path) -> list[tuple[str, tuple[int, int], float, list[Points], str]]:
    """For each photo: its name, tray shape, pitch, each tray's centres, and a letter for each cell."""
    try:
        return [
            (
                name,
                (int(entry["tray"][0]), int(entry["tray"][1])),
                float(entry["pitch_px"]),
                [np.array(tray["centres"], np.float64).reshape(-1, 2) for tray in entry["trays"]],
                "".join(row for tray in entry["trays"] for row in tray.get("cells", ())),
            )
            for name, entry in json.loads(answers.read_bytes()).items()
        ]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ChamberError(
            f"{answers} is not a file of answers ({error!r}). Each photo needs tray, pitch_px, and trays "
            "with their centres."
        ) from error


def _survey(case: TrayPhoto) -> tuple[Geometry | None, list[TrayPose], float]:
    start = time.process_time()
    try:
        geometry, poses = survey(case.photo, case.shape)
    except NoTrayFound:
        return None, [], time.process_time() - start
    return geometry, poses, time.process_time() - start


def _locate(case: TrayPhoto, geometry: Geometry | None, expected: Sequence[TrayPose]) -> tuple[Score, float]:
    if geometry is None:
        return score(case, None, []), 0.0
    plane = geometry.rectify(case.photo)
    start = time.process_time()
    poses = locate_trays(plane, geometry, case.shape, expected)
    seconds = time.process_time() - start
    return score(case, geometry, poses), seconds
