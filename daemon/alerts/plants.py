"""Rules about single plants.

An alert needs two daily photos that agree, or one that leaves no doubt. Once raised, it stays until the
plant is clearly well again, so that a plant near a threshold does not raise it every other day.
"""

import math
import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from statistics import median

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.alerts.history import Pot, Sighting, days_between
from chamberctl.daemon.alerts.peers import Comparison, compare, peer_groups

MIN_AREA_PX = 100
"""Below this, a pixel's worth of outline is as much as a day's growth."""
SPECK_SIZE = 0.003
"""Of a cell's area. Moss or a crumb of perlite this small passes for a seedling on some days."""
OUTLIER_SDS = 4.0
"""With 160 plants for six weeks, chance alone passes 3 SD about ten times and 4 SD almost never."""
STALLED_SHARE, RECOVERED_SHARE = 0.35, 0.6
"""Of the peers' relative growth rate."""
GROWING, RESTING = 0.06, 0.03
"""Relative growth rates, per day. Leaf movement alone changes the area by about the second."""
SHRUNK = 0.88
"""Of the plant's largest area in the last days."""
DISCOLOURED = 0.12
"""Share of the foliage above the peers' that people notice as a change of colour."""
GERMINATION_SPREAD_DAYS, GERMINATION_DAYS = 4, 14
"""How long a healthy seed can lag behind its peers, and behind its sowing."""
ESTABLISHED_LEAVES = 4
"""Two cotyledons and two true leaves: such a seedling came up about a week ago."""

COLOURS = {
    "yellowing": ("senescent_fraction", "yellow or brown", "Check its water, feed and roots."),
    "purpling": ("purple_fraction", "purple", "Check for cold, strong light, drought or lack of phosphate."),
}
HEALTH_KINDS = ("shrinking", "stalled", *COLOURS)
KINDS = ("gone", "not_germinated", *HEALTH_KINDS)


def alert_id(kind: str, tray: str, cell: str) -> str:
    return f"{kind}-{tray}-{cell}"


def plant_alerts(pots: Sequence[Pot], active: Collection[str]) -> tuple[list[Alert], set[str]]:
    """The alerts, and the ids that cannot be judged today (a lid, a tray away) and stay as they are."""
    pots = [pot for pot in pots if not pot.finished]
    today = [pot for pot in pots if pot.seen and pot.seen[0].age == 0]
    unjudged = [pot for pot in pots if pot.seen and (pot.seen[0].age or _empty_days(pot) == 1)]
    alerts = [
        *_gone(today, active),
        *_not_germinated(today, active),
        *_not_growing(today, active),
        *(alert for kind in COLOURS for alert in _discoloured(today, kind, active)),
    ]
    tiny = [
        pot for pot in today if any(_size(s) > SPECK_SIZE and s.area_px < MIN_AREA_PX for s in pot.seen[:3])
    ]
    return alerts, {
        alert_id(kind, pot.tray, pot.cell)
        for group, kinds in ((unjudged, KINDS), ([pot for pot in tiny if not _empty_days(pot)], HEALTH_KINDS))
        for pot in group
        for kind in kinds
    }


def _alert(kind: str, pot: Pot, what: str, advice: str, event: str = "excluded") -> Alert:
    name = f"{pot.tray} {pot.cell}" + (f" ({pot.accession})" if pot.accession else "")
    command = f"chamberctl plants mark {shlex.quote(pot.tray)} {pot.cell} {event}"
    return Alert(
        alert_id(kind, pot.tray, pot.cell), kind, f"{name} {what}.", f"{advice} `{command}` ends this alert."
    )


def _is_active(kind: str, pot: Pot, active: Collection[str]) -> bool:
    return alert_id(kind, pot.tray, pot.cell) in active


def _empty_days(pot: Pot) -> int:
    return len(list(takewhile(lambda sighting: sighting.holds == "empty", pot.seen)))


def _size(sighting: Sighting) -> float:
    return (sighting.area_px or 0) / sighting.cell_px


def _had_plant(pot: Pot) -> bool:
    sizes = [size for size in map(_size, pot.seen) if size > SPECK_SIZE]
    return len(sizes) > 1 or any(size > 2 * SPECK_SIZE for size in sizes)


def _still_bare(kind: str, pot: Pot, active: Collection[str]) -> bool:
    return _is_active(kind, pot, active) and _size(pot.seen[0]) <= SPECK_SIZE


def _gone(pots: Sequence[Pot], active: Collection[str]) -> Iterator[Alert]:
    for pot in pots:
        if (_empty_days(pot) > 1 and _had_plant(pot)) or _still_bare("gone", pot, active):
            advice = "Was it harvested, eaten or buried?"
            yield _alert("gone", pot, "is gone from its pot", advice, "harvested")


def _not_germinated(pots: Sequence[Pot], active: Collection[str]) -> Iterator[Alert]:
    """Only pots in the plant sheet: any other may never have been sown."""
    sown = [pot for pot in pots if pot.accession and not pot.last_marked("replaced")]
    behind: set[Pot] = set()
    for members, peers, _ in (*peer_groups(sown), *peer_groups(sown, by_accession=False)):
        if sum(map(_is_established, peers)) * 2 > len(peers):
            behind.update(members)
    for pot in sown:
        if _had_plant(pot) or _is_active("gone", pot, active):
            continue
        overdue = pot.sown_on and days_between(pot.sown_on, pot.seen[0].day) >= GERMINATION_DAYS
        if (_empty_days(pot) > 1 and (pot in behind or overdue)) or _still_bare(
            "not_germinated", pot, active
        ):
            yield _alert("not_germinated", pot, "has not germinated", "Sow or transplant another.")


