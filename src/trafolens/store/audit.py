"""Who promoted, deleted or changed access to what."""

from datetime import UTC, datetime

from sqlalchemy import Connection, Engine, insert, select

from trafolens.schema import Schema
from trafolens.store.statements import Page, fetch_page
from trafolens.store.tables import audit_log


class AuditRecord(Schema):
    """One action. The actor is a key's name, a job, or the account that ran a command."""

    id: int
    at: datetime
    actor: str
    action: str
    subject: str


def record(connection: Connection, actor: str, action: str, subject: str) -> None:
    """Add a record to the caller's transaction, so that it stands or falls with the action."""
    connection.execute(
        insert(audit_log).values(at=datetime.now(UTC), actor=actor, action=action, subject=subject)
    )


def list_records(engine: Engine, limit: int, offset: int) -> Page[AuditRecord]:
    """List the records, latest first."""
    with engine.connect() as connection:
        total, rows = fetch_page(connection, select(audit_log).order_by(audit_log.c.id.desc()), limit, offset)
    return Page(total=total, items=[AuditRecord(**row) for row in rows])
