"""A laboratory's gases and oil tests, as numbers in their own units."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.readers.options import FuranUnit, GasUnit
from trafolens.readers.tables.header import Column
from trafolens.readers.tables.headings import UNKNOWN_GAP, astm_method
from trafolens.readers.tables.labels import meanings
from trafolens.readers.tables.numbers import DASHES
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems
from trafolens.records.gases import FAULT_GASES
from trafolens.records.quantities import GASES, OIL_TESTS, QUANTITIES

Values = dict[str, NDArray[np.float64]]

# Paper is spent near 5 ppm of furfural, so a column that often reads above this is in ppb.
_MOST_USUAL_FURFURAL_PPM = 30
# A result that is only known to be under a bound must not pass a limit that equals the bound.
_UNDER_A_BOUND = 0.99
_GOOD_TAN_DELTA_PU = 0.1


def in_range(values: NDArray[np.float64], field: str) -> tuple[NDArray[np.float64], Problems]:
    """Blank the values that this quantity cannot have."""
    # Unrounded, 0.035 % would be 350.00000000000006 ppm, and pass a limit of 350.
    quantity, values = QUANTITIES[field], values.clip(-1e15, 1e15).round(9)
    if quantity.zero_is_missing:
        values = np.where(values == 0, np.nan, values)
    outside = (values < quantity.least) | (values > quantity.most)
    problems = Problems.where(outside, f"{{}} is not within {quantity.span}.", values)
    return np.where(outside, np.nan, values) if problems else values, problems


def read_gases(table: Table, unit: GasUnit | None) -> tuple[Values, Problems, Problems]:
    """Return the gases in ppm, with "not detected" as 0; then the errors, and the warnings."""
    gases_ppm, errors, warnings, shares = {}, Problems(), Problems(), []
    for column in table.columns(*GASES):
        is_told = unit and (
            column.unit in (None, "%") and (column.field in FAULT_GASES or column.unit is None)
        )
        numbers = table.quantity(column, {"ppm": "ppm", "percent": "%"}[unit] if unit and is_told else None)
        values, impossible = in_range(np.where(numbers.below, 0.0, numbers.values), column.field)
        gases_ppm[column.field] = values
        if column.field in FAULT_GASES and (column.unit == "%" or numbers.percent.any()):
            shares.append(column)
        errors += (numbers.problems + impossible).about(column.field)
        reason = "It is over the instrument's range, and is read as {} ppm."
        warnings += Problems.where(numbers.above, reason, values).about(column.field)
    if unit is None:
        _check_unit(table, gases_ppm, shares)
    if (skipped := _not_analysed(table)).any():
        gases_ppm = {gas: np.where(skipped, np.nan, values) for gas, values in gases_ppm.items()}
    return gases_ppm, errors, warnings


def _check_unit(table: Table, gases_ppm: Values, shares: list[Column]) -> None:
    """Refuse fault gases that may be shares of their sum, or per cent by volume under a bare heading."""
    if shares:
        raise InputError(
            f"“{shares[0].heading[:60]}” is in percent. If that is of the oil's volume, set gas_unit to "
            "percent. "
            "Shares of the gases' sum cannot be judged.",
            "gas_unit",
        )
    bare = [gases_ppm[one.field] for one in table.columns(*FAULT_GASES, "co2") if one.unit is None]
    found = np.concatenate([np.zeros(0), *bare])
    found = found[found > 0]
    # No laboratory resolves a hundredth of a ppm.
    if len(bare) >= 3 and found.size and found.min() < 0.05 and found.max() < 10 and np.median(found) < 0.1:
        raise InputError(
            f"Gases such as {found.min():g} are too small for ppm. Set gas_unit to percent (by volume) or "
            "ppm.",
            "gas_unit",
        )


def _not_analysed(table: Table) -> NDArray[np.bool_]:
    """Find rows of nothing but dashes, in a table that never writes a dash for “not detected”.

    They must include CO2 or N2, which every oil holds.
    """
    texts = [table.raw(column) for column in table.columns(*GASES)]
    could_be = table.columns("co2", "n2") and not any(text.dtype.is_numeric() for text in texts)
    if not could_be or not texts[0].is_in(DASHES).any():
        return np.zeros(len(table), dtype=np.bool_)
    dashes = np.array([text.is_in(DASHES).fill_null(False).to_numpy() for text in texts])
    return np.asarray(dashes.all(axis=0) & (dashes == dashes[0]).all())


def read_oil_tests(table: Table, furan_unit: FuranUnit | None) -> tuple[Values, Problems]:
    """Return the oil tests that a table has, and what had to be left out of their rows."""
    results, warnings = {}, Problems()
    for column in table.columns(*OIL_TESTS):
        field, quantity = column.field, OIL_TESTS[column.field]
        is_bare = field == "furfural_ppm" and column.unit is None
        numbers = table.quantity(column, (furan_unit or _furfural_unit(table)) if is_bare else None)
        values, bounded = numbers.values, numbers.below & ~np.isnan(numbers.values)
        if quantity.least == 0:
            # A dash is a test that was not made. As 0 it would end a finding, or raise one of no inhibitor.
            is_dash = table.text(column).is_in(DASHES).fill_null(False).to_numpy() & (field != "furfural_ppm")
            values = np.where(numbers.below & ~is_dash, 0.0, values)
        elif bounded.any():
            values = np.where(bounded, np.maximum(values * _UNDER_A_BOUND, quantity.least), values)
            warnings += Problems.where(bounded, "It is under a bound, and is stored as {}.", values).about(
                field
            )
        if field == "tan_delta_90c_pu" and column.unit is None:
            values, doubtful = _sure_fractions(values, numbers.percent)
            warnings += doubtful.about(field)
        results[field], impossible = in_range(values, field)
        warnings += (numbers.problems + impossible).about(field)
    if "method" in table:
        results, of_methods = _by_method(results, table.text("method"))
        warnings += of_methods
    return results, warnings


def states_astm_methods(table: Table) -> bool:
    """Tell whether a column of methods shows some breakdown voltages not to be IEC's."""
    headed = [one for one in table.columns("breakdown_kv") if "156" not in one.heading]
    return bool(headed) and any(meanings(astm_method, table.text("method"))[0])


