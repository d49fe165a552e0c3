"""A laboratory system's export, with a row for each result, as a table with a row for each sample."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.readers.tables.header import ColumnMap, how_to_map, locate, mapped_fields, squeezed
from trafolens.readers.tables.headings import (
    UNKNOWN_GAP,
    Vocabulary,
    astm_method,
    key_of,
    unit_named,
    units_of,
)
from trafolens.records.vocabulary import WORDS

ROLES = ("quantity", "value")

_OF_A_SAMPLE = {"id", "serial", "sample", "date"}
# No laboratory reports under a twentieth of its tests for the usual sample.
_MOST_CELLS_A_RESULT = 20

Row = list[str]


@dataclass(frozen=True)
class LongLayout:
    """The positions of the test's name, its result, its unit of measure and its method."""

    test: int
    result: int
    unit: int | None
    method: int | None


@cache
def _role_of_heading() -> dict[str, str]:
    return {key_of(heading): role for role in ROLES for heading in WORDS[f"long_{role}"]}


def long_layout(
    header: Row, below: Sequence[Row], vocabulary: Vocabulary, mapping: ColumnMap
) -> LongLayout | None:
    """Tell such an export from a certificate, whose header names no sample, and from a wide table."""
    header, fields = header[: limits.TABLE_COLUMNS], []
    for heading in mapped_fields(header, mapping):
        meaning = vocabulary.meaning(heading)
        fields.append(_role_of_heading().get(key_of(heading), meaning.field if meaning else ""))
    if not (set(ROLES) <= set(fields) and _OF_A_SAMPLE.intersection(fields)):
        return None

    def cells(position: int) -> list[str]:
        return [row[position] for row in below if len(row) > position and row[position].strip()]

    def tests(position: int) -> int:
        return sum(
            bool((one := vocabulary.meaning(cell)) and units_of(one.field)) for cell in cells(position)
        )

    def holds_units(position: int) -> bool:
        return 2 * sum(bool(unit_named(cell)) for cell in cells(position)) > len(cells(position))

    test = max((at for at, field in enumerate(fields) if field == "quantity"), key=tests)
    if not tests(test) or "h2" in fields:
        return None
    if fields.count("value") > 1:
        one, other, *_ = (header[at][:60] for at, field in enumerate(fields) if field == "value")
        raise InputError(f"“{one}” and “{other}” may both hold the results. Set one to null.", "columns")
    unit = next((at for at, field in enumerate(fields) if field == "unit" and holds_units(at)), None)
    return LongLayout(
        test, fields.index("value"), unit, fields.index("method") if "method" in fields else None
    )


def widened(
    header: Row,
    rows: Iterable[Row],
    first: int,
    layout: LongLayout,
    vocabulary: Vocabulary,
    mapping: ColumnMap,
) -> Iterator[Row]:
    """Give a header, and each sample in the place of its first result, so that rows keep their numbers.

    Args:
        first: The number of the first of `rows`.
    """
    kept = [
        at for at in range(len(header)) if at not in (layout.test, layout.result, layout.unit, layout.method)
    ]
    labels = [header[at] for at in kept]
    named = {name: field for name, field in mapping.items() if squeezed(name) in map(squeezed, labels)}
    telling = [kept[column.position] for column in locate(labels, vocabulary, named).columns]
    samples: dict[tuple[str, ...], tuple[int, Row, dict[tuple[str, str], str]]] = {}
    tests, number = _Tests(), first
    for number, given in enumerate(rows, first):
        row = [*map(str.strip, given), *[""] * (len(header) - len(given))]
        if not any(row) or given == header:
            continue
        if any(row[len(header) :]):
            raise InputError(f"Row {number} has more cells than the header. Quote any separator.", "file")
        key = tuple(row[at] for at in telling)
        _, _, results = samples.setdefault(key, (number, [row[at] for at in kept], {}))
        test = tests.column(
            *("" if at is None else row[at] for at in (layout.test, layout.unit, layout.method))
        )
        if row[layout.result] and results.setdefault(test, row[layout.result]) != row[layout.result]:
            raise InputError(
                f"Row {number} gives one sample a second result of “{row[layout.test][:60]}”. Remove one, or "
                "say with columns which column tells the samples apart, such as compartment or sample.",
                "file",
            )
        _check_size(number, len(samples), len(tests.names) + len(kept))
    if len(tests.names) > 1 and len(samples) > 2 and all(len(one[2]) <= 1 for one in samples.values()):
        _ask_about_row_numbers([header[at] for at in telling], samples)
    yield [*labels, *tests.headings()]
    for number, cells, results in samples.values():
        yield from chain([[]] * (number - first), [cells + [results.get(test, "") for test in tests.names]])
        first = number + 1


class _Tests:
    """A column for each test and unit of measure. A result without a unit is in its test's first."""

    def __init__(self) -> None:
        self.names: dict[tuple[str, str], str] = {}
        self._first_units: dict[str, str] = {}
        self.column = cache(self._column)

    def _column(self, name: str, unit: str, method: str) -> tuple[str, str]:
        # Each method of a breakdown voltage has its own scale.
        if (astm := astm_method(f"{name} {method}")) != astm_method(name) and astm:
            name = "Breakdown D1816" if astm == UNKNOWN_GAP else astm
        test, unit = squeezed(name), unit_named(unit) or unit.strip("-")
        is_first = not unit or self._first_units.setdefault(test, unit) == unit
        self.names.setdefault(column := (test, "" if is_first else unit), name)
        return column

    def headings(self) -> Iterator[str]:
        for (test, own_unit), name in self.names.items():
            unit = own_unit or self._first_units.get(test)
            yield f"{name} ({unit})" if unit else name


def _ask_about_row_numbers(headings: Row, keys: Collection[tuple[str, ...]]) -> None:
    for heading, cells in zip(headings, zip(*keys, strict=True), strict=True):
        if len(set(cells)) == len(keys):
            raise InputError(
                f"“{heading[:60]}” differs in every row, so each result would be a sample of its own. If it "
                f"only numbers the rows, set {how_to_map(heading, None)}.",
                "columns",
            )


def _check_size(rows: int, samples: int, width: int) -> None:
    if rows > limits.TABLE_ROWS or width > limits.TABLE_COLUMNS:
        raise LimitError(
            f"A table may have {limits.TABLE_ROWS:,} rows and {limits.TABLE_COLUMNS:,} tests. Split it.",
            "file",
        )
    if samples * width > limits.unpacked_values(0) + _MOST_CELLS_A_RESULT * rows:
        raise LimitError("The samples have too few tests in common. Send fewer kinds of test.", "file")
