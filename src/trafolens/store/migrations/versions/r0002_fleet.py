"""The fleet: assets, their history, assessments, alerts and webhooks."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _refers(name: str, table: str, **options: Any) -> sa.Column[str]:
    kind = sa.Text() if table == "fleet_assets" else sa.String(32)
    return sa.Column(name, kind, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


def upgrade() -> None:
    op.create_table(
        "fleet_assets",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("nameplate", sa.JSON, nullable=False),
        sa.Column("search_text", sa.Text, nullable=False),
        sa.Column("simulated", sa.Boolean, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("pending", sa.Integer, nullable=False, index=True),
        sa.Column("due_at", sa.DateTime, nullable=False, index=True),
        sa.Column("fed_at", sa.DateTime),
        sa.Column("assessed_at", sa.DateTime),
        sa.Column("rank_by_health", sa.Double, nullable=False),
        sa.Column("rank_by_risk", sa.Double, nullable=False),
        sa.Column("band", sa.String(3), nullable=False),
        sa.Column("criticality", sa.String(2), nullable=False),
        sa.Column("data", sa.String(8), nullable=False),
        sa.Column("summary", sa.Text),
        sa.Index("ix_fleet_assets_rank_by_health_id", "rank_by_health", "id"),
        sa.Index("ix_fleet_assets_rank_by_risk_id", "rank_by_risk", "id"),
    )
    op.create_table(
        "fleet_samples",
        _refers("asset_id", "fleet_assets", primary_key=True),
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("at_ms", sa.BigInteger, nullable=False),
        sa.Column("compartment", sa.String(16), nullable=False),
        sa.Column("part", sa.Text, nullable=False),
        sa.Column("fluid", sa.String(16)),
        sa.Column("excluded", sa.Boolean),
        sa.Column("degassed", sa.Boolean),
        sa.Column("h2", sa.Double),
        sa.Column("ch4", sa.Double),
        sa.Column("c2h6", sa.Double),
        sa.Column("c2h4", sa.Double),
        sa.Column("c2h2", sa.Double),
        sa.Column("co", sa.Double),
        sa.Column("co2", sa.Double),
        sa.Column("o2", sa.Double),
        sa.Column("n2", sa.Double),
        sa.Column("water_ppm", sa.Double),
        sa.Column("acidity_mg_koh_g", sa.Double),
        sa.Column("breakdown_kv", sa.Double),
        sa.Column("astm_d877_kv", sa.Double),
        sa.Column("astm_d1816_1mm_kv", sa.Double),
        sa.Column("astm_d1816_2mm_kv", sa.Double),
        sa.Column("interfacial_tension_mn_m", sa.Double),
        sa.Column("furfural_ppm", sa.Double),
        sa.Column("dp", sa.Double),
        sa.Column("oil_c", sa.Double),
        sa.Column("tap_operations", sa.Double),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "fleet_readings",
        _refers("asset_id", "fleet_assets", primary_key=True),
        sa.Column("quantity", sa.String(16), primary_key=True),
        sa.Column("at_ms", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("value", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "fleet_events",
        sa.Column("id", sa.String(32), primary_key=True),
        _refers("asset_id", "fleet_assets"),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("excluded", sa.Boolean, nullable=False),
        sa.Column("input", sa.JSON, nullable=False),
        sa.Column("verdict", sa.JSON, nullable=False),
        sa.Column("model", sa.JSON),
        sa.Column("earlier", sa.JSON, nullable=False),
        sa.Column("file", sa.LargeBinary),
        sa.Index("ix_fleet_events_asset_id_kind_at", "asset_id", "kind", "at"),
    )
    op.create_table(
        "fleet_assessments",
        _refers("asset_id", "fleet_assets", primary_key=True),
        sa.Column("since", sa.DateTime, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("digest", sa.String(32), nullable=False),
        sa.Column("nameplate", sa.Text, nullable=False),
        sa.Column("evidence", sa.Text, nullable=False),
        sa.Column("health", sa.Text, nullable=False),
        sa.Column("outlook", sa.Text, nullable=False),
    )
    op.create_table(
        "fleet_alerts",
        sa.Column("id", sa.String(32), primary_key=True),
        _refers("asset_id", "fleet_assets", index=True),
        sa.Column("kind", sa.String(24), nullable=False),
        sa.Column("level", sa.Integer, nullable=False),
        sa.Column("severity", sa.String(8), nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("raised_at", sa.DateTime, nullable=False, index=True),
        sa.Column("cleared_at", sa.DateTime),
        sa.Column("acknowledged_at", sa.DateTime, index=True),
        sa.Column("acknowledged_by", sa.Text),
        sa.Column("note", sa.Text),
    )
    op.create_table(
        "fleet_webhooks",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("secret", sa.Text, nullable=False),
        sa.Column("least_severity", sa.String(8), nullable=False),
        sa.Column("enabled", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "fleet_deliveries",
        _refers("webhook_id", "fleet_webhooks", primary_key=True),
        _refers("alert_id", "fleet_alerts", primary_key=True, index=True),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.DateTime, index=True),
        sa.Column("delivered_at", sa.DateTime),
        sa.Column("error", sa.Text),
    )
