"""Transactions on the fleet's tables, and moving rows in bulk.

SQLite has one writer at a time. On PostgreSQL everyday work locks only its own units, always in this order:
a source's tags, new names, units by their id, and anything else.
"""

import io
import math
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import orjson
import polars as pl
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Engine,
    Select,
    Table,
    Text,
    any_,
    bindparam,
    func,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from trafolens.errors import InputError, UnavailableError
from trafolens.store.fleet_tables import assets

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY_MS = 86_400_000

_MILLISECOND = timedelta(milliseconds=1)
_ADVISORY_LOCK = 0x666C656574
_TEXT, _TEXTS = Text(), ARRAY(Text)
_CHUNK_ROWS = 20_000
_SQLITE_PARAMETERS = 999
_POLARS_TYPES: dict[type, Any] = {
    str: pl.String,
    int: pl.Int64,
    float: pl.Float64,
    bool: pl.Boolean,
    datetime: pl.Datetime("us", "UTC"),
}


def to_ms(time: datetime) -> int:
    """Count milliseconds since 1970. A time without a zone is UTC."""
    return (in_utc(time) - EPOCH) // _MILLISECOND


def from_ms(time_ms: float) -> datetime:
    """Undo `to_ms`."""
    return EPOCH + time_ms * _MILLISECOND


def in_utc(time: datetime) -> datetime:
    """Give a time without a zone UTC's."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def checked_time(time: datetime, now: datetime) -> datetime:
    """Return in UTC the time of something that has happened."""
    if not 1900 <= time.year <= now.year + 1 or in_utc(time) > now + timedelta(days=1):
        raise InputError("That is in the future, or before 1900. Correct it.", "time")
    return in_utc(time).astimezone(UTC)


def sharing(engine: Engine) -> AbstractContextManager[Connection]:
    """Open a transaction beside others. It must `hold` each unit before it reads or changes its records."""
    return _transaction(engine, "pg_advisory_xact_lock_shared")


@contextmanager
def changing(engine: Engine, asset: str) -> Iterator[Connection]:
    """Open a transaction that holds one unit."""
    with sharing(engine) as connection:
        hold(connection, [asset])
        yield connection


def writing(engine: Engine) -> AbstractContextManager[Connection]:
    """Open a transaction that runs alone, for what a person does seldom and may reach any unit.

    What it reads cannot change before it commits, across all replicas.
    """
    return _transaction(engine, "pg_advisory_xact_lock")


@contextmanager
def _transaction(engine: Engine, lock: str) -> Iterator[Connection]:
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '30s'; SELECT {lock}({_ADVISORY_LOCK})")
        yield connection


@cache
def _holding() -> Select[int]:
    units = select(assets.c.id).where(among_listed("postgresql", assets.c.id)).order_by(assets.c.id)
    return select(func.count()).select_from(units.with_for_update(key_share=True).subquery())


def hold(connection: Connection, ids: Collection[str] | pl.Series) -> None:
    """Keep other transactions from these units until this one ends."""
    if connection.dialect.name != "sqlite":
        connection.execute(_holding(), {"ids": listed(connection, ids)})


def unheld(units: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    """Make a query hold the units that it finds, and pass over those that another transaction holds."""
    return units.with_for_update(key_share=True, skip_locked=True, of=assets)


def take_turn(connection: Connection, subject: str) -> None:
    """Keep other transactions from something that is no unit, until this one ends."""
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(1, zlib.crc32(subject.encode()) >> 1)))


class _JsonValues(FunctionElement[str]):
    """A JSON array's values in SQLite. SQLAlchemy's own form of it takes longer to build than to run."""

    inherit_cache = True


@compiles(_JsonValues)
def _json_values(element: _JsonValues, compiler: SQLCompiler, **options: Any) -> str:
    return f"(SELECT value FROM json_each({compiler.process(element.clauses, **options)}))"


def among(
    connection: Connection, column: ColumnElement[str], values: Collection[str] | pl.Series
) -> ColumnElement[bool]:
    """Say `column IN values` with one parameter, however many values there are."""
    return _among(connection.dialect.name, column, None, listed(connection, values))


def among_listed(dialect: str, column: ColumnElement[str]) -> ColumnElement[bool]:
    """Say the same in a statement that is built once, and is given `listed` values as `ids`."""
    return _among(dialect, column, "ids", None)


def listed(connection: Connection, values: Collection[str] | pl.Series) -> str | list[str]:
    """Make one parameter of many values."""
    values = values.to_list() if isinstance(values, pl.Series) else list(values)
    return orjson.dumps(values).decode() if connection.dialect.name == "sqlite" else values


def _among(dialect: str, column: ColumnElement[str], name: str | None, values: Any) -> ColumnElement[bool]:
    if dialect == "sqlite":
        return column.bool_op("IN")(_JsonValues(bindparam(name, values, _TEXT)))
    return column == any_(bindparam(name, values, _TEXTS))


def fetch_frame(
    connection: Connection, query: Select[*tuple[Any, ...]], parameters: Mapping[str, Any] | None = None
) -> pl.DataFrame:
    """Return a query's rows as a frame."""
    schema = {
        name: _POLARS_TYPES[getattr(column.type, "impl", column.type).python_type]
        for name, column in query.selected_columns.items()
    }
    chunks = connection.execute(query, parameters).partitions(_CHUNK_ROWS)
    frames = [
        pl.DataFrame([*map(list, zip(*rows, strict=True))], schema=schema, orient="col") for rows in chunks
    ]
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema)


def append(connection: Connection, table: Table, frame: pl.DataFrame) -> None:
    """Add rows of text, numbers and booleans by the database's fastest way."""
    frame = frame.select(column for column in frame if column.null_count() < len(column))
    target = f"{table.name} ({', '.join(frame.columns)})"
    for rows in frame.iter_slices(_CHUNK_ROWS):
        if connection.dialect.name == "sqlite":
            _insert_many_at_once(connection, target, rows)
        else:
            _copy(connection, f"COPY {target} FROM STDIN (FORMAT csv)", rows)


def _insert_many_at_once(connection: Connection, target: str, rows: pl.DataFrame) -> None:
    """Bind many rows to one statement, which spares a tuple and a step of SQLite's for each."""
    # The driver binds NaN as NULL, and far faster than None.
    rows, width = rows.with_columns(pl.selectors.float().fill_null(math.nan)), rows.width
    values: list[Any] = [None] * (rows.height * width)
    for position, column in enumerate(rows):
        values[position::width] = column.to_list()
    size, marks = _SQLITE_PARAMETERS // width * width, f"({', '.join('?' * width)})"
    whole = len(values) // size * size
    for batches in ([tuple(values[n : n + size]) for n in range(0, whole, size)], [tuple(values[whole:])]):
        if batches and batches[0]:
            connection.exec_driver_sql(
                f"INSERT INTO {target} VALUES {', '.join([marks] * (len(batches[0]) // width))}", batches
            )


def _copy(connection: Connection, statement: str, rows: pl.DataFrame) -> None:
    text, driver = io.BytesIO(), connection.dialect.loaded_dbapi
    rows.write_csv(text, include_header=False)
    try:
        with connection.connection.cursor().copy(statement) as copy:
            copy.write(text.getbuffer())
    except driver.OperationalError as error:
        raise UnavailableError("The database is down or out of disk space. Try again shortly.") from error
