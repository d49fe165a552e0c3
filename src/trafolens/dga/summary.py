"""The parts of an answer that follow from a few small codes, and so can be worked out once and kept."""

from collections.abc import Sequence
from typing import Any

from trafolens.dga.methods import MAIN_METHODS
from trafolens.dga.sample import FAMILY_OF, FAULTS, FORMULAS, LEAST_FAULT_GASES, STATUS_GASES, Scope
from trafolens.dga.zones import CODES

# Of the three gases of triangle 2 together.
TRACES_PPM = 10
OUT_OF_SCOPE = {
    Scope.TAP_CHANGER: "Arcing is normal in a tap changer, so a main tank's limits and faults do not hold. "
    "Its method is Duval triangle 2, though some designs are normally outside its zone N.",
    Scope.BREAKER: "Arcing is normal in a circuit breaker, so a main tank's limits and faults do not hold.",
    Scope.OTHER_COMPARTMENT: "The limits and the model hold only for a transformer's main tank.",
    Scope.OTHER_FLUID: "The limits, the methods and the model hold only for mineral oil.",
}

# The faults that each verdict can stand for, where its code is not that of one.
_FAULTS_OF = {
    "DT": ("D1", "D2", "T1", "T2", "T3"),
    "D1/D2": ("D1", "D2"),
    "D": ("D1", "D2"),
    "T": ("T1", "T2", "T3"),
    "T3-H": ("T3",),
    "S": ("T1",),
    "O": ("T1",),
    "C": ("T1", "T2", "T3"),
}


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """Join words as a sentence would."""
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def formulas(gases: Sequence[str], conjunction: str = "and") -> str:
    """Name gases in a sentence."""
    return listed([FORMULAS[gas] for gas in gases], conjunction)


def agrees(verdict: str, fault: str) -> bool:
    """Tell whether a method's verdict allows this fault."""
    return fault in _FAULTS_OF.get(verdict, (verdict,))


def summarise_status(
    scope: int, gas_status: Sequence[int], measured: Sequence[int], only_traces: int
) -> dict[str, Any]:
    """Return `status`, `status_gases` and `reason`, or `error`. `measured` has a flag for each fault gas."""
    status = max(gas_status)
    deciding = [gas for gas, own in zip(STATUS_GASES, gas_status, strict=True) if own == status > 1]
    missing = [gas for gas, known in zip(STATUS_GASES, measured, strict=False) if not known]
    if len(measured) - len(missing) < LEAST_FAULT_GASES:
        message = (
            f"A diagnosis needs {LEAST_FAULT_GASES} of {formulas(STATUS_GASES[:5])}; "
            f"this sample has {sum(measured) or 'none'}."
        )
        if deciding:
            message += (
                f" The status is at least {status}, from {formulas(deciding)}: take a laboratory sample."
            )
        return {"error": message}
    reasons = []
    if scope != Scope.MAIN_TANK:
        reasons.append(OUT_OF_SCOPE[Scope(scope)])
        if scope == Scope.TAP_CHANGER and only_traces:
            reasons.append(
                f"Here its gases total under {TRACES_PPM} ppm, too little for its verdict to count."
            )
    elif missing:
        reasons.append(
            f"Without {formulas(missing)}, the fault is less certain and the status may be too low."
        )
    if status > 1 and max(gas_status[:5]) <= 1:
        reasons.append(
            "Only carbon oxides are raised, which points to the paper. "
            "The fault type rests on gases within their limits, and is weak evidence."
        )
    return {"status": status or None, "status_gases": deciding, "reason": " ".join(reasons) or None}


def summarise_fault(
    modelled: int, faulty: int, unlike_training: int, ranked_set: Sequence[int], verdicts: Sequence[int]
) -> dict[str, Any]:
    """Return `fault`, `family`, `plausible`, `unlike_training`, `standards_agree` and `methods`."""
    plausible = [FAULTS[position] for position in ranked_set if 0 <= position < len(FAULTS)]
    fault = plausible[0] if modelled and faulty else None
    codes = [CODES[verdict] for verdict in verdicts]
    given = [code for code in codes if code]
    return {
        "fault": fault,
        "family": FAMILY_OF[fault] if fault else None,
        "plausible": plausible if modelled else None,
        "unlike_training": bool(unlike_training) if modelled else None,
        "standards_agree": all(agrees(code, fault) for code in given) if fault and given else None,
        "methods": dict(zip(MAIN_METHODS, codes, strict=True)),
    }
