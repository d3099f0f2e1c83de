"""A time-lapse video of a chamber or of one plant, from the stored previews."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image
from chamberctl.daemon.export.output import output_file
from chamberctl.daemon.export.selection import Selection, check_selection, selected_days
from chamberctl.daemon.sheet.layout import last_experiment
from chamberctl.daemon.sheet.names import cell_name, fitting_trays
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.daily import lit_photos
from chamberctl.daemon.store.trays_seen import trays_seen
from chamberctl.models.errors import ChamberError

CODECS = {".mp4": "mp4v", ".webm": "VP90"}
"""What OpenCV's wheels can encode. Slide programs play the first, and web browsers the second."""
CHAMBER_PX, PLANT_PX = 1600, 480
CROP_PITCHES = 1.4
DAILY_FPS, ALL_FPS = 4.0, 25.0


@dataclass(frozen=True)
class Shot:
    photo: sqlite3.Row
    pot: sqlite3.Row | None


def write_timelapse(
    chamber: Chamber,
    output: Path,
    selection: Selection,
    plant: tuple[str, str] | None = None,
    fps: float | None = None,
) -> int:
    """`plant` is a tray and a cell; kept centred and upright as it moves. Returns the frame count."""
    if output.suffix.lower() not in CODECS:
        raise ChamberError(f"End the video's name with {' or '.join(CODECS)}.")
    check_selection([chamber], selection)
    shots = list(_shots(chamber, selection, plant))
    if not shots:
        raise ChamberError("No analysed photo fits. Check the dates, the experiment and the cell.")
    size = (PLANT_PX, PLANT_PX) if plant else _video_size(_preview(chamber, shots[0]))
    with output_file(output, [chamber]) as path:
        codec = cv2.VideoWriter_fourcc(*CODECS[output.suffix.lower()])
        with _without_stderr():
            writer = cv2.VideoWriter(
                str(path), codec, fps or (DAILY_FPS if selection.daily else ALL_FPS), size
            )
        if not writer.isOpened():
            raise ChamberError(
                f"Cannot write {output}. Check the folder, or try another of {', '.join(CODECS)}."
            )
        try:
            for shot in shots:
                writer.write(_captioned(chamber, shot, _framed(_preview(chamber, shot), shot.pot, size)))
        finally:
            writer.release()
    return len(shots)


@contextmanager
def _without_stderr() -> Iterator[None]:
    """OpenCV prints that any WebM codec "is not supported", past its own logger, and then writes it."""
    with os.fdopen(os.dup(2)) as kept, Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 2)


def _shots(chamber: Chamber, selection: Selection, plant: tuple[str, str] | None) -> Iterator[Shot]:
    pot = _pot(chamber, selection, *plant) if plant else None
    for day in selected_days([chamber], selection):
        found = []
        for photo in lit_photos(chamber, day):
            if pot:
                row = chamber.row(
                    "SELECT plane_x, plane_y, turns, pitch_px, preview_scale FROM observations o "
                    "JOIN tray_links USING (tray_sighting_id) JOIN analyses a ON a.id = analysis_id "
                    "WHERE o.frame_id = ? AND o.tray_id = ? AND cell = ? AND o.experiment IS ?",
                    [photo["frame_id"], *pot],
                )
                found += [Shot(photo, row)] if row else []
            elif selection.experiment is None or chamber.row(
                "SELECT 1 FROM tray_observations WHERE frame_id = ? AND experiment = ?",
                [photo["frame_id"], selection.experiment],
            ):
                found.append(Shot(photo, None))
        yield from found[:1] if selection.daily else sorted(found, key=lambda shot: shot.photo["time"])


def _pot(chamber: Chamber, selection: Selection, tray: str, cell: str) -> tuple[int, str, str | None]:
    """The tray's id, the cell, and the experiment: by default the tray's latest."""
    trays = trays_seen(chamber, selection.experiment)
    fitting = fitting_trays(tray, trays)
    if len(fitting) != 1:
        names = ", ".join(seen.name for seen in fitting or trays)
        raise ChamberError(f"{tray!r} does not name exactly one tray. Choose from: {names}.")
    return (
        fitting[0].id,
        cell_name(cell) or cell,
        selection.experiment or last_experiment(chamber, fitting[0]),
    )


def _preview(chamber: Chamber, shot: Shot) -> Image:
    """In OpenCV's blue-green-red order, which its video writer takes."""
    image: Image = cv2.imdecode(
        np.fromfile(chamber.folder / shot.photo["preview"], np.uint8), cv2.IMREAD_COLOR
    )
    return image


def _video_size(image: Image) -> tuple[int, int]:
    """Even, as codecs require."""
    half = min(1, CHAMBER_PX / max(image.shape[:2])) / 2
    return 2 * round(half * image.shape[1]), 2 * round(half * image.shape[0])


def _framed(image: Image, pot: sqlite3.Row | None, size: tuple[int, int]) -> Image:
    """Another calibration may give previews of another shape, so a chamber is fitted in, not stretched."""
    if pot is None:
        factor = min(size[0] / image.shape[1], size[1] / image.shape[0])
        image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        matrix = np.eye(2, 3)
    else:
        centre = np.array([pot["plane_x"], pot["plane_y"]]) * pot["preview_scale"]
        zoom = PLANT_PX / (CROP_PITCHES * pot["pitch_px"] * pot["preview_scale"])
        matrix = cv2.getRotationMatrix2D(centre.tolist(), 90 * pot["turns"], zoom)
        matrix[:, 2] += PLANT_PX / 2 - centre
    framed: Image = cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC)
    return framed


def _captioned(chamber: Chamber, shot: Shot, frame: Image) -> Image:
    local = datetime.fromisoformat(shot.photo["time"]).astimezone(chamber.zone)
    text = f"{local:%Y-%m-%d %H:%M}" + "  simulated" * (shot.photo["source"] == "simulator")
    scale = max(0.7, frame.shape[1] / 1400)
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    frame[: height + 16, : width + 16] //= 4
    cv2.putText(
        frame, text, (8, height + 6), cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 1, cv2.LINE_AA
    )
    return frame
