"""Results as flat tables, for CSV and XLSX files."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.dga.answers import fault_keys, fault_of, rounded, status_keys, status_of
from trafolens.dga.batch import Detail
from trafolens.dga.details import full_answers
from trafolens.dga.methods import METHODS, all_verdicts
from trafolens.dga.predictor import DgaPredictor, chunks
from trafolens.dga.rows import Rows
from trafolens.dga.sample import FAULTS, STATUS_GASES
from trafolens.dga.zones import CODES

_STATUS = {"status": pl.Int8, "status_gases": pl.String, "reason": pl.String, "error": pl.String}
_FAULT = {
    **dict.fromkeys(["fault", "family", "plausible"], pl.String),
    **dict.fromkeys(["unlike_training", "standards_agree"], pl.Boolean),
}
_CODES = pl.Series(CODES, dtype=pl.Enum([code for code in CODES if code]))


def results_frame(predictor: DgaPredictor, rows: Rows, detail: Detail = "brief") -> pl.DataFrame:
    """Return a row for each input row, with every method's verdict. Full detail adds the prose."""
    samples = rows.usable()
    more = _full_columns(predictor, rows) if detail == "full" else []
    diagnoses = predictor.diagnose(samples, counted=detail != "full")
    status = _expanded(status_keys(samples, diagnoses), status_of, _STATUS)
    fault = _expanded(fault_keys(predictor, diagnoses), fault_of, _FAULT)
    verdicts = np.vstack(
        [
            all_verdicts(samples[own], diagnoses.gas_status[own], diagnoses.verdicts[own])
            for own in chunks(len(rows))
        ]
    )
    verdicts[status["error"].is_not_null().to_numpy()] = 0
    probabilities = np.where(diagnoses.modelled[:, None], rounded(diagnoses.probabilities), np.nan)
    return pl.DataFrame(
        [
            *(
                pl.Series(name, cells, pl.Boolean if name == "excluded" else pl.String)
                for name, cells in rows.labels.items()
            ),
            *status.select("status", "status_gases"),
            *fault,
            *(pl.Series(f"p_{name}", own) for name, own in zip(FAULTS, probabilities.T, strict=True)),
            *(_CODES.gather(own).alias(method) for method, own in zip(METHODS, verdicts.T, strict=True)),
            *more,
            status["reason"],
            status["error"].scatter(list(rows.errors), list(rows.errors.values())),
        ]
    ).with_columns(model=pl.lit(_model_text(predictor)))


def units_frame(predictor: DgaPredictor, report: Mapping[str, Any]) -> pl.DataFrame:
    """Return a row for each unit of a `HistoryReport`, then one for each rejected row."""
    schema: dict[str, Any] = {
        **dict.fromkeys(["id", "compartment", "sampled_at"], pl.String),
        **{
            "samples": pl.Int64,
            "status": pl.Int8,
            "status_gases": pl.String,
            "needs_confirmation": pl.Boolean,
        },
        **_FAULT,
        **dict.fromkeys(["new_gas_fault", "next_sample_on", "summary"], pl.String),
        **{f"{gas}_{part}": pl.Float64 for gas in STATUS_GASES for part in ("ppm", "rate_ppm_per_year")},
        "error": pl.String,
    }
    records = [
        (unit["diagnosis"] or {})
        | unit
        | {"new_gas_fault": (unit["new_gas"] or {}).get("fault")}
        | {f"{gas}_{part}": value for gas, trend in unit["trends"].items() for part, value in trend.items()}
        for unit in report["units"]
    ]
    records += [
        {"id": row["id"], "error": f"Row {row['row']}: {row['reason']}"} for row in report["rejected"]
    ]
    return _frame(records, schema).with_columns(model=pl.lit(_model_text(predictor)))


def _model_text(predictor: DgaPredictor) -> str:
    return f"{predictor.model.name} {predictor.model.version}"


def _expanded(
    keys: NDArray[np.void], cells_of: Callable[[bytes], Mapping[str, Any]], schema: Mapping[str, Any]
) -> pl.DataFrame:
    """Work out the cells once for each distinct key."""
    distinct: dict[bytes, int] = {}
    positions = np.array([distinct.setdefault(key, len(distinct)) for key in keys.tolist()], dtype=np.uint32)
    return _frame([cells_of(key) for key in distinct], schema).select(pl.all().gather(positions))


def _frame(records: Sequence[Mapping[str, Any]], schema: Mapping[str, Any]) -> pl.DataFrame:
    def cell(value: object) -> object:
        return (" ".join(value) or None) if isinstance(value, list) else value

    return pl.DataFrame({name: [cell(record.get(name)) for record in records] for name in schema}, schema)


def _full_columns(predictor: DgaPredictor, rows: Rows) -> list[pl.Series]:
    records = [
        {name: answer.get(name) for name in ("resample_days", "summary")}
        | (doubt := answer.get("uncertainty") or {})
        | doubt.get("measurement", {})
        for answer in full_answers(predictor, rows.usable())
    ]
    schema = {"disagreement": pl.Float64, "same_fault_share": pl.Float64, "resample_days": pl.Int64}
    return _frame(records, schema | {"summary": pl.String}).get_columns()
