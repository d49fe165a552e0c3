"""A laboratory's table as the rows of a request."""

import numpy as np
import polars as pl

from trafolens.dga.lab_table import date_text, read_lab_table
from trafolens.dga.limits import BATCH_SAMPLES
from trafolens.dga.rows import Rows, written
from trafolens.dga.sample import FAULT_GASES, GASES, STATUS_GASES
from trafolens.errors import InputError, LimitError
from trafolens.files.table import SHEET, Table
from trafolens.files.times import DateOrder


def rows_from_table(content: bytes, date_order: DateOrder | None = None) -> Rows:
    """Read a CSV file or a workbook. Dates that cannot be read come back as written."""
    lab = read_lab_table(content)
    table = lab.table
    if not any(gas in table for gas in STATUS_GASES):
        table.require(*FAULT_GASES)
    if len(lab) > BATCH_SAMPLES:
        raise LimitError(f"A table may have {BATCH_SAMPLES:,} samples. Split it.", "file")
    labels = {name: table.text(name).to_list() for name in ("id", "site", "sample") if name in table}
    obstacle = None
    if "id" not in table and SHEET in table:
        labels = {"id": table.text(SHEET).to_list()} | labels
    elif "id" not in table and (position := _leading_column(table)) is not None:
        column = table.cells.to_series(position)
        labels = {"id": column.to_list()} | labels
        if column.drop_nulls().n_unique() > 1:
            obstacle = InputError(
                f"No column is known to name the unit. If “{table.headers[position][:60]}” does, head it "
                "“id”. If all rows are of one unit, remove that column.",
                "file",
            )
    if "apparatus" in table or "compartment" in table or (lab.compartment_labels != "main").any():
        labels["compartment"] = lab.compartment_labels.tolist()

    sampled_at, problems = np.full(len(lab), "NaT", dtype="datetime64[s]"), {}
    zoned = False
    if "date" in table or "time" in table:
        as_written = date_text(table)
        try:
            times = lab.times(date_order)
            sampled_at, problems = times.utc, times.problems
            zoned = not np.isnan(times.utc_offset_s).all()
        except InputError as error:
            obstacle = error
        labels["date"] = (
            pl.Series(written(sampled_at, zoned), dtype=pl.String).fill_null(as_written).to_list()
        )
    else:
        obstacle = InputError("Add the column date, with each sample's date.", "file")
    if "exclude" in table:
        labels["excluded"] = lab.excluded.tolist()
    return Rows(
        samples=lab.samples,
        errors=lab.errors,
        labels=labels,
        places=lab.compartment_labels.tolist(),
        sampled_at=sampled_at,
        zoned=zoned,
        date_problems=problems,
        degassed=lab.degassed,
        excluded=lab.excluded,
        history_obstacle=obstacle,
        numbers=table.row_numbers.tolist(),
    )


def _leading_column(table: Table) -> int | None:
    """Find the first column left of the gases that we do not recognise, and that is not empty."""
    first_gas = min(table.positions[gas] for gas in GASES if gas in table)
    unknown = (position for position in range(first_gas) if position not in table.positions.values())
    return next((position for position in unknown if table.cells.to_series(position).count()), None)
