"""The catalogue of measured quantities: each one's name, unit, other units and possible range.

`headings.toml` has what users call them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args


class Conversion(NamedTuple):
    """`value * scale + offset` gives a value in its quantity's own unit."""

    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Quantity:
    """One thing that is measured.

    Attributes:
        units: The units that it may come in. The first is its own.
        zero_is_missing: No real result is 0, so a 0 is how an export says "not measured".
    """

    units: Mapping[str, Conversion]
    least: float
    most: float
    zero_is_missing: bool = False

    @property
    def unit(self) -> str:
        return next(iter(self.units))

    @property
    def span(self) -> str:
        """The range, in words."""
        return f"{self.least:,.10g} to {self.most:,.10g} {self.unit}".rstrip()


def _scales(scales: Mapping[str, float]) -> dict[str, Conversion]:
    return {unit: Conversion(scale) for unit, scale in scales.items()}


_NUMBER = _scales({"": 1})
_BY_VOLUME = _scales({"ppm": 1, "ppb": 1e-3, "ml/l": 1e3, "%": 1e4, "vol%": 1e4})
_BY_MASS = _scales({"ppm": 1, "mg/kg": 1, "ppb": 1e-3, "µg/kg": 1e-3})
_TEMPERATURE = {"°C": Conversion(), "°F": Conversion(5 / 9, -160 / 9), "K": Conversion(1, -273.15)}
_BREAKDOWN = Quantity(_scales({"kV": 1}), 1, 150, zero_is_missing=True)
_POWER_FACTOR = Quantity(_scales({"%": 1}), 0, 100, zero_is_missing=True)

Gas = Literal["h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2", "o2", "n2"]
GASES: tuple[Gas, ...] = get_args(Gas)
GAS = Quantity(_BY_VOLUME, 0, 1e6)

OIL_TESTS = {
    "water_ppm": Quantity(_scales({"ppm": 1, "mg/kg": 1}), 0.1, 10_000, zero_is_missing=True),
    "acidity_mg_koh_g": Quantity(_scales({"mg KOH/g": 1}), 0, 10),
    "breakdown_kv": _BREAKDOWN,
    "astm_d877_kv": _BREAKDOWN,
    "astm_d1816_1mm_kv": _BREAKDOWN,
    "astm_d1816_2mm_kv": _BREAKDOWN,
    "interfacial_tension_mn_m": Quantity(_scales({"mN/m": 1}), 1, 70, zero_is_missing=True),
    "furfural_ppm": Quantity(_BY_MASS, 0, 100),
    "dp": Quantity(_NUMBER, 50, 2000, zero_is_missing=True),
    "oil_c": Quantity(_TEMPERATURE, -60, 160),
    "tap_operations": Quantity(_NUMBER, 1, 1e8, zero_is_missing=True),
    "relative_saturation_percent": Quantity(_scales({"%": 1, "% RS": 1}), 0, 1000, zero_is_missing=True),
    "power_factor_25c_percent": _POWER_FACTOR,
    "power_factor_100c_percent": _POWER_FACTOR,
    "tan_delta_90c_pu": Quantity(_scales({"pu": 1, "%": 0.01}), 0, 20, zero_is_missing=True),
    "inhibitor_percent": Quantity(_scales({"%": 1, "ppm": 1e-4, "mg/kg": 1e-4}), 0, 2),
    "pcb_ppm": Quantity(_scales({"ppm": 1, "mg/kg": 1}), 0, 1e6),
}

# What a historian records besides gases. A negative load is reverse flow.
SIGNALS = {
    "load_pu": Quantity(_scales({"pu": 1, "%": 0.01}), -4, 4),
    "load_mva": Quantity(_scales({"MVA": 1, "kVA": 1e-3}), -5000, 5000),
    "ambient_c": Quantity(_TEMPERATURE, -70, 70),
    "top_oil_c": Quantity(_TEMPERATURE, -60, 200),
    "hot_spot_c": Quantity(_TEMPERATURE, -60, 250),
    "cooling_stage": Quantity(_NUMBER, 0, 3),
    "tap_position": Quantity(_NUMBER, -200, 200),
    "water_ppm": OIL_TESTS["water_ppm"],
    "water_rs_percent": Quantity(_scales({"% RS": 1, "%": 1, "aw": 100}), 0, 100),
}
Signal = Literal[
    "load_pu", "load_mva", "ambient_c", "top_oil_c", "hot_spot_c", "cooling_stage", "tap_position",
    "water_ppm", "water_rs_percent", Gas,
]  # fmt: skip

# The reader of readings makes `load_mva` of these.
POWERS = {
    "load_mw": Quantity(_scales({"MW": 1, "kW": 1e-3}), -5000, 5000),
    "load_mvar": Quantity(_scales({"Mvar": 1, "kvar": 1e-3}), -5000, 5000),
    "power_factor": Quantity(_scales({"": 1, "pu": 1, "%": 0.01}), -1, 1),
}

# The tag map makes `load_mva` of the first, and `cooling_stage` of the second.
_OF_TAGS = {
    "load_a": Quantity(_scales({"A": 1, "kA": 1e3}), -200_000, 200_000),
    "cooler_running": Quantity(_NUMBER, 0, 1),
}
TAG_QUANTITIES = (*SIGNALS, *POWERS, *_OF_TAGS, *GASES)

RATINGS = {
    "age_years": Quantity(_scales({"years": 1}), 0, 150),
    "voltage_kv": Quantity(_scales({"kV": 1, "V": 1e-3}), 0.001, 1200, zero_is_missing=True),
    "rating_mva": Quantity(_scales({"MVA": 1, "kVA": 1e-3}), 0.001, 5000, zero_is_missing=True),
}

QUANTITIES: dict[str, Quantity] = (
    dict.fromkeys(GASES, GAS) | OIL_TESTS | SIGNALS | POWERS | _OF_TAGS | RATINGS
)
