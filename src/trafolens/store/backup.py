"""Backup and restore, as one zip: the database as a SQLite file, the registry, uploads and key hashes.

A SQLite copy restores into either database, and an old one is brought up to date by the usual migrations.
"""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from alembic.util import CommandError
from sqlalchemy import Connection, Engine, delete, select

from trafolens.durable import replacing
from trafolens.errors import ConflictError, InputError
from trafolens.settings import Settings
from trafolens.store import audit, snapshots
from trafolens.store.database import connect, migrate, sqlite_file
from trafolens.store.fleet_tables import models_used
from trafolens.store.reading_tables import readings
from trafolens.store.schema import ALL_TABLES
from trafolens.store.tables import audit_log, leases

_POINTERS = "*/*/active.json"
_READINGS = "readings.jsonl"
_TABLES = [table for table in ALL_TABLES if table is not leases]


def back_up(engine: Engine, settings: Settings, target: BinaryIO) -> None:
    """Write a consistent backup while the system runs."""
    with _scratch() as scratch, ZipFile(target, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with engine.connect() as source:
            if engine.dialect.name == "sqlite":
                snapshots.copy_sqlite(source, sqlite_file(scratch))
            else:
                source.execution_options(isolation_level="REPEATABLE READ")
                with _migrated(scratch) as copy, copy.begin() as destination:
                    snapshots.copy_rows(source, destination, (one for one in _TABLES if one is not readings))
                with archive.open(_READINGS, "w", force_zip64=True) as member:
                    member.writelines(snapshots.lines_of_readings(source))
        archive.write(sqlite_file(scratch), sqlite_file(scratch).name)
        # Pointers go before versions, which are immutable: whatever a pointer names is then there to copy.
        for folder, pattern in [
            (settings.registry_dir, _POINTERS),
            (settings.registry_dir, "*/*/versions/[!.]*/*"),
            (settings.uploads_dir, "[!.]*"),
            (settings.keys_file.parent, settings.keys_file.name),
        ]:
            for path in folder.glob(pattern):
                archive.write(path, path.relative_to(settings.data_dir))


def restore(
    engine: Engine, settings: Settings, source: BinaryIO, actor: str, *, replace: bool, keys: bool
) -> bool:
    """Restore a backup, and say whether its keys were restored too.

    Args:
        replace: Discard the rows and the choice of active models that are here now.
        keys: Restore the keys although some exist here. That revives any revoked since the backup.
    """
    with _scratch() as scratch:
        _unpack(source, scratch)
        with _migrated(scratch) as copy, copy.connect() as rows, engine.begin() as destination:
            if not replace and _holds_data(destination, settings):
                raise ConflictError("There is data here already. Back it up, then restore with --replace.")
            for table in reversed(ALL_TABLES):
                destination.execute(delete(table))
            snapshots.copy_rows(rows, destination, _TABLES)
            audit.record(destination, actor, "restore", "database and registry")
            for path in [*scratch.registry_dir.glob("*/*/versions/*/*"), *scratch.uploads_dir.glob("*")]:
                _put_back(path, scratch, settings)
        restored = {_put_back(path, scratch, settings) for path in scratch.registry_dir.glob(_POINTERS)}
        for pointer in set(settings.registry_dir.glob(_POINTERS)) - restored:
            pointer.unlink()
        with_keys = scratch.keys_file.exists() and (keys or not settings.keys_file.exists())
        if with_keys:
            _put_back(scratch.keys_file, scratch, settings)
        return with_keys


@contextmanager
def _scratch() -> Iterator[Settings]:
    with TemporaryDirectory() as folder:
        yield Settings(data_dir=Path(folder), database_url=None)


@contextmanager
def _migrated(scratch: Settings) -> Iterator[Engine]:
    engine = connect(scratch)
    try:
        migrate(engine)
        yield engine
    except CommandError as error:
        raise InputError("A later release made this backup. Upgrade trafolens first.", "file") from error
    finally:
        # Closing folds the write-ahead log into the file.
        engine.dispose()


def _unpack(source: BinaryIO, scratch: Settings) -> None:
    try:
        # This checks every member's CRC, and keeps each inside the folder whatever its name.
        ZipFile(source).extractall(scratch.data_dir)
    except (BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"The backup is damaged ({error}). Nothing was changed.", "file") from error
    if not sqlite_file(scratch).is_file():
        raise InputError("This is not a trafolens backup. Nothing was changed.", "file")
    if (path := scratch.data_dir / _READINGS).exists():
        engine = connect(scratch)
        try:
            with path.open("rb") as lines, engine.begin() as copy:
                snapshots.add_readings(copy, lines)
        finally:
            engine.dispose()


def _holds_data(connection: Connection, settings: Settings) -> bool:
    # A deployment that has only been started has these filled already.
    tables = [table for table in ALL_TABLES if table not in (leases, audit_log, models_used)]
    has_rows = any(connection.execute(select(table).limit(1)).first() for table in tables)
    return has_rows or any(settings.registry_dir.glob(_POINTERS))


def _put_back(path: Path, scratch: Settings, settings: Settings) -> Path:
    target = settings.data_dir / path.relative_to(scratch.data_dir)
    with path.open("rb") as file, replacing(target) as copy:
        shutil.copyfileobj(file, copy)
    return target
