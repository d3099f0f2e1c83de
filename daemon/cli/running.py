"""Turn errors into a message and an exit code."""

import logging
import os
import sqlite3
import sys

import typer

from chamberctl.models.errors import ChamberError


def run_app(app: typer.Typer) -> None:
    """Run a command. What a person can put right is printed as one line, with exit code 1."""
    # NumPy's matrices here are small, and its idle threads spin: they cost a batch a quarter of its speed.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("chamberctl").setLevel(logging.INFO)
    try:
        app()
    except (ChamberError, OSError, sqlite3.OperationalError) as error:
        sys.exit(f"Error: {error}")
