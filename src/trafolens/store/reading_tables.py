"""The tables of historians' readings. A change here needs a migration."""

from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, String, Table, Text

from trafolens.store.fleet_tables import asset_column
from trafolens.store.tables import metadata

# Those that are not packed yet. Time comes before the signal, so that a unit's push changes one page.
readings = Table(
    "fleet_readings",
    metadata,
    asset_column(primary_key=True),
    Column("at_ms", BigInteger, primary_key=True, autoincrement=False),
    # A `signal_name`: the quantity, and for one phase's gas that phase.
    Column("quantity", String(16), primary_key=True),
    Column("value", Double, nullable=False),
    # The number of the file that brought it. Null for a feed's.
    Column("file", Integer),
    sqlite_with_rowid=False,
)

# One signal's blocks do not overlap in time.
blocks = Table(
    "fleet_blocks",
    metadata,
    asset_column(primary_key=True),
    Column("quantity", String(16), primary_key=True),
    # 0 for readings, or the length of the steps whose means it holds.
    Column("step_ms", Integer, primary_key=True, autoincrement=False),
    Column("first_ms", BigInteger, primary_key=True, autoincrement=False),
    Column("last_ms", BigInteger, nullable=False),
    Column("rows", Integer, nullable=False),
    # Its value, if it has only one.
    Column("constant", Double),
    *(Column(name, Integer) for name in ("first_file", "last_file")),
    Column("content", LargeBinary, nullable=False),
)

heads = Table(
    "fleet_heads",
    metadata,
    asset_column(primary_key=True),
    Column("quantity", String(16), primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in ("first_ms", "last_ms")),
    *(Column(name, LargeBinary, nullable=False) for name in ("tail", "quarters")),
)

# Numbers the imports of readings in their order.
reading_files = Table(
    "fleet_reading_files",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("import_id", String(32), nullable=False, index=True),
)

# What a unit's past readings have done to its paper, so that they are not read again.
ageing = Table(
    "fleet_ageing",
    metadata,
    asset_column(primary_key=True),
    Column("state", Text, nullable=False),
)
