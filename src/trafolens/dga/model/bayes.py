"""A Bayesian network over the gases: the fault causes a hidden mode, and the mode five correlated log gases.

It names the fault, tells how far a sample is from all that it has seen, and fills in unmeasured gases.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from trafolens.dga.model.features import FLOOR_PPM
from trafolens.dga.products import product_of
from trafolens.dga.standards.faults import FAULTS, Fault
from trafolens.dga.standards.measurement import normal_draws
from trafolens.schema import Schema

ALL_GASES = (0, 1, 2, 3, 4)
_DRAWS_PER_MODE = 4


class Mode(Schema):
    """One Gaussian. That of healthy units has no fault, and only serves to know their gases again."""

    fault: Fault | None
    weight: float
    mean: list[float]
    covariance: list[list[float]]


@dataclass(frozen=True)
class _Marginal:
    """The modes as seen through some of the gases.

    Attributes:
        whitening: Takes the gases and a 1 to each mode's own axes, with its centre at 0.
    """

    whitening: NDArray[np.float32]
    log_weights: NDArray[np.float64]
    regression: NDArray[np.float64]
    spread: NDArray[np.float64]


class BayesianNetwork:
    """Works on `features`. `measured` lists the columns that hold a reading."""

    def __init__(self, modes: Sequence[Mode]) -> None:
        self.modes = sorted(modes, key=lambda mode: mode.fault is None)
        self._faults = np.array(
            [[mode.fault == fault for fault in FAULTS] for mode in self.modes if mode.fault]
        )
        self._means = np.array([mode.mean for mode in self.modes])
        self._covariances = np.array([mode.covariance for mode in self.modes])
        self._marginal = cache(self._marginalise)

    def novelty(
        self, logs: NDArray[np.float32], measured: tuple[int, ...] = ALL_GASES
    ) -> NDArray[np.float32]:
        """Return the squared Mahalanobis distance to the nearest mode."""
        nearest: NDArray[np.float32] = np.minimum.reduce(self._distances(logs, measured))
        return nearest

    def posterior(
        self, logs: NDArray[np.float32], measured: tuple[int, ...] = ALL_GASES
    ) -> NDArray[np.float64]:
        """Return the probability of each of `FAULTS`."""
        return np.asarray(self._responsibilities(logs, measured) @ self._faults)

    def completions(
        self, logs: NDArray[np.float32], measured: tuple[int, ...]
    ) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """Return for each sample several guesses at all five gases, and their weights, which sum to 1."""
        marginal, count = self._marginal(measured), len(self._faults)
        means = self._means[:count]
        offsets = logs[None, :, measured] - means[:, None, measured]
        expected = (means[:, None] + offsets @ marginal.regression[:count]).transpose(1, 0, 2)
        guesses = np.maximum(expected[:, :, None] + marginal.spread[:count], np.log(FLOOR_PPM))
        weights = self._responsibilities(logs, measured).repeat(_DRAWS_PER_MODE, axis=1) / _DRAWS_PER_MODE
        return guesses.reshape(len(logs), -1, 5).astype(np.float32), weights

    def _distances(self, logs: NDArray[np.float32], measured: tuple[int, ...]) -> NDArray[np.float32]:
        """Return a row for each mode."""
        terms = np.empty((len(measured) + 1, len(logs)), np.float32)
        terms[:-1], terms[-1] = (logs if measured == ALL_GASES else logs[:, measured]).T, 1
        whitened = product_of(self._marginal(measured).whitening, terms)
        whitened *= whitened
        distances: NDArray[np.float32] = np.add.reduce(whitened.reshape(len(measured), len(self.modes), -1))
        return distances

    def _responsibilities(self, logs: NDArray[np.float32], measured: tuple[int, ...]) -> NDArray[np.float64]:
        scores = (self._marginal(measured).log_weights - self._distances(logs, measured).T / 2)[
            :, : len(self._faults)
        ]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _marginalise(self, measured: tuple[int, ...]) -> _Marginal:
        missing = [gas for gas in ALL_GASES if gas not in measured]
        across = self._covariances[:, measured]
        own = across[:, :, measured]
        whitening = np.linalg.inv(np.linalg.cholesky(own))
        regression = np.linalg.solve(own, across)
        spread = np.zeros((len(self.modes), _DRAWS_PER_MODE, 5))
        if missing:
            left = (self._covariances - across.transpose(0, 2, 1) @ regression)[:, missing][:, :, missing]
            draws = normal_draws(len(self.modes) * _DRAWS_PER_MODE, len(missing))
            paired = draws.reshape(2, len(self.modes), -1, len(missing)).transpose(1, 0, 2, 3)
            own_draws = paired.reshape(len(self.modes), _DRAWS_PER_MODE, -1)
            spread[:, :, missing] = own_draws @ np.linalg.cholesky(left).transpose(0, 2, 1)
        centred = np.concatenate([whitening, -whitening @ self._means[:, measured, None]], axis=2)
        return _Marginal(
            whitening=centred.transpose(1, 0, 2).reshape(-1, len(measured) + 1).astype(np.float32),
            log_weights=np.log([mode.weight for mode in self.modes]) - np.linalg.slogdet(own)[1] / 2,
            regression=regression,
            spread=spread,
        )
