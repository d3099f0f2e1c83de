"""Read a column of dates as people and spreadsheets write them, without guessing day against month."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Literal

from dateutil.parser import parse

Order = Literal["dmy", "mdy"]

EXCEL_EPOCH = date(1899, 12, 30)
YEARS = range(1990, 2100)
"""Anything else is a slip of the finger."""

_YEAR_FIRST = re.compile(r"(\d{4})([-/._ ]?)(\d\d?)\2(\d\d?)\.?([T ].*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(,? .*)?")


class BadDate(ValueError):
    """The message completes "the sowing date 'x' ..."."""


def order_shown(texts: Iterable[str]) -> Order | None:
    """The order that some date of the column proves (25/10/2016), unless another proves the opposite."""
    proven = {next(iter(found)) for text in set(texts) if len(found := _by_order(text)) == 1}
    return proven.pop() if len(proven) == 1 else None


@lru_cache(maxsize=4096)
def read_date(text: str, order: Order | None) -> date:
    if match := _YEAR_FIRST.fullmatch(text):
        whole = match[2] or len(match[3] + match[4]) == 4
        found = _date(int(match[1]), int(match[3]), int(match[4])) if whole else None
    elif _YEAR_LAST.fullmatch(text):
        readings = _by_order(text)
        if order is None and len(set(readings.values())) > 1:
            options = " or ".join(f"{day.day} {day:%B %Y}" for day in readings.values())
            raise BadDate(f"is ambiguous: {options}. Write it as YYYY-MM-DD, or give --date-order dmy or mdy")
        found = readings.get(order) if order else next(iter(readings.values()), None)
    elif re.fullmatch(r"\d{5}([.,]\d+)?", text):
        found = EXCEL_EPOCH + timedelta(int(text[:5]))
    else:
        found = _with_month_name(text)
    if found is None or found.year not in YEARS:
        raise BadDate("is not a whole, valid date. Write it as YYYY-MM-DD")
    return found


def _by_order(text: str) -> dict[Order, date]:
    if not (match := _YEAR_LAST.fullmatch(text)):
        return {}
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    year += 2000 * (year < 100)
    readings: dict[Order, date | None] = {
        "dmy": _date(year, second, first),
        "mdy": _date(year, first, second),
    }
    return {order: day for order, day in readings.items() if day}


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _with_month_name(text: str) -> date | None:
    """dateutil fills in what is missing from a default, so a whole date is one that two defaults agree on."""
    if not re.search(r"[A-Za-z]{3}", text):
        return None
    defaults = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))
    try:
        one, other = (parse(text, default=day, dayfirst=True, ignoretz=True).date() for day in defaults)
    except (ValueError, OverflowError):
        return None
    return one if one == other else None
