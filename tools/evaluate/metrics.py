"""The measures of Ubbens et al. 2018 and of the CVPPP challenges (Scharr et al. 2016)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class CountScores:
    """Differences are predicted minus true."""

    abs_count_diff: float
    abs_count_diff_sd: float
    count_diff: float
    count_diff_sd: float
    mse: float
    r2: float
    agreement_percent: float


def count_scores(predicted: ArrayLike, true: ArrayLike) -> CountScores:
    difference = np.subtract(predicted, true, dtype=float)
    mse, variance = float(np.mean(difference**2)), float(np.var(np.asarray(true)))
    return CountScores(
        abs_count_diff=float(np.abs(difference).mean()),
        abs_count_diff_sd=float(np.abs(difference).std()),
        count_diff=float(difference.mean()),
        count_diff_sd=float(difference.std()),
        mse=mse,
        r2=1 - mse / variance if variance else math.nan,
        agreement_percent=100 * float(np.mean(difference == 0)),
    )


def dice(first: NDArray[np.generic], second: NDArray[np.generic]) -> float:
    """Of the foregrounds. Two empty masks agree."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(np.logical_and(first, second)) / total) if total else 1.0


def symmetric_best_dice(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    """Each leaf's Dice with its best match, averaged; the worse of the two directions."""
    table = np.bincount(first.ravel().astype(int) * 256 + second.ravel(), minlength=256 * 256).reshape(
        256, 256
    )
    sizes = table.sum(axis=1), table.sum(axis=0)
    rows, columns = (np.flatnonzero(size[1:]) + 1 for size in sizes)
    if not (len(rows) and len(columns)):
        return float(len(rows) == len(columns))
    scores = 2 * table[np.ix_(rows, columns)] / (sizes[0][rows, None] + sizes[1][columns])
    return float(min(scores.max(axis=1).mean(), scores.max(axis=0).mean()))
