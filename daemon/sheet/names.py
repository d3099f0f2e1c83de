"""Trays and cells as people write them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from chamberctl.daemon.store.trays_seen import TraySeen, is_unlabelled, unlabelled_name

_TRAY_WORDS = ("t", "tr", "tray")

Token = str | int


def cell_name(text: str) -> str | None:
    """D1 for d1, D01 or D-1; None for anything that is not a column letter and a row number."""
    match = re.fullmatch(r"([A-Za-z]{1,2})[ ._:-]?0*([1-9]\d{0,2})", text.strip())
    return match[1].upper() + match[2] if match else None


def cell_order(cell: str) -> tuple[int, str, int]:
    """A2 before A10, and Z before AA."""
    letters = cell.rstrip("0123456789")
    return len(letters), letters, int(cell[len(letters) :])


def fitting_trays(text: str, trays: Sequence[TraySeen]) -> list[TraySeen]:
    """The trays that a name may mean: the one with that whole label, else all whose label it is a part of."""
    if exact := [tray for tray in trays if tray.name == text]:
        return exact[:1]
    wanted = _tokens(text)
    whole = [tray for tray in trays if _tokens(tray.name) == wanted and not is_unlabelled(tray.name)]
    if whole:
        return whole
    number = _tray_number(wanted)
    fitting = []
    for tray in trays:
        if is_unlabelled(tray.name):
            # Not T05: a label that is yet to be read need not land on the fifth tray.
            fits = wanted in (("tray", tray.id), (tray.id,))
        elif tray.was_unlabelled and text == unlabelled_name(tray.id):
            fits = True
        else:
            parts = [wanted] if number is None else [(word, number) for word in _TRAY_WORDS]
            fits = any(_is_part(part, tray.name) for part in parts)
        if fits:
            fitting.append(tray)
    return list({tray.name: tray for tray in fitting}.values())


def spelling(text: str) -> tuple[Token, ...]:
    """Equal for names that differ only in case, separators and leading zeros."""
    return _tokens(text) or (text,)


@lru_cache(maxsize=8192)
def _tokens(text: str) -> tuple[Token, ...]:
    return tuple(
        int(run) if run.isdecimal() else run for run in re.findall(r"\d+|[^\W\d_]+", text.casefold())
    )


def _tray_number(tokens: Sequence[Token]) -> int | None:
    """5 for 5, T05 and Tray 5."""
    if tokens and isinstance(tokens[-1], int) and tokens[:-1] in [(), *((word,) for word in _TRAY_WORDS)]:
        return tokens[-1]
    return None


def _is_part(wanted: Sequence[Token], label: str) -> bool:
    """Whole fields of the label only: T05 is a part of CH36L-T05-BVZ0073, and CH36 is not."""
    fields = [_tokens(field) for field in re.split(r"[\W_]+", label)]
    runs = (fields[start:end] for start in range(len(fields)) for end in range(start + 1, len(fields) + 1))
    return bool(wanted) and any(sum(run, ()) == wanted for run in runs)
