"""Readings at rest as blocks, and assessments that several processes share."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def _asset() -> sa.Column[str]:
    return sa.Column(
        "asset_id", sa.Text, sa.ForeignKey("fleet_assets.id", ondelete="CASCADE"), primary_key=True
    )


def _signal() -> sa.Column[str]:
    return sa.Column("quantity", sa.String(16), primary_key=True)


def upgrade() -> None:
    _order_readings_by_time()
    op.create_table(
        "fleet_blocks",
        _asset(),
        _signal(),
        sa.Column("step_ms", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("first_ms", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("last_ms", sa.BigInteger, nullable=False),
        sa.Column("rows", sa.Integer, nullable=False),
        sa.Column("constant", sa.Double),
        *(sa.Column(name, sa.Integer) for name in ("first_file", "last_file")),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "fleet_heads",
        _asset(),
        _signal(),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("first_ms", "last_ms")),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("tail", "quarters")),
    )
    op.create_table(
        "fleet_reading_files",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("import_id", sa.String(32), nullable=False, index=True),
    )
    op.create_table("fleet_ageing", _asset(), sa.Column("state", sa.Text, nullable=False))
    if op.get_bind().dialect.name == "postgresql":
        # Compressing these would cost more than it saves.
        op.execute("ALTER TABLE fleet_blocks ALTER content SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE fleet_heads ALTER quarters SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE fleet_contents ALTER rows SET STORAGE EXTERNAL")

    op.add_column("fleet_assets", sa.Column("pack_at", sa.DateTime, index=True))
    op.add_column("fleet_assets", sa.Column("claimed_until", sa.DateTime))
    op.add_column("fleet_assets", sa.Column("pressing_revision", sa.Integer))
    op.add_column("fleet_assets", sa.Column("changed_from_ms", sa.BigInteger))
    op.add_column("fleet_assets", sa.Column("watch", sa.Text))
    # A change of a monitor's gases takes the number 2.
    op.execute("UPDATE fleet_assets SET pending = pending + 1 WHERE pending > 0")
    # The service packs them in the background, and reads them as they are until then.
    op.execute(
        "UPDATE fleet_assets SET pack_at = '1970-01-01 00:00:00.000000' "
        "WHERE EXISTS (SELECT 1 FROM fleet_readings WHERE asset_id = fleet_assets.id)"
    )


def _order_readings_by_time() -> None:
    op.execute("DELETE FROM fleet_journal WHERE kind = 'readings'")
    if op.get_bind().dialect.name == "postgresql":
        key = sa.inspect(op.get_bind()).get_pk_constraint("fleet_readings")["name"]
        op.drop_constraint(str(key), "fleet_readings")
        op.create_primary_key(key, "fleet_readings", ["asset_id", "at_ms", "quantity"])
        op.drop_column("fleet_readings", "imported")
        op.add_column("fleet_readings", sa.Column("file", sa.Integer))
        return
    op.rename_table("fleet_readings", "former_readings")
    op.create_table(
        "fleet_readings",
        _asset(),
        sa.Column("at_ms", sa.BigInteger, primary_key=True, autoincrement=False),
        _signal(),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("file", sa.Integer),
        sqlite_with_rowid=False,
    )
    columns = "asset_id, at_ms, quantity, value"
    op.execute(
        f"INSERT INTO fleet_readings ({columns}) SELECT {columns} FROM former_readings ORDER BY 1, 2, 3"
    )
    op.drop_table("former_readings")
