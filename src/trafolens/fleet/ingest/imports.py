"""Imports as a whole: trying one, listing them, and undoing any of them."""

import hashlib
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl
from pydantic import Field, JsonValue
from sqlalchemy import Connection, Engine, Row, insert, select, update

from trafolens.errors import ConflictError, ForbiddenError, NotFoundError
from trafolens.fleet.alerts.following import reconsider_alerts
from trafolens.fleet.assets import ensure_assets
from trafolens.fleet.database import among
from trafolens.fleet.ingest import mappings
from trafolens.fleet.ingest.identities import Identity, similar_assets
from trafolens.fleet.ingest.mappings import FileKind
from trafolens.fleet.ingest.reports import Outcome, ReportT, problem_rows
from trafolens.fleet.storage import journal
from trafolens.fleet.storage.replaced import Replaced
from trafolens.fleet.storage.replay import take_back
from trafolens.fleet.transactions import HISTORY, retried, writing
from trafolens.limits import LISTED_ROWS
from trafolens.readers.options import TableOptions
from trafolens.records.account import Account
from trafolens.records.rejections import first_rows, rejections
from trafolens.schema import Schema
from trafolens.store import audit
from trafolens.store.fleet_tables import assets
from trafolens.store.journal_tables import imports
from trafolens.store.statements import Page, fetch_page

_LISTED = select(*(column for column in imports.c if column.name != "problems"))
_STANDS = imports.c.undone_at.is_(None)


@dataclass(frozen=True)
class Sender:
    """Who sends an input, and what is to become of it.

    Attributes:
        dry_run: Give the answer, and store nothing.
        replaces: An import to undo in the same transaction.
        is_admin: Whether that may be somebody else's.
        simulated: Mark the assets that it makes.
    """

    actor: str
    file_name: str | None = None
    dry_run: bool = False
    replaces: str | None = None
    is_admin: bool = True
    simulated: bool = False


class StoredImport(Schema):
    """One file that was imported."""

    import_id: str
    kind: FileKind = Field(description="The route that took it.")
    time: datetime
    by: str
    file_name: str | None
    options: dict[str, JsonValue] = Field(description="What was said about the file.")
    counts: dict[str, int] = Field(description="The numbers of its answer, and `assets`: how many it names.")
    undone_at: datetime | None
    undone_by: str | None


class Undone(StoredImport):
    """An import that no longer counts."""

    assets_removed: int = Field(description="Those that nothing else names.")


@dataclass
class Import:
    """An input on its way in. `id` is None for a feed's push, which is not listed and cannot be undone."""

    connection: Connection
    sender: Sender
    id: str | None
    kind: FileKind
    content: bytes
    options: TableOptions
    identity: Identity
    now: datetime
    named: set[str] = field(default_factory=set)
    new: list[str] = field(default_factory=list)

    def ensure_assets(self, ids: Collection[str]) -> None:
        """Note the assets that the input names, make those that are new, and hold them all."""
        self.named.update(ids)
        self.new += ensure_assets(self.connection, ids, self.sender.simulated)

    def finish(
        self,
        report: type[ReportT],
        account: Account,
        rejected: pl.DataFrame,
        warnings: pl.DataFrame | None = None,
        *,
        replaced: Sequence[Replaced] = (),
        replaced_count: int | None = None,
        **counts: int,
    ) -> Outcome[ReportT]:
        """List the import, and give its answer."""
        mappings.remember(self.connection, self.kind, account.layout, self.options.columns)
        fields: dict[str, Any] = {**counts, **rejections(rejected), "assets_added": len(self.new)}
        fields["replaced_count"] = len(replaced) if replaced_count is None else replaced_count
        if warnings is not None:
            fields |= {"warnings": first_rows(warnings), "warning_count": warnings.height}
        earlier = self._list(account, fields, rejected, warnings) if self.id else None
        answer = report(
            import_id=None if self.sender.dry_run else self.id,
            same_file_as=earlier,
            new_assets=self.new[:LISTED_ROWS],
            near_matches=similar_assets(self.connection, self.new),
            replaced=list(replaced[:LISTED_ROWS]),
            columns=dict(account.columns),
            ignored_columns=list(account.ignored_columns),
            **fields,
        )
        return Outcome(answer, rejected, warnings)

    def _list(
        self, account: Account, fields: dict[str, Any], rejected: pl.DataFrame, warnings: pl.DataFrame | None
    ) -> str | None:
        """Return the latest import of the same file that still stands."""
        digest = hashlib.sha256(self.content).hexdigest()
        same = select(imports.c.id).filter_by(kind=self.kind, file_digest=digest).where(_STANDS)
        earlier: str | None = self.connection.scalar(same.order_by(imports.c.created_at.desc()).limit(1))
        counts = {name: value for name, value in fields.items() if isinstance(value, int)}
        has_problems = rejected.height or (warnings is not None and warnings.height)
        row = {
            "id": self.id,
            "kind": self.kind,
            "created_at": self.now,
            "actor": self.sender.actor,
            "file_name": self.sender.file_name,
            "file_digest": digest,
            "layout": account.layout,
            "options": {
                name: value
                for name, value in {**dict(self.options), **vars(self.identity)}.items()
                if value is not None
            },
            "counts": counts | {"assets": len(self.named)},
            "problems": journal.packed(problem_rows(rejected, warnings)) if has_problems else None,
        }
        self.connection.execute(insert(imports), row)
        changed = (among(self.connection, assets.c.id, self.named), assets.c.pending > 0)
        self.connection.execute(update(assets).where(*changed).values(last_import=self.id))
        return earlier


