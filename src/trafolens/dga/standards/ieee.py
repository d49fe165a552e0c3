"""The limits of IEEE C57.104-2019, and the status that any oil's levels give. A value at its limit passes."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from trafolens.dga.standards.fluids import NORMS
from trafolens.records.gases import Samples, Scope

Status = Literal[1, 2, 3]
# By the number that arrays hold, where 0 is no status.
STATUSES: tuple[Status | None, ...] = (None, 1, 2, 3)

# A row for each of `STATUS_GASES`: tables 1 and 2 at O2/N2 <= 0.2, then above it.
# Ages: under 10 years, 10 to 30, over 30, unknown.
_TABLES_1_AND_2_PPM = [
    [(75, 75, 100, 80), (200,) * 4, (40,) * 4, (90,) * 4],
    [(45, 90, 110, 90), (100, 150, 200, 150), (20,) * 4, (60, 60, 30, 50)],
    [(30, 90, 150, 90), (70, 175, 250, 175), (15,) * 4, (30, 40, 40, 40)],
    [(20, 50, 90, 50), (40, 95, 175, 100), (25, 60, 60, 50), (80, 125, 125, 100)],
    [(1,) * 4, (2, 2, 4, 2), (2,) * 4, (7,) * 4],
    [(900,) * 4, (1100,) * 4, (500,) * 4, (600,) * 4],
    [
        (5000, 10000, 10000, 9000),
        (7000, 14000, 14000, 12500),
        (3500, 5500, 5500, 5000),
        (5000, 8000, 8000, 7000),
    ],
]
# By table, then 1 for a low O2/N2, age class and gas.
_LEVELS_PPM = (
    np.array(_TABLES_1_AND_2_PPM, dtype=np.float64).reshape(7, 2, 2, 4).transpose(2, 1, 3, 0)[:, ::-1]
)
# NaN sorts last, into the class of unknown age.
_AGE_EDGES_YEARS = np.array([np.nextafter(10, 0), 30, np.inf])

# Table 3, by 1 for a low O2/N2, and gas. Any rise of acetylene counts.
RISE_LIMITS_PPM = np.array([(25, 10, 7, 20, 0, 175, 1750), (40, 30, 25, 20, 0, 250, 2500)], dtype=np.float64)
# Table 4, by 1 for a low O2/N2, 1 for a span of 10 to 24 months rather than 4 to 9, and gas.
RATE_LIMITS_PPM_PER_YEAR = np.array(
    [
        [(25, 4, 3, 7, 0, 100, 1000), (10, 3, 2, 5, 0, 80, 800)],
        [(50, 15, 15, 10, 0, 200, 1750), (20, 10, 9, 7, 0, 100, 1000)],
    ],
    dtype=np.float64,
)


def _steps_ppm() -> NDArray[np.float64]:
    """Return the levels above which a gas has status 1, 2 and 3: by step, scope, low O2/N2, age and gas."""
    steps_ppm = np.full((3, len(Scope), *_LEVELS_PPM.shape[1:]), np.nan)
    steps_ppm[1:, Scope.MAIN_TANK] = _LEVELS_PPM
    for scope, norm in NORMS.items():
        steps_ppm[1, scope], steps_ppm[2, scope] = norm.status_2_above_ppm, norm.status_3_above_ppm
    # Any reading of a gas that has a limit gives a status.
    steps_ppm[0, ~np.isnan(steps_ppm[1])] = -1
    return steps_ppm


# By step, gas and class. Work along the samples is several times as fast as along seven gases.
_STEPS_BY_CLASS_PPM = _steps_ppm().reshape(3, -1, 7).mT.copy()


def low_oxygen(samples: Samples) -> NDArray[np.bool_]:
    """Tell where O2/N2 is 0.2 or less, as in a sealed unit. Without both gases it counts as higher."""
    return samples.gases_ppm[:, 7] < samples.gases_ppm[:, 8] * (0.2 + 1e-12)


def _steps_of(samples: Samples, sealed: NDArray[np.bool_] | None) -> NDArray[np.float64]:
    sealed = low_oxygen(samples) if sealed is None else sealed
    classes = 8 * samples.scope + 4 * sealed + _AGE_EDGES_YEARS.searchsorted(samples.age_years)
    return _STEPS_BY_CLASS_PPM.take(classes, axis=2)


def level_limits_ppm(samples: Samples, sealed: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
    """Return the limits of status 2 and 3, each with a row of `STATUS_GASES` a sample; NaN where none holds.

    Args:
        sealed: Which take the limits for a low O2/N2. Default: what each one's own O2 and N2 say.
    """
    return _steps_of(samples, sealed)[1:].mT


def level_status(samples: Samples, sealed: NDArray[np.bool_] | None = None) -> NDArray[np.int8]:
    """Return the status of each of `STATUS_GASES`: 0 where it was not measured, or has no limit."""
    over = samples.gases_ppm.T[:7] > _steps_of(samples, sealed)
    status: NDArray[np.int8] = np.add.reduce(over.view(np.int8), dtype=np.int8).T
    return status
