"""Turns each Parquet or Arrow file on standard input into plain Arrow with numbers, times and short text.

This runs as a process of its own, under a cap on memory. A damaged or crafted file can make its reader ask
for gigabytes, and polars then aborts the process. To start fast, it imports nothing of trafolens.

A question is a line of JSON with the file's size and its limits, and then the file. An answer is a line with
the cause of damage, or with what follows: Arrow with every column's name and type, Arrow with the columns
that have text or gaps, and the bare numbers of each other column. A file that is too large gets no answer.
"""

import io
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

_LONGEST_CELL = 1_000
_DAYS_TO_9999 = 2_932_897
_IN_A_DAY = {"d": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_TEXTS = (pl.String, pl.Categorical, pl.Enum, pl.Binary, pl.Boolean, pl.Time, pl.Null)


def _allow(memory_bytes: int) -> None:
    """Let the process grow by this much. Only Linux has the means."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        held_bytes = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (held_bytes + memory_bytes, hard))


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Float32:
        # Widened as it is, 0.1 would become 0.10000000149, and pass a limit of 0.1.
        return column.cast(pl.Float64).round_sig_figs(7)
    if column.dtype in (pl.Date, pl.Datetime):
        # Beyond that, a time would overflow into another, or make polars panic.
        most = _DAYS_TO_9999 * _IN_A_DAY[getattr(column.dtype, "time_unit", "d")]
        ticks = column.to_physical()
        if ticks.count() and max(abs(cast(int, edge)) for edge in (ticks.min(), ticks.max())) > most:
            raise ValueError("a time lies thousands of years away")
        return column
    if column.dtype.is_numeric():
        return column
    if column.dtype in _TEXTS:
        return column.cast(pl.String).str.head(_LONGEST_CELL)
    # No field is a list or a duration. Its type's name is what a message about the cell will show.
    return pl.select(pl.when(column.is_not_null()).then(pl.lit(str(column.dtype.base_type())))).to_series()


def _decoded(content: bytes, columns: int, rows: int, cells: int, text_bytes: int) -> pl.DataFrame:
    if content.startswith(b"PAR1"):
        file = pl.scan_parquet(content)
    else:
        file = (pl.read_ipc if content.startswith(b"ARROW1") else pl.read_ipc_stream)(content).lazy()
    width, height = len(file.collect_schema()), file.select(pl.len()).collect().item()
    if width > columns or height > rows or width * height > cells:
        raise MemoryError
    # Without its name, since polars takes one such as * for a pattern.
    frame = pl.DataFrame({one.name[:_LONGEST_CELL]: _plain(one.alias("")) for one in file.collect()})
    texts = (one.alias("").str.len_bytes().cast(pl.Int64).sum() for one in frame if one.dtype == pl.String)
    if frame.height > height or frame.width < width or sum(texts) > text_bytes:
        raise MemoryError
    return frame


def _is_bare(column: pl.Series) -> bool:
    """Tell a column that the caller can read straight into an array, which spares three copies."""
    return column.dtype in (pl.Float64, pl.Int64, pl.Datetime) and not column.has_nulls()


def _answer(frame: pl.DataFrame, sink: BinaryIO) -> None:
    bare = [column for column in frame if _is_bare(column)]
    files = [io.BytesIO(), io.BytesIO()]
    frame.clear().write_ipc(files[0])
    pl.DataFrame([column for column in frame if not _is_bare(column)]).write_ipc(files[1])
    sizes = {"rows": frame.height, "sizes_bytes": [file.tell() for file in files]}
    sink.write(json.dumps(sizes).encode() + b"\n")
    sink.writelines(file.getbuffer() for file in files)
    for column in bare:
        sink.writelines(chunk.to_numpy().data for chunk in column.alias("").to_physical().get_chunks())
    sink.flush()


def main() -> None:
    """Answer until the input ends or a file is refused."""
    source = sys.stdin.buffer
    while line := source.readline():
        caps = json.loads(line)
        _allow(caps.pop("memory_bytes"))
        try:
            frame = _decoded(source.read(caps.pop("size_bytes")), **caps)
        except MemoryError:
            return
        except BaseException as error:
            # A damaged file fails with every kind of error, and a panic is not even an Exception.
            print(json.dumps({"damage": str(error).partition("\n")[0][:200]}), flush=True)
            return
        _answer(frame, sys.stdout.buffer)
        del frame


if __name__ == "__main__":
    main()
