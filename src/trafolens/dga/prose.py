"""An answer in a few sentences, for a report."""

from collections.abc import Mapping
from typing import Any

from trafolens.dga.methods import MAIN_METHODS, TITLES
from trafolens.dga.sample import FORMULAS
from trafolens.dga.summary import agrees, formulas, listed
from trafolens.dga.zones import MEANINGS

Answer = Mapping[str, Any]

_STANDARD = "IEEE C57.104-2019"
_SHAKY_FAULT_SHARE = 0.8


def describe(answer: Answer) -> str:
    """Word a default or a full answer. The full one also gives readings, limits and measurement error."""
    if "error" in answer:
        return str(answer["error"])
    if answer["status"] is None:
        return " ".join(filter(None, [_triangle_2(answer), answer["reason"]]))
    parts = [
        describe_status(answer["status"], _level_causes(answer)),
        describe_fault(answer),
        *(_findings(answer["methods"]) if answer["fault"] else []),
        answer["reason"],
    ]
    return " ".join(filter(None, parts))


def describe_status(status: int, causes: list[str]) -> str:
    """Word a status and the clauses that lead to it."""
    if status == 1:
        return f"Status 1 of {_STANDARD}: every measured gas is within its limits, so no fault is named."
    return f"Status {status} of {_STANDARD}: {'; '.join(causes)}."


def level_cause(gas: str, reading: Answer, status: int) -> str:
    """Word a level that is over the limit of this status."""
    limit_ppm = reading["status_3_above_ppm" if status == 3 else "status_2_above_ppm"]
    return f"{FORMULAS[gas]} is {figure(reading['ppm'])} ppm, limit {figure(limit_ppm)}"


def figure(value: float) -> str:
    """Write a reading without an exponent, and without rounding it down to its limit."""
    return f"{value:.2f}".rstrip("0").rstrip(".")


def percent(probability: float) -> str:
    """Write a probability. The labels behind it are too noisy to tell 93 % from 99 %."""
    return "over 90 %" if probability > 0.905 else f"{100 * probability:.0f} %"


def describe_fault(answer: Answer, lead: str = "The likeliest fault is") -> str:
    """Word the fault, its alternatives, and each reason for doubt."""
    fault = answer["fault"]
    if fault is None:
        return ""
    sentence = f"{lead} {fault}, {MEANINGS[fault]} ({percent(answer['probabilities'][fault])})"
    if others := answer["plausible"][1:]:
        sentence += f", but {listed(others)} {'is' if len(others) == 1 else 'are'} also plausible"
    sentences = [f"{sentence}.", _standards(answer["methods"], fault)]
    if answer["methods"]["duval_pentagon_1"] == "S":
        sentences.append(
            "The pentagon's zone S may mean stray gassing of the oil, which the model cannot name."
        )
    if answer["unlike_training"]:
        sentences.append("These gases are unlike the model's training cases, so do not rely on that figure.")
    measurement = (answer.get("uncertainty") or {}).get("measurement")
    if measurement and measurement["same_fault_share"] < _SHAKY_FAULT_SHARE:
        sentences.append("Ordinary measurement error could change the fault named.")
    return " ".join(sentences)


def _level_causes(answer: Answer) -> list[str]:
    gases = answer["status_gases"]
    if "gases" not in answer:
        return [f"{formulas(gases)} {'is over its limit' if len(gases) == 1 else 'are over their limits'}"]
    return [level_cause(gas, answer["gases"][gas], answer["status"]) for gas in gases]


def _findings(verdicts: Answer) -> list[str]:
    """Word what only the further methods can see."""
    paper = [TITLES[method] for method, code in verdicts.items() if code in ("C", "paper")]
    findings = [f"Paper may be involved, by {listed(paper)}."] if paper else []
    if verdicts.get("c2h2_h2") == "OLTC":
        findings.append("C2H2/H2 is over 3, so the gas may come from the tap changer.")
    return findings


def _standards(verdicts: Answer, fault: str) -> str:
    given = {TITLES[method]: verdicts[method] for method in MAIN_METHODS if verdicts[method]}
    backing = [title for title, code in given.items() if agrees(code, fault)]
    others = dict.fromkeys(code for code in given.values() if not agrees(code, fault))
    against = [
        _say([title for title in given if given[title] == code], "give") + f" {code}" for code in others
    ]
    clauses = [_say(backing, "agree")] if backing else []
    if against:
        clauses.append(", ".join(against))
    if against and not backing:
        return f"No standard method agrees: {clauses[0]}."
    return f"{', while '.join(clauses) or 'No standard method gives a verdict'}."


def _say(subjects: list[str], verb: str) -> str:
    return f"{listed(subjects)} {verb}{'s' if len(subjects) == 1 else ''}"


def _triangle_2(answer: Answer) -> str:
    code = answer["methods"]["duval_triangle_2"]
    return f"Duval triangle 2 gives {code}: {MEANINGS[code]}." if code else ""
