"""The rows of one request, whether they came as JSON or as a laboratory's table."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError, field_validator
from pydantic_core import to_json

from trafolens.dga.limits import BATCH_SAMPLES
from trafolens.dga.sample import Sample, Samples
from trafolens.errors import InputError, invalid_field
from trafolens.schema import Schema, parse_json

_YEARS = range(1900, 2201)
_Instant = date | datetime
_Id = str | int


class LabelledSample(Sample):
    """A sample with what identifies it."""

    id: _Id | None = Field(default=None, description="The equipment. It comes back, as text.")
    date: _Instant | None = Field(default=None, description="When it was sampled, in ISO 8601.")
    degassed: bool = Field(default=False, description="The oil was treated since the sample before.")

    @field_validator("date")
    @classmethod
    def _plausible(cls, value: _Instant | None) -> _Instant | None:
        if value is not None and value.year not in _YEARS:
            raise ValueError(f"Give a date of the years {_YEARS[0]} to {_YEARS[-1]}.")
        return value


class Batch(Schema):
    """Many samples. One that is not valid gets its own error, and the rest go on."""

    samples: list[Annotated[LabelledSample | Any, Field(union_mode="left_to_right")]] = Field(
        max_length=BATCH_SAMPLES
    )


@dataclass(frozen=True)
class Rows:
    """Samples in the user's order.

    Attributes:
        errors: Rows that cannot be used, by index, with the reason.
        labels: Columns that go back with the results, such as `id` and `date`.
        places: Which of a unit's compartments each row is from.
        sampled_at: In UTC; NaT where `date_problems` has the reason or no date was given.
        zoned: Whether any time came with its offset from UTC.
        history_obstacle: Why these rows, though they can be diagnosed, cannot be put in order by unit.
        numbers: Each row's number in its spreadsheet, or its place in the list from 1.
    """

    samples: Samples
    errors: dict[int, str]
    labels: dict[str, list[Any]]
    places: Sequence[str]
    sampled_at: NDArray[np.datetime64]
    zoned: bool
    date_problems: dict[int, str]
    degassed: NDArray[np.bool_]
    excluded: NDArray[np.bool_]
    history_obstacle: InputError | None
    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.samples)

    def usable(self) -> Samples:
        """Return the samples, with no gases in the rows that have an error."""
        if not self.errors:
            return self.samples
        gases_ppm = self.samples.gases_ppm.copy()
        gases_ppm[list(self.errors)] = np.nan
        return Samples(gases_ppm, self.samples.age_years, self.samples.scope)


def written(instants: NDArray[np.datetime64], zoned: bool = False) -> list[str | None]:
    """Write instants in ISO 8601, as dates alone if all are at midnight."""
    distinct, positions = np.unique(instants.astype("datetime64[s]"), return_inverse=True)
    days = distinct.astype("datetime64[D]")
    at_midnight = ((distinct == days) | np.isnat(distinct)).all()
    texts = np.datetime_as_string(
        days if at_midnight else distinct, timezone="UTC" if zoned else "naive"
    ).astype(object)
    texts[np.isnat(distinct)] = None
    return list(texts[positions])


_NOTHING = LabelledSample()


def rows_from_json(document: bytes) -> Rows:
    """Read `{samples: [...]}`."""
    records, errors = parse_json(Batch, document).samples, {}
    for row in [row for row, record in enumerate(records) if type(record) is not LabelledSample]:
        errors[row], records[row] = _complaint(records[row])
    count = len(records)
    labels: dict[str, list[Any]] = {}
    ids, dates = [record.id for record in records], [record.date for record in records]
    if ids.count(None) < count:
        labels["id"] = [None if one is None else str(one) for one in ids]
    sampled_at = np.full(count, "NaT", dtype="datetime64[s]")
    zoned = False
    if any(dates):
        in_utc = [
            one.astimezone(UTC).replace(tzinfo=None) if isinstance(one, datetime) and one.tzinfo else one
            for one in dates
        ]
        sampled_at[:], zoned = in_utc, in_utc != dates
        labels["date"] = written(sampled_at, zoned)
    return Rows(
        samples=Samples.of(records),
        errors=errors,
        labels=labels,
        places=["main" if record.compartment == "main_tank" else record.compartment for record in records],
        sampled_at=sampled_at,
        zoned=zoned,
        date_problems={},
        degassed=np.array([record.degassed for record in records], dtype=np.bool_),
        excluded=np.zeros(count, dtype=np.bool_),
        history_obstacle=None,
        numbers=range(1, count + 1),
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
        return str(invalid_field({**first, "loc": first["loc"][:1]})), stand_in
    return "This is not a valid sample.", stand_in
