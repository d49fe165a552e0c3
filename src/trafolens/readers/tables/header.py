"""Finding a table's header among its first rows, and the wanted columns in it."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import orjson

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.readers.places import is_phase
from trafolens.readers.tables.headings import LOADS, OTHER, Meaning, Vocabulary, unit_named, units_of
from trafolens.records.quantities import GASES, RATINGS
from trafolens.records.readings import WINDINGS

ColumnMap = Mapping[str, str | None]

_NO_UNIT = ("", "-", "[-]", "(-)")
_OTHER_UNIT = re.compile(r"(?i)[(\[]?(t|a/m|m?s|h|units?|[dmy]{2,4}([-/.][dmy]{2,4}){2}|hh:mm(:ss)?)[)\]]?")
_IGNORE = (None, "", "ignore")
_MOST_PARTS = 12
_HOTTEST_COUNTS = ("top_oil_c", "hot_spot_c")


@dataclass(frozen=True)
class Column:
    """A column that is read."""

    position: int
    heading: str
    field: str
    unit: str | None = None
    part: str = ""


@dataclass(frozen=True)
class Header:
    """What each column is.

    Attributes:
        unknown: The positions of columns of which neither we nor the user have said what they are.
    """

    headings: Sequence[str]
    columns: Sequence[Column]
    unknown: Sequence[int]

    @property
    def ignored(self) -> list[int]:
        """The positions of the columns that are not read."""
        read = {column.position for column in self.columns}
        return [position for position in range(len(self.headings)) if position not in read]


def squeezed(heading: str) -> str:
    """Take case and spacing from a heading."""
    return " ".join(heading.casefold().split())


def layout_of(row: Sequence[str]) -> str:
    """Name a row of headings, whatever their order, case and spacing."""
    headings = sorted(filter(None, map(squeezed, row[: limits.TABLE_COLUMNS])))
    return hashlib.sha256(orjson.dumps(headings)).hexdigest()[:32]


def name_of(headings: Sequence[str], position: int) -> str:
    """Return what a user may call a column: its heading, or its number where that is empty or repeated."""
    heading = headings[position]
    return " ".join(heading[:200].split()) if heading and headings.count(heading) == 1 else f"#{position + 1}"


def how_to_map(heading: str, field: str | None) -> str:
    """Write the option that would settle a column."""
    return f"columns={orjson.dumps({heading: field}).decode()}"


def mapped_fields(headings: Sequence[str], mapping: ColumnMap) -> list[str]:
    """Put what the user has mapped in its heading's place; nothing for a column that is left out."""
    mapped = {squeezed(heading): field or "" for heading, field in mapping.items()}
    return [mapped.get(squeezed(heading[:200]), heading) for heading in headings] if mapped else [*headings]


def fields_in(row: Sequence[str], vocabulary: Vocabulary, mapping: ColumnMap) -> set[str]:
    """Return the fields that a row would give as the header."""
    mapped = {squeezed(heading): field for heading, field in mapping.items()}
    found = set()
    for cell in row[: limits.TABLE_COLUMNS]:
        meaning = (
            vocabulary.meaning(mapped.get(squeezed(cell[:200]) if mapped else "") or cell) if cell else None
        )
        if meaning and meaning.field != OTHER:
            found.add(meaning.field)
    return found


def locate(headings: Sequence[str], vocabulary: Vocabulary, mapping: ColumnMap) -> Header:
    """Decide what each column is. What the user has mapped goes before what we recognise."""
    if len(headings) > limits.TABLE_COLUMNS:
        raise LimitError(f"A table may have {limits.TABLE_COLUMNS:,} columns. Remove some.", "file")
    meanings = dict(enumerate(map(vocabulary.meaning, headings)))
    chosen = _mapped(headings, vocabulary, mapping)
    taken = {(one.field, one.part) for one in chosen.values()}
    recognised = {
        position: one
        for position, one in meanings.items()
        if one and position not in chosen and (one.field, one.part) not in taken
    }
    found = {position: one for position, one in (recognised | chosen).items() if one.field != OTHER}
    found = _one_of_each(headings, _with_true_parts(_without_doubtful(found)))
    fields = {one.field for one in found.values()}
    return Header(
        headings,
        [Column(at, headings[at], one.field, one.unit, one.part) for at, one in sorted(found.items())],
        [
            position
            for position, one in meanings.items()
            if position not in chosen and (one is None or (one.prefix and one.field not in fields))
        ],
    )


