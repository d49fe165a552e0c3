"""The tables of the plant's sources and tags, which hold no password. A change here needs a migration."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, LargeBinary, String, Table, Text

from trafolens.store.tables import UtcTime, metadata

# Sources, and the outputs that give points back. An output's name is one that no source can have.
links = Table(
    "fleet_links",
    metadata,
    Column("name", Text, primary_key=True),
    Column("protocol", String(16), nullable=False),
    Column("is_output", Boolean, nullable=False),
    Column("enabled", Boolean, nullable=False),
    Column("settings", JSON, nullable=False),
    # Random. It stays for the link's life, and names its session at a broker.
    Column("token", String(16), nullable=False),
    # Random. It changes with the settings or the tags, which restarts the link.
    Column("revision", String(16), nullable=False),
    # The one process that runs it.
    Column("holder", String(16)),
    Column("held_until", UtcTime),
    Column("state", String(16), nullable=False),
    Column("error", Text),
    Column("error_at", UtcTime),
    # What it has learned of the other end, such as its certificate's fingerprint.
    Column("notes", JSON, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("values_stored", "values_rejected")),
)

tags = Table(
    "fleet_tags",
    metadata,
    Column("source", Text, ForeignKey("fleet_links.name", ondelete="CASCADE"), primary_key=True),
    Column("address", Text, primary_key=True),
    Column("asset_id", Text, ForeignKey("fleet_assets.id", ondelete="CASCADE"), primary_key=True, index=True),
    # A `TagRule` as JSON, and the signal that it feeds.
    Column("rule", Text, nullable=False),
    Column("signal", Text, nullable=False),
    # The source's history has been read up to here.
    Column("read_until_ms", BigInteger, nullable=False),
    Column("last_ms", BigInteger),
    Column("last_value", Double),
    Column("problem", Text),
    # Its last times and values, where it makes one signal together with other tags.
    Column("recent", LargeBinary),
)

unmapped_tags = Table(
    "fleet_unmapped_tags",
    metadata,
    # Empty for a tag that was pushed.
    Column("source", Text, primary_key=True),
    Column("address", Text, primary_key=True),
    Column("label", Text),
    Column("unit", Text),
    Column("last_ms", BigInteger),
    Column("last_value", Double),
)
