"""From graded results to one verdict: how the oil is, and whether to resample, dry, reclaim or replace it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from trafolens.errors import InputError
from trafolens.oil.grading import CAN_FLASH_OVER, Grade, GradedResult, Results, graded
from trafolens.oil.moisture import saturation_to_judge
from trafolens.oil.standards import TESTS, Filling, times_limit
from trafolens.records.limits import Limits
from trafolens.records.oil import OilResults

Action = Literal["resample", "dry", "reclaim", "replace", "add_inhibitor"]

GRADES: tuple[Grade, ...] = ("poor", "fair", "good")
OF_AGEING = ("acidity", "tension", "losses")
# Our own figures for mineral oil so far gone that reclaiming it seldom pays.
_PAST_RECLAIMING = {"acidity_mg_koh_g": 0.5, "interfacial_tension_mn_m": 16}
_PCB_EQUIPMENT_PPM = 500
_REMEDIES = {
    "dry": "dry and filter the oil",
    "reclaim": "reclaim the oil",
    "replace": "replace the oil",
    "add_inhibitor": "add inhibitor",
}


class OilSample(Filling, OilResults):
    """One sample's results, and what it was taken from. Leave out a test that was not made."""


@dataclass(frozen=True, slots=True)
class OilVerdict:
    """The worst of the tests that were made."""

    grade: Annotated[Grade | None, Field(description="Null if no result has a limit.")]
    severity: Literal["routine", "warning", "critical"]
    actions: Annotated[
        list[Action], Field(description="In order. A treatment after `resample` waits for it.")
    ]
    summary: str
    advice: str
    results: list[GradedResult]
    notes: list[str]


def assess_sample(sample: OilSample) -> OilVerdict:
    """Judge one sample by itself."""
    values = sample.model_dump(include={*TESTS}, exclude_none=True)
    if not values:
        raise InputError(f"Give at least one result, of: {', '.join(TESTS)}.", "body")
    inputs = (sample.relative_saturation_percent, sample.water_ppm, sample.oil_c)
    stated, water_ppm, oil_c = (float("nan") if value is None else value for value in inputs)
    values["relative_saturation_percent"] = float(saturation_to_judge(stated, water_ppm, oil_c, sample.fluid))
    filling = Filling(**sample.model_dump(include={*Filling.model_fields}))
    return judge({test: Results([value]) for test, value in values.items() if value >= 0}, filling)


def judge(results: Mapping[str, Results], filling: Filling, own: Limits | None = None) -> OilVerdict:
    """Judge one compartment by each test's last results. `own` limits replace the standards'."""
    found = graded(results, filling, own or {})
    grades = {result.grade for result in found}
    grade = next((grade for grade in GRADES if grade in grades), None)
    poor = [result for result in found if result.grade == "poor"]
    is_critical = any(result.danger > 1 for result in poor)
    actions, advice = _remedy(poor, filling) if poor else ([], "")
    if _is_weak_though_dry(found):
        advice += " Its water is low, so look for particles, or for a flaw in the sampling or the test."
    if grade == "fair":
        actions, advice = ["resample"], "Test the oil more often, and watch the trend."
    return OilVerdict(
        grade=grade,
        severity="critical" if is_critical else "warning" if poor else "routine",
        actions=actions,
        summary=summary_of(grade, found),
        advice=advice,
        results=found,
        notes=list(_notes(found, filling)),
    )


def _is_weak_though_dry(results: Sequence[GradedResult]) -> bool:
    weak_at = {one.at for one in results if TESTS[one.test].of == "breakdown" and one.grade == "poor"}
    return {one.grade for one in results if TESTS[one.test].of == "water" and one.at in weak_at} == {"good"}


@lru_cache(4096)
def in_words(test: str, value: float) -> str:
    """Word a result or a limit."""
    return TESTS[test].words.format(float(f"{value:.3g}") if value < 100 else round(value))


def summary_of(grade: Grade | None, results: Sequence[GradedResult], name: str = "Oil") -> str:
    """Name the results that give the grade, each with its date unless it is the latest of them."""
    deciding = [result for result in results if result.grade == grade]
    latest = max((result.at for result in deciding if result.at), default=None)
    listed = ", ".join(
        in_words(one.test, one.value)
        + (f" (of {one.at:%Y-%m-%d})" if one.at != latest else "")
        + " (not yet clearly better than poor)" * one.lingers
        for one in deciding
    )
    state = "good by the tests made" if grade == "good" else grade or "not judged"
    return f"{name} is {state}: {listed}."


