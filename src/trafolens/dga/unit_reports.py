"""Which units need attention, why, and when to sample them again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafolens.dga.answers import answers
from trafolens.dga.details import gas_readings
from trafolens.dga.history import History, assess_history
from trafolens.dga.ieee import level_limits_ppm
from trafolens.dga.limits import HISTORY_UNITS
from trafolens.dga.predictor import DgaPredictor
from trafolens.dga.prose import describe, describe_fault, describe_status, figure, level_cause
from trafolens.dga.rows import Rows, written
from trafolens.dga.sample import FAULT_GASES, FORMULAS, STATUS_GASES, Samples
from trafolens.dga.trends import NewGas
from trafolens.dga.units import sort_into_units
from trafolens.errors import LimitError

# Less than this is within the error of a difference between two readings.
_LEAST_FORMED_PPM, _LEAST_FORMED_SHARE = 10, 0.1


def history_report(predictor: DgaPredictor, rows: Rows) -> dict[str, Any]:
    """Return a `HistoryReport`."""
    units = sort_into_units(rows)
    if len(units.names) > HISTORY_UNITS:
        raise LimitError(f"A report is for up to {HISTORY_UNITS:,} units. Split them.", "samples")
    samples, sampled_at = rows.samples[units.rows], rows.sampled_at[units.rows]
    history = assess_history(samples, sampled_at, units.unit, rows.degassed[units.rows])
    latest, dates = history.latest, written(sampled_at, rows.zoned)
    current, gas_status = samples[latest], history.gas_status[latest]
    timeline = _timeline(history, dates)
    bounds = units.unit.searchsorted(np.arange(len(latest) + 1)).tolist()

    reports = []
    for unit, (row, answer, new_gas, trends, next_on) in enumerate(
        zip(
            latest.tolist(),
            answers(predictor, current, predictor.diagnose(current, gas_status)),
            _new_gas(predictor, current, history, dates),
            _trends(current, history),
            written(history.next_sample_at[latest]),
            strict=True,
        )
    ):
        status, thin = timeline[row]["status"], "error" in answer
        report = {
            "id": units.names[unit][0],
            "compartment": units.names[unit][1],
            "samples": bounds[unit + 1] - bounds[unit],
            "sampled_at": dates[row],
            "status": None if thin and status == 1 else status,
            "status_gases": [gas for gas, trend in trends.items() if trend["status"] == status > 1],
            "needs_confirmation": bool(history.needs_confirmation[row]),
            "next_sample_on": next_on,
            "diagnosis": None if thin else answer,
            "new_gas": new_gas,
            "trends": trends,
            "timeline": timeline[bounds[unit] : bounds[unit + 1]],
        }
        reports.append(report | {"summary": _summary(report, answer, history, row)})

    ids = rows.labels.get("id") or [None] * len(rows)
    return {
        "units": [reports[unit] for unit in _worst_first(current, history).tolist()],
        "rejected": [
            {"row": rows.numbers[row], "id": ids[row], "reason": why} for row, why in units.rejected.items()
        ],
        "model": vars(predictor.model),
    }


def _worst_first(current: Samples, history: History) -> NDArray[np.intp]:
    """Rank by status, then by how far a fault gas is over its limit. No status goes before status 1."""
    excess = np.fmax(current.gases_ppm[:, :5] / level_limits_ppm(current)[1, :, :5], 0).max(axis=1)
    status = history.status[history.latest]
    return np.asarray(np.lexsort((-excess * (status > 0), -np.where(status > 0, status, 1.5))))


def _timeline(history: History, dates: list[str | None]) -> list[dict[str, Any]]:
    timeline: list[dict[str, Any]] = [
        {"date": date, "status": status or None, "degassed": degassed, "outliers": []}
        for date, status, degassed in zip(
            dates, history.status.tolist(), history.degassed.tolist(), strict=True
        )
    ]
    for row, gas in np.argwhere(history.outlier).tolist():
        timeline[row]["outliers"].append(STATUS_GASES[gas])
    return timeline


def _trends(current: Samples, history: History) -> list[dict[str, dict[str, Any]]]:
    latest = history.latest
    rates = history.rate_ppm_per_year[latest]
    columns = {
        "rise_ppm": history.rise_ppm[latest],
        "rise_limit_ppm": history.rise_limit_ppm[latest],
        "rate_ppm_per_year": rates,
        "rate_limit_ppm_per_year": np.where(np.isnan(rates), np.nan, history.rate_limit_ppm_per_year[latest]),
    }
    trends = gas_readings(current, history.gas_status[latest])
    for name, values in columns.items():
        for readings, own in zip(trends, _plain(values), strict=True):
            for gas, reading in readings.items():
                reading[name] = own[STATUS_GASES.index(gas)]
    return trends


def _plain(values: NDArray[np.float64]) -> list[list[float | None]]:
    cells = (values.round(3) + 0.0).astype(object)
    cells[np.isnan(values)] = None
    return list(cells.tolist())


def _new_gas(
    predictor: DgaPredictor, current: Samples, history: History, dates: list[str | None]
) -> list[dict[str, Any] | None]:
    latest = history.latest
    formed_ppm = history.formed_ppm[latest]
    rising = (history.rise_exceeded | history.rate_exceeded)[latest, :5].any(axis=1)
    total_ppm = np.nansum(formed_ppm[:, :5], axis=1)
    least_ppm = np.maximum(
        _LEAST_FORMED_PPM, _LEAST_FORMED_SHARE * np.nansum(current.gases_ppm[:, :5], axis=1)
    )
    chosen = np.flatnonzero(rising & (total_ppm >= least_ppm))
    formed = Samples.from_columns(len(chosen), dict(zip(FAULT_GASES, formed_ppm[chosen].T, strict=False)))
    diagnoses = predictor.diagnose(formed, history.gas_status[latest[chosen]], counted=False)
    results: list[dict[str, Any] | None] = [None] * len(latest)
    for unit, answer, amounts in zip(
        chosen.tolist(), answers(predictor, formed, diagnoses), _plain(formed_ppm[chosen]), strict=True
    ):
        if "error" not in answer:
            answer["since"] = dates[history.since[latest[unit]]]
            answer["formed_ppm"] = {
                gas: ppm for gas, ppm in zip(STATUS_GASES, amounts, strict=True) if ppm is not None
            }
            results[unit] = {name: answer[name] for name in NewGas.model_fields}
    return results


def _summary(report: dict[str, Any], answer: dict[str, Any], history: History, row: int) -> str:
    status, new_gas = report["status"], report["new_gas"]
    if status is None:
        return describe(answer)
    causes = [_cause(gas, report["trends"][gas], history, row) for gas in report["status_gases"]]
    sentences = [describe_status(status, causes)]
    if "error" in answer:
        sentences.append("Too few gases were measured to name a fault: take a laboratory sample.")
    else:
        sentences += [describe_fault(answer), answer["reason"]]
    if new_gas and new_gas["fault"] != answer.get("fault"):
        sentences.append(
            describe_fault(new_gas, f"The gas formed since {new_gas['since']} points instead to")
        )
    elif new_gas:
        sentences.append(f"The gas formed since {new_gas['since']} points the same way.")
    if history.degassed[row]:
        sentences.append(
            "A new baseline starts here, as after degassing: lower levels do not show that a fault is gone."
        )
    unconfirmed = "One sample alone shows this status: confirm it with another"
    sentences.append(
        f"{unconfirmed if report['needs_confirmation'] else 'Sample again'} by {report['next_sample_on']}."
    )
    return " ".join(filter(None, sentences))


def _cause(gas: str, trend: dict[str, Any], history: History, row: int) -> str:
    status = trend["status"]
    if history.level_status[row, STATUS_GASES.index(gas)] == status:
        return level_cause(gas, trend, status)
    if status == 3:
        change = f"is rising by {figure(trend['rate_ppm_per_year'])} ppm a year"
        limit = trend["rate_limit_ppm_per_year"]
    else:
        change, limit = f"rose by {figure(trend['rise_ppm'])} ppm", trend["rise_limit_ppm"]
    return f"{FORMULAS[gas]} {change}, {f'limit {figure(limit)}' if limit else 'where any rise counts'}"
