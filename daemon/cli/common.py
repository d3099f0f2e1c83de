"""What the commands share."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

if TYPE_CHECKING:
    from chamberctl.daemon.store.chamber import Chamber

T = TypeVar("T")


def chamber_folder(context: typer.Context) -> Path:
    """From -C, else CHAMBER_DIR, else the current folder."""
    folder: Path = context.obj
    return folder


def open_chamber(context: typer.Context) -> "Chamber":
    from chamberctl.daemon.store.chamber import Chamber

    return Chamber(chamber_folder(context))


def progress(items: Iterable[T], total: int, what: str) -> Iterator[T]:
    """Pass the items on, with a progress bar on stderr."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=what)


def show_progress(steps: Iterable[object], total: int, what: str) -> None:
    """Take every step, with a progress bar."""
    for _ in progress(steps, total, what):
        pass
