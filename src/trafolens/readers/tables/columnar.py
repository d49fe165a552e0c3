"""Parquet and Arrow files as frames, by way of the process in `decoding.py`."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from io import BufferedReader, BytesIO
from typing import BinaryIO, cast

import numpy as np
import orjson
import polars as pl

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.readers.tables import decoding

_PARQUET_OR_ARROW = re.compile(rb"PAR1\x15|ARROW1\0\0|\xff{4}")
_PIPE_BYTES = limits.MIB // 4
_TURNS = threading.Semaphore(limits.LARGE_BODIES_AT_ONCE)


def is_columnar(content: bytes) -> bool:
    """Tell Parquet, and Arrow's file and stream formats, by how they start."""
    return bool(_PARQUET_OR_ARROW.match(content))


def opened(content: bytes | BinaryIO) -> tuple[BinaryIO, int, bytes]:
    """Return a table's file at its start, with its size and its first bytes. Refuse one that is too large."""
    file = BytesIO(content) if isinstance(content, bytes) else content
    if (size := file.seek(0, os.SEEK_END)) > limits.TABLE_BYTES:
        raise LimitError(f"A table may have {limits.TABLE_BYTES // limits.MIB} MiB. Split it.", "file")
    file.seek(0)
    head = file.read(8)
    file.seek(0)
    return file, size, head


def read_columnar(content: bytes | BinaryIO) -> pl.DataFrame:
    """Return a file's columns as numbers, times or text, within the limits of any table."""
    file, size, _ = opened(content)
    caps = {
        "size_bytes": size,
        "memory_bytes": min(limits.workbook_memory_bytes(size), 8 * limits.TABLE_BYTES),
        "columns": limits.TABLE_COLUMNS,
        "rows": limits.TABLE_ROWS,
        "cells": min(limits.TABLE_CELLS, limits.unpacked_values(size)),
        "text_bytes": min(limits.TABLE_BYTES, limits.unpacked_bytes(size)),
    }
    with _TURNS, _decoder(timeout_s=60 + 10 * size / limits.MIB) as decoder:
        assert decoder.stdin
        assert decoder.stdout
        with suppress(BrokenPipeError):
            decoder.stdin.write(orjson.dumps(caps) + b"\n")
            shutil.copyfileobj(file, decoder.stdin, _PIPE_BYTES)
            decoder.stdin.flush()
        answer = orjson.loads(decoder.stdout.readline() or "{}")
        if "damage" in answer:
            raise InputError(f"The table is damaged ({answer['damage']}). Save or copy it again.", "file")
        if not answer or (frame := _received(cast(BufferedReader, decoder.stdout), **answer)) is None:
            raise LimitError(
                f"The file is damaged, or unpacks to too much. At its size it may hold {caps['cells']:,} "
                f"cells in {caps['rows']:,} rows and {caps['columns']:,} columns, and their text is limited "
                "too. Split it, or save it without compression.",
                "file",
            )
    return frame


def _received(source: BufferedReader, rows: int, sizes_bytes: list[int]) -> pl.DataFrame | None:
    """Read what the decoder's first line announces, or return None if it stops halfway."""
    files = [source.read(size) for size in sizes_bytes]
    if [*map(len, files)] != sizes_bytes:
        return None
    empty, rest = map(pl.read_ipc, files)
    columns = {}
    for name, dtype in empty.schema.items():
        if name in rest:
            columns[name] = rest.get_column(name)
            continue
        numbers = np.empty(rows, np.float64 if dtype.is_float() else np.int64)
        if source.readinto(numbers.data) < numbers.nbytes:
            return None
        columns[name] = pl.Series(numbers).cast(dtype)
    return pl.DataFrame(columns)


@cache
def _idle(_pid: int) -> list[subprocess.Popen[bytes]]:
    """Keep decoders, since starting one costs many times what a file does. A fork must not share them."""
    decoders: list[subprocess.Popen[bytes]] = []
    atexit.register(lambda: os.getpid() == _pid and [*map(_end, decoders)])
    return decoders


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", decoding.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        pipesize=_PIPE_BYTES,
        # Each thread's stack and heap count toward the cap, and a backtrace needs memory when none is left.
        env=os.environ | {"POLARS_MAX_THREADS": "1", "RUST_BACKTRACE": "0"},
        # Ctrl-C must not reach it before a server has drained. It stops when its input closes.
        start_new_session=True,
    )


def _end(decoder: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), decoder:
        decoder.kill()


@contextmanager
def _decoder(timeout_s: float) -> Iterator[subprocess.Popen[bytes]]:
    """Lend a decoder, and keep it only if the block succeeds."""
    idle = _idle(os.getpid())
    try:
        decoder = idle.pop()
    except IndexError:
        decoder = _start()
    if decoder.poll() is not None:
        _end(decoder)
        decoder = _start()
    alarm = threading.Timer(timeout_s, decoder.kill)
    alarm.start()
    try:
        yield decoder
    except BaseException:
        _end(decoder)
        raise
    finally:
        alarm.cancel()
    idle.append(decoder)
