"""The verdicts on all units of some tables, as a document and as a table."""

from collections.abc import Sequence
from dataclasses import asdict

import polars as pl

from trafolens.electrical.judging.unit import RANK, judge_unit
from trafolens.electrical.results import ElectricalReport
from trafolens.records.electrical import PLACE, ElectricalResults, Result
from trafolens.records.rejections import rejections

_FINDINGS = pl.Schema(
    {
        **dict.fromkeys(["asset", "severity", "cause", "source"], pl.String),
        "tested_on": pl.Date,
        **dict.fromkeys(["message", "action"], pl.String),
        "due_on": pl.Date,
        "confirmed": pl.Boolean,
        **dict.fromkeys(["limit", "not_compared"], pl.String),
    }
)


def electrical_report(tables: Sequence[ElectricalResults]) -> ElectricalReport:
    """Judge each unit by all the tables together. Where two give one result, the later table's counts."""
    read = pl.concat(table.rows for table in tables)
    rows = read.unique(["asset", "site", *PLACE], keep="last", maintain_order=True)
    if not all(table.ids_are_serials for table in tables):
        # Many a substation has its own T1.
        is_shared = pl.col("site").drop_nulls().n_unique().over("asset") > 1
        named = pl.concat_str("site", "asset", separator="/", ignore_nulls=True)
        rows = rows.with_columns(asset=pl.when(is_shared).then(named).otherwise("asset"))
    by_asset: dict[str | None, list[Result]] = {}
    for asset, row in zip(rows["asset"], rows.select(Result._fields).iter_rows(), strict=True):
        by_asset.setdefault(asset, []).append(Result._make(row))
    # Each unit's results are freed in turn, since freeing a million at once would hold up other requests.
    verdicts = [verdict for asset in [*by_asset] if (verdict := judge_unit(by_asset.pop(asset), asset))]
    return ElectricalReport(
        units=sorted(verdicts, key=lambda one: (-RANK[one.severity], one.asset or "")),
        results=rows.height,
        duplicates=sum(table.repeated for table in tables) + read.height - rows.height,
        empty_rows=sum(table.empty_rows for table in tables),
        columns={heading: field for table in tables for heading, field in table.account.columns.items()},
        ignored_columns=list(
            dict.fromkeys(name for table in tables for name in table.account.ignored_columns)
        ),
        **rejections(pl.concat(table.rejected for table in tables)),
    )


def findings_frame(report: ElectricalReport) -> pl.DataFrame:
    """Return a row for each finding, for each unit that has none, and for each reason of rejection."""
    rows = [
        {"asset": unit.asset, "not_compared": ", ".join(unit.not_compared) or None} | finding
        for unit in report.units
        for finding in [*map(asdict, unit.findings)]
        or [{"severity": unit.severity, "tested_on": unit.tested_on}]
    ]
    rows += [
        {"severity": "rejected", "message": f"{one.count:,} left out, from row {one.first_row}. {one.reason}"}
        for one in report.rejected_by_reason
    ]
    return pl.DataFrame([[row.get(name) for name in _FINDINGS] for row in rows], _FINDINGS, orient="row")
