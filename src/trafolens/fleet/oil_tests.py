"""A sample's results besides its gases: their limits, and what laboratories call them."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.files.table import Table, normalise_heading


class OilTest(NamedTuple):
    """A column. Where `least` is above 0, a 0 is how an export says "not measured"."""

    least: float
    most: float
    headings: tuple[str, ...]


OIL_TESTS = {
    "water_ppm": OilTest(
        0.1, 10_000, ("water", "water content", "h2o", "h2o ppm", "moisture ppm", "moisture")
    ),
    "acidity_mg_koh_g": OilTest(
        0,
        10,
        (
            "acidnum",
            "acid number",
            "acidity",
            "neutralisation value",
            "neutralization number",
            "total acid number",
        ),
    ),
    "breakdown_kv": OilTest(
        1, 150, ("iec 60156", "iec156", "breakdown voltage", "breakdown", "bdv", "bdv kv")
    ),
    "astm_d877_kv": OilTest(1, 150, ("d877", "astm d877")),
    "astm_d1816_1mm_kv": OilTest(1, 150, ("d1816_1", "d1816 1mm")),
    "astm_d1816_2mm_kv": OilTest(1, 150, ("d1816_2", "d1816 2mm")),
    "interfacial_tension_mn_m": OilTest(1, 70, ("ift", "interfacial tension")),
    "furfural_ppm": OilTest(
        0,
        100,
        (
            "furfural",
            "furfural ppb",
            "2fal",
            "2fal ppm",
            "2fal ppb",
            "2-furaldehyde",
            "furfuraldehyde",
            "ffa",
        ),
    ),
    "dp": OilTest(50, 2000, ("measured dp", "degree of polymerisation", "degree of polymerization")),
    "oil_c": OilTest(-60, 160, ("fluidtempc", "oil temperature", "oil temp", "sample temperature")),
    "tap_operations": OilTest(1, 1e8, ("opscount", "operations count", "tap count")),
}

# Paper is spent near 5 ppm, so a column that often reads above this is in ppb.
_MOST_USUAL_FURFURAL_PPM = 20


def read_oil_tests(
    table: Table, furan_unit: str | None
) -> tuple[dict[str, NDArray[np.float64]], dict[int, str]]:
    """Return the columns that a table has, and by row index what had to be left out."""
    columns, warnings = {}, dict[int, str]()
    for name, test in OIL_TESTS.items():
        if name not in table or (
            name == "breakdown_kv" and re.search("(?i)astm|877|1816", table.header(name))
        ):
            continue
        numbers = table.numbers(name)
        values = np.where(numbers.not_detected, 0.0, numbers.values)
        if name == "furfural_ppm":
            values = values / _furfural_per_ppm(table, values, furan_unit)
        if test.least > 0:
            values = np.where(values == 0, np.nan, values)
        outside = (values < test.least) | (values > test.most)
        problems = numbers.problems | {
            row: f"{values[row]:g} is not from {test.least:g} to {test.most:g}."
            for row in np.flatnonzero(outside).tolist()
        }
        for row, problem in problems.items():
            warnings[row] = f"{warnings.get(row, '')} {name}: {problem}".lstrip()
        columns[name] = np.where(outside, np.nan, values)
    return columns, warnings


def _furfural_per_ppm(table: Table, values: NDArray[np.float64], unit: str | None) -> float:
    """Take the unit from the heading, the caller or the export's kind. A guess could condemn the paper."""
    heading = table.header("furfural_ppm").lower()
    if re.search("ppb|[uµμ]g ?/ ?(kg|l)", heading):
        return 1000
    if re.search("ppm|mg ?/ ?(kg|l)", heading):
        return 1
    if unit:
        return 1000 if unit == "ppb" else 1
    found = values[values > 0]
    is_toa4 = "equipnum" in map(normalise_heading, table.headers)
    if not found.size or is_toa4 or np.median(found) > _MOST_USUAL_FURFURAL_PPM:
        return 1000
    raise InputError(
        f"“{heading[:40]}” may be in ppm or ppb. Put the unit in its heading, or set furan_unit.",
        "furan_unit",
    )
