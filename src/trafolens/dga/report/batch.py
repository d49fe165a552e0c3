"""The results of many samples as JSON, in their order."""

from collections.abc import Iterator
from typing import Any, Literal

from trafolens.dga.model.predictor import DgaPredictor, chunks
from trafolens.dga.report.brief import brief_fields
from trafolens.dga.report.full import check_full_detail, full_results
from trafolens.dga.report.results import BatchResults
from trafolens.errors import LimitError
from trafolens.limits import BATCH_SAMPLES
from trafolens.long_json import json_pieces
from trafolens.records.account import Problems
from trafolens.records.laboratory import LabSamples
from trafolens.records.rejections import first_rows

Detail = Literal["brief", "full"]

# What comes back with each row, and the label that it is taken from.
ECHOED = {
    "id": "id",
    "site": "site",
    "sample": "sample",
    "compartment": "part",
    "date": "date",
    "excluded": "excluded",
}


def check_count(lab: LabSamples, detail: Detail = "brief") -> None:
    """Refuse more samples than one answer may hold."""
    if len(lab) > BATCH_SAMPLES:
        raise LimitError(f"A table may have {BATCH_SAMPLES:,} samples. Split it.", "file")
    if detail == "full":
        check_full_detail(len(lab))


def results_json(predictor: DgaPredictor, lab: LabSamples, detail: Detail = "brief") -> bytes:
    """Return `BatchResults`."""
    check_count(lab, detail)
    # Each piece is written as soon as it is made, since half a million results would fill gigabytes.
    pieces: Any = _pieces(predictor, lab, detail)
    skipped = first_rows(lab.account.listing(Problems()))
    warnings = first_rows(lab.account.listing(lab.warnings, with_skipped=False))
    return b"".join(json_pieces(BatchResults(pieces, skipped, warnings, list(lab.account.ignored_columns))))


def _pieces(predictor: DgaPredictor, lab: LabSamples, detail: Detail) -> Iterator[list[Any]]:
    samples, errors = lab.usable_gases(), dict(lab.errors.sentences())
    labels = {name: lab.labels[source] for name, source in ECHOED.items() if source in lab.labels}
    for rows in chunks(len(lab)):
        own = samples[rows]
        results = (
            [*map(vars, full_results(predictor, own))] if detail == "full" else brief_fields(predictor, own)
        )
        if errors:
            results = [
                {"error": errors[n]} if n in errors else one for n, one in enumerate(results, rows.start)
            ]
        for name, column in labels.items():
            for result, value in zip(results, column[rows].to_list(), strict=True):
                result[name] = value
        yield results
