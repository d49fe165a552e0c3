"""An answer with a value for each time, as a table and the rest."""

from typing import Any

import polars as pl

from trafolens.thermal.report.requests import Report


def _is_column(name: str) -> bool:
    return name == "time" or name.endswith("_c")


def rows_of(result: Report, is_read_by_people: bool) -> pl.DataFrame:
    """Return the times and temperatures: to 0.01 K for people, and else in single precision."""
    return pl.DataFrame(
        {
            name: cells
            if name == "time"
            else cells.round(2)
            if is_read_by_people
            else cells[:].astype("float32", copy=False)
            for name, cells in result
            if _is_column(name) and cells is not None
        }
    )


def summary_of(result: Report) -> dict[str, Any]:
    """Return what the rows do not say, briefly: the flaws of the readings are only counted by kind."""
    summary = {name: value for name, value in result if not _is_column(name) and name != "ignored_columns"}
    counts: dict[str, int] = {}
    for issue in summary["quality"].issues:
        counts[issue.kind] = counts.get(issue.kind, 0) + issue.count
    return summary | {"quality": dict(summary["quality"]) | {"issues": counts}}
