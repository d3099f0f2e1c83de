"""How well class probabilities fit the truth."""

import numpy as np
from numpy.typing import NDArray

from chamberctl.models.accession import Floats
from chamberctl.tools.train.accession.series import Indices

CALIBRATION_BINS = 10


def confusion(labels: Indices, guesses: Indices, classes: int) -> NDArray[np.intp]:
    """Rows are the true classes."""
    return np.bincount(labels * classes + guesses, minlength=classes**2).reshape(classes, classes)


def class_accuracies(matrix: NDArray[np.intp]) -> NDArray[np.float64]:
    """NaN for a class that does not occur."""
    totals = matrix.sum(1)
    return np.where(totals > 0, matrix.diagonal() / np.maximum(totals, 1), np.nan)


def calibration_error(probabilities: Floats, labels: Indices) -> float:
    """The expected gap between confidence and accuracy (Guo et al. 2017)."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == labels
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(labels))
