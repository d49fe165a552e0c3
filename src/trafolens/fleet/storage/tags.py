"""Keeping a unit's tags with it."""

from sqlalchemy import Connection, select, update

from trafolens.store.source_tables import tags


def move_tags(connection: Connection, source: str, target: str) -> None:
    """Give one unit's tags to another. Where both have an address, the target's stays."""
    theirs = tags.alias()
    taken = select(theirs.c.address).filter_by(asset_id=target, source=tags.c.source, address=tags.c.address)
    connection.execute(update(tags).where(tags.c.asset_id == source, ~taken.exists()).values(asset_id=target))
