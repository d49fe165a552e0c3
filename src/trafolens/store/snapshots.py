"""A consistent copy of the database for a backup, and the way back into a database.

SQLite copies itself. PostgreSQL's rows are copied into a SQLite file, but for its fresh readings: they may
be too many for that, and leave as lines of JSON, each with some times and values of one signal.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Connection, LargeBinary, Table, func, insert, select, text

from trafolens.store.reading_tables import readings

_BLOCKS = 1_000
_READINGS_OF_BLOCKS = text("""
    SELECT convert_to(string_agg(row_to_json(signal)::text || chr(10), ''), 'UTF8') FROM (
        SELECT asset_id, quantity, file, array_agg(at_ms) AS at_ms, array_agg(value) AS value
        FROM fleet_readings WHERE ctid >= CAST(:start AS tid) AND ctid < CAST(:stop AS tid) GROUP BY 1, 2, 3
    ) AS signal
""")


def copy_sqlite(source: Connection, target: Path) -> None:
    """Write a new file with the rows of one moment. Unlike a copy of pages, it holds nothing deleted."""
    driver: Any = source.connection.driver_connection
    # On a thread of its own, since a signal could not stop it on this one.
    with ThreadPoolExecutor(1) as pool:
        # The thread starts idle: the pool does not wait for one whose start a signal has cut short.
        pool.submit(lambda: None).result()
        try:
            pool.submit(source.exec_driver_sql, "VACUUM INTO ?", (str(target),)).result()
        except BaseException:
            driver.interrupt()
            raise


def lines_of_readings(source: Connection) -> Iterator[bytes]:
    """Give PostgreSQL's readings, in the order in which they lie on its disk."""
    # A server may be set to round the numbers that it prints.
    source.execute(text("SET LOCAL extra_float_digits = 3"))
    blocks = "SELECT pg_relation_size('fleet_readings') / current_setting('block_size')::int"
    for start in range(0, source.execute(text(blocks)).scalar_one(), _BLOCKS):
        bounds = {"start": f"({start},0)", "stop": f"({start + _BLOCKS},0)"}
        yield source.execute(_READINGS_OF_BLOCKS, bounds).scalar_one() or b""


def add_readings(copy: Connection, lines: Iterable[bytes]) -> None:
    """Put such lines into the backup's SQLite file, before any migration changes its tables."""
    statement = "INSERT INTO fleet_readings (asset_id, quantity, file, at_ms, value) VALUES (?, ?, ?, ?, ?)"
    for signal in map(orjson.loads, lines):
        same = (repeat(signal[name]) for name in ("asset_id", "quantity", "file"))
        copy.exec_driver_sql(statement, list(zip(*same, signal["at_ms"], signal["value"], strict=False)))


def copy_rows(source: Connection, destination: Connection, tables: Iterable[Table]) -> None:
    """Copy tables, parents first, between any two databases."""
    for table in tables:
        at_once = 200 if any(isinstance(column.type, LargeBinary) for column in table.c) else 5_000
        for rows in source.execute(select(table).execution_options(yield_per=at_once)).partitions():
            if table is readings:
                _insert_plain(destination, table, [*map(tuple, rows)])
            else:
                destination.execute(insert(table), [row._asdict() for row in rows])
        if destination.dialect.name == "postgresql" and (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            destination.execute(select(func.setval(sequence, func.max(column))))


def _insert_plain(destination: Connection, table: Table, rows: list[tuple[Any, ...]]) -> None:
    """Insert rows that need no conversion, several times faster than SQLAlchemy does."""
    target = f"{table.name} ({', '.join(table.c.keys())})"
    if destination.dialect.name == "sqlite":
        destination.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(table.c))})", rows)
        return
    with destination.connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
