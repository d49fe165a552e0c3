"""Times in the fleet's tables, and moving rows in bulk."""

import io
import math
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
import polars as pl
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Select,
    Table,
    Text,
    any_,
    bindparam,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from trafolens.errors import InputError, UnavailableError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY_MS = 86_400_000

_MILLISECOND = timedelta(milliseconds=1)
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
