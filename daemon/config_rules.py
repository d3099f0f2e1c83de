"""Check TOML tables against dataclasses, with messages that name the key and what it takes.

A validation library would add a third to the start of every command, and still need these messages.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from datetime import time
from difflib import get_close_matches
from typing import Any, TypeVar, get_args
from zoneinfo import ZoneInfo, available_timezones

T = TypeVar("T")


class Mistake(Exception):
    """Its message names the key and the remedy."""


@dataclass(frozen=True)
class Rule:
    convert: Callable[[Any], Any]
    """Gives the value to use, or None for one that does not suit."""
    wanted: str
    """Completes "it must be ..."."""
    suggest: Callable[[str], list[str]] = lambda _: []


def text(wanted: str, pattern: str = r"[^\x00-\x1f]{1,1000}") -> Rule:
    def convert(value: Any) -> str | None:
        return value if isinstance(value, str) and re.fullmatch(pattern, value) else None

    return Rule(convert, wanted)


def number(least: float, most: float, *, whole: bool = False) -> Rule:
    def convert(value: Any) -> Any:
        return (
            value if type(value) in ((int,) if whole else (int, float)) and least <= value <= most else None
        )

    return Rule(convert, f"a {'whole ' if whole else ''}number from {least} to {most}, without quotes")


def one_of(*choices: str) -> Rule:
    return Rule(lambda value: value if value in choices else None, " or ".join(map(json.dumps, choices)))


def _time_of_day(value: Any) -> time | None:
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", str(value).strip(), re.ASCII)
    return time(int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def _times(value: Any) -> tuple[time, ...] | None:
    times = [_time_of_day(item) for item in (value if isinstance(value, list) else [value])]
    return tuple(filter(None, times)) if times and all(times) else None


def _span(value: Any) -> tuple[time, ...] | None:
    times = _times(value)
    return times if times and len(times) == 2 else None


def _zone(value: Any) -> str | None:
    try:
        return ZoneInfo(value).key
    except (KeyError, ValueError, TypeError, OSError):
        return None


def _similar_zones(value: str) -> list[str]:
    by_city = {zone.rpartition("/")[2].lower(): zone for zone in sorted(available_timezones(), reverse=True)}
    return [by_city[city] for city in get_close_matches(value.rpartition("/")[2].lower(), by_city, 1, 0.8)]


def _command(value: Any) -> tuple[str, ...] | None:
    suits = isinstance(value, list) and value and all(isinstance(w, str) and "\0" not in w for w in value)
    return tuple(value) if suits else None


def _choice(value: Any) -> str | None:
    return str(value).strip() if type(value) in (str, int, float) else None


SWITCH = Rule(lambda value: value if isinstance(value, bool) else None, "true or false, without quotes")
TIMES = Rule(_times, 'a list of 24-hour times, such as ["09:00", "15:30"]')
SPAN = Rule(_span, 'a first and a last 24-hour time, such as ["06:00", "22:00"]')
ZONE = Rule(_zone, 'a name from `timedatectl list-timezones`, such as "Australia/Canberra"', _similar_zones)
COMMAND = Rule(_command, 'a list of a program and its arguments, such as ["/usr/local/bin/notify", "-v"]')
CHOICE = Rule(_choice, 'one of the camera\'s choices, such as "100", "5.6" or "1/60"')
FILE = text("a file's path, in quotes")


def build(section: type[T], table: Mapping[str, Any], prefix: str = "", root: type | None = None) -> T:
    """Fill a dataclass whose fields are further such dataclasses, or are annotated with a Rule."""
    values = {}
    for key, value in table.items():
        annotation = section.__annotations__.get(key)
        if annotation is None:
            raise Mistake(_unknown(key, prefix, section, root or section))
        if not is_dataclass(annotation):
            values[key] = _checked(prefix + key, value, get_args(annotation)[1])
        elif isinstance(value, dict) and isinstance(annotation, type):
            values[key] = build(annotation, value, f"{key}.", section)
        else:
            raise Mistake(f"{key} must be a section: write [{key}] on a line, and its keys below it.")
    return section(**values)


def _checked(key: str, value: Any, rule: Rule) -> Any:
    converted = rule.convert(value)
    if converted is None:
        # An address may hold a password.
        shown = re.sub(r"[^/\"]*@", "...@", json.dumps(value, default=str, ensure_ascii=False))[:80]
        hint = "".join(f' Did you mean "{guess}"?' for guess in rule.suggest(str(value)[:80]))
        raise Mistake(f"{key} is {shown}, but must be {rule.wanted}.{hint}")
    return converted


def _unknown(key: str, prefix: str, section: type, root: type) -> str:
    """Never shows the value, which may be a password."""
    homes = dict.fromkeys(root.__annotations__, "to the top of the file, above every [section]")
    for name, annotation in root.__annotations__.items():
        if is_dataclass(annotation):
            homes |= dict.fromkeys(annotation.__annotations__, f"under [{name}]")
    problem = f"{prefix}{key[:80]} is not a setting."
    if key in homes:
        return f"{problem} Move {key} {homes[key]}."
    for guess in get_close_matches(key.lower(), section.__annotations__, 1):
        return f"{problem} Did you mean {prefix}{guess}?"
    return f"{problem} Remove it, or use one of: {', '.join(section.__annotations__)}."
