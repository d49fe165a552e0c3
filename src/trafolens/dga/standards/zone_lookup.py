"""Finding the zone of many samples on several charts at once, in a handful of array operations."""

from collections.abc import Sequence
from itertools import product
from math import inf, isfinite, prod

import numpy as np
from numpy.typing import NDArray

from trafolens.dga.products import product_of
from trafolens.dga.standards.zones import ANY, CODES, Chart, Quotient
from trafolens.records.gases import STATUS_GASES


class ChartReader:
    """The limits cut each chart into a grid, and a table holds every cell's zone.

    A quotient is over a limit where `gas - limit * sum > 0`. Nothing is divided, so x/0 is above every
    limit, and 0/0 passes no test at all and has a cell of its own.
    """

    def __init__(self, charts: Sequence[Chart]) -> None:
        tests, strides, offsets = [], [], []
        table: list[int] = []
        for position, chart in enumerate(charts):
            limits = [_limits(chart, axis) for axis in range(len(chart.quotients))]
            for axis, quotient in enumerate(chart.quotients):
                stride = prod(len(later) + 1 for later in limits[axis + 1 :])
                tests += [_test(quotient, limit) for limit in limits[axis]]
                strides += [stride * np.eye(len(charts))[position]] * len(limits[axis])
            offsets.append(len(table))
            table += [_zone(chart, cell) for cell in product(*([-inf, *passed] for passed in limits))]
        self._tests = np.array(tests).T.copy()
        self._strides = np.array(strides, dtype=np.float32)
        self._offsets = np.array(offsets, dtype=np.float32)
        self._table = np.array(table, dtype=np.int8)

    def __call__(self, gases_ppm: NDArray[np.float64]) -> NDArray[np.int8]:
        """Return a column of `CODES` positions for each chart, from rows of `STATUS_GASES` without NaN."""
        cells = product_of((product_of(gases_ppm, self._tests) > 0).astype(np.float32), self._strides)
        cells += self._offsets
        return np.asarray(self._table.take(cells.astype(np.intp)))


def _limits(chart: Chart, axis: int) -> list[float]:
    """List a quotient's limits, after one that any defined value passes."""
    bounds = {bound for _, *bands in chart.boxes for bound in bands[axis]}
    return [-0.5, *sorted(bound for bound in bounds if isfinite(bound) and bound > 0)]


def _test(quotient: Quotient, limit: float) -> list[float]:
    return [quotient.scale * (gas == quotient.gas) - limit * (gas in quotient.over) for gas in STATUS_GASES]


def _zone(chart: Chart, highest_passed: Sequence[float]) -> int:
    codes = [
        code
        for code, *bands in chart.boxes
        if all(
            band == ANY or (passed > -inf and band[0] <= passed < band[1])
            for band, passed in zip(bands, highest_passed, strict=True)
        )
    ]
    # Cells that no sample can reach, such as 98 % of one gas with 50 % of another, may be in two zones.
    code = "/".join(dict.fromkeys(codes))
    return CODES.index(code) if code in CODES else 0
