"""What follows from a plant's past: growth rate, a steadied leaf count, and changes too sudden to be growth.

Times are in days. A size is the plant's area over its cell's, so it survives a change of scale.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chamberctl.pipeline.leaf_filter import LeafState, update_leaves

GROWTH_INTERVAL_DAYS = 0.75
"""Leaves rise and fall through the day, so growth is measured over the best part of one."""
FASTEST_GROWTH = 0.45
"""Per day, in ln area. Arabidopsis seedlings reach about 0.3."""
SUDDEN_STEP = 0.4
"""In ln area: half as much again, or a third less. Leaf movement explains about half of this."""
NOTABLE_SIZE = 0.03
"""Smaller plants are so few pixels that their area may jump by chance."""
EMPTIED_SHARE = 0.9
FEWEST_FOR_EMPTIED = 3


class Reading(NamedTuple):
    time: float
    size: float
    """0 for an empty pot."""
    plant_count: int = 0
    leaf_count: int | None = None
    leaf_count_sd: float | None = None


class Track(NamedTuple):
    """All that is remembered of a pot."""

    since: float
    """When this run of growth began: at first sight, sowing, thinning or replacement."""
    latest: Reading
    latest_plant: Reading | None
    leaves: LeafState | None


@dataclass(frozen=True)
class Growth:
    track: Track | None
    relative_growth_rate: float | None = None
    leaf_count_steady: float | None = None
    leaf_emergence_rate: float | None = None
    abrupt: bool = False


def follow(reading: Reading | None, track: Track | None, earlier: Track | None) -> Growth:
    """Add a reading (None if the pot is hidden) to a track (None to start afresh).

    `earlier` is the track as it stood at least GROWTH_INTERVAL_DAYS before.
    """
    if reading is None:
        return Growth(track)
    if track is None or _was_thinned(track, reading):
        track = Track(reading.time, reading, None, None)
    abrupt = _is_abrupt(track.latest, reading)
    if not reading.size:
        return Growth(track._replace(latest=reading), abrupt=abrupt)

    rate = None
    if earlier and earlier.since == track.since and (before := earlier.latest_plant):
        rate = math.log(reading.size / before.size) / (reading.time - before.time)
    if reading.leaf_count is None:
        return Growth(Track(track.since, reading, reading, track.leaves), rate, abrupt=abrupt)
    leaves = update_leaves(track.leaves, reading.time, reading.leaf_count, reading.leaf_count_sd or 0.0)
    return Growth(
        Track(track.since, reading, reading, leaves), rate, leaves.leaves, leaves.known_rate, abrupt
    )


def was_emptied(tracks: Sequence[Track | None], readings: Sequence[Reading | None]) -> bool:
    """Whether nearly all of a tray's plants vanished, were covered or shrank to half at once."""
    lost = [
        reading is None or reading.size < track.latest.size / 2
        for track, reading in zip(tracks, readings, strict=True)
        if track and track.latest.size >= NOTABLE_SIZE
    ]
    return len(lost) >= FEWEST_FOR_EMPTIED and sum(lost) >= EMPTIED_SHARE * len(lost)


def _was_thinned(track: Track, reading: Reading) -> bool:
    """Fewer plants and less foliage. Seedlings that grow into one another only seem fewer."""
    before = track.latest_plant
    return before is not None and 0 < reading.plant_count < before.plant_count and reading.size < before.size


def _is_abrupt(before: Reading, after: Reading) -> bool:
    allowed = SUDDEN_STEP + FASTEST_GROWTH * (after.time - before.time)
    shot_up = after.size * math.exp(-allowed) > max(before.size, NOTABLE_SIZE)
    collapsed = before.size >= NOTABLE_SIZE and after.size < before.size * math.exp(-SUDDEN_STEP)
    return shot_up or collapsed
