"""Read a dataset's pictures into a `Series`, segmenting those that come without a mask."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image
from chamberctl.daemon.cli.common import progress
from chamberctl.daemon.decode import load_photo
from chamberctl.models.accession import Floats, Framing
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.accession_view import plant_view
from chamberctl.pipeline.plant import Plant
from chamberctl.pipeline.segment import Segmenter
from chamberctl.pipeline.trait_registry import FOURIER_LENGTH, TRAITS
from chamberctl.pipeline.traits import measure
from chamberctl.tools.train.accession.series import Series, Views
from chamberctl.tools.train.accession.sources import Picture
from chamberctl.tools.train.scenes import read_labels

log = logging.getLogger(__name__)

PAPER_TRAITS = (
    *(f"{channel}_{what}" for channel in ("red", "green", "blue") for what in ("mean", "max", "min")),
    *("hue_mean_deg", "saturation_mean", "value_mean"),
    *("area_mm2", "perimeter_mm", "area_per_perimeter_mm", "compactness", "hull_axis_ratio"),
    *("ellipse_length_mm", "extent"),
    *(trait.name for trait in TRAITS if trait.name.startswith("glcm_")),
)
"""The hand-crafted features of Taghavi Namin et al. 2018, which the Fourier values follow."""

Unit = Literal["mm", "pitch", "px"]


@dataclass(frozen=True)
class Dataset:
    series: Series
    plants: list[Picture]
    """The first picture of each."""
    unit: Unit
    px_per_unit: float


@dataclass(frozen=True)
class _Frame:
    picture: Picture
    px_per_unit: float
    area: float
    views: dict[Framing, tuple[Image, float]]
    hand_crafted: Floats


def load(pictures: Sequence[Picture], sizes: Mapping[Framing, int], *, hand_crafted: bool = False) -> Dataset:
    unit = _unit(pictures)
    segmenter = cache(Segmenter)
    plants, sequences = [], _sequences(pictures)
    for sequence in progress(sequences, len(sequences), "Plants"):
        frames = []
        for picture in sequence:
            image = load_photo(picture.path)
            if plant := _masked(picture, image) if picture.mask else segmenter().single(image):
                frames.append(_frame(picture, image, plant, unit, sizes, hand_crafted))
        plants += [frames] * bool(frames)
    frames = [frame for own in plants for frame in own]
    if lost := sum(map(len, sequences)) - len(frames):
        log.warning("Left out %d pictures in which no plant was found.", lost)
    firsts = [own[0].picture for own in plants]
    classes = tuple(sorted({picture.label for picture in firsts}))
    if len(classes) < 2:
        raise ChamberError(
            "There are fewer than two classes. Import the plant sheet and export again, or use --target."
        )
    dated = [first.age is not None for first, own in zip(firsts, plants, strict=True) for _ in own]
    starts = [(first.age or 0) - first.day for first in firsts]
    series = Series(
        classes=classes,
        labels=np.array([classes.index(picture.label) for picture in firsts]),
        owners=np.repeat(np.arange(len(plants)), [len(own) for own in plants]),
        days=_floats(f.picture.day + start for own, start in zip(plants, starts, strict=True) for f in own),
        dated=np.array(dated),
        areas=_floats(frame.area for frame in frames),
        views={
            framing: Views(
                np.stack([frame.views[framing][0] for frame in frames]),
                _floats(frame.views[framing][1] / frame.px_per_unit for frame in frames),
            )
            for framing in sizes
        },
        hand_crafted=np.stack([frame.hand_crafted for frame in frames]),
    )
    return Dataset(series, firsts, unit, float(np.median([frame.px_per_unit for frame in frames])))


def _floats(values: Iterable[float]) -> Floats:
    return np.fromiter(values, np.float32)


def _unit(pictures: Sequence[Picture]) -> Unit:
    if all(picture.mm_per_px for picture in pictures):
        return "mm"
    if any(picture.mm_per_px for picture in pictures):
        log.warning("Only some pictures have millimetres, so all pots are taken to be the same size.")
    return "pitch" if all(picture.pitch_px or picture.is_one_pot for picture in pictures) else "px"


def _sequences(pictures: Sequence[Picture]) -> list[list[Picture]]:
    """A plant under one camera. Where its pot started afresh, the longest run stands for it."""
    runs: dict[tuple[str, str], dict[str, dict[float, Picture]]] = defaultdict(lambda: defaultdict(dict))
    for picture in pictures:
        runs[picture.plant, picture.camera][picture.run][picture.day] = picture
    sequences = [
        [days[day] for day in sorted(days)]
        for days in (max(runs[key].values(), key=len) for key in sorted(runs))
    ]
    for first, *others in sequences:
        if other := next((picture.label for picture in others if picture.label != first.label), None):
            raise ChamberError(f"{first.plant} is labelled both {first.label} and {other}. Export it again.")
    return sequences


def _masked(picture: Picture, image: Image) -> Plant | None:
    assert picture.mask
    leaves = read_labels(picture.mask)
    if leaves.shape != image.shape[:2]:
        raise ChamberError(f"{picture.path} and its mask differ in size. Save both at the same size.")
    x, y, width, height = cv2.boundingRect(leaves)
    return Plant((x, y), leaves[y : y + height, x : x + width], int(leaves.max()), 0.0) if width else None


def _frame(
    picture: Picture, image: Image, plant: Plant, unit: Unit, sizes: Mapping[Framing, int], hand_crafted: bool
) -> _Frame:
    height, width = image.shape[:2]
    pot, pitch_px = ((width - 1) / 2, (height - 1) / 2), picture.pitch_px or max(width, height)
    px_per_unit = {"mm": 1 / (picture.mm_per_px or 1), "pitch": pitch_px, "px": 1.0}[unit]
    values = np.zeros(0, np.float32)
    if hand_crafted:
        traits, fourier = measure(image, plant, 1 / px_per_unit)
        scalars = np.array([traits[name] for name in PAPER_TRAITS], np.float32)
        values = np.concatenate(
            [scalars, np.full(FOURIER_LENGTH, np.nan, np.float32) if fourier is None else fourier]
        )
    views = {
        framing: plant_view(image, plant, pot, pitch_px, framing, size) for framing, size in sizes.items()
    }
    return _Frame(picture, px_per_unit, np.count_nonzero(plant.leaves) / px_per_unit**2, views, values)