def _mapped(headings: Sequence[str], vocabulary: Vocabulary, mapping: ColumnMap) -> dict[int, Meaning]:
    """Read each mapped field as if it were the heading. The heading's own unit still holds."""
    chosen = {}
    for name, field in mapping.items():
        places = [at for at, own in enumerate(headings) if squeezed(name) in (squeezed(own), f"#{at + 1}")]
        if not places:
            listed = ", ".join(filter(None, headings))[:300]
            raise InputError(f"No column is headed “{name[:60]}”. The header has: {listed}.", "columns")
        meaning = Meaning(OTHER) if field in _IGNORE else vocabulary.meaning(field or "")
        if meaning is None or (field not in _IGNORE and (meaning.field == OTHER or meaning.prefix)):
            raise InputError(
                f"“{field}” is no field here. Use null, or one of: {', '.join(vocabulary.fields)}.", "columns"
            )
        for position in places:
            fitting = units_of("load" if meaning.field in LOADS else meaning.field)
            endings = re.findall(r"[(\[]([^)\]]*)|[ _,]([^ _,]+)$", headings[position][:200])
            stated = [unit for ending in endings if (unit := unit_named("".join(ending))) in fitting]
            chosen[position] = replace(meaning, unit=next(iter(stated), meaning.unit), rank=(-9, 0)).settled()
    return chosen


def _without_doubtful(found: dict[int, Meaning]) -> dict[int, Meaning]:
    """Drop a column that only resembles a field: beside a plainer one, or with words of unknown bearing."""
    plain = {(one.field, one.part) for one in found.values() if not one.prefix}
    fitting = {
        one.field for one in found.values() if one.unit in (None, *units_of(one.field)) and one.unit != "%"
    }
    fields_by_prefix = Counter(prefix for prefix, _ in {(one.prefix, one.field) for one in found.values()})
    prefixed_gases = {one.field for one in found.values() if one.prefix and one.field in GASES}

    def is_sure(one: Meaning) -> bool:
        # Beside a column in ppm, one such as “%CH4” is a share worked out from it.
        if one.unit and one.field in fitting and (one.unit == "%" or one.unit not in units_of(one.field)):
            return one.field in LOADS
        if not one.prefix or (one.field, one.part) in plain:
            return not one.prefix
        if one.field in GASES:
            # “Co” is also a company.
            return prefixed_gases != {"co"}
        return one.set_apart or fields_by_prefix[one.prefix] > 1

    return {position: one for position, one in found.items() if is_sure(one)}


def _with_true_parts(found: dict[int, Meaning]) -> dict[int, Meaning]:
    """Keep a phase only where it tells columns apart, or all the gases have it."""
    parts = defaultdict[str, set[str]](set)
    for one in found.values():
        parts[one.field].add(one.part)
    of_gases = set().union(*(parts[gas] for gas in GASES))
    if len(of_gases) > _MOST_PARTS:
        raise LimitError(f"A table may have the gases of {_MOST_PARTS} phases or compartments.", "file")
    apart = len(of_gases) == 1 or any(len(parts[gas]) > 1 for gas in GASES)

    def settled(one: Meaning) -> Meaning | None:
        if not one.part or (one.part in of_gases and apart and one.field not in RATINGS):
            return one
        if one.field in GASES or (one.field in RATINGS and one.part == "hv"):
            return replace(one, part="")
        if one.field in ("load", *LOADS) and one.part in WINDINGS:
            return one
        # A tap changer's oil is not the top oil, and one phase's load is not the unit's.
        return one if one.field in _HOTTEST_COUNTS and is_phase(one.part) else None

    return {position: kept for position, one in found.items() if (kept := settled(one))}


