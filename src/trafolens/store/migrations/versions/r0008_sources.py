"""The plant's sources, their tags, and the outputs."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "fleet_links",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("protocol", sa.String(16), nullable=False),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("is_output", "enabled")),
        sa.Column("settings", sa.JSON, nullable=False),
        *(sa.Column(name, sa.String(16), nullable=False) for name in ("token", "revision")),
        sa.Column("holder", sa.String(16)),
        sa.Column("held_until", sa.DateTime),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("error_at", sa.DateTime),
        sa.Column("notes", sa.JSON, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("values_stored", "values_rejected")),
    )
    op.create_table(
        "fleet_tags",
        sa.Column("source", sa.Text, sa.ForeignKey("fleet_links.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("address", sa.Text, primary_key=True),
        sa.Column(
            "asset_id",
            sa.Text,
            sa.ForeignKey("fleet_assets.id", ondelete="CASCADE"),
            primary_key=True,
            index=True,
        ),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("rule", "signal")),
        sa.Column("read_until_ms", sa.BigInteger, nullable=False),
        sa.Column("last_ms", sa.BigInteger),
        sa.Column("last_value", sa.Double),
        sa.Column("problem", sa.Text),
        sa.Column("recent", sa.LargeBinary),
    )
    op.create_table(
        "fleet_unmapped_tags",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("source", "address")),
        *(sa.Column(name, sa.Text) for name in ("label", "unit")),
        sa.Column("last_ms", sa.BigInteger),
        sa.Column("last_value", sa.Double),
    )
