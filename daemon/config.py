"""chamber.toml: every key is optional, and an unknown key is an error."""

import re
import tomllib
from dataclasses import dataclass
from datetime import time
from pathlib import Path
from typing import Annotated, Literal

from chamberctl.daemon.config_rules import (
    CHOICE,
    COMMAND,
    FILE,
    SPAN,
    SWITCH,
    TIMES,
    ZONE,
    Mistake,
    build,
    number,
    one_of,
    text,
)
from chamberctl.models.errors import ChamberError

CONFIG_FILE = "chamber.toml"
MAX_BYTES = 100_000
"""Thirty times the commented example."""
DAY_MINUTES = 24 * 60

_NAME = text('up to 64 letters, digits, ".", "-" and "_", such as "gc35r"', r"[^\W_][\w.-]{0,63}")
_HOST = text(
    'a host name or address alone, such as "localhost"; the port has its own key',
    r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\da-fA-F.]*(:[\da-fA-F.]*){2,7}",
)


@dataclass(frozen=True)
class Schedule:
    at: Annotated[tuple[time, ...], TIMES] = ()
    """Noon, when neither this nor an interval is given."""
    every_minutes: Annotated[int | None, number(1, DAY_MINUTES, whole=True)] = None
    between: Annotated[tuple[time, ...], SPAN] = ()
    timezone: Annotated[str | None, ZONE] = None
    late_minutes: Annotated[float, number(1, DAY_MINUTES)] = 60
    probe_minutes: Annotated[float, number(0, DAY_MINUTES)] = 30

    def __post_init__(self) -> None:
        if self.at and self.every_minutes:
            raise Mistake("schedule.at and schedule.every_minutes are both set. Remove one of them.")
        if self.between and not self.every_minutes:
            raise Mistake("schedule.between limits an interval. Set schedule.every_minutes, or remove it.")


@dataclass(frozen=True)
class Camera:
    serial: Annotated[str | None, text("the serial number in quotes, as `chamberctl doctor` shows it")] = None
    iso: Annotated[str | None, CHOICE] = None
    aperture: Annotated[str | None, CHOICE] = None
    shutter_speed: Annotated[str | None, CHOICE] = None
    white_balance: Annotated[str | None, CHOICE] = None
    image_format: Annotated[str | None, CHOICE] = None
    timeout_seconds: Annotated[float, number(1, 600)] = 120
    retry_seconds: Annotated[float, number(0, 600)] = 5
    retakes: Annotated[int, number(0, 10, whole=True)] = 2
    power_cycle_command: Annotated[tuple[str, ...], COMMAND] = ()


@dataclass(frozen=True)
class Mqtt:
    host: Annotated[str | None, _HOST] = None
    port: Annotated[int | None, number(1, 65535, whole=True)] = None
    username: Annotated[str | None, text("a name in quotes")] = None
    password_file: Annotated[str | None, FILE] = None
    tls: Annotated[bool | None, SWITCH] = None
    """On, unless stated, when a certificate is named or the port is MQTT's usual one for TLS."""
    ca_file: Annotated[str | None, FILE] = None
    cert_file: Annotated[str | None, FILE] = None
    key_file: Annotated[str | None, FILE] = None
    home_assistant: Annotated[str, one_of("off", "chamber", "plants")] = "off"

    def __post_init__(self) -> None:
        if not self.host and any(value not in (None, "off") for value in vars(self).values()):
            raise Mistake('mqtt.host is missing, so nothing would be published. Add host = "localhost".')
        for key, needed in (("password_file", "username"), ("key_file", "cert_file")):
            if getattr(self, key) and not getattr(self, needed):
                raise Mistake(f"mqtt.{key} is of no use alone. Set mqtt.{needed} too.")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise Mistake("mqtt.tls is false, but a certificate is named. Remove one or the other.")


@dataclass(frozen=True)
class Alerts:
    command: Annotated[tuple[str, ...], COMMAND] = ()


@dataclass(frozen=True)
class Analysis:
    segmentation: Annotated[Literal["network", "grabcut"], one_of("network", "grabcut")] = "network"
    timeout_minutes: Annotated[float, number(0.01, DAY_MINUTES)] = 15


@dataclass(frozen=True)
class Config:
    name: Annotated[str | None, _NAME] = None
    schedule: Schedule = Schedule()
    camera: Camera = Camera()
    mqtt: Mqtt = Mqtt()
    alerts: Alerts = Alerts()
    analysis: Analysis = Analysis()


def load_config(folder: Path) -> Config:
    path = folder / CONFIG_FILE
    if not path.exists():
        return Config()
    if path.stat().st_size > MAX_BYTES:
        raise ChamberError(f"{path} is over {MAX_BYTES // 1000} kB. Is it the right file?")
    try:
        return build(Config, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise ChamberError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ChamberError(
            f"{path} is not valid TOML: {error}. Each key and [section] may appear once, and text and "
            'times go in straight quotes, as in at = ["12:00"].'
        ) from None
    except Mistake as mistake:
        raise ChamberError(f"{path}: {mistake}") from None


def default_name(folder: Path) -> str:
    """The folder's name, in the characters that suit both an MQTT topic and a TimeStream."""
    return re.sub(r"[^A-Za-z0-9]+", "-", folder.name).strip("-")[:64] or "chamber"


def example_config(name: str, timezone: str) -> str:
    template = (Path(__file__).parent / "store" / CONFIG_FILE).read_text(encoding="utf-8")
    return template.format(name=name, timezone=timezone)
