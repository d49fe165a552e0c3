"""Scores of probabilities against labels."""

import numpy as np
from numpy.typing import NDArray

_BINS = 10


def least_plausible(
    probabilities: NDArray[np.floating], labels: NDArray[np.intp], coverage: float = 0.9
) -> float:
    """Return the conformal threshold, for sets of the likeliest fault and all others that reach it."""
    own = np.where(probabilities.argmax(axis=1) == labels, 1, probabilities[np.arange(len(labels)), labels])
    misses_allowed = int((1 - coverage) * (len(labels) + 1) + 1e-9)
    # Even where the likeliest fault was nearly always right, a close second belongs in the set.
    return min(float(np.sort(own)[misses_allowed - 1]), 0.3) if misses_allowed else 0.0


def reliability(
    probabilities: NDArray[np.float64], labels: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]:
    """Return, for each tenth of stated confidence that occurs: its cases, mean confidence and accuracy."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = np.minimum((confidence * _BINS).astype(np.intp), _BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    stated, observed = (np.bincount(bins, weights)[used] / counts[used] for weights in (confidence, right))
    return counts[used], stated, observed


def calibration_error(probabilities: NDArray[np.float64], labels: NDArray[np.intp]) -> float:
    """Return the expected calibration error of the likeliest fault."""
    counts, stated, observed = reliability(probabilities, labels)
    return float(np.average(np.abs(stated - observed), weights=counts))


def accuracy(probabilities: NDArray[np.floating], labels: NDArray[np.intp]) -> float:
    """Return the share of cases whose likeliest fault is right."""
    return float((probabilities.argmax(axis=1) == labels).mean())
