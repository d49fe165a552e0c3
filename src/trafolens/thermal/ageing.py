"""How fast paper ages at a hot-spot temperature. Neither standard counts moisture or oxygen."""

import numpy as np
from numpy.typing import ArrayLike

from trafolens.thermal.iec import Array
from trafolens.thermal.unit import Paper

IEEE_NORMAL_LIFE_H = 180_000
# IEEE C57.91's curve is for upgraded paper. Moving it to 95 °C for kraft is our own cautious choice.
IEEE_REFERENCE_C = {"upgraded": 110.0, "kraft": 95.0}

# Far outside any real temperature; it only keeps absurd input finite.
_RANGE_C = (-100.0, 1000.0)


def ageing_rate(hot_spot_c: ArrayLike, paper: Paper) -> Array:
    """Return the ageing rate V of IEC 60076-7: 1 at 98 °C for kraft, and at 110 °C for upgraded paper."""
    if paper == "upgraded":
        return _arrhenius(hot_spot_c, 110.0, 273.0)
    rate = _bounded(hot_spot_c)
    rate -= 98
    rate /= 6
    return np.exp2(rate, out=rate)


def ieee_acceleration(hot_spot_c: ArrayLike, paper: Paper) -> Array:
    """Return the ageing acceleration factor of IEEE C57.91."""
    return _arrhenius(hot_spot_c, IEEE_REFERENCE_C[paper], 273.15)


def _bounded(hot_spot_c: ArrayLike) -> Array:
    return np.asarray(np.clip(hot_spot_c, *_RANGE_C), dtype=np.float64)


def _arrhenius(hot_spot_c: ArrayLike, reference_c: float, zero_c_k: float) -> Array:
    rate = _bounded(hot_spot_c)
    rate += zero_c_k
    np.divide(-15_000, rate, out=rate)
    rate += 15_000 / (reference_c + zero_c_k)
    return np.exp(rate, out=rate)
