"""Finding a table's header among its first rows, and the wanted columns in it."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from trafolens import limits
from trafolens.errors import InputError, LimitError

Aliases = Mapping[str, Collection[str]]

_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
# “H2 (ppm/day)” is not H2.
_RATE = re.compile(r"pp[mb]v? ?(/|per) ?(d|day|week|month|y|yr|year|a)\b", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[]?(pp[mb]v?( v/v)?|[uµμm]l/l|[uµμm]g/(kg|l|g)|(vol ?\.?-?)?%|°? ?[cfk]|deg ?[cf]|p\.?u\.?"
    r"|[km]?(va|w|v|a)|mn/m|mg ?koh/g|t|a/m|m?s|h|years?|units?|[dmy]{2,4}([-/.][dmy]{2,4}){2})[)\]]?",
    re.IGNORECASE,
)
_NO_UNIT = ("", "-", "[-]", "(-)")


def normalise_heading(heading: str) -> str:
    """Reduce a heading to its letters and digits, without bracketed units: `H₂ (ppm)` gives `h2`."""
    return _normalised(heading[:200])


@lru_cache(maxsize=8192)
def _normalised(heading: str) -> str:
    plain = _BRACKETS.sub("", unicodedata.normalize("NFKD", heading)).casefold()
    return "".join(filter(str.isalnum, plain))


@dataclass(frozen=True)
class Vocabulary:
    """The columns that a caller wants, by their normalised headings."""

    names: Mapping[str, str]
    ranks: Mapping[str, int]
    ranked: Collection[str]

    @staticmethod
    def of(aliases: Aliases, ranked: Collection[str]) -> "Vocabulary":
        names = {
            normalise_heading(alias): name for name, others in aliases.items() for alias in (name, *others)
        }
        ranks = {
            normalise_heading(alias): rank for name in ranked for rank, alias in enumerate(aliases[name], 1)
        }
        return Vocabulary(names, ranks, ranked)

    def recognise(self, row: Sequence[str]) -> list[str | None]:
        """Name the column that each cell would head."""
        names = [self.names.get(normalise_heading(cell)) for cell in row[: limits.TABLE_COLUMNS]]
        return [
            name if name and not _RATE.search(cell) else None for name, cell in zip(names, row, strict=False)
        ]

    def best_row(self, rows: Sequence[Sequence[str]]) -> tuple[int, set[str]]:
        """Return the first row in which most columns are recognised, and those columns."""
        found = [{name for name in self.recognise(row) if name} for row in rows]
        return max(enumerate(found), key=lambda pair: len(pair[1]), default=(0, set()))

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """Return where each recognised column is."""
        if len(header) > limits.TABLE_COLUMNS:
            raise LimitError(f"A table may have {limits.TABLE_COLUMNS:,} columns. Remove some.", "file")
        found = [(position, name) for position, name in enumerate(self.recognise(header)) if name]
        # Beside a plain column, one such as “%CH4” is a share worked out from it.
        plain = {name for position, name in found if "%" not in header[position]}
        found = [
            (position, name) for position, name in found if "%" not in header[position] or name not in plain
        ]
        positions: dict[str, int] = {}
        for position, name in sorted(
            found, key=lambda pair: self.ranks.get(normalise_heading(header[pair[0]]), 0)
        ):
            if positions.setdefault(name, position) != position and name not in self.ranked:
                both = f"“{header[positions[name]]}” and “{header[position]}”"
                raise InputError(f"The columns {both} both mean {name}. Remove or rename one.", "file")
        return positions

    def continues_header(self, row: Sequence[str], positions: Mapping[str, int]) -> bool:
        """Tell whether a row only gives the columns' units, or their other names."""
        cells = {name: "".join(row[at : at + 1]).strip() for name, at in positions.items()}
        said = {name: cell for name, cell in cells.items() if cell not in _NO_UNIT}
        if not said:
            # Dashes in every column are a sample in which nothing was detected.
            return "" in cells.values() and not any(cell.strip() not in _NO_UNIT for cell in row)
        fitting = [
            bool(_UNIT.fullmatch(cell)) or self.recognise([cell]) == [name] for name, cell in said.items()
        ]
        return all(fitting) and (
            len(fitting) > 1 or len(positions) == 1 or len(next(iter(said.values()))) > 1
        )


def with_units(header: Sequence[str], row: Sequence[str]) -> list[str]:
    """Add a row of units to the headings, in brackets."""
    units = [cell.strip() for cell in row] + [""] * len(header)
    return [
        f"{heading} ({unit.strip('()[]')})" if _UNIT.fullmatch(unit) else heading
        for heading, unit in zip(header, units, strict=False)
    ]
