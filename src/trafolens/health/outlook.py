"""What a plan needs to know about one unit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Outlook:
    """A unit's future with and without work. Rates are those of `cnaim.forecast_rate`.

    Attributes:
        score: What the evidence shows, without the allowance for missing or old data.
        repaired_score: The same once oil, tap changer, fittings, cooling and hot connections are put right.
        life_years: The 5th, 50th and 95th percentiles of the paper's remaining life, where known.
        unverified: Whether the gas results are missing or old.
    """

    asset: str
    site: str | None
    age_years: float
    score: float
    rate: float
    repaired_score: float
    repaired_rate: float
    new_rate: float
    life_years: tuple[float, float, float] | None
    pof_k: float
    failure_cost: float
    refurbishment_cost: float
    replacement_cost: float
    unverified: bool

    def share_worn_out(self, years: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the probability that the paper has reached the end of its life, so many years from now."""
        if self.life_years is None:
            return np.zeros(np.shape(years))
        low, median, high = self.life_years
        ends = (low - (median - low) / 3, high + (high - median) / 3)
        return np.asarray(np.interp(years, (ends[0], low, median, high, ends[1]), (0, 0.05, 0.5, 0.95, 1)))
