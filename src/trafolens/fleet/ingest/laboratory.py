"""Importing a laboratory's export. Importing it again adds nothing."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Engine

from trafolens.errors import InputError
from trafolens.fleet.database import DAY_MS, to_ms
from trafolens.fleet.ingest import mappings
from trafolens.fleet.ingest.identities import Identity, assets_of_file, checked_ids
from trafolens.fleet.ingest.imports import Sender, importing
from trafolens.fleet.ingest.reports import ImportReport, Outcome
from trafolens.fleet.storage import journal, samples
from trafolens.fleet.storage.nameplates import change_nameplates
from trafolens.fleet.transactions import retried
from trafolens.readers.laboratory.table import read_export
from trafolens.readers.options import LabOptions
from trafolens.records.account import Problems
from trafolens.records.laboratory import LabSamples
from trafolens.records.quantities import GASES

_EARLIEST_MS = -70 * 365 * DAY_MS


@retried
def import_export(
    engine: Engine,
    sender: Sender,
    content: bytes,
    now: datetime,
    options: LabOptions | None = None,
    identity: Identity | None = None,
) -> Outcome[ImportReport]:
    """Add the samples that are new, in one transaction."""
    options, identity = options or LabOptions(), identity or Identity()
    lab = read_export(content, options, mappings.remembered(engine, "imports"))
    if lab.history_obstacle:
        raise lab.history_obstacle
    numbers = lab.labels.get("id") if "id" in lab.account.columns.values() else None
    if numbers is None and identity.asset is None:
        raise InputError(
            "Add the column id with each unit's number, map one to it with columns, or name the asset "
            "that all "
            "rows are of.",
            "asset",
        )
    ids, bad_ids = checked_ids(numbers, len(lab), identity)
    rows = _sample_rows(lab)
    errors = (lab.errors + lab.date_problems + bad_ids + _unusable(lab, rows, now)).first_of_each_row(
        len(lab)
    )
    usable = ~errors.flags(len(lab))
    # A unit whose rows are all rejected still shows, as unknown. A footer has no date, and makes none.
    ids, sites = ids.set(pl.Series(np.isnat(lab.sampled_at)), None), lab.labels.get("site")
    with importing(engine, sender, "imports", content, options, identity, now) as run:
        connection = run.connection
        ids = assets_of_file(
            connection, ids, identity, sites=sites, at_ms=rows["at_ms"], are_serials=lab.ids_are_serials
        )
        run.ensure_assets(named := ids.drop_nulls().unique(maintain_order=True).to_list())
        rows = rows.with_columns(asset_id=ids).filter(usable)
        journal.record(connection, samples.KIND, rows, run.id)
        added, corrected, replaced = samples.store_samples(
            connection, rows, run.named.difference(run.new), now
        )
        plates = _nameplates(lab, ids, usable, now)
        change_nameplates(
            connection, [(asset, "fill", plates.get(asset, {})) for asset in named], now, run.id
        )
        return run.finish(
            ImportReport,
            lab.account,
            lab.account.listing(errors),
            lab.account.listing(lab.warnings.among(usable), with_skipped=False),
            replaced=replaced,
            samples_added=added,
            corrected=corrected,
            duplicates=rows.height - added,
            excluded=int(rows["excluded"].sum()),
        )


def _sample_rows(lab: LabSamples) -> pl.DataFrame:
    """Return the rows as the table of samples has them, but for their asset."""
    gases_ppm, at_ms = lab.gases.gases_ppm, lab.sampled_at.astype(np.int64)
    # No oil is free of air and carbon oxides: such a row is how some exports say "not measured".
    all_zero = ~(gases_ppm > 0).any(axis=1) & (gases_ppm[:, GASES.index("co") :] == 0).any(axis=1)
    gases = {gas: np.where(all_zero, np.nan, own) for gas, own in zip(GASES, gases_ppm.T, strict=True)}
    values = {gas: own for gas, own in gases.items() if not np.isnan(own).all()} | dict(lab.oil)
    labels = {name: lab.label(name) for name in ("compartment", "part", "fluid")}
    flags = {name: lab.label(name).replace(False, None) for name in ("excluded", "degassed")}
    labels |= {
        "design": lab.label("design"),
        "number": lab.label("sample").str.replace_all("\0", "").str.head(64),
    }
    columns = {
        "id": samples.sample_ids(labels["part"], at_ms, values),
        "at_ms": at_ms,
        **labels,
        **flags,
        **values,
    }
    # Our own export puts a sample's id in the place of a number that it lacks.
    is_own_id = pl.col("number") == pl.col("id").cast(pl.String)
    return pl.DataFrame(columns, nan_to_null=True).with_columns(pl.when(~is_own_id).then("number"))


def _unusable(lab: LabSamples, rows: pl.DataFrame, now: datetime) -> Problems:
    results = rows.select(pl.selectors.float() - pl.selectors.by_name("oil_c", require_all=False))
    empty = np.logical_and.reduce(
        [column.is_null().to_numpy() for column in results] or [np.ones(len(lab), bool)]
    )
    untimely = ~rows["at_ms"].is_between(_EARLIEST_MS, to_ms(now) + DAY_MS)
    return (
        Problems.where(np.isnat(lab.sampled_at), "The date is missing.")
        + Problems.where(untimely, "Its date is in the future, or before 1900.")
        # Where a row's only result was unusable, that is its reason.
        + lab.warnings.among(empty)
        + Problems.where(empty, "The row holds no gas or oil result.")
    )


def _nameplates(
    lab: LabSamples, ids: pl.Series, usable: np.ndarray, now: datetime
) -> dict[str, dict[str, Any]]:
    """Return what the main tanks' rows say of each unit; the last that says anything counts."""
    if not lab.nameplates:
        return {}
    rows = pl.DataFrame({"id": ids, **lab.nameplates}).filter(usable, lab.label("compartment") == "main_tank")
    if "year_built" in rows:
        rows = rows.with_columns(pl.when(pl.col("year_built") <= now.year + 1).then("year_built"))
    latest = rows.group_by("id").agg(pl.all().drop_nulls().last()).iter_rows(named=True)
    return {
        row.pop("id"): {name: value for name, value in row.items() if value is not None} for row in latest
    }
