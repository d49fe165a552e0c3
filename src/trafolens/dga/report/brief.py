"""From arrays of diagnoses to each sample's default answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from trafolens.dga.model.predictor import DgaPredictor, Diagnoses
from trafolens.dga.report.memo import RowMemo
from trafolens.dga.report.results import Diagnosis, Undiagnosed
from trafolens.dga.report.words import OUT_OF_SCOPE, formulas
from trafolens.dga.standards.faults import FAMILY_OF, FAULTS, Family, Fault, agrees
from trafolens.dga.standards.fluids import NORMS
from trafolens.dga.standards.ieee import STATUSES, Status
from trafolens.dga.standards.methods import GASES_OF, MAIN_METHODS, Method
from trafolens.dga.standards.zones import CODES, MEANINGS
from trafolens.records.gases import (
    FAULT_GASES,
    GAS_BITS,
    LEAST_FAULT_GASES,
    STATUS_GASES,
    Samples,
    Scope,
    StatusGas,
)

# Of the three gases of triangle 2 together.
_TRACES_PPM = 10
_TRIANGLE_GASES = GASES_OF["duval_triangle_1"]
_OF_TRIANGLE = np.array([gas in _TRIANGLE_GASES for gas in FAULT_GASES], dtype=np.float64)


@dataclass(frozen=True, slots=True)
class Standing:
    """What a sample's levels show, or the `error` of too few gases."""

    status: Status | None
    status_gases: list[StatusGas]
    reason: str | None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class FaultType:
    """What the model and the main methods make of a sample."""

    fault: Fault | None
    family: Family | None
    plausible: list[Fault] | None
    unlike_training: bool | None
    standards_agree: bool | None
    methods: dict[Method, str | None]