def _by_method(results: Values, stated: pl.Series) -> tuple[Values, Problems]:
    distinct, which = meanings(astm_method, stated)
    methods, kv = np.array([method or "breakdown_kv" for method in distinct])[which], results["breakdown_kv"]
    results = results | {"breakdown_kv": np.full(len(kv), np.nan)}
    for field in (field for field in OIL_TESTS if (methods == field).any()):
        results[field] = np.where((methods == field) & ~np.isnan(kv), kv, results.get(field, np.nan))
    reason = "method: “{}” names no gap, and each has its own limits. Add 1 mm or 2 mm to it."
    return results, Problems.where((methods == UNKNOWN_GAP) & ~np.isnan(kv), reason, stated)


def _sure_fractions(
    values: NDArray[np.float64], percent: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], Problems]:
    """Blank a tan δ without a unit that is good oil's in per cent, and not as the fraction that IEC means."""
    doubtful = (values > _GOOD_TAN_DELTA_PU) & ~percent
    reason = "{} may be in per cent. Put (%) or (pu) in its heading, or name its field with columns."
    return np.where(doubtful, np.nan, values), Problems.where(doubtful, reason, values)


def _furfural_unit(table: Table) -> FuranUnit:
    """Tell ppb from values that no paper could give in ppm. A guess could condemn the paper, or acquit it."""
    values = table.numbers("furfural_ppm").values
    found = values[values > 0]
    high = found[found > _MOST_USUAL_FURFURAL_PPM]
    if len(high) >= 0.1 * len(found) and (len(high) >= 3 or not found.size or found.max() > 100):
        return "ppb"
    heading = table.columns("furfural_ppm")[0].heading
    raise InputError(
        f"“{heading[:40]}” may be in ppm or ppb. Put the unit in its heading, or set furan_unit.",
        "furan_unit",
    )
