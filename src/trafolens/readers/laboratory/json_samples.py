"""Samples as JSON: `{samples: [...]}`."""

from collections.abc import Iterator
from dataclasses import fields, replace
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError
from pydantic_core import to_json

from trafolens.errors import invalid_field
from trafolens.long_json import parse_long_json
from trafolens.records.account import Account, Problems
from trafolens.records.gases import Batch, LabelledSample, Sample, Samples
from trafolens.records.laboratory import LabSamples, iso_dates

_NOTHING = LabelledSample()


def read_json_samples(document: bytes) -> LabSamples:
    """Read a `Batch`. A sample that is not valid gets its own error."""
    # As records, half a million samples would take a gigabyte, so each piece becomes columns at once.
    samples = parse_long_json(Batch, document, {Batch: _joined}).samples
    lab = samples if isinstance(samples, LabSamples) else _of_records(samples)
    if np.isnat(lab.sampled_at).all():
        return lab
    return replace(lab, labels={**lab.labels, "date": iso_dates(lab.sampled_at, lab.zoned)})


def _joined(pieces: Iterator[list[Any]]) -> LabSamples:
    parts = [*map(_of_records, pieces)]
    gases = Samples(
        *(np.concatenate([getattr(part.gases, one.name) for part in parts]) for one in fields(Samples))
    )
    names = dict.fromkeys(name for part in parts for name in part.labels)
    errors, start = Problems(), 0
    for part in parts:
        errors, start = errors + part.errors.moved(np.arange(len(part)) + start), start + len(part)
    return LabSamples(
        gases,
        {name: pl.concat([part.label(name) for part in parts], rechunk=True) for name in names},
        np.concatenate([part.sampled_at for part in parts]),
        Account(np.arange(1, len(gases) + 1)),
        errors,
        any(part.zoned for part in parts),
    )


def _of_records(records: list[Any]) -> LabSamples:
    complaints = []
    for row in [row for row, record in enumerate(records) if type(record) is not LabelledSample]:
        reason, records[row] = _complaint(records[row])
        complaints.append((row, reason, None))
    count, values = len(records), [*map(vars, records)]
    given = set().union(*[record.__pydantic_fields_set__ for record in records])

    def column(name: str) -> list[Any]:
        return [*map(itemgetter(name), values)]

    gases = Samples.from_columns(
        count, {name: column(name) for name in given.intersection(Sample.model_fields)}
    )
    labels: dict[str, pl.Series] = {}
    if "id" in given and (ids := pl.Series(column("id"), dtype=pl.String, strict=False)).count():
        labels["id"] = ids
    sampled_at, zoned = np.full(count, "NaT", dtype="datetime64[ms]"), False
    if "date" in given and any(dates := column("date")):
        in_utc = [
            one.astimezone(UTC).replace(tzinfo=None) if isinstance(one, datetime) and one.tzinfo else one
            for one in dates
        ]
        sampled_at[:], zoned = in_utc, in_utc != dates
    labels |= {name: pl.Series(column(name)) for name in ("compartment", "degassed") if name in given}
    if "fluid" in given:
        stated = [one.fluid if "fluid" in one.__pydantic_fields_set__ else None for one in records]
        labels["fluid"] = pl.Series(stated, dtype=pl.String)
    if "design" in given:
        labels["design"] = pl.Series(column("design"), dtype=pl.String)
    if "compartment" in given:
        labels["part"] = labels["compartment"].replace("main_tank", "main")
    return LabSamples(
        gases, labels, sampled_at, Account(np.arange(1, count + 1)), Problems.of(complaints), zoned
    )


def _complaint(record: object) -> tuple[str, LabelledSample]:
    """Say what is wrong with a record, and keep its id if that is sound."""
    if not isinstance(record, dict):
        return 'A sample is an object of gases, such as {"h2": 120, ...}.', _NOTHING
    own_id = record.get("id")
    stand_in = LabelledSample(id=own_id) if type(own_id) in (str, int) else _NOTHING
    try:
        LabelledSample.model_validate_json(to_json(record), strict=True)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
        return str(invalid_field({**first, "loc": [str(name)[:40] for name in first["loc"][:1]]})), stand_in
    return "This is not a valid sample.", stand_in
