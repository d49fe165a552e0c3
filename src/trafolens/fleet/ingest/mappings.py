"""The mappings of columns that users have given, so that the next file with those headings needs none."""

from typing import Literal

from sqlalchemy import Connection, Engine, delete, insert, select

from trafolens.fleet.transactions import take_turn
from trafolens.readers.options import ColumnMap
from trafolens.readers.tables.files import Remembered
from trafolens.store.fleet_tables import mappings

FileKind = Literal["imports", "register", "readings", "tests"]


def remembered(engine: Engine, kind: FileKind) -> Remembered:
    """Return the mappings for one kind of file."""
    with engine.connect() as connection:
        return {row.layout: row.fields for row in connection.execute(select(mappings).filter_by(kind=kind))}


def remember(connection: Connection, kind: FileKind, layout: str | None, columns: ColumnMap | None) -> None:
    """Keep the mapping that a file came with, in the place of any earlier one. An empty one forgets."""
    if columns is not None and layout:
        take_turn(connection, "mappings")
        connection.execute(delete(mappings).filter_by(kind=kind, layout=layout))
        if columns:
            connection.execute(insert(mappings).values(kind=kind, layout=layout, fields=columns))
