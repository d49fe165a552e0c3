"""What an ingestion did with each row."""

from collections.abc import Mapping

from pydantic import Field

from trafolens.files.table import SHEET, Table
from trafolens.schema import Schema


class RowProblem(Schema):
    """A row, and what is wrong with it."""

    row: int = Field(description="As a spreadsheet numbers it; in JSON, the item's place, from 1.")
    reason: str


def row_problems(table: Table, reasons: Mapping[int, str]) -> list[RowProblem]:
    """List reasons that are given by index. Each sheet of a workbook numbers its own rows."""
    sheets = table.text(SHEET)
    return [
        RowProblem(
            row=table.row_numbers[row],
            reason=f"Sheet “{sheets[row]}”: {reason}" if SHEET in table else reason,
        )
        for row, reason in sorted(reasons.items())
    ]


def ignored_columns(table: Table) -> list[str]:
    """Name the columns that were not recognised."""
    used = set(table.positions.values())
    return [
        heading[:200] for position, heading in enumerate(table.headers) if heading and position not in used
    ]


class ImportReport(Schema):
    """Every row of a laboratory's file is added, a duplicate or rejected."""

    samples_added: int
    duplicates: int
    rejected: list[RowProblem]
    excluded: int = Field(description="Rows that the file marks as excluded. They are kept, and not used.")
    warnings: list[RowProblem] = Field(description="Oil results left out of rows that were otherwise taken.")
    assets_added: int
    ignored_columns: list[str]


class RegisterReport(Schema):
    """Every row of a register adds an asset, changes one, changes nothing or is rejected."""

    assets_added: int
    assets_changed: int
    unchanged: int
    rejected: list[RowProblem]
    ignored_columns: list[str]


class PushReport(Schema):
    """Every value of a push is added, a duplicate, a correction or rejected."""

    readings_added: int
    duplicates: int
    corrected: int = Field(description="Values that replaced another of the same quantity and time.")
    rejected: list[RowProblem]
    ignored_columns: list[str] = Field(description="Of a table.")
