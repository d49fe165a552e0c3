"""The full answer: every method with its reasons, each gas beside its limits, and where the doubt lies."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafolens.dga.answers import answers, rounded, row_keys
from trafolens.dga.history import days_to_next_sample
from trafolens.dga.ieee import level_limits_ppm, level_status
from trafolens.dga.limits import FULL_DETAIL_SAMPLES
from trafolens.dga.measurement import DRAWS, RELATIVE_ERROR, remeasured
from trafolens.dga.methods import GASES_OF, METHODS, NEED_RAISED_GAS, all_verdicts, preconditions, scope_of
from trafolens.dga.predictor import DgaPredictor, chunks
from trafolens.dga.prose import describe
from trafolens.dga.sample import FAMILY_OF, FAULT_GASES, FAULTS, STATUS_GASES, Sample, Samples, Scope
from trafolens.dga.summary import formulas
from trafolens.dga.zones import CODES, MEANINGS
from trafolens.errors import InputError, LimitError

_CHUNK_ROWS = 256
_FAMILIES = tuple(dict.fromkeys(FAMILY_OF.values()))
_IN_FAMILY = np.array([[FAMILY_OF[fault] == family for family in _FAMILIES] for fault in FAULTS])
# The draws that bound the middle 90 %.
_LOW_AND_HIGH = [DRAWS // 20, DRAWS - 1 - DRAWS // 20]
_UNMET = {
    "duval_triangle_4": "It refines only PD, T1 and T2 of triangle 1.",
    "duval_triangle_5": "It refines only T2 and T3 of triangle 1.",
    "doernenburg": "It needs H2, CH4, C2H4 or C2H2 over twice its limit L1, and a second gas over L1.",
    "co2_co": "Neither CO nor CO2 is raised.",
    "c2h2_h2": "C2H2 is not raised.",
}
_NO_ZONE = {
    "duval_triangle_4": "The point lies in the zone that the method leaves undetermined.",
    "duval_triangle_5": "The point lies in the zone that the method leaves undetermined.",
    "key_gas": "No key gas is both raised and the largest combustible gas.",
}


def single_answer(predictor: DgaPredictor, sample: Sample, *, full: bool) -> dict[str, Any]:
    """Return one `Diagnosis` or `FullDiagnosis`, or refuse a sample with too few gases."""
    samples = Samples.of([sample])
    (answer,) = (
        full_answers(predictor, samples) if full else answers(predictor, samples, predictor.diagnose(samples))
    )
    if "error" in answer:
        raise InputError(answer["error"], next(gas for gas in FAULT_GASES if getattr(sample, gas) is None))
    return answer


def full_answers(predictor: DgaPredictor, samples: Samples) -> Iterator[dict[str, Any]]:
    """Give a `FullDiagnosis` for each sample, or `{error}` for one with too few gases."""
    if len(samples) > FULL_DETAIL_SAMPLES:
        raise LimitError(f"Full detail is for up to {FULL_DETAIL_SAMPLES:,} samples. Split them.", "detail")
    for rows in chunks(len(samples), _CHUNK_ROWS):
        own = samples[rows]
        diagnoses = predictor.diagnose(own)
        verdicts = all_verdicts(own, diagnoses.gas_status, diagnoses.verdicts)
        modelled = diagnoses.modelled
        doubts = iter(_uncertainties(predictor, own[modelled], diagnoses.probabilities[modelled]))
        first_sample_days = days_to_next_sample(diagnoses.status, diagnoses.gas_status, diagnoses.status > 1)
        for answer, key, readings, families, days in zip(
            answers(predictor, own, diagnoses),
            _method_keys(own, diagnoses.gas_status, verdicts).tolist(),
            gas_readings(own, diagnoses.gas_status),
            rounded(diagnoses.probabilities @ _IN_FAMILY).tolist(),
            first_sample_days.tolist(),
            strict=True,
        ):
            if "error" not in answer:
                judged = answer["probabilities"] is not None
                codes, notes = _methods(key)
                answer |= {
                    "methods": dict(zip(METHODS, codes, strict=True)),
                    "method_notes": dict(zip(METHODS, notes, strict=True)),
                    "gases": readings,
                    "family_probabilities": dict(zip(_FAMILIES, families, strict=True)) if judged else None,
                    "uncertainty": next(doubts) if judged else None,
                    "resample_days": days or None,
                }
                answer["summary"] = describe(answer)
            yield answer


def gas_readings(samples: Samples, gas_status: NDArray[np.int8]) -> list[dict[str, dict[str, Any]]]:
    """Return for each sample a `GasLevel` by gas, for those that have a status."""
    columns: list[NDArray[Any]] = [samples.gases_ppm[:, :7], gas_status, *level_limits_ppm(samples)]
    return [
        {
            gas: {"ppm": ppm, "status": status, "status_2_above_ppm": low, "status_3_above_ppm": high}
            for gas, ppm, status, low, high in zip(STATUS_GASES, *row, strict=True)
            if status
        }
        for row in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _method_keys(
    samples: Samples, gas_status: NDArray[np.int8], verdicts: NDArray[np.int8]
) -> NDArray[np.void]:
    gases_ppm = samples.gases_ppm[:, :7]
    met = preconditions(np.fmax(gases_ppm, 0), gas_status, verdicts[:, 0])
    return row_keys(
        samples.scope[:, None],
        gas_status.max(axis=1, keepdims=True) > 1,
        (gases_ppm >= 0).astype(np.int8) + (gases_ppm > 0),
        verdicts,
        np.column_stack([met.get(method, np.ones(len(samples))) for method in METHODS]),
    )


@lru_cache(maxsize=4096)
def _methods(key: bytes) -> tuple[tuple[str | None, ...], tuple[str, ...]]:
    """Return each method's code, and its meaning or the reason why it has none."""
    scope, raised = key[:2]
    presence: dict[str, int] = dict(zip(STATUS_GASES, key[2:9], strict=True))
    codes, notes = tuple(CODES[verdict] for verdict in key[9 : 9 + len(METHODS)]), []
    for method, code, met in zip(METHODS, codes, key[9 + len(METHODS) :], strict=True):
        missing = [gas for gas in GASES_OF[method] if not presence[gas]]
        zero = [gas for gas in GASES_OF[method] if presence[gas] == 1]
        if code:
            note = f"{MEANINGS[code][0].upper()}{MEANINGS[code][1:]}."
        elif scope != scope_of(method):
            place = "a tap changer" if scope_of(method) == Scope.TAP_CHANGER else "a main tank"
            note = f"It is for the mineral oil of {place}."
        elif missing:
            note = f"It needs {formulas(missing)}."
        elif method in NEED_RAISED_GAS and not raised:
            note = "Every gas is within its limits, where ratios say nothing."
        elif not met:
            note = _UNMET[method]
        elif len(zero) == len(GASES_OF[method]):
            note = "None of its gases was detected."
        elif method in _NO_ZONE:
            note = _NO_ZONE[method]
        else:
            undetected = f", with {formulas(zero)} not detected" if len(zero) > 1 else ""
            note = f"The ratios match no row of its table{undetected}."
        notes.append(note)
    return codes, tuple(notes)


