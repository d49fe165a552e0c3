"""Taking in historians' readings, from a feed or a file."""

import logging
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import Connection, Engine

from trafolens.errors import InputError, LimitError
from trafolens.fleet.alerts.feeds import follow_push
from trafolens.fleet.database import from_ms
from trafolens.fleet.ingest import identities, mappings
from trafolens.fleet.ingest.identities import Identity
from trafolens.fleet.ingest.imports import Import, Sender, importing
from trafolens.fleet.ingest.reports import Outcome, PushReport
from trafolens.fleet.ingest.tag_values import UNTIMELY, count_values, place_values, possible_times_ms
from trafolens.fleet.limits import PUSH_BYTES
from trafolens.fleet.storage.keyed_readings import KEY
from trafolens.fleet.storage.readings import store_readings
from trafolens.fleet.storage.replaced import Replaced
from trafolens.fleet.storage.tags import PUSHED, note_unmapped, pushed_tags
from trafolens.fleet.transactions import hold_named, retried
from trafolens.limits import LISTED_ROWS, MIB
from trafolens.readers.historian.pushes import read_push
from trafolens.readers.historian.table import read_reading_table
from trafolens.readers.options import ReadingOptions
from trafolens.records.account import Problem, Problems
from trafolens.records.quantities import GASES, QUANTITIES, SIGNALS
from trafolens.records.readings import Readings, split_signal
from trafolens.schema import looks_like_json
from trafolens.store import audit

logger = logging.getLogger(__name__)

_VALUES = pl.Schema({"row": pl.Int64, "quantity": pl.String, "at_ms": pl.Int64, "value": pl.Float64})


@retried
def import_readings(
    engine: Engine,
    sender: Sender,
    content: bytes,
    now: datetime,
    options: ReadingOptions | None = None,
    identity: Identity | None = None,
    *,
    quantity: str | None = None,
    is_feed: bool | None = None,
    source: str | None = None,
) -> Outcome[PushReport]:
    """Store the plausible readings in one transaction. A later value for the same time replaces the first.

    Args:
        quantity: What the values are that do not name theirs.
        is_feed: Whether they are part of a stream, whose silence is worth an alert and which cannot be
            undone. Default: if they come as JSON without a file's name.
        source: The source of protocol `push` whose tags these are. Default: any.
    """
    options, identity, is_json = options or ReadingOptions(), identity or Identity(), looks_like_json(content)
    if is_json and len(content) > PUSH_BYTES:
        raise LimitError(f"A push of JSON may have {PUSH_BYTES // MIB} MiB, unpacked. Split it.", "body")
    sources, mapped = pushed_tags(engine, source)
    if is_json:
        record = read_push(content, options, quantity, mapped)
    else:
        known = mappings.remembered(engine, "readings")
        record = read_reading_table(content, options, quantity=quantity, remembered=known, mapped=mapped)
        if record.assets is None and identity.asset is None and record.columns:
            raise InputError("Add the column asset, or name the asset that all rows are of.", "asset")
    hint = "Give it as `asset`, in a tag of that name, or as ?asset=."
    ids, bad_ids = identities.checked_ids(record.assets, len(record), identity, hint)
    at_ms = np.round(np.nan_to_num(record.time_s) * 1e3).astype(np.int64)
    values, tagged, problems = _plausible(record, at_ms, bad_ids, now)
    names, is_feed = ids, is_json and not sender.file_name if is_feed is None else is_feed
    if (is_unused := np.bincount(values["row"], minlength=len(record)) == 0).any():
        ids = ids.set(pl.Series(is_unused), None)
    with importing(engine, sender, "readings", content, options, identity, now, is_feed=is_feed) as run:
        ids, ties, doubtful = identities.assets_of_readings(
            run.connection, ids, record.origins, at_ms, identity, may_ask=not is_feed
        )
        values = values.hstack([ids.gather(values["row"]).alias("asset_id")])
        values = values.drop_nulls("asset_id") if doubtful else values
        count, combined = values.height, None
        if tagged is not None:
            placed = place_values(run.connection, sources, tagged, now)
            values = pl.concat([values, placed.readings], how="diagonal")
            problems += placed.problems() + _unmapped(placed.unmapped)
            count_values(run.connection, placed)
            note_unmapped(run.connection, source or PUSHED, placed.unmapped)
            count, combined = count + placed.taken, placed.combined
            ids = ids.scatter(placed.readings["row"], placed.readings["asset_id"])
        latest, overruled = _latest(values)
        added, changed = _write(run, latest, combined)
        if is_feed:
            follow_push(
                run.connection, sender.actor, run.named, _refused(names, ids, problems + doubtful), now
            )
        identities.tie_to_origins(run.connection, ties)
        problems += doubtful + overruled
        shown = (
            changed.head(LISTED_ROWS).select(*KEY, "value_old", "value").iter_rows() if changed.height else ()
        )
        outcome = run.finish(
            PushReport,
            record.account,
            record.account.listing(problems),
            replaced=[
                Replaced(asset, name, from_ms(time_ms), old, new) for asset, name, time_ms, old, new in shown
            ],
            replaced_count=changed.height,
            readings_added=added,
            duplicates=max(count - len(overruled) - added - changed.height, 0),
            corrected=changed.height,
        )
    if is_feed and problems and not sender.dry_run:
        logger.warning(
            "%d values of a push by %s were rejected. %s",
            outcome.rejected.height,
            sender.actor,
            problems.first()[1],
        )
    return outcome


