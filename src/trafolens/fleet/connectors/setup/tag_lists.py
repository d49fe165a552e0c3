"""Listing a source's tags with their last values, and the tags that nobody has placed."""

from datetime import datetime

import polars as pl
from pydantic import Field
from sqlalchemy import ColumnElement, Engine, delete, func, select

from trafolens import limits
from trafolens.fleet.assets import Deleted
from trafolens.fleet.connectors.setup.tag_map import settings_of
from trafolens.fleet.database import from_ms
from trafolens.fleet.ingest.tag_values import rule_of
from trafolens.fleet.storage.tags import PUSHED
from trafolens.fleet.transactions import retried, writing
from trafolens.records.tags import Tag, TagRule
from trafolens.schema import Schema
from trafolens.store.source_tables import tags, unmapped_tags
from trafolens.store.statements import Page, fetch_page


class StoredTag(Tag):
    """A tag, and what it last gave."""

    last_time: datetime | None = Field(description="Of its newest good value.")
    last_value: float | None = Field(description="In `last_unit`, after `scale` and `offset`.")
    last_unit: str
    problem: str | None = Field(description="Why its newest value was rejected.")


class UnmappedTag(Schema):
    """An address that a source has, and that nobody has placed."""

    source: str | None = Field(description="Null for a push that named none.")
    address: str
    label: str | None = Field(description="What the source calls it.")
    unit: str | None
    last_time: datetime | None
    last_value: float | None


def _matching(search: str | None, text: ColumnElement[str]) -> list[ColumnElement[bool]]:
    return [text.icontains(word, autoescape=True) for word in (search or "").split()]


def list_tags(
    engine: Engine, source: str, search: str | None = None, limit: int = limits.TAGS, offset: int = 0
) -> Page[StoredTag]:
    """List a source's tags by unit, those with a problem first."""
    query = (
        select(*tags.c["address", "asset_id", "rule", "last_ms", "last_value", "problem"])
        .where(tags.c.source == source, *_matching(search, tags.c.address + " " + tags.c.asset_id))
        .order_by(tags.c.problem.is_(None), tags.c.asset_id, tags.c.address)
    )
    with engine.connect() as connection:
        settings_of(connection, source)
        total, rows = fetch_page(connection, query, limit, offset)
    items = [
        StoredTag(
            **dict(rule := rule_of(row["rule"])),
            **{name: row[name] for name in ("address", "problem")},
            last_value=row["last_value"] and float(f"{row['last_value']:.7g}"),
            asset=row["asset_id"],
            last_time=row["last_ms"] and from_ms(row["last_ms"]),
            last_unit=rule.own_unit,
        )
        for row in rows
    ]
    return Page(total=total, items=items)


def tag_table(engine: Engine, source: str) -> pl.DataFrame:
    """Return the map, and then the unmapped tags, as a table to fill in and import again."""
    names = ["address", "label", "asset", *TagRule.model_fields]
    rows = [tag.model_dump(include=set(names)) for tag in list_tags(engine, source).items]
    rows += [
        tag.model_dump(include={"address", "label", "unit"}) for tag in list_unmapped(engine, source).items
    ]
    texts = ("address", "label", "asset", "quantity", "unit", "phase")
    return pl.DataFrame(rows, {name: pl.String if name in texts else pl.Float64 for name in names})


def list_unmapped(
    engine: Engine, source: str | None, search: str | None = None, limit: int = limits.TAGS, offset: int = 0
) -> Page[UnmappedTag]:
    """List the unmapped tags of one source, or of all. A source that pushes may take any that were pushed."""
    own = unmapped_tags.c
    query = select(unmapped_tags).where(*_matching(search, own.address + " " + func.coalesce(own.label, "")))
    with engine.connect() as connection:
        if source is not None:
            pushes = settings_of(connection, source).protocol == "push"
            query = query.where(own.source.in_([source, *[PUSHED] * pushes]))
        total, rows = fetch_page(connection, query.order_by(own.source, own.address), limit, offset)
    items = [
        UnmappedTag(
            **{name: row[name] for name in ("address", "label", "unit", "last_value")},
            source=row["source"] or None,
            last_time=row["last_ms"] and from_ms(row["last_ms"]),
        )
        for row in rows
    ]
    return Page(total=total, items=items)


@retried
def forget_unmapped(engine: Engine, source: str | None) -> Deleted:
    """Empty the list of one source, or of all. A tag that is seen again comes back."""
    with writing(engine) as connection:
        chosen = [] if source is None else [unmapped_tags.c.source == source]
        return Deleted(deleted=connection.execute(delete(unmapped_tags).where(*chosen)).rowcount)
