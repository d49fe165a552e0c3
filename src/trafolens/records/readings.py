"""A historian's readings, as columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.records.account import Account, Problems

WindingName = Literal["hv", "mv", "lv"]
WINDINGS: tuple[WindingName, ...] = get_args(WindingName)


@dataclass(frozen=True)
class Readings:
    """Rows in the user's order. Every array has an entry for each.

    Attributes:
        time_s: Seconds since 1970 in UTC; NaN where the row has no usable time.
        columns: By `signal_name`, in each quantity's own unit; NaN where there is no usable value. Values
            outside the quantity's range are still here.
        assets: The equipment of each row, where the input names any.
        origins: The site or the historian's path of each row, which tells two units of one name apart.
        errors: Rows that cannot be used at all. They have no values.
        bad_values: Single values that cannot be used, by signal; under "" where that is not known.
        unzoned: Rows whose time had no offset while no zone was named, so that it stands as UTC.
        second_pass: Rows that lie in the second of the two like hours of an autumn night.
        tagged: Values that go by a tag's address and not by a quantity's name, with their `row`.
    """

    time_s: NDArray[np.float64]
    columns: Mapping[str, NDArray[np.float64]]
    assets: pl.Series | None
    origins: pl.Series | None
    account: Account
    errors: Problems
    bad_values: Mapping[str, Problems]
    unzoned: NDArray[np.bool_]
    second_pass: NDArray[np.intp]
    tagged: pl.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.time_s)


def signal_name(quantity: str, part: str = "") -> str:
    """Name a quantity's readings, or one phase's or winding's: `h2`, `h2 red`, `load_pu hv`."""
    return f"{quantity} {part}".rstrip()


def split_signal(signal: str) -> tuple[str, str]:
    """Undo `signal_name`."""
    quantity, _, part = signal.partition(" ")
    return quantity, part
