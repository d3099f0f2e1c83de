"""The columns of an export, and the data dictionary that explains them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.flags import FLAGS
from chamberctl.pipeline.trait_registry import TRAITS, Trait


@dataclass(frozen=True)
class Column:
    name: str
    description: str
    number: bool = False
    unit: str = ""
    plantcv: str | None = None


IDENTITY = (
    Column("time", "When the photo was taken, in UTC (RFC 3339)"),
    Column("day", "The chamber's local date"),
    Column("plant", "experiment/tray/cell, then .2, .3, ... for each plant that replaced the first"),
    Column("experiment", "Missing between experiments"),
    Column("tray", "The tray's label, or tray-<number> without one; missing while its identity is in doubt"),
    Column("cell", "Column letter and row number in the tray's own orientation"),
    Column("accession", "From the plant sheet"),
)
SETTING = (
    Column("sown_on", "From the plant sheet, else the day that the experiment started"),
    Column("camera", "The chamber folder's name"),
    Column("holds", "plant, empty, covered or unknown"),
    Column("days_after_sowing", "day minus sown_on", number=True, unit="days"),
    Column("position", "The tray's place in this photo, from 1 in reading order", number=True),
)
PREDICTED = Column(
    "predicted_accession", "The installed model's class; missing for a plant unlike any it knows"
)
NOVELTY = Column("novelty", "How unlike the accession model's training plants this one is", number=True)
MISSING = Column("missing", "Why traits are missing: the missing=... entries of this dictionary")
NOTES = (
    Column("excluded", "1 from the day that the plant was marked excluded, else 0", number=True),
    Column("event", "The pot's latest event up to this day: thinned, harvested, replaced or excluded"),
    Column("event_day", "The date of that event"),
    Column("event_reason", "The reason given for that event"),
    Column("flags", "Doubts, separated by spaces: the flags=... entries of this dictionary"),
    MISSING,
    Column("source", "camera, ingest or simulator; simulator means that the plants are not real"),
    Column("model_version", "A digest of the checksums of the models that measured the row"),
    Column("calibration", "The version of the camera's calibration", number=True),
)
LONG = (
    Column("timestamp", "Long table: local time, as pcvr reads it"),
    Column("trait", "Long table: the name of the trait"),
    Column("value", "Long table: the value of the trait", number=True),
    Column("label", "Long table: always 'none', which tells pcvr that the trait is a single value"),
)

MISSING_REASONS = {
    "empty": "No plant was found in the pot: every trait",
    "harvested": "The pot is empty and was marked harvested: every trait",
    "covered": "A lid hides the pot: every trait",
    "unknown": "The pot could not be judged: every trait",
    "several_plants": "Several plants share the pot: shapes and leaf counts",
    "no_scale": "The calibration has no scale: traits in mm and mm2",
    "no_history": "There is no earlier measurement of this plant to compare with: rates",
    "too_small": "The plant has too few pixels: textures and shapes",
}


def trait_column(trait: Trait) -> Column:
    return Column(trait.name, trait.formula, number=True, unit=trait.unit, plantcv=trait.plantcv)


def named_traits(names: Sequence[str]) -> tuple[Trait, ...]:
    """The registry's traits of these names, or all of them for none."""
    known = {trait.name: trait for trait in TRAITS}
    for name in names:
        if name not in known:
            near = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1, 0.5))
            raise ChamberError(
                f"There is no trait {name!r}.{near} `chamberctl export --format dictionary` lists them."
            )
    return tuple(known[name] for name in dict.fromkeys(names)) or TRAITS


def missing_reason(trait: Trait, reasons: str | None) -> str:
    """Which of a row's reasons explains that this trait is missing."""
    applies = {
        "several_plants": trait.single_plant,
        "no_scale": trait.unit in ("mm", "mm2"),
        "no_history": trait.linked,
    }
    return next((word for word in (reasons or "").split() if applies.get(word, True)), "unknown")


def dictionary(columns: Iterable[Column]) -> list[tuple[str | None, ...]]:
    """A header, a row for each column, and a row for each word that `missing` and `flags` can hold."""
    words = {"missing": MISSING_REASONS, "flags": FLAGS}
    return [
        ("name", "type", "unit", "description", "plantcv"),
        *((c.name, "number" if c.number else "text", c.unit, c.description, c.plantcv) for c in columns),
        *(
            (f"{column}={word}", "word", "", meaning, None)
            for column, meanings in words.items()
            for word, meaning in meanings.items()
        ),
    ]
