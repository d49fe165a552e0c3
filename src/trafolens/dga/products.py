"""Matrix products that leave BLAS's threads asleep."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Beyond this, OpenBLAS wakes its threads, which then spin for longer than the work takes.
_MOST_MULTIPLICATIONS = 2**18


def product_of(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Multiply two matrices, of which one has a row or a column for each sample."""
    parts = left.size * right.shape[1] // _MOST_MULTIPLICATIONS + 1
    if parts == 1:
        return left.dot(right)  # type: ignore[no-any-return]
    result = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    length = max(result.shape)
    for start in range(0, length, step := max(length // parts, 1)):
        own = slice(start, start + step)
        if len(left) == length:
            np.matmul(left[own], right, out=result[own])
        else:
            np.matmul(left, right[:, own], out=result[:, own])
    return result
