"""Grading one compartment's latest results, each beside its own past and the other tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from trafolens.oil.standards import LEAST_INHIBITOR_PERCENT, TESTS, Filling, OilLimit, limits_of, times_limit
from trafolens.records.limits import LOWER_IS_WORSE, Limit, Limits

Grade = Literal["good", "fair", "poor"]

# Aged oil wears the paper. Only wet or weak oil can flash over, so nothing else is ever critical.
CAN_FLASH_OVER = ("breakdown", "water")
_REPEATABILITY = 0.1
# Most samples that are taken in the field miss D1816's limits by a little, so it gets its scatter first.
_SCATTER = {"astm_d1816_1mm_kv": 0.8, "astm_d1816_2mm_kv": 0.8}
_SATURATION = "relative_saturation_percent"


class Results(NamedTuple):
    """One test's last few results, the latest last, and when that one was sampled."""

    values: Sequence[float]
    at: datetime | None = None


@dataclass(frozen=True, slots=True)
class GradedResult:
    """One test's latest result."""

    test: str
    value: float
    at: datetime | None
    grade: Annotated[Grade | None, Field(description="Null where no limit holds.")]
    limits: Annotated[Sequence[OilLimit], Field(description="The first decides what is poor.")] = ()
    critical_limit: float | None = None
    repeated: Annotated[bool, Field(description="The result before it was poor too.")] = False
    lingers: Annotated[
        bool, Field(description="It passes, but by less than the test can repeat, and so stays poor.")
    ] = False
    note: str | None = None

    @property
    def danger(self) -> float:
        """The multiple of the critical limit."""
        return times_limit(self.test, self.value, self.critical_limit) if self.critical_limit else 0.0


def graded(results: Mapping[str, Results], filling: Filling, own: Limits) -> list[GradedResult]:
    """Grade each test, unless a later result by another method has measured the same thing."""
    inhibitor = results.get("inhibitor_percent")
    if filling.inhibited is None and (
        filling.original_inhibitor_percent or (inhibitor and max(inhibitor.values) >= LEAST_INHIBITOR_PERCENT)
    ):
        filling = filling.model_copy(update={"inhibited": True})
    limits = limits_of(filling)
    is_one_sample = len({one.at for one in results.values()}) == 1
    found = {
        test: _by_own_limit(test, results[test], own[test])
        if test in own
        else _by_standards(test, results[test], limits.get(test, ()), filling)
        for test in TESTS
        if test in results and (is_one_sample or not _is_replaced(test, results))
    }
    for test, result in found.items():
        may_be_excused = result.grade == "poor" and result.danger <= 1 and test not in own
        if may_be_excused and (why := _excuse(result, found, filling)):
            found[test] = replace(result, grade="fair", repeated=False, lingers=False, note=why)
    return list(found.values())


def _is_replaced(test: str, results: Mapping[str, Results]) -> bool:
    # A saturation says nothing of the water at another temperature, so it ends no result in ppm.
    at, of = results[test].at, TESTS[test].of
    return at is not None and any(
        other.at and other.at > at and TESTS[name].of == of and name != _SATURATION
        for name, other in results.items()
    )


def _is_poor(test: str, values: Sequence[float], limit: float) -> bool:
    """A result that has crossed the limit must come back by more than the test can repeat."""
    for value in reversed(values):
        share = times_limit(test, value, limit)
        # The law's classes start at their limit.
        if share > 1 or (share == 1 and test == "pcb_ppm"):
            return True
        if share < 1 - _REPEATABILITY:
            break
    return False


def _result(test: str, results: Results, limits: Sequence[OilLimit], critical: float | None) -> GradedResult:
    value, limit = results.values[-1], limits[0].poor
    if _is_poor(test, results.values, limit):
        lingers = not _is_poor(test, [value], limit)
        note = (
            "It was poor before, and has not come back by more than the test can repeat." if lingers else None
        )
        repeated = not lingers and _is_poor(test, results.values[-2:-1], limit)
        return GradedResult(test, value, results.at, "poor", limits, critical, repeated, lingers, note)
    is_fair = any(times_limit(test, value, one.good) > 1 for one in limits)
    return GradedResult(test, value, results.at, "fair" if is_fair else "good", limits, critical)


def _by_own_limit(test: str, results: Results, own: Limit) -> GradedResult:
    return _result(test, results, [OilLimit(own.origin, own.warning, own.warning)], own.critical)


def _by_standards(test: str, results: Results, limits: Sequence[OilLimit], filling: Filling) -> GradedResult:
    note = None if limits else "No limit is known for this fluid."
    if limits and test == "inhibitor_percent" and not filling.inhibited:
        note = "Uninhibited oil needs none. If this oil is an inhibited one, its inhibitor is used up."
        note = note if filling.inhibited is None else "The oil is not an inhibited one."
    if note:
        return GradedResult(test, results.values[-1], results.at, None, note=note)
    first, critical = limits[0], None
    if test in _SCATTER:
        origin = f"{first.origin}: {first.poor:g} kV, less the test's scatter"
        limits = [first := replace(first, origin=origin, poor=round(first.poor * _SCATTER[test], 2))]
    if TESTS[test].of in CAN_FLASH_OVER and test != _SATURATION:
        factor = 2 if filling.compartment == "main_tank" else 2.5
        critical = first.poor / factor if test in LOWER_IS_WORSE else first.poor * factor
    return _result(test, results, limits, critical)


def _excuse(result: GradedResult, others: Mapping[str, GradedResult], filling: Filling) -> str | None:
    """Say why a result past its limit is no more than fair."""
    beside = {test: other for test, other in others.items() if other.at == result.at}
    hot = beside.get("power_factor_100c_percent")
    if result.test == "power_factor_25c_percent" and hot and hot.value < result.value <= 5:
        return "It is higher than at 100 °C, which no oil is. The two may have been swapped."
    if result.test == _SATURATION and filling.compartment != "main_tank":
        return "Outside a main tank, only water in ppm or the breakdown voltage make oil poor."
    if result.test == "water_ppm" and filling.compartment == "tap_changer":
        strengths = {other.grade for test, other in beside.items() if TESTS[test].of == "breakdown"}
        if strengths == {"good"}:
            return "The breakdown voltage is good, which is what water threatens in a tap changer."
    return None
