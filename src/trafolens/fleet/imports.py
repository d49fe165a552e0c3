"""Importing a laboratory's export. Importing it again adds nothing."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import Connection, Engine, bindparam, select, update

from trafolens.dga.lab_table import LabTable, date_text, read_lab_table
from trafolens.dga.sample import GASES
from trafolens.errors import InputError
from trafolens.files.table import Table
from trafolens.files.times import DateOrder, parse_times
from trafolens.fleet import assets
from trafolens.fleet.database import DAY_MS, among, append, fetch_frame, to_ms, writing
from trafolens.fleet.oil_tests import OIL_TESTS, read_oil_tests
from trafolens.fleet.register import LAB_COLUMNS, nameplates_in_export
from trafolens.fleet.reports import ImportReport, RowProblem, ignored_columns, row_problems
from trafolens.fleet.tables import SAMPLE_VALUES, samples

FuranUnit = Literal["ppm", "ppb"]

_KEY = ["asset_id", "id"]
_FLAGS = ["excluded", "degassed"]
_COLUMNS = {name: list(test.headings) for name, test in OIL_TESTS.items()} | LAB_COLUMNS
# Every site has its own "T1", whereas a unit with a true equipment number may move between sites.
_BAY_NAME = r"(?i)^(\pL+[ .#_-]*)?\d{1,2}\pL?$"
_EARLIEST_MS = -70 * 365 * DAY_MS


@dataclass(frozen=True)
class LabExport:
    """A file's usable rows as the table of samples has them, and what became of the others."""

    samples: pl.DataFrame
    asset_ids: list[str]
    nameplates: dict[str, dict[str, Any]]
    bay_sites: list[tuple[str, str]]
    rejected: list[RowProblem]
    warnings: list[RowProblem]
    ignored_columns: list[str]


def read_export(
    content: bytes, now: datetime, date_order: DateOrder | None = None, furan_unit: FuranUnit | None = None
) -> LabExport:
    """Read a file. A row with a bad gas is rejected; a bad oil result is left out of its row."""
    lab = read_lab_table(content, _COLUMNS, ranked=_COLUMNS)
    table = lab.table
    table.require("id", *([] if "time" in table else ["date"]))
    if not len(table):
        raise InputError("The table has a header and no rows. Send the whole export.", "file")
    values, warnings = read_oil_tests(table, furan_unit)
    gases_ppm = lab.samples.gases_ppm
    # No oil is free of air and carbon oxides: such a row is how some exports say "not measured".
    all_zero = ~(gases_ppm > 0).any(axis=1) & (gases_ppm[:, 5:] == 0).any(axis=1)
    values |= {
        gas: np.where(all_zero, np.nan, gases_ppm[:, n]) for n, gas in enumerate(GASES) if gas in table
    }
    if not values:
        raise InputError("No column holds gases or oil tests. A register goes to /v1/fleet/register.", "file")

    at_ms, has_date, date_problems = _dates(table, date_order)
    fit_ids = [asset for asset in lab.ids.unique() if assets.is_asset_id(asset)]
    has_id = lab.ids.is_in(fit_ids).fill_null(False).to_numpy()
    empty = np.logical_and.reduce(
        [np.isnan(v) for name, v in values.items() if name != "oil_c"], initial=True
    )
    unusable = {
        "The row holds no gas or oil result.": np.broadcast_to(empty, len(lab)),
        "Its date is in the future, or before 1900.": (at_ms > to_ms(now) + DAY_MS) | (at_ms < _EARLIEST_MS),
        "The date is missing.": ~has_date,
        assets.BAD_ID: ~has_id,
    }
    rejected = {row: reason for reason, rows in unusable.items() for row in np.flatnonzero(rows).tolist()}
    rejected = {row: f"{reason} {warnings.get(row, '')}".strip() for row, reason in rejected.items()}
    rejected |= {**date_problems, **lab.errors}
    usable = np.ones(len(lab), dtype=np.bool_)
    usable[list(rejected)] = False
    return LabExport(
        samples=_sample_rows(lab, at_ms, values).filter(usable),
        # A unit whose rows are all rejected still shows, as unknown. A footer has no date, and makes none.
        asset_ids=lab.ids.filter(has_id & has_date).unique().to_list(),
        nameplates=nameplates_in_export(lab, usable, now),
        bay_sites=_bay_sites(lab),
        rejected=row_problems(table, rejected),
        warnings=row_problems(table, {row: reason for row, reason in warnings.items() if usable[row]}),
        ignored_columns=ignored_columns(table),
    )


def _bay_sites(lab: LabTable) -> list[tuple[str, str]]:
    """Return each site that the file gives for an id that is only a bay's name."""
    pairs = pl.DataFrame({"id": lab.ids, "site": lab.table.text("site")}).drop_nulls()
    return pairs.unique(maintain_order=True).filter(pl.col("id").str.contains(_BAY_NAME)).rows()


