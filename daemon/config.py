"""chamber.toml: every key is optional, and an unknown key is an error."""

import re
import tomllib
from datetime import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from chamberctl.models.errors import ChamberError

CONFIG_FILE = "chamber.toml"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Schedule(Section):
    at: tuple[time, ...] = (time(12),)
    timezone: str | None = None


class Mqtt(Section):
    host: str | None = None
    port: int = 1883


class Analysis(Section):
    segmentation: Literal["network", "grabcut"] = "network"


class Config(Section):
    name: str | None = None
    schedule: Schedule = Schedule()
    mqtt: Mqtt = Mqtt()
    analysis: Analysis = Analysis()


def load_config(folder: Path) -> Config:
    path = folder / CONFIG_FILE
    if not path.exists():
        return Config()
    try:
        return Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (ValidationError, tomllib.TOMLDecodeError) as error:
        raise ChamberError(f"{path}: {error}") from error


def default_name(folder: Path) -> str:
    """The folder's name, in the characters that suit both an MQTT topic and a TimeStream."""
    return re.sub(r"[^A-Za-z0-9]+", "-", folder.name).strip("-")[:64] or "chamber"


def example_config(name: str, timezone: str) -> str:
    return f'name = "{name}"\n\n[schedule]\nat = ["12:00"]\ntimezone = "{timezone}"\n'
