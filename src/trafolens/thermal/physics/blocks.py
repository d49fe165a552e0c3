"""Arithmetic on years of readings, a block at a time."""

from collections.abc import Callable, Iterator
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
