"""The limits of fluid in service, by test, fluid, compartment and voltage."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from trafolens.records.gases import Compartment, Fluid
from trafolens.records.limits import LOWER_IS_WORSE
from trafolens.schema import Schema

Standard = Literal["iec", "ieee"]
Property = Literal["breakdown", "water", "acidity", "tension", "losses", "inhibitor", "pcb"]
VoltageKv = Annotated[float, Field(gt=0, le=1200)]

STANDARD_HELP = "Whose limit makes a result poor, where both have one. The other's can only make it fair."
LEAST_INHIBITOR_PERCENT = 0.08


class Test(NamedTuple):
    """What a test measures, and the words for its result."""

    of: Property
    name: str
    unit: str

    @property
    def words(self) -> str:
        return f"{self.name} {{:g}} {self.unit}".rstrip()


TESTS = {
    "breakdown_kv": Test("breakdown", "breakdown", "kV"),
    "astm_d877_kv": Test("breakdown", "breakdown by ASTM D877", "kV"),
    "astm_d1816_1mm_kv": Test("breakdown", "breakdown by ASTM D1816 at 1 mm", "kV"),
    "astm_d1816_2mm_kv": Test("breakdown", "breakdown by ASTM D1816 at 2 mm", "kV"),
    "water_ppm": Test("water", "water", "ppm"),
    "relative_saturation_percent": Test("water", "relative saturation", "%"),
    "acidity_mg_koh_g": Test("acidity", "acidity", "mg KOH/g"),
    "interfacial_tension_mn_m": Test("tension", "interfacial tension", "mN/m"),
    "power_factor_25c_percent": Test("losses", "power factor at 25 °C", "%"),
    "power_factor_100c_percent": Test("losses", "power factor at 100 °C", "%"),
    "tan_delta_90c_pu": Test("losses", "tan δ at 90 °C", ""),
    "inhibitor_percent": Test("inhibitor", "inhibitor", "%"),
    "pcb_ppm": Test("pcb", "PCB", "ppm"),
}


class Filling(Schema):
    """A fluid and what it fills, as far as that chooses its limits."""

    fluid: Fluid = "mineral"
    compartment: Compartment = "main_tank"
    voltage_kv: VoltageKv | None = Field(
        default=None, description="The highest winding's. Default: the lowest class, whose limits are laxest."
    )
    line_end: bool = Field(default=False, description="A tap changer that is not at the neutral.")
    inhibited: bool | None = Field(default=None, description="Default: if an inhibitor result shows it.")
    original_inhibitor_percent: float | None = Field(default=None, ge=0.01, le=2, description="When new.")
    standard: Standard = Field(default="iec", description=STANDARD_HELP)


@dataclass(frozen=True, slots=True)
class OilLimit:
    """One source's limit for one test, in that test's unit."""

    origin: str
    poor: Annotated[float, Field(description="Beyond this a result is poor.")]
    good: Annotated[float, Field(description="Up to this it is good, and between the two fair.")]
    doubt: Annotated[str | None, Field(description="Why the limit is less than sure.")] = None

    @property
    def cited(self) -> str:
        """The origin, with any doubt."""
        return f"{self.origin}; {self.doubt}" if self.doubt else self.origin


# One number holds for every voltage class.
_ByClass = float | tuple[float, float, float]


class _Table(NamedTuple):
    """Limits for three voltage classes. IEEE has no band of fair oil, and so no `good`."""

    origin: str
    poor: Mapping[str, _ByClass]
    good: Mapping[str, _ByClass] = {}
    doubt: str | None = None


# IEEE's lowest class is the 69 kV system, whose equipment is rated up to 72.5 kV.
_CLASSES_KV: dict[Standard, tuple[float, float]] = {"iec": (72.5, 170), "ieee": (72.5, 229.9)}
_ONE_SOURCE = "from one second-hand source"
_IEC, _IEEE, _IEEE_ESTER = "IEC 60422:2024", "IEEE C57.106-2015", "IEEE C57.147-2008"
_TENSION, _TAN_DELTA, _ACIDITY = "interfacial_tension_mn_m", "tan_delta_90c_pu", "acidity_mg_koh_g"

_IEC_BREAKDOWN = _Table(_IEC, {"breakdown_kv": (30, 40, 50)}, {"breakdown_kv": (40, 50, 60)})
_D1816 = _Table(_IEEE, {"astm_d1816_1mm_kv": (23, 28, 30), "astm_d1816_2mm_kv": (40, 47, 50)})
_D877 = _Table(_IEEE, {"astm_d877_kv": 25}, doubt="it gives this only for regulators and reactors")
_IEC_MINERAL = _Table(
    _IEC,
    {"water_ppm": (40, 30, 20), _ACIDITY: (0.3, 0.2, 0.15), _TAN_DELTA: (0.5, 0.5, 0.2)},
    {"water_ppm": (30, 20, 15), _ACIDITY: (0.15, 0.1, 0.1), _TAN_DELTA: 0.1},
)
_IEC_INHIBITED = _Table(f"{_IEC}, inhibited oil", {_TENSION: 22}, {_TENSION: 28}, _ONE_SOURCE)
_ESTER_POOR = {**_IEC_BREAKDOWN.poor, "water_ppm": (400, 350, 300), _TAN_DELTA: (0.5, 0.5, 0.3)}
_ESTER_GOOD = {**_IEC_BREAKDOWN.good, "water_ppm": (200, 150, 100), _TAN_DELTA: 0.15}
_IEC_TABLES = {
    "mineral": [_IEC_BREAKDOWN, _IEC_MINERAL, _Table(_IEC, {_TENSION: 20}, {_TENSION: 25}, _ONE_SOURCE)],
    "natural_ester": [
        _Table(
            "IEC 62975:2021",
            {**_ESTER_POOR, _ACIDITY: 0.5, _TENSION: 14},
            {**_ESTER_GOOD, _ACIDITY: 0.3, _TENSION: 20},
            _ONE_SOURCE,
        )
    ],
    "synthetic_ester": [
        _Table(
            "IEC 61203:2025",
            {**_ESTER_POOR, _ACIDITY: (1, 1, 0.3), _TENSION: 16},
            {**_ESTER_GOOD, _ACIDITY: (0.5, 0.5, 0.15), _TENSION: 22},
            _ONE_SOURCE,
        )
    ],
}
_IEEE_TABLES = {
    "mineral": [
        _D1816,
        _D877,
        _Table(
            _IEEE,
            {
                "water_ppm": (35, 25, 20),
                _ACIDITY: (0.2, 0.15, 0.1),
                _TENSION: (25, 30, 32),
                "power_factor_25c_percent": 0.5,
                "power_factor_100c_percent": 5,
                "inhibitor_percent": LEAST_INHIBITOR_PERCENT,
            },
        ),
    ],
    "natural_ester": [
        _Table(_IEEE_ESTER, _D1816.poor, doubt=_ONE_SOURCE),
        # The other source probably has the 2018 edition. Between the two, a result is fair.
        _Table(
            _IEEE_ESTER,
            {"water_ppm": (450, 350, 200), _ACIDITY: (0.5, 0.3, 0.3), "power_factor_25c_percent": 3},
            {"water_ppm": (400, 200, 150), _ACIDITY: 0.3, "power_factor_25c_percent": 0.5},
            "two sources disagree, and the laxer one decides",
        ),
    ],
    "silicone": [
        _Table(
            "IEEE C57.111-1989",
            {"astm_d877_kv": 25, "water_ppm": 100, _ACIDITY: 0.2, "power_factor_25c_percent": 0.2},
        )
    ],
}
# A fluid without a breakdown limit of its own still has to insulate.
_BORROWED = "meant for mineral oil"
# The classes of these are a tap changer at the neutral, at a line end up to 69 kV, and above.
_TAPS = f"{_IEEE}, for tap changers"
_TAP_BREAKDOWN: dict[Standard, _Table] = {
    "iec": _Table(
        f"{_IEC}, for tap changers",
        {"breakdown_kv": (30, 40, 40)},
        {"breakdown_kv": 40},
        "recalled, with no source seen",
    ),
    "ieee": _Table(
        _TAPS, {"astm_d1816_1mm_kv": (20, 25, 30), "astm_d1816_2mm_kv": (30, 35, 45), "astm_d877_kv": 25}
    ),
}
_TAP_MINERAL = _Table(_TAPS, {"water_ppm": (40, 30, 25), _ACIDITY: 0.2, _TENSION: 25})

# The shares of the new fluid's inhibitor under which it is poor, and from which it is good.
_INHIBITOR_LEFT = {"mineral": (0.4, 0.6), "natural_ester": (0.3, 0.7), "synthetic_ester": (0.4, 0.6)}
_OF_ANY_FILLING = {
    "relative_saturation_percent": OilLimit(
        "no standard", 60, 30, "30 % is one utility's alert level, and 60 % our own"
    ),
    "pcb_ppm": OilLimit("the usual legal class; your own law may be stricter", 50, 50),
}


def times_limit(test: str, value: float, limit: float) -> float:
    """Return how many times worse than a limit a result is."""
    return limit / max(value, 1e-9) if test in LOWER_IS_WORSE else value / limit


def _tables(standard: Standard, filling: Filling) -> Iterator[tuple[_Table, int]]:
    """Give one standard's tables that hold, the most fitting first, each with the voltage class in it."""
    voltage_kv, is_main = filling.voltage_kv or 0, filling.compartment == "main_tank"
    is_mineral = filling.fluid == "mineral"
    if not is_main:
        place = 1 + (voltage_kv > _CLASSES_KV["ieee"][0]) if filling.line_end else 0
        table = _TAP_BREAKDOWN[standard]
        yield table if is_mineral else table._replace(doubt=_BORROWED), place
        if is_mineral and standard == "ieee":
            yield _TAP_MINERAL, place
    place = bisect_left(_CLASSES_KV[standard], voltage_kv) if is_main else 0
    own = (_IEC_TABLES if standard == "iec" else _IEEE_TABLES).get(filling.fluid, [])
    inhibited = [_IEC_INHIBITED] * bool(standard == "iec" and is_mineral and filling.inhibited)
    borrowed = [_IEC_BREAKDOWN] if standard == "iec" else [_D1816, _D877]
    for table in [*inhibited, *own, *(table._replace(doubt=_BORROWED) for table in borrowed)]:
        yield table, place


