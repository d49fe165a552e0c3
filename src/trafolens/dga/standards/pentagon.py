"""Duval's pentagons: the centroid of the five gases' polygon, and the zone that holds it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from trafolens.dga.products import product_of
from trafolens.dga.standards.zones import CODES, PENTAGON_AXES_DEG, Point

# Zeros would collapse the polygon's area.
_FLOOR_PPM = 1e-9
# A point on an edge belongs to the zone on its left, so hydrogen alone is never read as a discharge.
_NUDGE = 1e-9

_AXES = np.array([(np.cos(angle), np.sin(angle)) for angle in np.radians(PENTAGON_AXES_DEG)])
_NEXT = np.array([PENTAGON_AXES_DEG.index((angle + 72) % 360) for angle in PENTAGON_AXES_DEG])


def _moment_weights() -> NDArray[np.float64]:
    """Weigh the products of a slice's area and a gas. Each slice is a triangle between two axes."""
    weights = np.zeros((5, 5, 3))
    weights[:, :, 2] = 3 / 100
    for gas, neighbour in enumerate(_NEXT):
        weights[gas, gas, :2], weights[gas, neighbour, :2] = _AXES[gas], _AXES[neighbour]
    return weights.reshape(25, 3).T.copy()


_MOMENT_WEIGHTS = _moment_weights()


def _scaled_centroids(fault_gases_ppm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a column (x w, y w, w) for each sample, with a positive w."""
    lengths = np.add(fault_gases_ppm.T, _FLOOR_PPM, order="C")
    areas = lengths * lengths.take(_NEXT, axis=0)
    return product_of(_MOMENT_WEIGHTS, (areas[:, None] * lengths).reshape(25, -1))


def centroids(fault_gases_ppm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the area centroid (x, y) of each row of the five fault gases, in percent of their sum."""
    scaled = _scaled_centroids(fault_gases_ppm).T
    return scaled[:, :2] / scaled[:, 2:]


class PentagonReader:
    """Follows a ray from the centroid to the right. Each edge crossed adds the change of code across it."""

    def __init__(self, pentagons: Sequence[Mapping[str, Sequence[Point]]]) -> None:
        changes: dict[tuple[Point, Point], NDArray[np.float64]] = defaultdict(
            lambda: np.zeros(len(pentagons))
        )
        for position, zones in enumerate(pentagons):
            for code, corners in zones.items():
                edges = list(pairwise([*corners, corners[0]]))
                turn = np.sign(sum(a[0] * b[1] - b[0] * a[1] for a, b in edges))
                for a, b in edges:
                    if a[1] != b[1]:
                        upward = a[1] < b[1]
                        change = CODES.index(code) * (turn if upward else -turn)
                        changes[(a, b) if upward else (b, a)][position] += change
        tests = []
        for (x0, y0), (x1, y1) in changes:
            slope = (x1 - x0) / (y1 - y0)
            tests.append([(0, 1, _NUDGE - y0), (0, -1, y1 - _NUDGE), (-1, slope, x0 - slope * y0 + _NUDGE)])
        self._tests = np.array(tests).transpose(1, 0, 2).reshape(-1, 3)
        self._changes = np.array(list(changes.values()), dtype=np.float32).T.copy()

    def __call__(self, fault_gases_ppm: NDArray[np.float64]) -> NDArray[np.int8]:
        """Return a column of `CODES` positions for each pentagon, from rows without NaN."""
        passed = product_of(self._tests, _scaled_centroids(fault_gases_ppm)) > 0
        # The ray crosses an edge that starts below it, ends above it, and lies to its right.
        crossed = np.logical_and.reduce(passed.reshape(3, self._changes.shape[1], -1)).astype(np.float32)
        return np.asarray(product_of(self._changes, crossed).T, dtype=np.int8)
