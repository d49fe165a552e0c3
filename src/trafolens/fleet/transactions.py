"""Transactions on the fleet's tables, and their locks.

SQLite has one writer at a time. On PostgreSQL nothing locks the whole fleet. A transaction takes what it
needs in this order: `HISTORY`, sources' tags, `NEW_NAMES`, units by their id, and anything else. One that
learns of a unit only on its way may leave that order, and is `retried` if it then meets another head-on.
"""

import sqlite3
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import polars as pl
from sqlalchemy import Connection, Engine, Row, Select, func, select
from sqlalchemy.exc import DBAPIError

from trafolens.errors import UnavailableError
from trafolens.fleet.database import among_listed, listed
from trafolens.store.fleet_tables import aliases, assets

Arguments = ParamSpec("Arguments")
ResultT = TypeVar("ResultT")

# Whatever rewrites the journal takes this turn, since one entry may name many units.
HISTORY = "history"
NEW_NAMES, SETTINGS, LINKS = "new names", "settings", "links"

_ALIASES = select(aliases).order_by(*aliases.primary_key)
# A row that a transaction gives up goes to whoever asks first. Without a pause, that may be the same
# transaction again, ahead of the one that it gave way to.
_PAUSES_S = (0.02, 0.08, 0.3, 1.0)
# PostgreSQL's codes for a deadlock, and for a row whose unit was deleted a moment ago.
_COLLISIONS = ("40P01", "23503")


class OvertakenError(UnavailableError):
    """A unit was renamed, merged, moved or deleted between looking its name up and holding it."""

    def __init__(self) -> None:
        super().__init__("These units are being changed by others, and nothing was stored. Try again.")


@contextmanager
def writing(engine: Engine, *turns: str) -> Iterator[Connection]:
    """Open a transaction. It must `hold` each unit before it reads or changes its records."""
    with engine.connect() as connection, _begun(connection):
        connection.info.pop(aliases.name, None)
        take_turn(connection, *turns)
        yield connection


@contextmanager
def _begun(connection: Connection) -> Iterator[None]:
    if connection.dialect.name != "sqlite":
        with connection.begin():
            connection.exec_driver_sql("SET LOCAL lock_timeout = '30s'")
            yield
        return
    driver: Any = connection.connection.driver_connection
    # SQLite keeps the old pages of each statement. In a file they would be half of what a push writes, but
    # memory would not do for a migration or a restore.
    driver.execute("PRAGMA temp_store=MEMORY")
    try:
        with connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield
    finally:
        with suppress(sqlite3.Error):
            driver.execute("PRAGMA temp_store=DEFAULT")


@contextmanager
def changing(engine: Engine, asset: str, *turns: str) -> Iterator[Connection]:
    """Open a transaction that holds one unit."""
    with writing(engine, *turns) as connection:
        hold(connection, [asset])
        yield connection


def retried(work: Callable[Arguments, ResultT]) -> Callable[Arguments, ResultT]:
    """Run a function of one transaction again where another got in its way."""

    @wraps(work)
    def attempting(*arguments: Arguments.args, **options: Arguments.kwargs) -> ResultT:
        for pause_s in _PAUSES_S:
            try:
                with suppress(OvertakenError):
                    return work(*arguments, **options)
            except DBAPIError as error:
                if getattr(error.orig, "sqlstate", None) not in _COLLISIONS:
                    raise
            time.sleep(pause_s)
        return work(*arguments, **options)

    return attempting


def take_turn(connection: Connection, *subjects: str) -> None:
    """Keep other transactions from things that are no unit, until this one ends."""
    for subject in subjects if connection.dialect.name != "sqlite" else ():
        connection.execute(select(func.pg_advisory_xact_lock(1, zlib.crc32(subject.encode()) >> 1)))


def tags_of(*sources: str) -> list[str]:
    """Name the turns of these sources' tags, in their order."""
    return [f"tags of {source}" for source in sorted(sources)]


@cache
def _holding() -> Select[int]:
    units = select(assets.c.id).where(among_listed("postgresql", assets.c.id)).order_by(assets.c.id)
    return select(func.count()).select_from(units.with_for_update(key_share=True).subquery())


def hold(connection: Connection, ids: Collection[str] | pl.Series) -> None:
    """Keep other transactions from these units, where they exist, until this one ends."""
    if connection.dialect.name != "sqlite":
        connection.execute(_holding(), {"ids": listed(connection, ids)})


def read_aliases(connection: Connection) -> list[Row[*tuple[Any, ...]]]:
    """Return all former names, and note them for `hold_named`."""
    known = list(connection.execute(_ALIASES).all())
    connection.info.setdefault(aliases.name, known)
    return known


def hold_named(connection: Connection, ids: Collection[str] | pl.Series) -> None:
    """Hold distinct units that were found by name, and make sure that the names still stand for them."""
    if connection.dialect.name == "sqlite":
        return
    held = connection.execute(_holding(), {"ids": listed(connection, ids)}).scalar_one()
    seen = connection.info.pop(aliases.name, None)
    if held < len(ids) or (seen is not None and seen != connection.execute(_ALIASES).all()):
        raise OvertakenError


def unheld(units: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    """Make a query hold the units that it finds, and pass over those that another transaction holds."""
    return units.with_for_update(key_share=True, skip_locked=True, of=assets)
