"""Writing to the fleet's tables one process at a time, and moving rows in bulk."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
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
    func,
    literal,
    select,
)

from trafolens.errors import UnavailableError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY_MS = 86_400_000

_MILLISECOND = timedelta(milliseconds=1)
_ADVISORY_LOCK = 0x666C656574
_CHUNK_ROWS = 100_000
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


@contextmanager
def writing(engine: Engine) -> Iterator[Connection]:
    """Open the one transaction that may write to the fleet, across all replicas.

    What it reads cannot change before it commits, so a check for duplicates or open alerts holds.
    """
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql(
                f"SET LOCAL lock_timeout = '30s'; SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"
            )
        yield connection


def among(connection: Connection, column: ColumnElement[str], values: Collection[str]) -> ColumnElement[bool]:
    """Say `column IN values` with one parameter, however many values there are."""
    if connection.dialect.name == "sqlite":
        listed = func.json_each(orjson.dumps(list(values)).decode()).table_valued("value")
        return column.in_(select(listed.c.value))
    return column == any_(literal(list(values), ARRAY(Text)))


def fetch_frame(connection: Connection, query: Select[*tuple[Any, ...]]) -> pl.DataFrame:
    """Return a query's rows as a frame."""
    schema = {
        name: _POLARS_TYPES[getattr(column.type, "impl", column.type).python_type]
        for name, column in query.selected_columns.items()
    }
    chunks = connection.execute(query).partitions(_CHUNK_ROWS)
    frames = [pl.DataFrame(list(zip(*rows, strict=True)), schema=schema, orient="col") for rows in chunks]
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema)


def append(connection: Connection, table: Table, frame: pl.DataFrame) -> None:
    """Add rows of text, numbers and booleans by the database's fastest way."""
    frame = frame.select(column for column in frame if column.null_count() < len(column))
    names = ", ".join(frame.columns)
    for rows in frame.iter_slices(_CHUNK_ROWS):
        if connection.dialect.name == "sqlite":
            marks = ", ".join("?" * frame.width)
            connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", rows.rows())
        else:
            _copy(connection, f"COPY {table.name} ({names}) FROM STDIN (FORMAT csv)", rows)


def _copy(connection: Connection, statement: str, rows: pl.DataFrame) -> None:
    text, driver = io.BytesIO(), connection.dialect.loaded_dbapi
    rows.write_csv(text, include_header=False)
    try:
        with connection.connection.cursor().copy(statement) as copy:
            copy.write(text.getbuffer())
    except driver.OperationalError as error:
        raise UnavailableError("The database is down or out of disk space. Try again shortly.") from error
