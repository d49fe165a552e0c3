"""The JSON results of many rows, in their order."""

from typing import Literal

import orjson
from pydantic import Field

from trafolens.dga.answers import answers_json
from trafolens.dga.details import full_answers
from trafolens.dga.diagnosis import Diagnosis, FullDiagnosis
from trafolens.dga.predictor import DgaPredictor
from trafolens.dga.rows import Rows
from trafolens.schema import Schema

Detail = Literal["brief", "full"]


class Labels(Schema):
    """What identifies a row. Each is there if the input has it."""

    id: str | None = None
    site: str | None = None
    sample: str | None = None
    compartment: str | None = None
    date: str | None = Field(default=None, description="In ISO 8601, or as written if it cannot be read.")
    excluded: bool | None = Field(default=None, description="The laboratory marked it as not to be used.")


class Result(Diagnosis, Labels):
    """A row's diagnosis."""


class FullResult(FullDiagnosis, Labels):
    """A row's diagnosis with `detail=full`."""


class RowError(Labels):
    """Why a row could not be used."""

    error: str


class BatchResults(Schema):
    """A result for each row, in input order. Each row is judged by its own levels alone."""

    results: list[Result | FullResult | RowError]


def results_json(predictor: DgaPredictor, rows: Rows, detail: Detail = "brief") -> bytes:
    """Return `BatchResults`."""
    samples = rows.usable()
    if detail == "full":
        results = [*map(orjson.dumps, full_answers(predictor, samples))]
    else:
        results = answers_json(predictor, samples, predictor.diagnose(samples))
    for row, error in rows.errors.items():
        results[row] = orjson.dumps({"error": error})
    if names := list(rows.labels):
        for row, values in enumerate(zip(*rows.labels.values(), strict=True)):
            results[row] = b"%b,%b" % (
                orjson.dumps(dict(zip(names, values, strict=True)))[:-1],
                results[row][1:],
            )
    return b'{"results":[%b]}' % b",".join(results)
