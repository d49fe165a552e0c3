"""Keeping a unit's tags with it, finding those that are pushed, and noting those that nobody has placed."""

from collections.abc import Collection
from functools import lru_cache

import polars as pl
from sqlalchemy import Connection, Engine, func, select, update

from trafolens.errors import NotFoundError
from trafolens.fleet.database import among
from trafolens.fleet.limits import UNMAPPED_TAGS
from trafolens.fleet.transactions import hold, tags_of, take_turn
from trafolens.records.tags import ADDRESS_CHARACTERS, IS_A_STATE
from trafolens.store.source_tables import links, tags, unmapped_tags
from trafolens.store.statements import upsert

# The source of an unmapped tag whose push named none.
PUSHED = ""

# The year 3000. A device may send any number for a time.
_LATEST_MS = 32_503_680_000_000
_PUSH_SOURCES = select(links.c.name, links.c.revision).where(links.c.protocol == "push", links.c.enabled)


def hold_with_tags(connection: Connection, ids: Collection[str], *turns: str) -> None:
    """Hold units whose tags are to move or go. A connector holds its tags while it waits for a unit."""
    sources = select(tags.c.source).where(among(connection, tags.c.asset_id, ids)).distinct()
    take_turn(connection, *tags_of(*connection.scalars(sources)), *turns)
    hold(connection, ids)


def move_tags(connection: Connection, source: str, target: str) -> None:
    """Give one unit's tags to another. Where both have an address, the target's stays."""
    theirs = tags.alias()
    taken = select(theirs.c.address).filter_by(asset_id=target, source=tags.c.source, address=tags.c.address)
    connection.execute(update(tags).where(tags.c.asset_id == source, ~taken.exists()).values(asset_id=target))


def pushed_tags(engine: Engine, source: str | None) -> tuple[list[str], frozenset[str]]:
    """Return the sources that a push may be of, and their addresses."""
    with engine.connect() as connection:
        found = [(row.name, row.revision) for row in connection.execute(_PUSH_SOURCES)]
    found = [one for one in found if source in (None, one[0])]
    if source and not found:
        raise NotFoundError("No source of the protocol push has this name and is enabled.", "source")
    return [name for name, _ in found], _addresses(engine, tuple(found)) if found else frozenset()


@lru_cache(maxsize=16)
def _addresses(engine: Engine, revisions: tuple[tuple[str, str], ...]) -> frozenset[str]:
    with engine.connect() as connection:
        return frozenset(connection.scalars(select(tags.c.address).where(tags.c.source.in_(dict(revisions)))))


def note_unmapped(connection: Connection, source: str, values: pl.DataFrame) -> None:
    """Keep the last value of each address, with its `label` if it has one, as far as there is room."""
    if values.is_empty():
        return
    take_turn(connection, f"unmapped tags of {source}")
    usable = pl.col("address").str.contains(rf"^[^\x00-\x1f\x7f]{{1,{ADDRESS_CHARACTERS}}}$")
    is_number = pl.col("value").is_finite() & (pl.col("flaw").fill_null(IS_A_STATE) == IS_A_STATE)
    text = pl.col("label", "unit").str.replace_all("\0", "").str.head(200).replace("", None)
    rows = (
        (values if "label" in values else values.with_columns(label=pl.lit(None, pl.String)))
        .filter(usable)
        .unique("address", keep="last", maintain_order=True)
        .select(
            "address",
            text,
            last_ms=pl.when(pl.col("at_ms").is_between(1, _LATEST_MS)).then("at_ms"),
            last_value=pl.when(is_number).then("value"),
        )
    )
    known = connection.scalars(select(unmapped_tags.c.address).filter_by(source=source)).all()
    is_known = pl.col("address").is_in(known)
    rows = rows.filter(is_known | ((~is_known).cum_sum() <= UNMAPPED_TAGS - len(known)))
    if rows.height:
        statement = upsert(connection, unmapped_tags)
        newer = {
            name: func.coalesce(statement.excluded[name], unmapped_tags.c[name])
            for name in ("label", "unit", "last_ms", "last_value")
        }
        connection.execute(
            statement.on_conflict_do_update(index_elements=["source", "address"], set_=newer),
            rows.with_columns(source=pl.lit(source)).to_dicts(),
        )