def limits_in_words(results: Sequence[GradedResult]) -> str:
    """Cite the limit that each poor result has passed, or each fair one."""
    cited = []
    for result in results:
        passed = (one for one in result.limits if times_limit(result.test, result.value, one.good) > 1)
        limit = result.limits[0] if result.grade == "poor" else next(passed, result.limits[0])
        cited.append(
            f"{in_words(result.test, limit.poor if result.grade == 'poor' else limit.good)} ({limit.cited})"
        )
    return "; ".join(cited)


def _treatments(poor: Sequence[GradedResult], filling: Filling) -> dict[Action, list[GradedResult]]:
    """Return each treatment that is called for, with the results that call for it."""
    is_spent = filling.fluid == "mineral" and any(
        times_limit(one.test, one.value, _PAST_RECLAIMING[one.test]) > 1
        for one in poor
        if one.test in _PAST_RECLAIMING
    )
    # Other compartments hold too little oil to reclaim.
    for_ageing: Action = "replace" if is_spent or filling.compartment != "main_tank" else "reclaim"
    cures: list[tuple[Action, Sequence[str]]] = [
        ("replace", ["pcb"]),
        (for_ageing, OF_AGEING),
        ("dry", CAN_FLASH_OVER),
        ("add_inhibitor", ["inhibitor"]),
    ]
    found: dict[Action, list[GradedResult]] = {}
    for action, cured in cures:
        if results := [result for result in poor if TESTS[result.test].of in cured]:
            found.setdefault(action, []).extend(results)
    return found


def _is_confirmed(results: Sequence[GradedResult]) -> bool:
    """Tell whether an earlier sample, or a second test of the same trouble, agrees."""
    failed = {TESTS[result.test].of for result in results if not result.lingers} - {"pcb"}
    return len(failed) > 1 or any(result.repeated for result in results)


def _remedy(poor: Sequence[GradedResult], filling: Filling) -> tuple[list[Action], str]:
    """Choose and word the treatments. One that is not confirmed waits for a new sample."""
    treatments, is_main = _treatments(poor, filling), filling.compartment == "main_tank"
    if _is_confirmed(treatments.get("replace", [])):
        # New oil makes any other treatment needless, but water stays behind in a main tank's paper.
        kept = ("replace", "dry") if is_main else ("replace",)
        treatments = {action: results for action, results in treatments.items() if action in kept}
    sure = [action for action, results in treatments.items() if _is_confirmed(results)]
    unsure = [action for action in treatments if action not in sure]
    sentences = []
    if pcb_ppm := next((result.value for result in poor if result.test == "pcb_ppm"), 0):
        kind = "PCB equipment" if pcb_ppm >= _PCB_EQUIPMENT_PPM else "contaminated with PCB"
        sentences.append(f"Handle the unit as {kind}, and keep its oil out of shared treatment plant.")
    sentences += [f"{_REMEDIES[action].capitalize()}." for action in sure]
    for action in unsure:
        names = " and ".join(TESTS[result.test].name for result in treatments[action])
        sentences.append(f"Test {names} again; if still poor, {_REMEDIES[action]}.")
    if is_main and any(TESTS[result.test].of == "water" and not result.lingers for result in poor):
        sentences.append("The paper holds most of the water, so look for a leak or a spent breather.")
    return [*sure, "resample", *unsure] if unsure else sure, " ".join(sentences)


def _notes(results: Sequence[GradedResult], filling: Filling) -> Iterator[str]:
    for result in results:
        name = TESTS[result.test].name
        if result.note:
            yield f"On {name}: {result.note}"
        # For mineral oil, a weak limit is worth a note only where it has been passed.
        is_plain = result.grade == "good" and filling.fluid == "mineral"
        if result.limits and result.limits[0].doubt and not is_plain:
            yield f"The limit of {name} is less than sure: {result.limits[0].cited}."
    if filling.voltage_kv is None and (filling.compartment == "main_tank" or filling.line_end):
        yield "The voltage is not known, so the limits are those of the lowest class, the laxest."
    if filling.compartment not in ("main_tank", "tap_changer"):
        yield "No limits are known for this kind of compartment, so they are a tap changer's."
