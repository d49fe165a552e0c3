"""Adding, listing and deleting the systems that readings come from."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Engine, delete, func, select

from trafolens.errors import InputError, LimitError
from trafolens.fleet import limits
from trafolens.fleet.assets import Deleted
from trafolens.fleet.connectors.setup import tag_lists, tag_map
from trafolens.fleet.connectors.setup.links import LinkState, save_link, state_of
from trafolens.fleet.connectors.setup.settings import SourceRequest, SourceSettings, check_source
from trafolens.fleet.database import from_ms
from trafolens.fleet.ingest.identities import NearIds
from trafolens.fleet.transactions import retried, tags_of, take_turn, writing
from trafolens.schema import NAME_PATTERN
from trafolens.store import audit
from trafolens.store.source_tables import links, tags, unmapped_tags
from trafolens.store.statements import Page, fetch_page


class Source(SourceSettings, LinkState):
    """A source, and how it is doing."""

    name: str
    tag_count: int
    tags_failing: int = Field(description="Those whose last value was rejected.")
    unmapped_count: int
    last_time: datetime | None = Field(description="Of its newest good value.")
    values_stored: int = Field(description="The good values that it gave, with any that came twice.")
    values_rejected: int


class SourceWithTags(Source):
    """A source with its whole tag map."""

    tags: list[tag_lists.StoredTag]


_OWN = tags.c.source == links.c.name
_SOURCES = (
    select(
        links,
        select(func.count()).where(_OWN).scalar_subquery().label("tag_count"),
        select(func.count(tags.c.problem)).where(_OWN).scalar_subquery().label("tags_failing"),
        select(func.max(tags.c.last_ms)).where(_OWN).scalar_subquery().label("last_ms"),
        select(func.count())
        .where(unmapped_tags.c.source == links.c.name)
        .scalar_subquery()
        .label("unmapped_count"),
    )
    .where(~links.c.is_output)
    .order_by(links.c.name)
)


def _described(row: Mapping[Any, Any], now: datetime) -> dict[str, Any]:
    same = ("name", "tag_count", "tags_failing", "unmapped_count", "values_stored", "values_rejected")
    own = {name: row[name] for name in same} | {"last_time": row["last_ms"] and from_ms(row["last_ms"])}
    return {**row["settings"], **state_of(row, now), **own}


def list_sources(engine: Engine, now: datetime, limit: int = limits.SOURCES, offset: int = 0) -> Page[Source]:
    """List the sources by name."""
    with engine.connect() as connection:
        total, rows = fetch_page(connection, _SOURCES, limit, offset)
    return Page(total=total, items=[Source(**_described(row, now)) for row in rows])


def get_source(engine: Engine, name: str, now: datetime) -> SourceWithTags:
    """Return one source."""
    with engine.connect() as connection:
        if (row := connection.execute(_SOURCES.where(links.c.name == name)).mappings().first()) is None:
            raise tag_map.no_such_source("name")
    return SourceWithTags(**_described(row, now), tags=tag_lists.list_tags(engine, name).items)


@retried
def put_source(
    engine: Engine,
    actor: str,
    name: str,
    request: SourceRequest,
    now: datetime,
    near_ids: NearIds | None = None,
) -> SourceWithTags:
    """Add a source or replace it. A tag that is as before keeps its place in the source's history."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError("Use up to 64 letters, digits, dots, hyphens and underscores.", "name")
    check_source(request, now)
    with writing(engine, *tags_of(name)) as connection:
        take_turn(connection, "new sources")
        names = connection.scalars(select(links.c.name).where(~links.c.is_output)).all()
        if name not in names and len(names) >= limits.SOURCES:
            raise LimitError(f"There may be {limits.SOURCES} sources. Delete one first.")
        before = tag_map.settings_of(connection, name) if name in names else request
        if before.protocol != request.protocol and request.tags is None:
            raise InputError("Another protocol has other addresses. Give the tags anew.", "tags")
        save_link(connection, name, request.protocol, request)
        if (before.protocol, before.url, before.browse) != (request.protocol, request.url, request.browse):
            connection.execute(delete(unmapped_tags).filter_by(source=name))
        if request.tags is not None:
            tag_map.replace_tags(connection, name, request, request.tags, now, near_ids)
        if (start := request.backfill_from) and (start, request.url) != (
            before.backfill_from,
            before.url,
        ):
            tag_map.read_again(connection, name, start)
        audit.record(
            connection, actor, "source.set", f"{name} {request.protocol} {request.url or ''}".rstrip()
        )
    return get_source(engine, name, now)


@retried
def delete_source(engine: Engine, actor: str, name: str) -> Deleted:
    """Delete a source and its tags. Its readings stay."""
    with writing(engine, *tags_of(name)) as connection:
        if not connection.execute(delete(links).filter_by(name=name, is_output=False)).rowcount:
            raise tag_map.no_such_source("name")
        connection.execute(delete(unmapped_tags).filter_by(source=name))
        audit.record(connection, actor, "source.delete", name)
    return Deleted(deleted=1)
