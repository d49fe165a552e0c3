"""What a historian may send, under which names and in which units."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from trafolens.dga.limits import MOST_PPM
from trafolens.dga.sample import GASES
from trafolens.errors import InputError
from trafolens.files.table import normalise_heading

Quantity = Literal[
    "load_pu", "load_mva", "ambient_c", "top_oil_c", "hot_spot_c", "tap_position",
    "h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2", "o2", "n2",
]  # fmt: skip
QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)

# Outside these a value is a sensor's fault or a placeholder such as -9999. A negative load is reverse flow.
PLAUSIBLE: Mapping[str, tuple[float, float]] = {
    "load_pu": (-3, 3),
    "load_mva": (-5000, 5000),
    "ambient_c": (-60, 60),
    "top_oil_c": (-60, 160),
    "hot_spot_c": (-60, 250),
    "tap_position": (-200, 200),
} | dict.fromkeys(GASES, (0, MOST_PPM))


class Signal(NamedTuple):
    """A quantity as it is sent: `value * scale + offset` gives it in its own unit."""

    quantity: str
    scale: float = 1.0
    offset: float = 0.0


_FAHRENHEIT = (5 / 9, -160 / 9)
_TEMPERATURE_UNITS = dict.fromkeys(["c", "degc", "celsius"], (1.0, 0.0)) | {"k": (1.0, -273.15)}
_TEMPERATURE_UNITS |= dict.fromkeys(["f", "degf", "fahrenheit"], _FAHRENHEIT)
_LOADS = {"pu": Signal("load_pu"), "mva": Signal("load_mva"), "kva": Signal("load_mva", 1e-3)}
_LOADS |= dict.fromkeys(["percent", "pct"], Signal("load_pu", 0.01))
_TEMPERATURES = {"ambient": "ambient_c", "topoil": "top_oil_c", "hotspot": "hot_spot_c"}
_OTHER_TEMPERATURES = {
    "air": "ambient_c",
    "outside": "ambient_c",
    "oil": "top_oil_c",
    "winding": "hot_spot_c",
}

# By the name without case and punctuation: the stem, and then the unit, which only a load must have.
_STEMS: dict[str, Mapping[str, Signal]] = {
    "load": _LOADS,
    **{
        stem + word: {"": Signal(quantity)}
        | {u: Signal(quantity, *to) for u, to in _TEMPERATURE_UNITS.items()}
        for stem, quantity in (_TEMPERATURES | _OTHER_TEMPERATURES).items()
        for word in ("", "temp", "temperature")
        if word or stem in _TEMPERATURES
    },
    **{name: {"": Signal("tap_position")} for name in ("tapposition", "tappos")},
    **{gas: dict.fromkeys(["", "ppm", "μll", "ull"], Signal(gas)) for gas in GASES},
}
_NAMES = {stem + unit: (stem, unit) for stem, units in _STEMS.items() for unit in ("", *units)}


@lru_cache(maxsize=4096)
def signal_named(name: str, unit: str = "") -> Signal:
    """Tell a quantity from a name such as `top_oil_c`, `Load (%)` or `H2ppm`, and a unit given apart."""
    name, _, bracketed = name.replace("%", "percent").replace("[", "(").partition("(")
    if not (known := _NAMES.get(normalise_heading(name))):
        raise InputError(f"“{name[:40]}” is no quantity. Use one of: {', '.join(QUANTITIES)}.")
    stem, own_unit = known
    said = normalise_heading((unit or bracketed).replace("%", "percent"))
    units = _STEMS[stem]
    if (signal := units.get(said or own_unit)) is None or (own_unit and signal != units[own_unit]):
        choices = ", ".join(filter(None, units)) or "none"
        raise InputError(
            f"The unit of “{name[:40].strip()}” is missing, unknown or at odds with it. Use: {choices}."
        )
    return signal


def headings() -> dict[str, list[str]]:
    """List every name of a quantity, for finding a table's header."""
    return {name: [] for name in _NAMES}
