"""Find a sheet's header, and what each of its columns means."""

import re
from collections.abc import Sequence

TITLE_ROWS = 50
"""How far down the header may be."""

SYNONYMS = {
    "tray": ("tray", "traylabel", "trayname", "trayid", "traynumber", "trayno", "flat"),
    "cell": ("cell", "cellid", "well", "potposition", "pot", "position", "trayposition"),
    "accession": (
        "accession",
        "accessionname",
        "accessionid",
        "genotype",
        "ecotype",
        "line",
        "variety",
        "cultivar",
    ),
    "sown_on": (
        *("sownon", "sowingdate", "sown", "sowdate", "datesown", "sowndate", "dateofsowing", "sowing"),
        *("sowingday", "sowed", "plantingdate", "dateplanted", "planted"),
    ),
    "treatment": ("treatment", "treatments", "condition"),
}
"""Best first. Where a sheet has two of them, the other is kept as a further column."""


def column_names(header: Sequence[str]) -> list[str]:
    """Lower case with underscores, as R and pandas like them, and the standard name for a known column."""
    names = [re.sub(r"\W+", "_", title.lower()).strip("_") for title in header]
    plain = [re.sub(r"\(.*\)|[\W_]", "", title.lower()) for title in header]
    for standard, synonyms in SYNONYMS.items():
        best = next((synonym for synonym in synonyms if synonym in plain), None)
        names = [standard if word == best else name for name, word in zip(names, plain, strict=True)]
    return names


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The index of the first row that names both a tray and a cell column."""
    found = (
        index for index, row in enumerate(rows[:TITLE_ROWS]) if {"tray", "cell"} <= set(column_names(row))
    )
    return next(found, None)
