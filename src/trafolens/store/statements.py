"""Statements that SQLite and PostgreSQL share in all but their import path, and paging."""

from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Select, Table, func, select
from sqlalchemy.dialects import postgresql, sqlite

from trafolens.schema import Schema

ItemT = TypeVar("ItemT")


class Page(Schema, Generic[ItemT]):
    """One page of a list, and the length of the whole."""

    total: int
    items: list[ItemT]


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """Start an INSERT that can take an ON CONFLICT clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def find_row(connection: Connection, table: Table, row_id: str) -> dict[str, Any] | None:
    """Return the row with this id, where `latest` stands for the newest."""
    query = select(table).order_by(table.c.created_at.desc()).limit(1)
    row = connection.execute(query if row_id == "latest" else query.filter_by(id=row_id)).mappings().first()
    return dict(row) if row else None


def fetch_page(
    connection: Connection, query: Select[*tuple[Any, ...]], limit: int, offset: int
) -> tuple[int, list[dict[str, Any]]]:
    """Return how many rows an ordered query has, and one page of them."""
    total = connection.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return total, [dict(row) for row in connection.execute(query.limit(limit).offset(offset)).mappings()]
