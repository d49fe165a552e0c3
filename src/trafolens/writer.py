"""The one writer of tables for users. Their text stays text: no cell ever becomes a formula."""

import io
import re
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Literal

import polars as pl

from trafolens.errors import InputError, LimitError
from trafolens.limits import MIB

TableFormat = Literal["csv", "xlsx", "parquet", "arrow"]
MEDIA_TYPES: dict[TableFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
}

_SHEET_ROWS = 1_048_575
# A spreadsheet set to another separator starts a new cell after a semicolon, a tab or a line break.
_FORMULA_START = r"""(^|[;\t\r\n])([\s"']*[=+\-@])"""
_DEFUSED_START = r"""(^|[;\t\r\n])'([\s"']*[=+\-@])"""


def write_table(frame: pl.DataFrame, form: TableFormat, sheet_name: str = "Results") -> bytes:
    """Return a table as a file. Null and NaN give an empty cell; times with a zone are written in UTC."""
    frame = _normal(frame)
    if form in ("csv", "xlsx"):
        return _csv(frame) if form == "csv" else _xlsx(frame, sheet_name)
    _columnar(frame.lazy(), form, file := io.BytesIO())
    return file.getvalue()


def stream_table(
    frames: Iterable[pl.DataFrame], form: TableFormat, sheet_name: str = "Results"
) -> Generator[bytes]:
    """Give one file of one or more frames with the same columns, piece by piece and in little memory."""
    if form == "csv":
        for number, frame in enumerate(frames):
            yield _csv(_normal(frame), is_first=number == 0)
    elif form == "xlsx":
        held: list[pl.DataFrame] = []
        for frame in frames:
            held.append(frame)
            _check_fits_a_sheet(sum(map(len, held)))
        yield write_table(pl.concat(held), form, sheet_name)
    else:
        with TemporaryDirectory() as folder, Path(folder, "whole").open("w+b") as whole:
            _columnar(_joined(frames, folder), form, whole)
            whole.seek(0)
            yield from iter(lambda: whole.read(MIB), b"")


def _joined(frames: Iterable[pl.DataFrame], folder: str) -> pl.LazyFrame:
    if isinstance(frames, Sequence):
        return _normal(pl.concat(frames)).lazy()
    # polars cannot append to a columnar file, but it joins files without holding them.
    parts: list[Path] = []
    for frame in frames:
        parts.append(Path(folder, str(len(parts))))
        _normal(frame).write_ipc(parts[-1], compression="lz4")
    return pl.scan_ipc(parts, glob=False)


def format_of(path: Path, otherwise: TableFormat | None = None) -> TableFormat:
    """Return the format that a file's name asks for."""
    for form in MEDIA_TYPES:
        if path.suffix.lower() == f".{form}":
            return form
    if otherwise is None:
        raise InputError("Name a file that ends in .csv or .xlsx, or in .parquet or .arrow.", "output")
    return otherwise


def _normal(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        *(column.fill_nan(None) for column in frame if column.dtype.is_float() and column.is_nan().any()),
        pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"),
    )


def _columnar(frame: pl.LazyFrame, form: TableFormat, file: BinaryIO) -> None:
    if form == "parquet":
        frame.sink_parquet(file)
    else:
        # Many readers of Arrow know neither its compression nor its newest kind of text.
        frame.sink_ipc(file, compression="uncompressed", compat_level=pl.CompatLevel.oldest())


def _defused(text: pl.Series) -> pl.Series:
    return text.str.replace_all(_FORMULA_START, "${1}'${2}")


def restored_text(text: pl.Series) -> pl.Series:
    """Take away the apostrophe that keeps a text from becoming a formula, so that an export reads back."""
    return (
        text.str.replace_all(_DEFUSED_START, "${1}${2}")
        if text.str.contains("'", literal=True).any()
        else text
    )


def _csv(frame: pl.DataFrame, is_first: bool = True) -> bytes:
    columns = [_defused(column.cast(pl.String)) if _may_hold_formula(column) else column for column in frame]
    headers = _defused(pl.Series(frame.columns, dtype=pl.String))
    file = io.BytesIO()
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    pl.DataFrame(dict(zip(headers, columns, strict=True))).write_csv(
        file, include_bom=is_first, include_header=is_first
    )
    return file.getvalue()


def _may_hold_formula(column: pl.Series) -> bool:
    if isinstance(column.dtype, pl.Enum):
        return any(re.search(_FORMULA_START, text) for text in column.dtype.categories)
    is_text = column.dtype in (pl.String, pl.Categorical)
    return is_text and column.cast(pl.String).str.contains(_FORMULA_START).any()


def _check_fits_a_sheet(rows: int) -> None:
    if rows > _SHEET_ROWS:
        raise LimitError(f"A worksheet holds {_SHEET_ROWS:,} rows. Ask for CSV or Parquet.", "format")


def _xlsx(frame: pl.DataFrame, sheet_name: str) -> bytes:
    import xlsxwriter

    _check_fits_a_sheet(frame.height)
    frame = frame.with_columns(pl.selectors.datetime(time_zone="*").dt.replace_time_zone(None))
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet, bold = book.add_worksheet(sheet_name), book.add_format({"bold": True})
        day, instant = (book.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm:ss"))
        writers = []
        for position, (name, dtype) in enumerate(frame.schema.items()):
            sheet.set_column(position, position, max(len(name) + 3, 19 if dtype == pl.Datetime else 11))
            sheet.write_string(0, position, name, bold)
            if dtype in (pl.Date, pl.Datetime):
                writers.append((sheet.write_datetime, day if dtype == pl.Date else instant))
            elif dtype == pl.Boolean:
                writers.append((sheet.write_boolean, None))
            else:
                writers.append((sheet.write_number if dtype.is_numeric() else sheet.write_string, None))
        for number, row in enumerate(frame.iter_rows(), 1):
            for position, (cell, (write, style)) in enumerate(zip(row, writers, strict=True)):
                if cell is not None:
                    write(number, position, cell, style)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, frame.height, max(frame.width - 1, 0))
    return file.getvalue()
