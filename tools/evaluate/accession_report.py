"""Tables from the cross-validated guesses of each method."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chamberctl.daemon.dataset.card import plain
from chamberctl.daemon.export.cells import csv_bytes
from chamberctl.tools.train.accession.loading import Dataset
from chamberctl.tools.train.accession.scores import class_accuracies, confusion
from chamberctl.tools.train.accession.series import Indices, Series

SVM = "Hand-crafted + SVM"
NETWORKS = ("Hand-crafted + LSTM", "CNN", "CNN + CRF", "CNN + LSTM")
DEFAULTS = ("Default, single frames", "Default")
SINGLE_FRAME = (SVM, "CNN", DEFAULTS[0])
"""The others follow a plant over time, and are scored once a plant, on its last day."""
MAPS = "activation-maps.png"

Guesses = dict[str, Indices]
"""By method: seeds x frames."""
Table = list[list[str]]


def write_report(folder: Path, dataset: Dataset, guesses: Guesses, notes: Sequence[str]) -> str:
    series = dataset.series
    everything = np.ones(len(series.owners), bool)
    tested = np.array([plant.split == "test" for plant in dataset.plants])[series.owners]
    summary = [
        f"# Accuracy in percent: {len(dataset.plants)} sequences, {len(series.owners)} pictures\n",
        *(f"{note}\n" for note in notes),
        "Single-frame methods are scored on every picture, the others on each plant's last day. "
        "Avg. is the mean over classes, as in the paper, with its SD over seeds. "
        "The last two columns pool the classes.\n",
        _markdown(_accuracies(series, guesses, everything)),
    ]
    if tested.any():
        summary += ["## Only the plants marked as test\n", _markdown(_accuracies(series, guesses, tested))]
    tables = {
        "confusion": list(_confusions(series, guesses)),
        "accuracy-by-day": list(_by_day(series, guesses)),
    }
    details = [
        f"## {name.replace('-', ' ').capitalize()}\n\n{_markdown(table)}" for name, table in tables.items()
    ]
    for name, table in (tables | {"table2": _accuracies(series, guesses, everything)}).items():
        (folder / f"{name}.csv").write_bytes(csv_bytes(table))
    if (folder / MAPS).exists():
        details.append(f"## Activation maps\n\n![Picture, first stage, last stage]({MAPS})\n")
    (folder / "README.md").write_text("\n".join([*summary, *details]), encoding="utf-8")
    return "\n".join(summary)


def _matrices(series: Series, method: str, guesses: Indices, scored: NDArray[np.bool_]) -> list[Indices]:
    """One method's confusion matrix for each seed."""
    scored = scored if method in SINGLE_FRAME else scored & series.is_last
    return [confusion(series.frame_labels[scored], seed[scored], len(series.classes)) for seed in guesses]


def _accuracies(series: Series, guesses: Guesses, scored: NDArray[np.bool_]) -> Table:
    table = [["Method", *series.classes, "Avg.", "SD", "All days", "Last day"]]
    for method, own in guesses.items():
        by_class = np.array([class_accuracies(m) for m in _matrices(series, method, own, scored)])
        averages, right = np.nanmean(by_class, 1), own == series.frame_labels
        spread = averages.std(ddof=1) if len(averages) > 1 else np.nan
        pooled = right[:, scored].mean(), right[:, scored & series.is_last].mean()
        table.append([method, *map(_percent, (*by_class.mean(0), averages.mean(), spread, *pooled))])
    return table


def _confusions(series: Series, guesses: Guesses) -> Iterator[list[str]]:
    """Counts, summed over the seeds."""
    yield ["Method", "True class", *series.classes]
    for method, own in guesses.items():
        total = np.sum(_matrices(series, method, own, np.ones(len(series.owners), bool)), 0)
        yield from ([method, name, *map(str, row)] for name, row in zip(series.classes, total, strict=True))


def _by_day(series: Series, guesses: Guesses) -> Iterator[list[str]]:
    yield ["Days after sowing" if series.dated.all() else "Day", "Pictures", *guesses]
    right, days = np.stack(list(guesses.values())) == series.frame_labels, series.days.astype(int)
    for day in np.unique(days):
        yield [str(day), str((days == day).sum()), *map(_percent, right[..., days == day].mean((1, 2)))]


def _percent(share: float) -> str:
    return "" if np.isnan(share) else f"{100 * share:.1f}"


def _markdown(table: Table) -> str:
    header, *rows = (f"| {' | '.join(map(plain, row))} |\n" for row in table)
    return "".join([header, "|---" * len(table[0]) + "|\n", *rows])
