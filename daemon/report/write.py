"""Write the report: one HTML file that needs no network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from chamberctl.daemon.export.output import output_file
from chamberctl.daemon.export.selection import Selection, selected_days
from chamberctl.daemon.export.table import Table
from chamberctl.daemon.report.attention import alerts_by_kind, notes
from chamberctl.daemon.report.cameras import Shown, camera_data, daily_photos_of, pots_in, shown_photos
from chamberctl.daemon.report.pictures import cache_name, picture_json, prune_cache
from chamberctl.daemon.report.series import plant_series
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import now
from chamberctl.pipeline.flags import FLAGS

REPORT_FILE = "report.html"
ASSETS = Path(__file__).with_name("assets")
STYLES = ("uPlot.min.css", "report.css")
SCRIPTS = ("common.js", "photo.js", "curves.js", "heat.js", "plant.js", "quality.js", "start.js")


def write_report(
    chambers: Sequence[Chamber], output: Path | None = None, selection: Selection | None = None
) -> Path:
    """By default, of everything, into the first chamber's folder."""
    output = output or chambers[0].folder / REPORT_FILE
    table = Table(chambers, replace(selection or Selection(), daily=True))
    days = selected_days(chambers, table.selection)
    plants, charted = plant_series(table, days)
    photos = [daily_photos_of(table, chamber, days) for chamber in chambers]
    shown = [shown_photos(chamber, own, len(chambers)) for chamber, own in zip(chambers, photos, strict=True)]
    data = {
        "days": days,
        "plants": [vars(plant) for plant in plants],
        "charted": charted,
        "traits": [(trait.name, trait.unit, trait.formula) for trait in table.traits],
        "flags": FLAGS,
        "cameras": [camera_data(*camera, days) for camera in zip(chambers, photos, shown, strict=True)],
    }
    every_photo = [photo for own in photos for photo in own]
    environment = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("report.html").stream(
        title=" + ".join(chamber.name for chamber in chambers),
        several_cameras=len(chambers) > 1,
        days=sorted({photo["day"] for photo in every_photo}),
        simulated=any(photo["source"] == "simulator" for photo in every_photo),
        alerts=alerts_by_kind(chambers, plants),
        notes=list(notes(table, plants)),
        written=f"{now().astimezone(chambers[0].zone):%Y-%m-%d %H:%M %Z}",
        version=version("chamberctl"),
        style=_assets(STYLES),
        licence=_assets(["uPlot.LICENSE"]),
        library=_assets(["uPlot.iife.min.js"]),
        script=_assets(SCRIPTS),
        data=_script_json(data),
        pictures=_pictures(table, shown),
    )
    with output_file(output, chambers) as path, path.open("w", encoding="utf-8") as file:
        file.writelines(page)
    if selection in (None, Selection()) and len(chambers) == 1:
        prune_cache(chambers[0], {cache_name(item.photo, item.small) for item in shown[0]})
    return output


def _pictures(table: Table, shown: Sequence[Sequence[Shown]]) -> Iterator[tuple[str, Markup, Markup]]:
    """One at a time, and each in an element of its own, which the page parses only when it shows it."""
    for camera, (chamber, own) in enumerate(zip(table.chambers, shown, strict=True)):
        for number, item in enumerate(own):
            pots = _script_json(list(pots_in(table, chamber, item.photo)))
            yield f"{camera}-{number}", pots, Markup(picture_json(chamber, item.photo, item.small))


def _script_json(data: object) -> Markup:
    """With no '<' in it, nobody's text can end the script element that holds it."""
    return Markup(to_json(data, inf_nan_mode="null").replace(b"<", rb"\u003c").decode())


def _assets(names: Sequence[str]) -> Markup:
    return Markup("\n".join((ASSETS / name).read_text(encoding="utf-8") for name in names))
