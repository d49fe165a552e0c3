"""Importing electrical tests. Importing them again adds nothing."""

from datetime import datetime

import polars as pl
from sqlalchemy import Engine

from trafolens.errors import InputError
from trafolens.fleet.database import DAY_MS, to_ms
from trafolens.fleet.ingest import mappings
from trafolens.fleet.ingest.identities import Identity, assets_of_file, checked_ids
from trafolens.fleet.ingest.imports import Sender, importing
from trafolens.fleet.ingest.reports import ElectricalImportReport, Outcome
from trafolens.fleet.storage import electrical, journal
from trafolens.fleet.transactions import retried
from trafolens.readers.electrical.table import read_tests
from trafolens.readers.options import TableOptions
from trafolens.records.account import Problems


@retried
def import_tests(
    engine: Engine,
    sender: Sender,
    content: bytes,
    now: datetime,
    options: TableOptions | None = None,
    identity: Identity | None = None,
) -> Outcome[ElectricalImportReport]:
    """Add the results that are new, in one transaction."""
    options, identity = options or TableOptions(), identity or Identity()
    read = read_tests(content, options, mappings.remembered(engine, "tests"))
    if "id" not in read.account.columns.values() and identity.asset is None:
        raise InputError(
            "Add the column asset with each unit's number, map one to it with columns, or name the asset "
            "that all rows are of.",
            "asset",
        )
    rows = read.rows.with_columns(at_ms=pl.col("date").dt.epoch("ms"))
    ids, problems = checked_ids(rows["asset"], rows.height, identity)
    problems += Problems.where(rows["at_ms"] > to_ms(now) + DAY_MS, "Its date is in the future.")
    problems = problems.first_of_each_row(rows.height)
    usable = ~problems.flags(rows.height)
    rows, ids = rows.filter(usable), ids.filter(usable)
    rows = rows.with_columns(electrical.result_ids(rows))
    with importing(engine, sender, "tests", content, options, identity, now) as run:
        sites = rows["site"] if rows["site"].count() else None
        ids = assets_of_file(
            run.connection, ids, identity, sites=sites, at_ms=rows["at_ms"], are_serials=read.ids_are_serials
        )
        run.ensure_assets(ids.unique(maintain_order=True).to_list())
        # Two numbers of a file may turn out to be one unit.
        results = rows.with_columns(asset_id=ids).drop("asset", "site", "date")
        results = results.unique(["asset_id", "id"], keep="last", maintain_order=True)
        journal.record(run.connection, electrical.KIND, results, run.id)
        added, replaced = electrical.store_results(run.connection, results, now)
        rejected = pl.concat([read.rejected, read.account.listing(problems, with_skipped=False)])
        return run.finish(
            ElectricalImportReport,
            read.account,
            rejected.sort("sheet", "row", maintain_order=True),
            replaced=replaced,
            results_added=added + len(replaced),
            duplicates=read.repeated + rows.height - added - len(replaced),
            empty_rows=read.empty_rows,
        )
