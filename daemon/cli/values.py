"""Option values as people type them."""

import math
import re
from datetime import date, datetime

import typer

MAX_TRAY_SIDE = 32
"""The largest plug trays have 16 x 32 cells."""


def grid(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,3})\s*[x\N{MULTIPLICATION SIGN}*]\s*(\d{1,3})\s*", text, re.IGNORECASE)
    if not match:
        raise typer.BadParameter(f"{text!r} is not rows x columns. Write it like 5x4.")
    rows, columns = map(int, match.groups())
    if rows * columns < 2 or max(rows, columns) > MAX_TRAY_SIDE:
        raise typer.BadParameter(f"{text!r} needs at least two cells, and at most {MAX_TRAY_SIDE} a side.")
    return rows, columns


def numbers(text: str) -> list[float]:
    try:
        values = [float(word) for word in re.split(r"[,;\s]+", text.strip())]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise typer.BadParameter(f"{text!r} is not a list of numbers separated by commas.")
    return values


def pitch(text: str) -> float:
    match = re.fullmatch(r"\s*(\d+(?:[.,]\d{1,2})?)\s*(mm|cm)?\s*", text, re.IGNORECASE)
    millimetres = float(match[1].replace(",", ".")) * (10 if "c" in text.lower() else 1) if match else 0
    if not 10 <= millimetres <= 1000:
        raise typer.BadParameter(f"{text!r} is not a pot pitch of 10 to 1000 mm. Write it like 66 or 6.6cm.")
    return millimetres


def day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date. Write the year first, like 2027-01-31.") from None


def moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a time. Write it like '2027-01-31 12:00'.") from None