def _refused(names: pl.Series, taken: pl.Series, problems: Problems) -> dict[str | None, tuple[int, str]]:
    """Count the rejections of each name that has no row with an asset in `taken`, and give the first."""
    if not problems:
        return {}
    good = set(names.filter(taken.is_not_null()).unique())
    refused: dict[str | None, tuple[int, str]] = {}
    for problem in problems.groups:
        own = pl.DataFrame({"name": names.gather(problem.rows), "cell": problem.shown_cells()})
        for name, count, cell in (
            own.group_by("name", maintain_order=True).agg(pl.len(), pl.first("cell")).iter_rows()
        ):
            if name not in good:
                before, reason = refused.get(name, (0, problem.reason.replace("{}", cell or "")))
                refused[name] = before + count, reason
    return refused


def _plausible(
    record: Readings, at_ms: NDArray[np.int64], bad_ids: Problems, now: datetime
) -> tuple[pl.DataFrame, pl.DataFrame | None, Problems]:
    """Return a row for each value that can be true, the values for the tag map, and the others' problems."""
    count, tagged = len(record), record.tagged
    has_tag = np.zeros(count, dtype=np.bool_)
    if tagged is not None:
        has_tag[tagged["row"].to_numpy()] = True
    earliest_ms, latest_ms = possible_times_ms(now)
    untimely = Problems.where((at_ms < earliest_ms) | (at_ms > latest_ms), UNTIMELY)
    # A tag needs no equipment number, so its row stands without one.
    errors = record.errors + bad_ids.among(~has_tag) + untimely
    usable, problems, frames = ~errors.flags(count), Problems(), []
    nameless = bad_ids.flags(count)
    if tagged is not None:
        rows = tagged["row"].to_numpy()
        tagged = tagged.with_columns(at_ms=at_ms[rows]).filter(usable[rows])
    for signal, bad_values in record.bad_values.items():
        problems += (bad_values.about(signal) if signal else bad_values).among(usable)
    is_empty = usable & ~problems.flags(count) & ~has_tag
    for signal, values in record.columns.items():
        quantity, given = QUANTITIES[split_signal(signal)[0]], usable & ~np.isnan(values)
        problems, given = problems + bad_ids.among(given), given & ~nameless
        possible = (values >= quantity.least) & (values <= quantity.most)
        problems += Problems.where(
            given & ~possible, f"{signal}: {{}} is not within {quantity.span}.", values
        )
        rows, is_empty = np.flatnonzero(given & possible), is_empty & ~given
        name = pl.Series([signal]).new_from_index(0, len(rows))
        frames.append(
            pl.DataFrame({"row": rows, "quantity": name, "at_ms": at_ms[rows], "value": values[rows]})
        )
    errors += Problems.where(is_empty, "It holds no value.")
    plain = pl.concat(frames) if frames else _VALUES.to_frame()
    return plain, tagged, errors.first_of_each_row(count) + problems


def _unmapped(values: pl.DataFrame) -> Problems:
    reason = (
        "“{}” is no quantity and no mapped tag. Place it in the tag map, or use one of: "
        f"{', '.join([*SIGNALS, *GASES])}."
    )
    return Problems((Problem(reason, values["row"].to_numpy(), values["address"]),) if values.height else ())


def _latest(values: pl.DataFrame) -> tuple[pl.DataFrame, Problems]:
    """Keep the last value for each signal and time. Also return the rows of those that differ from it."""
    values = values.sort(KEY, maintain_order=True)
    is_last = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift(-1)) for name in KEY)
    if values.select(is_last.all()).item():
        return values.select(*KEY, "value"), Problems()
    overruled = values.filter(pl.col("value") != pl.when(is_last).then("value").backward_fill()).sort("row")
    reason = "{}: a later row has another value for this time, and is stored. Local times need time_zone."
    problems = (
        (Problem(reason, overruled["row"].to_numpy(), overruled["quantity"]),) if overruled.height else ()
    )
    return values.filter(is_last).select(*KEY, "value"), Problems(problems)


def _write(run: Import, frame: pl.DataFrame, combined: pl.DataFrame | None) -> tuple[int, pl.DataFrame]:
    """Return how many readings are new, and those that replace another."""
    if frame.is_empty():
        return 0, frame
    run.ensure_assets(frame["asset_id"].unique().to_list())
    added, changed = store_readings(run.connection, frame, run.id, run.now)
    if changed.height and combined is not None:
        # A signal of several tags changes as each of them comes in. That is no correction.
        changed = changed.join(combined, on=["asset_id", "quantity"], how="anti")
    if changed.height:
        names = ", ".join(changed["asset_id"].unique().sort().head(20))
        audit.record(run.connection, run.sender.actor, "readings.correct", f"{changed.height} of {names}")
    return added, changed


def store_fed(connection: Connection, readings: pl.DataFrame, now: datetime) -> None:
    """Store what `place_values` has made of a connector's values."""
    if readings.height:
        hold_named(connection, readings["asset_id"].unique())
        store_readings(connection, _latest(readings)[0], None, now)
