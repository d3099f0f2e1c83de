"""The export formats. Light enough for `--help` to import."""

from enum import StrEnum
from pathlib import Path

from chamberctl.models.errors import ChamberError


class Format(StrEnum):
    CSV = "csv"
    LONG = "long"
    JSONL = "jsonl"
    XLSX = "xlsx"
    MIAPPE = "miappe"
    EVENTS = "events"
    DICTIONARY = "dictionary"


_BY_SUFFIX = {".csv": Format.CSV, ".jsonl": Format.JSONL, ".ndjson": Format.JSONL, ".xlsx": Format.XLSX}


def format_for(output: Path | None) -> Format:
    if output is None or not output.suffix:
        return Format.CSV
    if output.suffix.lower() not in _BY_SUFFIX:
        raise ChamberError(
            f"The name {output.name} does not tell the format. End it with .csv, .jsonl or .xlsx, "
            "or give --format."
        )
    return _BY_SUFFIX[output.suffix.lower()]
