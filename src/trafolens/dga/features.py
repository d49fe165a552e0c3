"""The network's inputs, for training and serving alike."""

import numpy as np
from numpy.typing import NDArray

_FLOOR_PPM = 0.5


def features(gases_ppm: NDArray[np.float64]) -> NDArray[np.float32]:
    """Turn rows of the five fault gases into shares and log shares."""
    shares = (gases_ppm + _FLOOR_PPM) / (gases_ppm + _FLOOR_PPM).sum(axis=1, keepdims=True)
    return np.hstack([4 * shares - 1, 0.5 * np.log(shares) + 1]).astype(np.float32)
