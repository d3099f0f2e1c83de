"""Rules about the photos themselves: light, focus, colour card and scale."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from statistics import median

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.alerts.history import days_between
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.daily import noon
from chamberctl.daemon.store.times import stamp

DIM_SHARE = 0.35
"""Of the usual brightness. Taking off lids, or a canopy closing over pale pots, darkens a photo by less."""
BLURRED_SHARE = 0.5
"""Of the usual sharpness. Fogged lids bring a real chamber's down to 0.56."""
USUAL_OF = 3
"""The usual value is the median of this many good days."""
HOUR = 1 / 24
A_DAY_OF_PHOTOS = 300
"""At one every five minutes."""

_DARK = "(brightness < :floor OR (state = 'rejected' AND reason LIKE 'The photo is black%'))"

Photos = Sequence[sqlite3.Row]
"""Rows of the `photos` view, newest first."""


def split_by_drop(photos: Photos, column: str, share: float) -> tuple[list[sqlite3.Row], float | None]:
    """The photos in which this value did not fall abruptly, and its usual level.

    Slow drift is followed, and a new calibration sets a new level.
    """
    good: list[sqlite3.Row] = []
    usual = None
    for photo in reversed(photos):
        if usual is None or photo[column] >= share * usual or photo["calibration"] != good[0]["calibration"]:
            good.insert(0, photo)
            usual = median(
                row[column] for row in good[:USUAL_OF] if row["calibration"] == photo["calibration"]
            )
    return good, usual


def lights_off(
    chamber: Chamber, newest: sqlite3.Row, usual: float | None, active: Collection[str]
) -> Iterator[Alert]:
    """Night is normal: dark is a fault only at a time of day that used to be lit, or else around noon."""
    floor = DIM_SHARE * (usual or 0)
    last_lit = chamber.value("SELECT time FROM photos WHERE brightness >= ? ORDER BY time DESC", [floor])
    dark = chamber.rows(
        f"SELECT time, day FROM photos WHERE time > :lit AND {_DARK} ORDER BY time DESC LIMIT :most",
        {"lit": last_lit or "", "floor": floor, "most": A_DAY_OF_PHOTOS},
    )
    if last_lit:
        gaps = (days_between(last_lit, photo["time"]) for photo in dark)
        fault = any(gap > 1 - HOUR and abs(gap - round(gap)) < 3 * HOUR for gap in gaps)
        fault = fault or _was_lit_yesterday(chamber, newest["time"], floor)
    else:
        fault = any(
            abs(days_between(noon(chamber, photo["day"]), photo["time"])) < 3 * HOUR for photo in dark
        )
    if dark and (fault or "lights_off" in active):
        message = "The photos are dark when the lights should be on."
        if last_lit:
            message += (
                f" Last lit: {datetime.fromisoformat(last_lit).astimezone(chamber.zone):%Y-%m-%d %H:%M}."
            )
        remedy = (
            "Check the lights and their timer, and that nothing covers the lens. "
            "If they were dimmed on purpose, run `chamberctl calibrate` again."
        )
        yield Alert("lights_off", "lights_off", message, remedy)


def _was_lit_yesterday(chamber: Chamber, time: str, floor: float) -> bool:
    """Among frequent photos it must have been lit on both sides, or an earlier dusk would count."""
    then = datetime.fromisoformat(time) - timedelta(days=1)
    around = chamber.rows(
        f"SELECT time, {_DARK} AS dark FROM photos WHERE time BETWEEN :first AND :last "
        f"AND (brightness IS NOT NULL OR {_DARK})",
        {"first": stamp(then - timedelta(HOUR)), "last": stamp(then + timedelta(HOUR)), "floor": floor},
    )
    if not around or any(photo["dark"] for photo in around):
        return False
    offsets = [days_between(stamp(then), photo["time"]) for photo in around]
    return len(offsets) == 1 or (min(offsets) < -HOUR / 2 and max(offsets) > HOUR / 2)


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
