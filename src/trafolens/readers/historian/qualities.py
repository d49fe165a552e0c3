"""The columns that say whether a row, or one signal in it, can be trusted."""

import re

import numpy as np

from trafolens.readers.tables.header import Column
from trafolens.readers.tables.headings import LOADS, Meaning, Vocabulary, key_of, units_of
from trafolens.readers.tables.labels import meanings
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems

_KINDS = ("quality", "status")
_LAST_WORD = re.compile(r"(.+?)(?:[ _.:|(\[-]+|(?<=[a-z])(?=[A-Z]))([^\W_]+)[)\]]?")
# OPC UA says StatusGood and OK (0x0), and Ignition says Good. In OPC DA, every code from 192 to 219 is good.
_GOOD = re.compile(
    r"(?i)(.*\b)?(status)?good(?![a-z]).*|ok\b.*|true|(19[2-9]|2[01]\d)(\.0)?|bueno|boa|bon|gut"
)
_NOT_GOOD = re.compile(r"(?i)bad|uncertain|not")


def is_good(quality: object) -> bool:
    """Tell whether a quality code vouches for its value. One that we do not know does not."""
    text = str(quality)[:200]
    return bool(_GOOD.fullmatch(text)) and not _NOT_GOOD.search(text)


def says_bad(cell: str) -> bool:
    """Tell a word for a bad quality from any other status, such as that of an alarm."""
    return cell.lower().startswith(("bad", "uncertain", "questionable", "invalid"))


def _of(signal: Meaning | Column) -> str:
    return f" of {'load' if signal.field in LOADS else signal.field} {signal.part}".rstrip()


class QualifiedVocabulary(Vocabulary):
    """Also knows a heading such as `Top oil quality`, as the field `quality of top_oil_c`."""

    def _meaning(self, heading: str) -> Meaning | None:
        if split := _LAST_WORD.fullmatch(heading[:200]):
            kind = self._label(key_of(split[2]))
            signal = super()._meaning(split[1]) if kind and kind.field in _KINDS else None
            if kind and signal and units_of(signal.field):
                return Meaning(kind.field + _of(signal))
        return super()._meaning(heading)


def distrusted(table: Table, signal: Column | None = None) -> Problems:
    """Find the rows whose quality is not good, or those in which one signal's is not."""
    problems = Problems()
    for column in table.columns(*(kind + (_of(signal) if signal else "") for kind in _KINDS)):
        is_bad = says_bad if column.field.startswith("status") else lambda cell: cell and not is_good(cell)
        bad, which = meanings(is_bad, cells := table.text(column))
        problems += Problems.where(np.array(bad, np.bool_)[which], "Its quality “{}” is not good.", cells)
    return problems