def _one_of_each(headings: Sequence[str], found: dict[int, Meaning]) -> dict[int, Meaning]:
    """Of several columns for a label, take the best. For a measured quantity, ask."""
    best: dict[tuple[str, str], int] = {}
    for position, one in sorted(found.items(), key=lambda pair: pair[1].rank):
        first = best.setdefault((one.field, one.part), position)
        has_a_better = one.field in (*RATINGS, "oil_c", "water_ppm") or not units_of(one.field)
        if first != position and (
            not has_a_better or (one.rank == found[first].rank and units_of(one.field))
        ):
            raise InputError(
                f"The columns “{headings[first][:60]}” and “{headings[position][:60]}” both mean "
                f"{one.field}. "
                f"Remove one, or set {how_to_map(name_of(headings, position), None)}.",
                "columns",
            )
    return {position: found[position] for position in best.values()}


def _is_unit(cell: str) -> bool:
    return bool(unit_named(cell) or _OTHER_UNIT.fullmatch(cell))


def continues_header(headings: Sequence[str], row: Sequence[str], vocabulary: Vocabulary) -> bool:
    """Tell whether a row only gives the columns' units or further headings."""
    cells = [cell.strip() for cell in row[: len(headings)]] + [""] * (len(headings) - len(row))
    known = [(one := vocabulary.meaning(heading)) and one.field != OTHER for heading in headings]
    said = [cell for cell, is_known in zip(cells, known, strict=True) if is_known and cell not in _NO_UNIT]
    if any(re.fullmatch(r"[<>]?[-+\d][\d\s.,:/-]*", cell) for cell in cells if cell not in _NO_UNIT):
        return False
    if not said:
        # Dashes in every column are a sample in which nothing was detected.
        has_gap = any(is_known and not cell for cell, is_known in zip(cells, known, strict=True))
        return has_gap and all(
            cell in _NO_UNIT or _is_unit(cell) or vocabulary.meaning(cell) for cell in cells
        )
    fitting = all(_is_unit(cell) or vocabulary.meaning(cell) for cell in said)
    return fitting and (len(said) > 1 or sum(map(bool, known)) == 1 or len(said[0]) > 1)


def joined_header(upper: Sequence[str], lower: Sequence[str], vocabulary: Vocabulary) -> list[str]:
    """Make one header of two rows. A heading above a group of columns holds for each, where they repeat."""
    width = max(len(upper), len(lower))
    above, below = ([cell.strip() for cell in row] + [""] * (width - len(row)) for row in (upper, lower))
    repeats = Counter(one.field for cell in below if (one := vocabulary.meaning(cell)))
    headings, group = [], ""
    for top, cell in zip(above, below, strict=True):
        group, own = top or group, vocabulary.meaning(cell)
        if cell in _NO_UNIT:
            headings.append(top)
        elif _is_unit(cell) and top:
            headings.append(f"{top} ({cell.strip('()[]')})")
        elif own and own.field != OTHER:
            headings.append(
                f"{group}: {cell}" if repeats[own.field] > 1 and group else _with_unit(cell, group)
            )
        else:
            headings.append(top if vocabulary.meaning(top) else cell)
    return headings


def _with_unit(heading: str, group: str) -> str:
    """Give a heading the unit of its group, as under `Dissolved gases (ppb)`."""
    stated = re.search(r"[(\[]([^)\]]*)[)\]]$", group)
    return f"{heading} {stated[0]}" if stated and unit_named(stated[1]) and "(" not in heading else heading


def heads_columns_too(upper: Sequence[str], header: Sequence[str], vocabulary: Vocabulary) -> bool:
    """Tell the first of two header rows from a title: it fills a gap in the second, or parts its repeats."""
    meanings = [vocabulary.meaning(cell) for cell in header]
    measured = Counter((one.field, one.part) for one in meanings if one and units_of(one.field))
    if max(measured.values(), default=0) > 1 and sum(bool(cell.strip()) for cell in upper) > 1:
        return True
    gaps = [top for top, cell in zip(upper, header, strict=False) if top.strip() and not cell.strip()]
    return bool(fields_in(gaps, vocabulary, {}))
