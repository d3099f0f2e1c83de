"""Turn a large table into text on two cores: a second process takes every other photo."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from itertools import islice
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

from chamberctl.daemon.export.reader import Batch
from chamberctl.daemon.export.table import Table
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.models.errors import ChamberError

SHARED_FROM_PHOTOS = 500
"""Fewer are done before a second process would have started."""

Render = Callable[[Table, Batch], bytes]


def rendered(table: Table, render: Render) -> Iterator[bytes]:
    """Each photo's text, in order. The bytes are the same on one core and on two."""
    sql = "SELECT count(*) FROM frames WHERE day BETWEEN ? AND ?"
    photos = sum(chamber.value(sql, table.selection.days) for chamber in table.chambers)
    if photos < SHARED_FROM_PHOTOS or table.selection.daily or (os.cpu_count() or 1) < 2:
        yield from (render(table, batch) for batch in table.batches())
        return
    context = get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    portable = copy(table)
    portable.chambers = []
    folders = [chamber.folder for chamber in table.chambers]
    helper = context.Process(target=_render_odd_photos, args=(portable, folders, render, theirs), daemon=True)
    before = _new_snapshots(table.chambers)
    helper.start()
    theirs.close()
    try:
        ours.recv_bytes()
        # The helper took its snapshot between these two, so if nothing was stored meanwhile all three agree.
        shared = _new_snapshots(table.chambers) == before
        for number, part in enumerate(table.parts()):
            yield ours.recv_bytes() if shared and number % 2 else render(table, table.batch(part))
    except EOFError:
        raise ChamberError(
            "The export's second process died, so the table is incomplete. Run it again."
        ) from None
    finally:
        helper.kill()
        helper.join()
        ours.close()


def _new_snapshots(chambers: Sequence[Chamber]) -> list[int]:
    """Begin a read transaction in each. The numbers change whenever another connection has committed."""
    for chamber in chambers:
        chamber.connection.executescript("BEGIN")
    return [chamber.value("SELECT data_version FROM pragma_data_version, facts") for chamber in chambers]


def _render_odd_photos(table: Table, folders: Sequence[Path], render: Render, pipe: Connection) -> None:
    with ExitStack() as stack, suppress(BrokenPipeError, KeyboardInterrupt):
        table.chambers = [stack.enter_context(Chamber(folder)) for folder in folders]
        _new_snapshots(table.chambers)
        pipe.send_bytes(b"ready")
        for part in islice(table.parts(), 1, None, 2):
            pipe.send_bytes(render(table, table.batch(part)))
