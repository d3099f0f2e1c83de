"""Rules about the photos themselves: light, focus, colour card and scale."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from statistics import median

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.alerts.history import days_between
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp

DIM_SHARE = 0.35
"""Of the usual brightness. Taking off lids, or a canopy closing over pale pots, darkens a photo by less."""
BLURRED_SHARE = 0.55
"""Of the usual sharpness."""
USUAL_OF = 3
"""The usual value is the median of this many good days."""
HOUR = 1 / 24

Photos = Sequence[sqlite3.Row]
"""Rows of the `photos` view, newest first."""


def split_by_drop(photos: Photos, column: str, share: float) -> tuple[list[sqlite3.Row], float | None]:
    """The photos in which this value did not fall abruptly, and its usual level. Slow drift is followed."""
    good: list[sqlite3.Row] = []
    usual = None
    for photo in reversed(photos):
        if usual is None or photo[column] >= share * usual:
            good.insert(0, photo)
            usual = median(row[column] for row in good[:USUAL_OF])
    return good, usual


def lights_off(
    chamber: Chamber, newest: sqlite3.Row, usual: float | None, active: Collection[str]
) -> list[Alert]:
    """Night is normal: dark is a fault only at a time of day that was lit the day before."""
    floor = DIM_SHARE * (usual or 0)
    lit = f"brightness >= {floor!r}"
    is_dark = f"(brightness < {floor!r} OR (state = 'rejected' AND reason LIKE 'The photo is black%'))"
    last_lit = chamber.value(f"SELECT time FROM photos WHERE {lit} ORDER BY time DESC")
    if last_lit is None:
        return []
    since = f"SELECT time FROM photos WHERE time > ? AND {is_dark} ORDER BY time DESC LIMIT 300"
    dark = [days_between(last_lit, row["time"]) for row in chamber.query(since, [last_lit])]
    if not dark:
        return []
    a_day_of_dark = any(abs(days - round(days)) < 3 * HOUR and days > 1 - HOUR for days in dark)
    yesterday = datetime.fromisoformat(newest["time"]) - timedelta(days=1)
    around = chamber.rows(
        f"SELECT time, {is_dark} AS dark FROM photos WHERE time BETWEEN ? AND ? AND ({lit} OR {is_dark})",
        [stamp(yesterday - timedelta(hours=1)), stamp(yesterday + timedelta(hours=1))],
    )
    offsets = [days_between(stamp(yesterday), row["time"]) for row in around]
    # Lit on both sides of this time, or else a later dusk or an earlier dawn would count.
    surrounded = len(offsets) == 1 or (offsets and min(offsets) < -HOUR / 2 and max(offsets) > HOUR / 2)
    if "lights_off" in active or a_day_of_dark or (surrounded and not any(row["dark"] for row in around)):
        local = datetime.fromisoformat(last_lit).astimezone(chamber.zone)
        message = f"The photos are dark when the lights should be on. Last lit: {local:%Y-%m-%d %H:%M}."
        remedy = "Check the chamber's lights and their timer, and that nothing covers the lens."
        return [Alert("lights_off", "lights_off", message, remedy)]
    return []


def photo_alerts(lit: Photos, sharp: Photos, had_card: bool) -> Iterator[Alert]:
    if lit[0] is not sharp[0]:
        yield Alert(
            "out_of_focus",
            "out_of_focus",
            f"The photos are out of focus. The last sharp one is of {sharp[0]['day']}.",
            "Wipe the lens, focus it with `chamberctl capture --test`, and leave its switch on MF.",
        )
        return  # A blurred photo loses the card and the scale too.
    flags = lit[0]["flags"].split()
    if had_card and "no_card" in flags:
        yield Alert(
            "card_lost",
            "card_lost",
            "The colour card cannot be seen, so colours are corrected as they were at calibration.",
            "Put the card back in view, clean and clear of leaves.",
        )
    if "scale_changed" in flags:
        yield Alert(
            "scale_changed",
            "scale_changed",
            "The pots look larger or smaller than at calibration, so sizes in px have changed too.",
            "Put the zoom or the shelf back, or run `chamberctl calibrate` again.",
        )
