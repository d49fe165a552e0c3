"""The fleet's tables. A change here needs a migration.

Samples and readings keep their time as milliseconds since 1970 (UTC), which both databases load in bulk
as it is.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    Text,
    true,
)

from trafolens.store.tables import UtcTime, metadata

# Samples that were stored before these were read have ids without them.
LATER_VALUES = (
    *("relative_saturation_percent", "power_factor_25c_percent", "power_factor_100c_percent"),
    *("tan_delta_90c_pu", "inhibitor_percent", "pcb_ppm"),
)
# A sample's id is a hash of these by position, so a new one goes at the end.
SAMPLE_VALUES = (
    *("h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2", "o2", "n2"),
    *("water_ppm", "acidity_mg_koh_g", "breakdown_kv", "astm_d877_kv", "astm_d1816_1mm_kv"),
    *("astm_d1816_2mm_kv", "interfacial_tension_mn_m", "furfural_ppm", "dp", "oil_c", "tap_operations"),
    *LATER_VALUES,
)


def asset_column(nullable: bool = False, **options: Any) -> Column[str]:
    """Make the column by which a row belongs to an asset, and goes with it."""
    return Column(
        "asset_id", Text, ForeignKey("fleet_assets.id", ondelete="CASCADE"), nullable=nullable, **options
    )


assets = Table(
    "fleet_assets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("nameplate", JSON, nullable=False),
    Column("search_text", Text, nullable=False),
    Column("simulated", Boolean, nullable=False),
    # Every write raises this, so an assessment can tell whether it missed one.
    Column("revision", Integer, nullable=False),
    # A `Change`: the weightiest one since the last assessment.
    Column("pending", Integer, nullable=False, index=True),
    Column("due_at", UtcTime, nullable=False, index=True),
    # Its revision at the last change that cannot wait for the next routine assessment.
    Column("pressing_revision", Integer),
    # The earliest reading of a past day that has changed since the last assessment.
    Column("changed_from_ms", BigInteger),
    # JSON: by signal, the value above which a reading is assessed at once.
    Column("watch", Text),
    # Until when other processes leave its assessment to the one that has taken it.
    Column("claimed_until", UtcTime),
    # When its fresh readings are to be packed, if it has any.
    Column("pack_at", UtcTime, index=True),
    # The newest reading that a historian pushed.
    Column("fed_at", UtcTime),
    # Its site or path in a historian, which tells it from another unit of the same name.
    Column("origin", Text),
    # The nameplate's, to filter by.
    Column("in_service", Boolean, nullable=False, server_default=true()),
    # The import that its next assessment takes in, which the alerts of that are put down to.
    Column("last_import", String(32)),
    # The rest repeats the current assessment, so that a page of the ranking reads no other table.
    Column("assessed_at", UtcTime),
    Column("rank_by_health", Double, nullable=False),
    Column("rank_by_risk", Double, nullable=False),
    Column("band", String(3), nullable=False),
    Column("criticality", String(2), nullable=False),
    Column("data", String(8), nullable=False),
    Column("summary", Text),
    Column("actions", Text),
    Index(None, "rank_by_health", "id"),
    Index(None, "rank_by_risk", "id"),
)

samples = Table(
    "fleet_samples",
    metadata,
    asset_column(primary_key=True),
    # A hash of the row as it was imported. A correction keeps it, so the faulty row is not imported again.
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("at_ms", BigInteger, nullable=False),
    Column("compartment", String(16), nullable=False),
    Column("part", Text, nullable=False),
    Column("fluid", String(16)),
    # Null until a file or a person says either.
    Column("excluded", Boolean),
    Column("degassed", Boolean),
    *(Column(name, Double) for name in SAMPLE_VALUES),
    Column("design", String(16)),
    # The laboratory's own, by which it sends a correction.
    Column("number", Text),
    sqlite_with_rowid=False,
)

electrical_tests = Table(
    "fleet_tests",
    metadata,
    asset_column(primary_key=True),
    # A hash of the day and the place.
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("at_ms", BigInteger, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("test", "part", "phase", "tap")),
    # A correction keeps the imported value, so that the faulty one is not imported again.
    *(Column(name, Double, nullable=False) for name in ("value", "imported_value")),
    *(Column(name, Double) for name in ("nameplate", "temperature_c")),
    Column("excluded", Boolean),
    sqlite_with_rowid=False,
)

events = Table(
    "fleet_events",
    metadata,
    Column("id", String(32), primary_key=True),
    asset_column(),
    Column("kind", String(16), nullable=False),
    Column("at", UtcTime, nullable=False),
    Column("excluded", Boolean, nullable=False),
    Column("input", JSON, nullable=False),
    Column("verdict", JSON, nullable=False),
    Column("model", JSON),
    Column("earlier", JSON, nullable=False),
    Column("file", LargeBinary),
    Column("file_digest", String(64)),
    Index(None, "asset_id", "kind", "at"),
)

assessments = Table(
    "fleet_assessments",
    metadata,
    asset_column(primary_key=True),
    Column("since", UtcTime, primary_key=True),
    Column("at", UtcTime, nullable=False),
    Column("digest", String(32), nullable=False),
    *(Column(name, Text, nullable=False) for name in ("nameplate", "evidence", "health", "outlook")),
)

alerts = Table(
    "fleet_alerts",
    metadata,
    Column("id", String(32), primary_key=True),
    # Null for a feed that names no known asset.
    asset_column(index=True, nullable=True),
    Column("kind", String(24), nullable=False),
    Column("level", Integer, nullable=False),
    Column("severity", String(8), nullable=False),
    Column("message", Text, nullable=False),
    Column("raised_at", UtcTime, nullable=False, index=True),
    Column("cleared_at", UtcTime),
    Column("acknowledged_at", UtcTime, index=True),
    Column("acknowledged_by", Text),
    Column("note", Text),
    *(Column(name, Text) for name in ("source", "action", "limit_used")),
    Column("due_at", UtcTime),
    Column("evidence_at", UtcTime),
    Column("event", String(32)),
    Column("notes", JSON),
    Column("shelved_until", UtcTime),
    *(Column(name, String(32)) for name in ("raised_by_import", "ended_by_import")),
    # Set when an import is undone. An active one loses it again if its finding still holds.
    Column("withdrawn", Boolean),
    Column("to_mail", Boolean, index=True),
    Index(None, "kind", "cleared_at"),
)

mail = Table(
    "fleet_mail",
    metadata,
    Column("id", String(32), primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("recipient", "subject", "body")),
    Column("created_at", UtcTime, nullable=False),
    Column("attempts", Integer, nullable=False),
    # Null once it is delivered or given up.
    Column("due_at", UtcTime, index=True),
    Column("delivered_at", UtcTime),
    Column("error", Text),
)

work = Table(
    "fleet_work",
    metadata,
    Column("id", String(32), primary_key=True),
    asset_column(index=True),
    Column("at", UtcTime, nullable=False),
    Column("kind", String(24), nullable=False),
    *(Column(name, Text) for name in ("part", "note", "moved_to")),
    Column("actor", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("fault", String(8)),
)

# A record that comes under `name`, and is dated before `until_ms`, is the asset's.
aliases = Table(
    "fleet_aliases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("until_ms", BigInteger, primary_key=True, autoincrement=False),
    asset_column(index=True),
)

fleet_settings = Table(
    "fleet_settings",
    metadata,
    Column("name", String(16), primary_key=True),
    Column("value", JSON, nullable=False),
)

webhooks = Table(
    "fleet_webhooks",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("url", Text, nullable=False),
    Column("secret", Text, nullable=False),
    Column("least_severity", String(8), nullable=False),
    Column("enabled", Boolean, nullable=False),
    Column("created_at", UtcTime, nullable=False),
)

deliveries = Table(
    "fleet_deliveries",
    metadata,
    Column("webhook_id", String(32), ForeignKey("fleet_webhooks.id", ondelete="CASCADE"), primary_key=True),
    Column(
        "alert_id",
        String(32),
        ForeignKey("fleet_alerts.id", ondelete="CASCADE"),
        primary_key=True,
        index=True,
    ),
    Column("attempts", Integer, nullable=False),
    # Null once it is delivered or given up.
    Column("due_at", UtcTime, index=True),
    Column("delivered_at", UtcTime),
    Column("error", Text),
)

mappings = Table(
    "fleet_mappings",
    metadata,
    Column("kind", String(16), primary_key=True),
    Column("layout", String(32), primary_key=True),
    Column("fields", JSON, nullable=False),
)

own_limits = Table(
    "fleet_limits",
    metadata,
    Column("scope", String(8), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("limits", JSON, nullable=False),
)

# The version of each model that the assessments rest on.
models_used = Table(
    "fleet_models",
    metadata,
    Column("kind", String(16), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("version", Text, nullable=False),
)