def rounded(probabilities: NDArray[np.floating[Any]], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Round to the four decimals that every output shows."""
    return np.asarray(np.divide(np.rint(probabilities * 10_000), 10_000, dtype=dtype))


def _standing(
    scope: int, gas_status: Sequence[int], measured: int, only_traces: bool, finding: int
) -> Standing:
    status = max(gas_status)
    deciding = [gas for gas, own in zip(STATUS_GASES, gas_status, strict=True) if own == status > 1]
    raised = [gas for gas, own in zip(FAULT_GASES, gas_status, strict=False) if own > 1]
    missing = [gas for gas, bit in zip(FAULT_GASES, GAS_BITS, strict=True) if not measured & bit]
    if measured.bit_count() < LEAST_FAULT_GASES:
        message = (
            f"A diagnosis needs {LEAST_FAULT_GASES} of {formulas(FAULT_GASES)}; "
            f"this sample has {measured.bit_count() or 'none'}."
        )
        if deciding:
            message += (
                f" The status is at least {status}, from {formulas(deciding)}: take a laboratory sample."
            )
        return Standing(None, [], None, message)
    reasons = []
    if scope in NORMS and raised and CODES[finding] not in FAULTS:
        reasons.append(_why_no_fault(CODES[finding], raised))
    if status and missing:
        reasons.append(
            f"Without {formulas(missing)}, the fault is less certain and the status may be too low."
        )
    if status > 1 and not raised:
        reasons.append("Only carbon oxides are raised, which points to the paper.")
        if scope == Scope.MAIN_TANK:
            reasons.append("The fault type rests on gases within their limits, and is weak evidence.")
    if scope != Scope.MAIN_TANK:
        reasons.append(OUT_OF_SCOPE[Scope(scope)])
    if scope == Scope.TAP_CHANGER and only_traces:
        reasons.append(f"Here its gases total under {_TRACES_PPM} ppm, too little for its verdict to count.")
    return Standing(STATUSES[status], deciding, " ".join(reasons) or None)


def _why_no_fault(finding: str | None, raised: Sequence[StatusGas]) -> str:
    if finding == "S":
        return (
            "Ethane with so little else is likely stray gassing, which natural esters show without a fault."
        )
    if finding:
        return f"The Duval triangle points to {MEANINGS[finding]}."
    if set(raised).intersection(_TRIANGLE_GASES):
        return f"No fault is named: the Duval triangle needs {formulas(_TRIANGLE_GASES)}."
    unseen = f"No fault is named: the Duval triangle does not see {formulas(raised, 'or')}."
    return unseen + " Hydrogen may come from partial discharges, or from stray gassing." * ("h2" in raised)


def _fault_type(
    modelled: bool,
    raised: bool,
    unlike_training: bool,
    ranked_set: Sequence[int],
    verdicts: Sequence[int],
    finding: int,
) -> FaultType:
    codes = [CODES[verdict] for verdict in verdicts]
    methods = dict(zip(MAIN_METHODS, codes, strict=True))
    if not modelled:
        fault = next((one for one in FAULTS if one == CODES[finding]), None)
        return FaultType(fault, FAMILY_OF[fault] if fault else None, None, None, None, methods)
    plausible = [FAULTS[position] for position in ranked_set if position >= 0]
    fault, given = plausible[0] if raised else None, [code for code in codes if code]
    return FaultType(
        fault=fault,
        family=FAMILY_OF[fault] if fault else None,
        plausible=plausible,
        unlike_training=unlike_training,
        standards_agree=all(agrees(code, fault) for code in given) if fault and given else None,
        methods=methods,
    )


STANDINGS, FAULT_TYPES = RowMemo(_standing), RowMemo(_fault_type)


def of_standings(samples: Samples, diagnoses: Diagnoses) -> dict[str, NDArray[Any]]:
    """Return the arguments of `STANDINGS`."""
    return {
        "scope": samples.scope,
        "gas_status": diagnoses.gas_status,
        "measured": diagnoses.measured,
        "only_traces": np.fmax(samples.fault_gases_ppm, 0).dot(_OF_TRIANGLE) < _TRACES_PPM,
        "finding": diagnoses.finding,
    }


def of_fault_types(predictor: DgaPredictor, diagnoses: Diagnoses) -> dict[str, NDArray[Any]]:
    """Return the arguments of `FAULT_TYPES`."""
    return {
        "modelled": diagnoses.modelled,
        "raised": diagnoses.status > 1,
        "unlike_training": diagnoses.unlike_training,
        "ranked_set": predictor.ensemble.ranked_sets(diagnoses.probabilities, diagnoses.measured),
        "verdicts": diagnoses.verdicts,
        "finding": diagnoses.finding,
    }


def brief_results(
    predictor: DgaPredictor, samples: Samples, diagnoses: Diagnoses | None = None
) -> list[Diagnosis | Undiagnosed]:
    """Return each sample's result. Samples that are alike share their lists, so change none."""
    return [
        Undiagnosed(**fields) if "error" in fields else Diagnosis(**fields)
        for fields in brief_fields(predictor, samples, diagnoses)
    ]


def brief_fields(
    predictor: DgaPredictor, samples: Samples, diagnoses: Diagnoses | None = None
) -> list[dict[str, Any]]:
    """Return the fields of each result, which is all that a caller needs to write them as JSON."""
    diagnoses, model = diagnoses or predictor.diagnose(samples), predictor.model
    return [
        {"error": standing.error}
        if standing.error
        else {
            "status": standing.status,
            "status_gases": standing.status_gases,
            "reason": standing.reason,
            "fault": found.fault,
            "family": found.family,
            "plausible": found.plausible,
            "unlike_training": found.unlike_training,
            "standards_agree": found.standards_agree,
            "methods": found.methods,
            "probabilities": {"PD": pd, "D1": d1, "D2": d2, "T1": t1, "T2": t2, "T3": t3}
            if found.plausible
            else None,
            "model": model,
        }
        for standing, found, pd, d1, d2, t1, t2, t3 in zip(
            STANDINGS(**of_standings(samples, diagnoses)),
            FAULT_TYPES(**of_fault_types(predictor, diagnoses)),
            *rounded(diagnoses.probabilities).T.tolist(),
            strict=True,
        )
    ]