def _is_established(pot: Pot) -> bool:
    up = [sighting for sighting in pot.seen if sighting.holds == "plant"]
    return bool(up) and (
        up[-1].age >= GERMINATION_SPREAD_DAYS or (up[0].leaf_count or 0) >= ESTABLISHED_LEAVES
    )


def _same_plant(pot: Pot) -> list[Sighting]:
    """The latest sightings, back to a thinning (marked or not), an empty day or a size too small to judge."""
    thinned, count = pot.last_marked("thinned"), pot.seen[0].plant_count
    return list(
        takewhile(
            lambda s: (
                s.holds == "plant" and s.day > thinned and s.area_px >= MIN_AREA_PX and s.plant_count <= count
            ),
            pot.seen,
        )
    )


def _rate(newer: Sighting, older: Sighting) -> float:
    return math.log(newer.area_px / older.area_px) / max(older.age - newer.age, 0.5)


def _not_growing(pots: Sequence[Pot], active: Collection[str]) -> Iterator[Alert]:
    pasts = {pot: past for pot in pots if len(past := _same_plant(pot)) > 2}
    rates = compare({pot: _rate(past[0], past[2]) for pot, past in pasts.items()})
    steps = [compare({pot: _rate(past[i], past[i + 1]) for pot, past in pasts.items()}) for i in (0, 1)]
    for pot, rate in rates.items():
        past = pasts[pot][:5]
        flags = {flag for sighting in past[:3] for flag in sighting.flags.split()}
        # A rosette that bolts, meets its neighbours or leaves the photo stops gaining visible area.
        stands_out = not flags & {"bolting", "clipped"} and -rate.excess > OUTLIER_SDS * rate.spread
        peak = max(sighting.area_px for sighting in past)
        limit = min(SHRUNK**2 if "touching" in flags else SHRUNK, 1 - 3 / math.sqrt(peak))  # Outline noise.
        shrinks = past[0].area_px < limit * peak and past[1].area_px < peak and steps[0][pot].value < RESTING
        stalls = rate.typical >= GROWING and rate.value < STALLED_SHARE * rate.typical
        stalls &= "touching" not in flags and all(
            s[pot].value < RECOVERED_SHARE * s[pot].typical for s in steps
        )
        own, usual = math.expm1(rate.value), math.expm1(rate.typical)
        versus = f"{own:+.0%} in area a day, against {usual:+.0%} for {rate.peers}"
        if (stands_out and shrinks and rate.excess < -GROWING) or (
            _is_active("shrinking", pot, active) and rate.value < RESTING
        ):
            yield _alert("shrinking", pot, f"is shrinking: {versus}", "Check for wilting, rot and grazing.")
        elif (stands_out and stalls) or (
            (_is_active("stalled", pot, active) or _is_active("shrinking", pot, active))
            and rate.value < max(RESTING, RECOVERED_SHARE * rate.typical)
        ):
            kind = "shrinking" if _is_active("shrinking", pot, active) else "stalled"
            yield _alert(kind, pot, f"has stopped growing: {versus}", "Check its water and roots.")
    yield from _all_shrinking(list(pasts.values()), active)


def _all_shrinking(pasts: Sequence[Sequence[Sighting]], active: Collection[str]) -> Iterator[Alert]:
    """When the watering fails, no plant differs from its peers."""
    pasts = [past for past in pasts if not {"bolting", "scale_changed"} & set(past[0].flags.split())]
    if len(pasts) < 10:
        return
    kept = median(past[0].area_px / past[2].area_px for past in pasts)
    steady = all(median(_rate(past[i], past[i + 1]) for past in pasts) < 0 for i in (0, 1))
    if (kept < SHRUNK and steady) or ("all_shrinking" in active and kept < 1):
        message = f"Most plants are shrinking: their median area fell by {1 - kept:.0%} over two photos."
        yield Alert(
            "all_shrinking", "all_shrinking", message, "Check the watering, temperature and humidity."
        )


def _discoloured(pots: Sequence[Pot], kind: str, active: Collection[str]) -> Iterator[Alert]:
    trait, colour, advice = COLOURS[kind]
    shares = {pot: [getattr(sighting, trait) or 0.0 for sighting in _same_plant(pot)] for pot in pots}
    shares = {pot: values for pot, values in shares.items() if len(values) > 1}
    yesterday = compare({pot: values[1] for pot, values in shares.items()})
    for pot, today in compare({pot: values[0] for pot, values in shares.items()}).items():
        # Some accessions are purple or pale by nature, so without kin only a change counts.
        changed = today.kin or today.value - min(shares[pot]) > DISCOLOURED
        lasting = _is_odd(yesterday[pot], DISCOLOURED / 2) or today.excess > 2.5 * DISCOLOURED
        if (changed and lasting and _is_odd(today, DISCOLOURED)) or (
            _is_active(kind, pot, active) and today.excess > DISCOLOURED / 3
        ):
            versus = f"{today.value:.0%} of it is {colour}, against {today.typical:.0%} for {today.peers}"
            yield _alert(kind, pot, f"is {kind}: {versus}", advice)


def _is_odd(share: Comparison, by: float) -> bool:
    return share.excess > max(by, OUTLIER_SDS * share.spread)
