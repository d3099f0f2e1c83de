"""calibrate."""

import io
import logging
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from chamberctl.daemon.cli import values
from chamberctl.daemon.cli.common import chamber_folder
from chamberctl.daemon.cli.photos import describe

if TYPE_CHECKING:
    from chamberctl.calibration.arrays import Points
    from chamberctl.calibration.lens import Lens

log = logging.getLogger(__name__)


def calibrate(
    context: typer.Context,
    photo: Annotated[Path | None, typer.Argument(help="By default the camera takes one now.")] = None,
    tray: Annotated[
        str | None, typer.Option(metavar="ROWSxCOLUMNS", help="The pots of one tray, such as 5x4.")
    ] = None,
    pitch: Annotated[
        float | None,
        typer.Option(parser=values.pitch, metavar="MM", help="From one pot's centre to the next."),
    ] = None,
    card: Annotated[
        Literal["classic", "mini", "passport", "cameratrax"] | None,
        typer.Option(case_sensitive=False, help="The card's model: gives the scale, or checks --pitch."),
    ] = None,
    corners: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y,X,Y,X,Y,X,Y",
            help="If the search fails: the middles of a tray's corner pots, in photo pixels. Once a tray.",
        ),
    ] = None,
    boards: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Measure the lens from chessboard or ChArUco photos.")
    ] = None,
    board: Annotated[str, typer.Option(metavar="9x6", help="The board's inner corners or squares.")] = "9x6",
    lens: Annotated[
        str | None,
        typer.Option(metavar="FILE|NUMBERS|auto", help="An OpenCV YAML file, or fx,fy,cx,cy,k1,k2,p1,p2,k3."),
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(
            "--from", parser=values.moment, metavar="TIME", help="Leave earlier photos as they are."
        ),
    ] = None,
) -> None:
    """Learn the lens, trays and colours from one photo, and make the chamber folder if there is none.

    A later calibration keeps the tray shape, pot pitch and measured lens unless given new ones.

    \b
    Examples:
        chamberctl calibrate --tray 5x4 --pitch 66
        chamberctl calibrate photo.jpg --tray 5x4
    """
    if boards and lens:
        raise typer.BadParameter("Give either --boards or --lens.")
    shape, corner_pots = values.grid(tray) if tray else None, [_corners(text) for text in corners or ()]

    from chamberctl.calibration.lens_sources import lens_from_exif
    from chamberctl.daemon.calibrate import earlier_calibration, save_calibration, settle_pitch
    from chamberctl.daemon.camera.single import take_photo
    from chamberctl.daemon.decode import decode_lit, explained, read_bytes
    from chamberctl.daemon.photo_time import photo_time, read_exif
    from chamberctl.daemon.store.chamber import Chamber
    from chamberctl.daemon.store.times import localised, now
    from chamberctl.daemon.worker import load_models
    from chamberctl.pipeline.first_look import first_look

    folder = chamber_folder(context)
    earlier, recipe = earlier_calibration(folder)
    shape = shape or (earlier.shape if earlier else None)
    if not shape:
        raise typer.BadParameter("Say how many pots a tray has, rows x columns, as in --tray 5x4.")
    with explained(photo or "The camera's photo"):
        data = read_bytes(photo) if photo else take_photo(folder)
        pixels = decode_lit(data)
    size = pixels.shape[1], pixels.shape[0]
    stated = _stated_lens(boards, board, lens, size)
    if earlier and earlier.lens_stated and not (boards or lens) and earlier.geometry.photo_size == size:
        stated = earlier.geometry.lens
    alike = earlier if earlier and (earlier.shape, earlier.geometry.photo_size) == (shape, size) else None
    look = first_look(
        pixels,
        shape,
        load_models(recipe),
        stated or lens_from_exif(read_exif(io.BytesIO(data)), size),
        corner_pots,
        alike.geometry.pitch_px if alike else None,
    )
    print(describe(look.to_dict()))

    if not (pitch or card):
        pitch = earlier.pitch_mm if earlier and earlier.shape == shape else None
        pitch = pitch or _ask_for_pitch()
    pitch, warning = settle_pitch(look.rig, pitch, card)
    look = look.as_told(pitch, lens_stated=stated is not None)
    with Chamber(folder, create=True) as chamber:
        time = (photo and photo_time(photo, chamber.zone)) or now()
        start = since and localised(since, chamber.zone)
        saved = save_calibration(chamber, look, data, photo.suffix if photo else ".jpg", time, start)
        measured = chamber.value("SELECT count(*) FROM frames WHERE time >= ?", [saved.applies_from])
        zone = chamber.zone
    print(f"Lens: {look.rig.geometry.lens.source}")
    print(
        f"Scale: {look.rig.mm_per_px:.4f} mm a pixel"
        if pitch
        else "Scale: unknown; --pitch MM adds millimetres"
    )
    print(f"Time zone: {zone} (schedule.timezone in chamber.toml)")
    applies = f" for photos from {saved.applies_from} on" if saved.applies_from else ""
    print(f"Saved calibration {saved.version}{applies}. Check its preview: {saved.preview}")
    if measured:
        print(f"`chamberctl reprocess` applies it to the photos already stored ({measured}).")
    for doubt in filter(None, [warning, *look.doubts]):
        log.warning("Warning: %s", doubt)


def _corners(text: str) -> "Points":
    import numpy as np

    numbers = values.numbers(text)
    if len(numbers) != 8:
        raise typer.BadParameter(
            f"--corners needs x and y of four pots, but {text!r} has {len(numbers)} numbers."
        )
    return np.reshape(numbers, (4, 2))


def _stated_lens(boards: Path | None, board: str, lens: str | None, size: tuple[int, int]) -> "Lens | None":
    from chamberctl.calibration.boards import lens_from_boards
    from chamberctl.calibration.lens_sources import lens_from_coefficients, lens_from_yaml
    from chamberctl.daemon.decode import load_board_photo
    from chamberctl.daemon.ingest import find_photos

    if boards:
        fit = lens_from_boards(map(load_board_photo, find_photos([boards])), values.grid(board))
        print(
            f"Boards: {fit.photos_used} of {fit.photos_given} photos used, RMS {fit.rms_px:.2f} px, "
            f"{fit.coverage:.0%} of the frame covered"
        )
        return fit.lens
    if lens is None or lens == "auto":
        return None
    if "," in lens and not Path(lens).exists():
        return lens_from_coefficients(values.numbers(lens), size)
    return lens_from_yaml(Path(lens).read_text(encoding="utf-8-sig", errors="replace"), size)


def _ask_for_pitch() -> float | None:
    if not sys.stdin.isatty():
        return None
    pitch: float | None = typer.prompt(
        "Pot pitch in mm, from one pot's centre to the next (Enter to measure in pixels only)",
        default="",
        show_default=False,
        value_proc=lambda text: values.pitch(text) if text else None,
        err=True,
    )
    return pitch
