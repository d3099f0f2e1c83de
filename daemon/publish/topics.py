"""Topic names, and JSON as every subscriber can read it."""

import json
import math
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote


def level(text: str) -> str:
    """Any text as one topic level: percent-encoded UTF-8, so different texts never share a topic."""
    return quote(text, safe="")


def topic(chamber_name: str, *levels: str) -> str:
    return "/".join(map(level, ("chamber", chamber_name, *levels)))


def encode(payload: Mapping[str, Any]) -> bytes:
    """JSON has no NaN or infinity; they go out as null."""
    finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in payload.items()}
    return json.dumps(finite, allow_nan=False, separators=(",", ":")).encode()