def _uncertainties(
    predictor: DgaPredictor, samples: Samples, blend: NDArray[np.float32]
) -> list[dict[str, Any]]:
    """Return an `Uncertainty` for each sample. The model must hold for all of them."""
    count = len(samples)
    if not count:
        return []
    opinions = predictor.ensemble.opinions(samples.gases_ppm[:, :5])
    stacked = np.stack(list(opinions.values()), axis=1)
    voting = stacked.sum(axis=2) > 0
    gaps = (
        np.abs(stacked[:, :, None] - stacked[:, None]).sum(axis=3)
        / 2
        * (voting[:, :, None] & voting[:, None])
    )
    voters = voting.sum(axis=1)
    disagreement = gaps.sum(axis=(1, 2)) / (voters * (voters - 1))

    again = samples[np.arange(count).repeat(DRAWS)]
    again.gases_ppm[:, :7] = remeasured(samples.gases_ppm[:, :7]).reshape(-1, 7)
    statuses = np.sort(level_status(again).max(axis=1).reshape(count, DRAWS))[:, _LOW_AND_HIGH]
    probabilities = predictor.ensemble.probabilities(again.gases_ppm[:, :5]).reshape(count, DRAWS, -1)
    best = blend.argmax(axis=1)
    same = (probabilities.argmax(axis=2) == best[:, None]).mean(axis=1)
    ranges = np.sort(probabilities[np.arange(count), :, best])[:, _LOW_AND_HIGH]
    return [
        {
            "members": {
                member: dict(zip(FAULTS, own, strict=True)) if any(own) else None
                for member, own in zip(opinions, members, strict=True)
            },
            "disagreement": gap,
            "measurement": {
                "relative_error": RELATIVE_ERROR,
                "same_fault_share": share,
                "probability_range": probability_range,
                "status_range": status_range,
            },
            "missing_gases": [gas for gas, absent in zip(FAULT_GASES, missing, strict=True) if absent],
        }
        for members, gap, share, probability_range, status_range, missing in zip(
            *(rounded(values).tolist() for values in (stacked, disagreement, same, ranges)),
            statuses.tolist(),
            np.isnan(samples.gases_ppm[:, :5]).tolist(),
            strict=True,
        )
    ]
