"""Which accession model a chamber uses.

The database names it, so that the model and its predictions change in one transaction.
"""

from pathlib import Path

from chamberctl.daemon.store.chamber import Chamber

MODELS = "models"
FACT = "accession_model"


def accession_folder(chamber: Chamber) -> Path | None:
    name = chamber.fact(FACT)
    return chamber.folder / MODELS / name if name else None
