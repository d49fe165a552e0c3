"""How fast paper ages at a hot-spot temperature. Neither standard counts moisture or oxygen."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from trafolens.errors import InputError
from trafolens.records.nameplate import Paper
from trafolens.thermal.physics.iec import Array

IEEE_NORMAL_LIFE_H = 180_000
# IEEE C57.91's curve is for upgraded paper. Moving it to 95 °C for kraft is our own cautious choice.
IEEE_REFERENCE_C = {"upgraded": 110.0, "kraft": 95.0}

# Far outside any real temperature; it only keeps absurd input finite.
_RANGE_C = (-100.0, 1000.0)


def ageing_rate(hot_spot_c: ArrayLike, paper: Paper) -> Array:
    """Return the ageing rate V of IEC 60076-7: 1 at 98 °C for kraft, and at 110 °C for upgraded paper.

    Example:
        >>> float(ageing_rate(110, "kraft"))
        4.0
    """
    if _checked(paper) == "upgraded":
        return _arrhenius(hot_spot_c, 110.0, 273.0)
    return np.exp2((_bounded(hot_spot_c) - 98) / 6)


def ieee_acceleration(hot_spot_c: ArrayLike, paper: Paper) -> Array:
    """Return the ageing acceleration factor of IEEE C57.91."""
    return _arrhenius(hot_spot_c, IEEE_REFERENCE_C[_checked(paper)], 273.15)


def _checked(paper: Paper) -> Paper:
    if paper not in IEEE_REFERENCE_C:
        raise InputError(f"Choose {' or '.join(IEEE_REFERENCE_C)}.", "paper")
    return paper


def _bounded(hot_spot_c: ArrayLike) -> Array:
    """A caller's series stays one, with its index."""
    try:
        return cast(Array, np.clip(hot_spot_c, *_RANGE_C))
    except TypeError:
        raise InputError("Give temperatures as numbers.", "hot_spot_c") from None


def _arrhenius(hot_spot_c: ArrayLike, reference_c: float, zero_c_k: float) -> Array:
    return np.exp(15_000 / (reference_c + zero_c_k) - 15_000 / (_bounded(hot_spot_c) + zero_c_k))
