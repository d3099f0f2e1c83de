"""Write a file that a person named, without harming a chamber's own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from chamberctl.daemon.config import CONFIG_FILE
from chamberctl.daemon.store.chamber import DATABASE_FILE, Chamber
from chamberctl.daemon.store.files import replacing
from chamberctl.models.errors import ChamberError


@contextmanager
def output_file(output: Path, chambers: Sequence[Chamber]) -> Iterator[Path]:
    """Yield the path to write to. The output appears whole or not at all, unless it is a pipe or device."""
    if output.is_dir():
        raise ChamberError(f"{output} is a folder. Name a file.")
    target = output.resolve()
    for chamber in chambers:
        own = (chamber.folder / name for name in (DATABASE_FILE, CONFIG_FILE, "originals"))
        if any(target.is_relative_to(path.resolve()) for path in own):
            raise ChamberError(f"{output} belongs to the chamber itself. Write somewhere else.")
    if output.exists() and not output.is_file():
        yield output
        return
    with replacing(target) as partial:
        yield partial
