"""The journal: every file and correction, parsed and in order, so that any one of them can be taken out.

An entry is a frame with the column `asset_id`, and `at_ms` where its rows are dated.
"""

import hashlib
import io
from collections.abc import Callable, Collection, Iterator

import polars as pl
from sqlalchemy import Connection, Row, delete, insert, select, update

from trafolens.store.journal_tables import contents, journal

_MANY_ROWS, _STEPS = 50_000, "ms_since_the_row_before"

Rewrite = Callable[[str, pl.DataFrame], pl.DataFrame]


def packed(frame: pl.DataFrame) -> bytes:
    """Write a frame in Arrow's file format."""
    if frame.height < _MANY_ROWS or "at_ms" not in frame or frame["at_ms"].has_nulls():
        return frame.write_ipc(None, compression="lz4").getvalue()
    # Years of readings take half the space this way.
    steps = frame.with_columns(pl.col("at_ms").diff().fill_null(pl.first("at_ms"))).rename({"at_ms": _STEPS})
    return steps.write_ipc(None, compression="zstd").getvalue()


def unpacked(content: bytes) -> pl.DataFrame:
    """Undo `packed`."""
    frame = pl.read_ipc(io.BytesIO(content))
    return (
        frame.with_columns(pl.col(_STEPS).cum_sum()).rename({_STEPS: "at_ms"}) if _STEPS in frame else frame
    )


def record(connection: Connection, kind: str, frame: pl.DataFrame, owner: str | None = None) -> None:
    """Add an entry. One that repeats another, as a file that is sent every hour does, takes no space."""
    if frame.is_empty():
        return
    rows = packed(frame)
    digest = hashlib.sha256(rows).hexdigest()
    content_id = connection.scalar(select(contents.c.id).filter_by(digest=digest))
    if content_id is None:
        content = {"digest": digest, "rows": rows, "assets": _named(frame)}
        content_id = connection.scalar(insert(contents).returning(contents.c.id), content)
    connection.execute(insert(journal), {"kind": kind, "owner": owner, "content_id": content_id})


def _named(frame: pl.DataFrame) -> list[str]:
    return frame["asset_id"].unique().to_list()


def _rows(connection: Connection, content_id: int) -> pl.DataFrame:
    return unpacked(connection.execute(select(contents.c.rows).filter_by(id=content_id)).scalar_one())


def _naming(connection: Connection, ids: Collection[str]) -> list[Row[str, str | None, int, list[str]]]:
    query = select(*journal.c["kind", "owner", "content_id"], contents.c.assets).join_from(journal, contents)
    wanted = set(ids)
    return [
        row for row in connection.execute(query.order_by(journal.c.id)) if not wanted.isdisjoint(row.assets)
    ]


def named_assets(connection: Connection, ids: Collection[str]) -> set[str]:
    """Return those of these assets that any entry names."""
    return set(ids).intersection(asset for entry in _naming(connection, ids) for asset in entry.assets)


def units_named_by(connection: Connection, owner: str) -> set[str]:
    """Return the assets of an import's or a piece of work's entries."""
    named = select(contents.c.assets).join_from(journal, contents).where(journal.c.owner == owner)
    return {asset for ids in connection.scalars(named) for asset in ids}


def entries(
    connection: Connection, kinds: Collection[str], ids: Collection[str]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Give the kind and these assets' rows of each entry, oldest first, but for immediate repeats."""
    last_id = None
    for entry in _naming(connection, ids):
        if entry.kind in kinds and entry.content_id != last_id:
            last_id = entry.content_id
            yield entry.kind, _rows(connection, last_id).filter(pl.col("asset_id").is_in(list(ids)))


def owned_entries(
    connection: Connection, kind: str, ids: Collection[str]
) -> Iterator[tuple[str | None, pl.DataFrame]]:
    """Give the owner and the rows of each entry that names these assets. Of repeats, the last is given."""
    for content_id, owner in {
        one.content_id: one.owner for one in _naming(connection, ids) if one.kind == kind
    }.items():
        yield owner, _rows(connection, content_id)


def take_out(connection: Connection, owner: str) -> list[tuple[str, pl.DataFrame]]:
    """Remove an import's or a piece of work's entries, and return them."""
    own = connection.execute(select(journal).filter_by(owner=owner)).all()
    taken = [(entry.kind, _rows(connection, entry.content_id)) for entry in own]
    connection.execute(delete(journal).filter_by(owner=owner))
    connection.execute(delete(contents).where(contents.c.id.not_in(select(journal.c.content_id))))
    return taken


def rewrite(connection: Connection, ids: Collection[str], change: Rewrite) -> None:
    """Change every entry that names one of these assets, so that no replay brings the old rows back."""
    for content_id, kind in {entry.content_id: entry.kind for entry in _naming(connection, ids)}.items():
        before = _rows(connection, content_id)
        if (after := change(kind, before)).is_empty():
            connection.execute(delete(journal).filter_by(content_id=content_id))
            connection.execute(delete(contents).filter_by(id=content_id))
        elif not after.equals(before):
            values = {"digest": None, "rows": packed(after), "assets": _named(after)}
            connection.execute(update(contents).filter_by(id=content_id).values(values))
