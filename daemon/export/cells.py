"""Users' text as a CSV field that a spreadsheet shows and never runs."""

import re
from collections.abc import Iterable
from functools import lru_cache

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(
    r"""[+-]\d*[.,]?\d+(e[+-]?\d+)?[ ]?[%°]?[^\W\d]*  # -5, -1e-3, -0.5 MPa
      | [+\-/]+                                       # -, +/-
      | ([+-][ ]?[^\W\d][\w ]*/?)+                    # -N, +ABA, +N-P
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""Signed numbers and names. With no bracket, bar or equals sign they can call nothing."""
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')


def defused(text: str) -> str:
    """With an apostrophe before it, if a spreadsheet would take the text for a formula."""
    return f"'{text}" if _FORMULA_START.match(text) and not _HARMLESS.fullmatch(text) else text


def restored(text: str) -> str:
    """Undo `defused`, so that a template can be imported again."""
    return text[1:] if text.startswith("'") and defused(text[1:]) == text else text


@lru_cache(maxsize=8192)
def csv_field(value: str | None) -> str:
    if value is None:
        return ""
    text = defused(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_bytes(rows: Iterable[Iterable[str | None]]) -> bytes:
    return "".join(",".join(map(csv_field, row)) + "\n" for row in rows).encode()
