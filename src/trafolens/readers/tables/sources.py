"""A table from wherever a caller has it: a file's content, an upload, a path, or a pandas or polars frame."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, TypeAlias, cast

import numpy as np
import polars as pl

from trafolens.errors import InputError
from trafolens.readers.options import TableOptions
from trafolens.readers.tables.columnar import is_columnar, opened, read_columnar
from trafolens.readers.tables.files import Remembered, read_file
from trafolens.readers.tables.header import layout_of, locate
from trafolens.readers.tables.headings import Vocabulary
from trafolens.readers.tables.table import Table, account_of
from trafolens.records.account import Problems

# pandas is no dependency, so its frames have no type here.
TableSource: TypeAlias = "bytes | str | PathLike[str] | pl.DataFrame | Any"


def is_pandas(value: object) -> bool:
    """Tell a pandas object without importing pandas."""
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__)


def read_table(
    source: TableSource,
    vocabulary: Vocabulary,
    options: TableOptions | None = None,
    *,
    remembered: Remembered | None = None,
    join_sheets: bool = False,
) -> Table:
    """Read a table. `read_file` explains the arguments."""
    options = options or TableOptions()
    if isinstance(source, str | PathLike):
        source = Path(source).read_bytes()
    if isinstance(source, bytes | SpooledTemporaryFile):
        # A large upload goes from the disk to a decoder, and is never held here.
        file, _, head = opened(cast(BinaryIO, source))
        if not is_columnar(head):
            return read_file(file, vocabulary, options, remembered=remembered, join_sheets=join_sheets)
        source = _with_its_index(read_columnar(file), vocabulary)
    if isinstance(source, pl.DataFrame):
        columns = source.get_columns()
    elif is_pandas(source) and source.ndim == 2:
        columns = _pandas_columns(source, vocabulary)
    else:
        raise InputError(
            f"Give a path or a pandas or polars DataFrame, not a {type(source).__name__}.", "table"
        )
    headings = [column.name for column in columns]
    layout = layout_of(headings)
    mapping = (remembered or {}).get(layout, {}) if options.columns is None else options.columns
    header = locate(headings, vocabulary, mapping)
    cells = pl.DataFrame({str(position): _tidy(column.alias("")) for position, column in enumerate(columns)})
    account = replace(account_of(header, np.arange(1, len(source) + 1), cells), layout=layout)
    return Table(header, cells, account, Problems(), ".")


def _with_its_index(frame: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """Take the nameless index that pandas saved for the times, if it holds some and no column does."""
    index = "__index_level_0__"
    named = {one.field for name in frame.columns if (one := vocabulary.meaning(name))}
    if frame.schema.get(index) == pl.Datetime and not named.intersection(("date", "time")):
        return frame.rename({index: "date"}) if "date" in vocabulary.fields else frame
    return frame


def _pandas_columns(frame: Any, vocabulary: Vocabulary) -> list[pl.Series]:
    """Return the columns, and those levels of the index that hold times or have a name that we know."""
    columns = [series_of(column, str(name)) for name, column in frame.items()]
    named = {one.field for column in columns if (one := vocabulary.meaning(column.name))}
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        meaning = vocabulary.meaning(str(level.name or ""))
        if meaning and meaning.field not in named:
            columns.append(series_of(level.to_series(), str(level.name)))
        elif level.dtype.kind == "M" and not named.intersection(("date", "time")):
            columns.append(series_of(level.to_series(), "date"))
    return columns


def series_of(values: Any, name: str = "") -> pl.Series:
    """Turn a list, an array or a pandas column into a polars one, without needing pyarrow."""
    if not is_pandas(values):
        return pl.Series(name, values, strict=False)
    values = values.to_series() if hasattr(values, "to_series") else values
    if values.dtype.kind == "M":
        zoned = values.dt.tz is not None
        times = pl.Series(name, (values.dt.tz_convert(None) if zoned else values).to_numpy("datetime64[us]"))
        return times.dt.replace_time_zone("UTC") if zoned else times
    if values.dtype.kind == "f" or (values.dtype.kind in "iu" and values.hasnans):
        return pl.Series(name, values.to_numpy(np.float64, na_value=np.nan))
    if values.dtype.kind in "iu":
        return pl.Series(name, values.to_numpy(np.int64))
    cells = values.to_numpy(object, na_value=None)
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _tidy(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime):
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration, pl.Binary):
        column = pl.Series([None if cell is None else str(cell) for cell in column], dtype=pl.String)
    return column.cast(pl.String).str.strip_chars().replace("", None)