def _refuse_namesakes(connection: Connection, bay_sites: list[tuple[str, str]]) -> None:
    """Two units in one history would show rises of gas that never happened, and hide real ones."""
    stored = assets.stored_nameplates(connection, {asset for asset, _ in bay_sites})
    sites = {asset: fields["site"] for asset, fields in stored.items() if fields.get("site")}
    for asset, site in bay_sites:
        if sites.setdefault(asset, site).casefold() != site.casefold():
            raise InputError(
                f"“{asset}” is at both “{sites[asset]}” and “{site}”. Give each unit its own number, such as "
                f"“{site}/{asset}”. If it is one unit, remove the column “site” or make the sites agree.",
                "file",
            )


def _dates(
    table: Table, order: DateOrder | None
) -> tuple[NDArray[np.int64], NDArray[np.bool_], dict[int, str]]:
    """Return each row's time, whether it has one, and why not. Dates repeat, so each is read once."""
    text = date_text(table)
    distinct = text.unique(maintain_order=True)
    times = parse_times(distinct, "date", order)
    place = text.replace_strict(distinct, range(len(distinct)), return_dtype=pl.Int64).to_numpy()
    unreadable = np.flatnonzero(np.isin(place, list(times.problems))).tolist()
    at_ms = times.utc.astype("datetime64[ms]").astype(np.int64)
    return (
        at_ms[place],
        ~np.isnat(times.clock)[place],
        {row: times.problems[place[row]] for row in unreadable},
    )


def _sample_rows(
    lab: LabTable, at_ms: NDArray[np.int64], values: dict[str, NDArray[np.float64]]
) -> pl.DataFrame:
    part = pl.Series(lab.compartment_labels.tolist(), dtype=pl.String)
    frame = pl.DataFrame(
        {
            "asset_id": lab.ids,
            "id": _identify(part, at_ms, values),
            "at_ms": at_ms,
            "compartment": pl.Series(lab.compartments.tolist(), dtype=pl.String),
            "part": part,
            "excluded": pl.Series(lab.excluded).replace(False, None),
            "degassed": pl.Series(lab.degassed).replace(False, None),
            **values,
        },
        nan_to_null=True,
    )
    if "fluid" in lab.table:
        fluids = pl.Series(lab.fluids.tolist(), dtype=pl.String)
        frame = frame.with_columns(fluid=pl.when(lab.table.text("fluid").is_not_null()).then(fluids))
    return frame


def _identify(
    part: pl.Series, at_ms: NDArray[np.int64], values: dict[str, NDArray[np.float64]]
) -> NDArray[np.int64]:
    """Hash each row to 53 bits, which JavaScript keeps exact. Stored ids depend on this never changing."""

    def mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
        return bits ^ (bits >> np.uint64(31))

    codes = {label: zlib.crc32(label.encode()) for label in part.unique()}
    total = mixed(
        mixed(at_ms.view(np.uint64)) + part.replace_strict(codes, return_dtype=pl.UInt64).to_numpy()
    )
    for position, name in enumerate(SAMPLE_VALUES, 1):
        if name in values:
            # Single precision hides the last digits, which differ between a CSV file and its workbook.
            bits = (values[name] + 0.0).astype(np.float32).view(np.uint32) + np.uint64(position << 32)
            total += mixed(bits) * ~np.isnan(values[name])
    return (total >> np.uint64(11)).view(np.int64)


def store_export(engine: Engine, export: LabExport, now: datetime, simulated: bool = False) -> ImportReport:
    """Add the samples that are new, in one transaction."""
    # Of a repeated row, the copy that is flagged counts.
    rows = export.samples.sort([*_KEY, *_FLAGS], nulls_last=True)
    rows = rows.filter(pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in _KEY))
    with writing(engine) as connection:
        _refuse_namesakes(connection, export.bay_sites)
        new_assets = assets.ensure_assets(connection, export.asset_ids, simulated)
        new = rows
        if older := set(export.asset_ids).difference(new_assets):
            new = _take_in_known_assets(connection, rows, older, now)
        append(connection, samples, new)
        assets.fill_nameplates(connection, export.nameplates, now)
    return ImportReport(
        samples_added=new.height,
        duplicates=export.samples.height - new.height,
        rejected=export.rejected,
        excluded=int(export.samples["excluded"].sum()),
        warnings=export.warnings,
        assets_added=len(new_assets),
        ignored_columns=export.ignored_columns,
    )


def _take_in_known_assets(
    connection: Connection, rows: pl.DataFrame, ids: set[str], now: datetime
) -> pl.DataFrame:
    """Return the rows that are not stored yet, and mark the assets that change."""
    flags = [flag for flag in _FLAGS if rows[flag].any()]
    query = select(*samples.c[(*_KEY, *flags)]).where(among(connection, samples.c.asset_id, ids))
    stored = fetch_frame(connection, query)
    new = rows.join(stored, on=_KEY, how="anti", maintain_order="left")
    changed = ids.intersection(new["asset_id"].unique())
    same = (samples.c.asset_id == bindparam("asset"), samples.c.id == bindparam("sample"))
    for flag in flags:
        # A flag that the laboratory set later is taken over, unless a person has decided on that sample.
        late = rows.filter(flag).join(stored.filter(pl.col(flag).is_null()), on=_KEY, how="semi")
        if keys := late.select(asset="asset_id", sample="id").to_dicts():
            connection.execute(update(samples).where(*same).values({flag: True}), keys)
        changed.update(late["asset_id"])
    assets.mark_changed(connection, changed, assets.Change.RECORDS, now)
    return new