@contextmanager
def importing(
    engine: Engine,
    sender: Sender,
    kind: FileKind,
    content: bytes,
    options: TableOptions,
    identity: Identity,
    now: datetime,
    *,
    is_feed: bool = False,
) -> Iterator[Import]:
    """Open an input's one transaction. A dry run does all the same work, and rolls it back."""
    with writing(engine, *([HISTORY] if sender.replaces else [])) as connection:
        if sender.replaces:
            _undo(connection, sender, sender.replaces, now, "replaces")
        import_id = None if is_feed else secrets.token_hex(8)
        yield Import(connection, sender, import_id, kind, content, options, identity, now)
        if sender.dry_run:
            connection.rollback()


def _described(row: Any) -> dict[str, Any]:
    same = ("kind", "file_name", "options", "counts", "undone_at", "undone_by")
    return {"import_id": row["id"], "time": row["created_at"], "by": row["actor"]} | {
        name: row[name] for name in same
    }


def list_imports(
    engine: Engine, kind: FileKind | None, with_undone: bool, limit: int, offset: int
) -> Page[StoredImport]:
    """List the imports, latest first."""
    chosen = [*([imports.c.kind == kind] if kind else []), *([] if with_undone else [_STANDS])]
    with engine.connect() as connection:
        total, rows = fetch_page(
            connection, _LISTED.where(*chosen).order_by(imports.c.created_at.desc()), limit, offset
        )
    return Page(total=total, items=[StoredImport(**_described(row)) for row in rows])


def _find(connection: Connection, import_id: str, field: str = "import_id") -> Row[*tuple[Any, ...]]:
    query = select(imports).order_by(imports.c.created_at.desc()).limit(1)
    if (
        row := connection.execute(query if import_id == "latest" else query.filter_by(id=import_id)).first()
    ) is None:
        raise NotFoundError("There is no such import. GET /v1/fleet/imports lists them.", field)
    return row


def import_problems(engine: Engine, import_id: str) -> pl.DataFrame:
    """Return every rejected row of an import, then every cell that was left out."""
    with engine.connect() as connection:
        stored = _find(connection, import_id).problems
    return journal.unpacked(stored) if stored else problem_rows()


@retried
def undo_import(engine: Engine, sender: Sender, import_id: str, now: datetime) -> Undone:
    """Make the fleet as it would be had this file never come, whatever came before or after it."""
    with writing(engine, HISTORY) as connection:
        removed = _undo(connection, sender, import_id, now, "import_id")
        return Undone(**_described(_find(connection, import_id)._mapping), assets_removed=removed)


def _undo(connection: Connection, sender: Sender, import_id: str, now: datetime, field: str) -> int:
    row = _find(connection, import_id, field)
    if row.undone_at:
        raise ConflictError(f"{row.undone_by} has undone this import already.", field)
    if not sender.is_admin and row.actor != sender.actor:
        raise ForbiddenError(f"Only {row.actor} or an administrator may undo this import.", field)
    named, removed = take_back(connection, row.id, now)
    reconsider_alerts(connection, row.id, row.created_at, named)
    connection.execute(update(imports).filter_by(id=row.id).values(undone_at=now, undone_by=sender.actor))
    if "columns" in row.options:
        alike = select(imports.c.options).filter_by(kind=row.kind, layout=row.layout).where(_STANDS)
        given = (
            options.get("columns")
            for options in connection.scalars(alike.order_by(imports.c.created_at.desc())).all()
        )
        mappings.remember(
            connection, row.kind, row.layout, next((one for one in given if one is not None), {})
        )
    audit.record(connection, sender.actor, "import.undo", f"{row.id} {row.file_name or ''}".rstrip())
    return len(removed)
