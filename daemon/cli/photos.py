"""inspect and measure: one look at a photo, with nothing stored."""

import json
import logging
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from chamberctl.daemon.cli import values
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Segmentation = Annotated[
    Literal["network", "grabcut"], typer.Option(help="grabcut is the method of Taghavi Namin et al. 2018.")
]


def inspect(
    photo: Annotated[Path, typer.Argument(help="A photo of whole trays.")],
    tray: Annotated[str, typer.Option(metavar="ROWSxCOLUMNS", help="The pots of one tray, such as 5x4.")],
    as_json: Json = False,
    overlay: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw what was found.")] = None,
    segmentation: Segmentation = "network",
) -> None:
    """Find the card, trays and plants in one chamber photo. Needs no set-up and stores nothing.

    \b
    Example:
        chamberctl inspect photo.jpg --tray 5x4 --overlay found.jpg
    """
    shape = values.grid(tray)
    if overlay and overlay.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise typer.BadParameter("The overlay's name must end in .jpg or .png.")
    if overlay and overlay.resolve() == photo.resolve():
        raise typer.BadParameter("The overlay would replace the photo. Give it another name.")
    from chamberctl.daemon.api import inspect_photo

    found = inspect_photo(photo, shape, segmentation)
    if overlay:
        _save(found.overlay(), overlay)
    print(json.dumps(found.summary) if as_json else describe(found.summary))


def describe(summary: dict[str, Any]) -> str:
    card = summary["card"]
    lines = [f"Card: at ({card['x']}, {card['y']})" if card else "Card: none found"]
    if card and card["delta_e_after"] is not None:
        lines[0] += (
            f", colour error {card['delta_e_before']} before correction, {card['delta_e_after']} after"
        )
    for position, tray in enumerate(summary["trays"], 1):
        holds = Counter(cell["holds"] for cell in tray["cells"])
        contents = ", ".join(f"{count} {what}" for what, count in holds.most_common())
        lines.append(f"Tray {position}: {tray['label'] or 'no label read'} ({contents})")
    if not summary["trays"]:
        lines.append("Trays: none found. Check --tray, which is rows x columns.")
    if summary["flags"]:
        lines.append(f"Flags: {', '.join(summary['flags'])}")
    return "\n".join(lines)


def measure(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Photos of one plant each.")],
    as_json: Json = False,
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write <stem>.png: 0 for background, 1..n for leaves.")
    ] = None,
    mm_per_px: Annotated[float | None, typer.Option(min=1e-4, max=10, help="The photos' scale.")] = None,
    segmentation: Segmentation = "network",
    models: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="A chamber's models/ folder."),
    ] = None,
) -> None:
    """Measure single-plant photos and count their leaves. --json prints every trait, a line a photo.

    \b
    Example:
        chamberctl measure plant.png --json --masks masks
    """
    from chamberctl.daemon.api import measure_photo

    mask_files = _mask_files(photos, masks) if masks else {}
    failed = False
    for photo in photos:
        try:
            result = measure_photo(photo, mm_per_px, segmentation, models)
        except (ChamberError, OSError) as error:
            log.error("Error: %s", error)
            failed = True
            continue
        if masks:
            _save(result.leaves, mask_files[photo])
        if as_json:
            print(json.dumps({"photo": str(photo), **result.traits, "flags": list(result.flags)}))
        else:
            shown = {name: result.traits[name] for name in ("area_px", "area_mm2", "leaf_count")}
            words = [f"{name} {value:g}" for name, value in shown.items() if value is not None]
            print(f"{photo}: {', '.join([*words, *result.flags])}")
    raise typer.Exit(int(failed))


def _mask_files(photos: list[Path], folder: Path) -> dict[Path, Path]:
    files = {photo: folder / f"{photo.stem}.png" for photo in photos}
    if {file.resolve() for file in files.values()} & {photo.resolve() for photo in photos}:
        raise typer.BadParameter("A mask would replace a photo. Give --masks a folder of its own.")
    file, count = Counter(files.values()).most_common(1)[0]
    if count > 1:
        raise typer.BadParameter(f"{count} photos would share the mask {file}. Measure them separately.")
    return files


def _save(pixels: Any, path: Path) -> None:
    import PIL.Image

    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, quality=90, compress_level=1)
