"""Connecting to the database and bringing its tables up to date."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import Connection, Engine, create_engine, event, text
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from trafolens import limits
from trafolens.errors import UnavailableError
from trafolens.settings import Settings

DATABASE_DOWN = (OperationalError, InterfaceError, PoolTimeoutError)
# What background work waits out, to try again on its next turn.
DOWN_OR_BUSY = (*DATABASE_DOWN, UnavailableError)

_FREE_PAGES = 64
# Otherwise SQLite's log stays as large as the largest import.
_KEPT_LOG_BYTES = 256 * 1024
_POOL = {"pool_size": 5, "max_overflow": limits.DATABASE_CONNECTIONS - 5}


def connect(settings: Settings) -> Engine:
    """Return an engine, which connects on first use and again after the database has been down."""
    if settings.database_url:
        return create_engine(
            settings.with_password(settings.database_url),
            pool_pre_ping=True,
            pool_timeout=10,
            connect_args={"connect_timeout": 3},
            hide_parameters=True,
            **_POOL,
        )
    settings.data_dir.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        f"sqlite:///{sqlite_file(settings)}", connect_args={"timeout": 30}, hide_parameters=True, **_POOL
    )
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def sqlite_file(settings: Settings) -> Path:
    """Return where embedded mode keeps its database."""
    return settings.data_dir.resolve() / "trafolens.sqlite"


def _prepare_sqlite(connection: Any, _record: object) -> None:
    # WAL lets the server and the worker share the file; FULL makes a commit survive a power cut.
    for pragma in (
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
        f"journal_size_limit={_KEPT_LOG_BYTES}",
    ):
        connection.execute(f"PRAGMA {pragma}")


def give_back_space(connection: Connection) -> None:
    """Shrink SQLite's files, a little at a time, where much of them is free. PostgreSQL reuses its space."""
    if connection.dialect.name != "sqlite":
        return
    free, pages, can_shrink = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("freelist_count", "page_count", "auto_vacuum")
    )
    if free > max(_FREE_PAGES, pages // (20 if can_shrink else 4)):
        # A file can shrink in steps only after it has been written anew once.
        script = (
            "PRAGMA incremental_vacuum(25000)" if can_shrink else "PRAGMA auto_vacuum=INCREMENTAL; VACUUM"
        )
        driver: Any = connection.connection.driver_connection
        with suppress(sqlite3.OperationalError):
            driver.executescript(script)
    connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")


def migrate(engine: Engine, revision: str = "head") -> None:
    """Apply any migrations that the database lacks, up to a revision."""
    # Alembic takes a fifth of a command's time to load, and most commands have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "trafolens.store:migrations")
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            # The driver opens no transaction for DDL, and a crash would leave half a migration.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


def _is_up_to_date(engine: Engine) -> bool:
    """Compare the database's revision with the number in the last migration's name."""
    last = max(Path(__file__).with_name("migrations").glob("versions/r*.py")).name
    with engine.connect() as connection, suppress(OperationalError):
        return last.startswith(f"r{connection.scalar(text('SELECT version_num FROM alembic_version'))}_")
    return False


def open_database(settings: Settings) -> Engine:
    """Connect, and in embedded mode migrate. A shared database is migrated by `trafolens init` alone."""
    engine = connect(settings)
    if not settings.database_url:
        with FileLock(settings.data_dir / ".migration.lock"):
            if not _is_up_to_date(engine):
                migrate(engine)
    return engine
