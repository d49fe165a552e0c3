"""Offline electrical tests: the catalogue of them, and their results as rows."""

import re
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Literal, NamedTuple

from trafolens.records.quantities import Conversion, Quantity

if TYPE_CHECKING:
    import polars as pl

    from trafolens.records.account import Account

ElectricalTest = Literal[
    "bushing_power_factor_percent", "bushing_capacitance_pf", "bushing_c2_power_factor_percent",
    "bushing_c2_capacitance_pf", "hot_collar_mw", "winding_power_factor_percent", "winding_capacitance_pf",
    "turns_ratio", "winding_resistance_mohm", "exciting_current_ma", "impedance_percent",
    "insulation_resistance_megohm", "polarisation_index",
]  # fmt: skip


def _quantity(scales: dict[str, float], least: float, most: float) -> Quantity:
    return Quantity({unit: Conversion(scale) for unit, scale in scales.items()}, least, most, True)


# The ranges are wide: a result in the wrong unit is kept, so that the judging can say that it is one.
_POWER_FACTOR = _quantity({"%": 1, "‰": 0.1}, -100, 100)
_CAPACITANCE = _quantity({"pF": 1, "nF": 1e3}, 1e-3, 1e8)
TESTS: dict[ElectricalTest, Quantity] = {
    "bushing_power_factor_percent": _POWER_FACTOR,
    "bushing_capacitance_pf": _CAPACITANCE,
    "bushing_c2_power_factor_percent": _POWER_FACTOR,
    "bushing_c2_capacitance_pf": _CAPACITANCE,
    "hot_collar_mw": _quantity({"mW": 1, "W": 1e3}, 1e-6, 1e7),
    "winding_power_factor_percent": _POWER_FACTOR,
    "winding_capacitance_pf": _CAPACITANCE,
    "turns_ratio": _quantity({"": 1, ":1": 1}, 1e-4, 1e5),
    "winding_resistance_mohm": _quantity({"mΩ": 1, "Ω": 1e3, "µΩ": 1e-3}, 1e-6, 1e9),
    "exciting_current_ma": _quantity({"mA": 1, "A": 1e3}, 1e-6, 1e7),
    "impedance_percent": _quantity({"%": 1}, 1e-4, 1e4),
    "insulation_resistance_megohm": _quantity({"MΩ": 1, "GΩ": 1e3, "TΩ": 1e6, "kΩ": 1e-3}, 1e-9, 1e12),
    "polarisation_index": _quantity({"": 1}, 0.01, 100),
}
TITLES: dict[ElectricalTest, str] = {
    "bushing_power_factor_percent": "bushing power factor",
    "bushing_capacitance_pf": "bushing capacitance",
    "bushing_c2_power_factor_percent": "bushing C2 power factor",
    "bushing_c2_capacitance_pf": "bushing C2 capacitance",
    "hot_collar_mw": "hot collar",
    "winding_power_factor_percent": "winding power factor",
    "winding_capacitance_pf": "winding capacitance",
    "turns_ratio": "turns ratio",
    "winding_resistance_mohm": "winding resistance",
    "exciting_current_ma": "exciting current",
    "impedance_percent": "impedance",
    "insulation_resistance_megohm": "insulation resistance",
    "polarisation_index": "polarisation index",
}
BUSHING_TESTS = frozenset(test for test in TESTS if test.startswith(("bushing", "hot_collar")))
# What tells one result of a unit from its others.
PLACE = ("date", "test", "part", "phase", "tap")

_TAP = re.compile(r"([+-]?\d{1,4})([LR]?)")
_NAMED_TAPS = {"DOWN": -1, "N": 0, "MID": 0, "TOP": 1}


class Result(NamedTuple):
    """One measured value, in its test's own unit.

    Attributes:
        part: A winding (`H`, `X`, `Y`), a pair (`H-X`), a bushing (`H1`), an insulation (`CHL`), `core`, or
            the user's own word. Like `phase` and `tap`, it is empty where the test has none.
        nameplate: What the nameplate or the factory's test gives for the same place.
    """

    date: date
    test: ElectricalTest
    part: str
    phase: str
    tap: str
    value: float
    nameplate: float | None = None
    temperature_c: float | None = None


@dataclass(frozen=True)
class ElectricalResults:
    """What a table held. Each filled cell of a result is in `rows`, `repeated` or `rejected`.

    Attributes:
        rows: `asset` and `site`, null where the table has none, and the fields of `Result`.
        account: Where each of `rows` came from.
        rejected: In the form of `Account.listing`.
        empty_rows: Rows of a wide sheet that hold no result: a day on which only other tests were made.
    """

    rows: "pl.DataFrame"
    account: "Account"
    rejected: "pl.DataFrame"
    repeated: int
    empty_rows: int
    ids_are_serials: bool


def tap_number(tap: str) -> int | None:
    """Return a tap's place in the range, if its name tells it.

    Example:
        >>> [tap_number(tap) for tap in ("7", "16L", "N", "2R", "9A")]
        [7, -16, 0, 2, None]
    """
    if found := _TAP.fullmatch(tap):
        return -int(found[1]) if found[2] == "L" else int(found[1])
    return _NAMED_TAPS.get(tap)


def tap_order(tap: str) -> tuple[float, str]:
    """Sort taps along the range. `9A` follows `9`, and other names come last."""
    number = tap_number(tap)
    number = tap_number(tap[:-1]) if number is None else number
    return (float("inf") if number is None else number, tap)
