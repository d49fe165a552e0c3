"""Arithmetic on years of readings, a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_BLOCK_ROWS = 16_384


def blocks(count: int) -> Iterator[slice]:
    """Cut rows into blocks."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, count, _BLOCK_ROWS))


def blockwise(
    formula: Callable[..., NDArray[Any]], *columns: NDArray[Any], dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """Apply a formula that takes each row by itself.

    Its intermediate arrays then stay in the processor's cache. Whole, each would be fresh memory, which costs
    more than the arithmetic.
    """
    result = np.empty(len(columns[0]), dtype)
    for rows in blocks(len(result)):
        result[rows] = formula(*(column[rows] for column in columns))
    return result


class Pending:
    """A column that is worked out only when some of it is taken, so that an answer never holds it whole."""

    def __init__(
        self, formula: Callable[..., NDArray[Any]], columns: Sequence[NDArray[Any]], dtype: DTypeLike
    ) -> None:
        self.formula, self.columns, self.dtype = formula, columns, dtype
        self.shape = columns[0].shape

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        return blockwise(self.formula, *(column[rows] for column in self.columns), dtype=self.dtype)

    def tolist(self) -> Any:
        """Return every value."""
        return self[:].tolist()