@lru_cache(maxsize=1024)
def limits_of(filling: Filling) -> Mapping[str, tuple[OilLimit, ...]]:
    """Return each test's limits, one for each standard that has any. The first decides what is poor."""
    found = {test: [limit] for test, limit in _OF_ANY_FILLING.items()}
    for standard in sorted(_CLASSES_KV, key=lambda one: one != filling.standard):
        own: dict[str, OilLimit] = {}
        if standard == "iec" and filling.original_inhibitor_percent and filling.fluid in _INHIBITOR_LEFT:
            poor, good = (
                round(share * filling.original_inhibitor_percent, 4)
                for share in _INHIBITOR_LEFT[filling.fluid]
            )
            origin = f"{_IEC_TABLES[filling.fluid][0].origin}, as a share of the original"
            own["inhibitor_percent"] = OilLimit(origin, poor, good, _ONE_SOURCE)
        for table, place in _tables(standard, filling):
            for test, limit in table.poor.items():
                poor, good = (
                    x[place] if isinstance(x, tuple) else x for x in (limit, table.good.get(test, limit))
                )
                own.setdefault(test, OilLimit(table.origin, poor, good, table.doubt))
        for test, one in own.items():
            found.setdefault(test, []).append(one)
    return {test: tuple(limits) for test, limits in found.items()}
