"""The oil's own condition, as `trafolens.oil` judges it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np
from pydantic import Field

from trafolens.health.finding import LEAST_WARNING_SCORE, Finding, score_of
from trafolens.oil.grading import CAN_FLASH_OVER, Results
from trafolens.oil.standards import TESTS, Filling, times_limit
from trafolens.oil.verdict import OF_AGEING, OilVerdict, judge, limits_in_words, summary_of
from trafolens.records.gases import Compartment, Fluid
from trafolens.records.limits import UnitLimits
from trafolens.schema import Schema

_WARNING_SCORES = (4.5, 5.5)
_OLD = timedelta(days=3 * 365)
_TEST_FIRST = "The result is over three years old, so test the oil again before any treatment. "
_MARGINAL_DOUBLINGS = math.log2(1.2)


class Measured(Schema):
    """One result and when it was taken."""

    value: float
    at: datetime


class OilEvidence(Schema):
    """The tests that CNAIM scores. Breakdown voltages by ASTM methods are on another scale, and absent."""

    water_ppm: Measured | None = None
    acidity_mg_koh_g: Measured | None = None
    breakdown_kv: Measured | None = None


class OilTest(Schema):
    """One test's last few results, from one compartment."""

    compartment: Compartment
    source: str
    fluid: Fluid
    test: str
    at: datetime
    values: list[float] = Field(description="The latest last.")


def oil_verdicts(
    tests: Sequence[OilTest], voltage_kv: float | None, own: UnitLimits
) -> dict[str, OilVerdict]:
    """Judge each source."""
    verdicts = {}
    by_source = defaultdict[str, list[OilTest]](list)
    for test in tests:
        by_source[test.source].append(test)
    for source, made in by_source.items():
        last = max(made, key=lambda test: test.at)
        filling = Filling(fluid=last.fluid, compartment=last.compartment, voltage_kv=voltage_kv)
        results = {test.test: Results(test.values, test.at) for test in made}
        verdicts[source] = judge(results, filling, own.of(last.compartment))
    return verdicts


def oil_findings(
    tests: Sequence[OilTest], voltage_kv: float | None, own: UnitLimits, now: datetime
) -> Iterator[Finding]:
    """Give a finding for each compartment that has a result with a limit."""
    for source, verdict in oil_verdicts(tests, voltage_kv, own).items():
        if verdict.grade:
            yield _finding(source, verdict, now)


def _finding(source: str, verdict: OilVerdict, now: datetime) -> Finding:
    deciding = [result for result in verdict.results if result.grade == verdict.grade]
    at = max(result.at for result in deciding if result.at)
    finding = Finding(
        kind="oil",
        subsystem="oil_limits",
        source=source,
        at=at,
        message=summary_of(verdict.grade, deciding, "Oil" if source == "main" else f"Oil ({source})"),
        limit=None if verdict.grade == "good" else limits_in_words(deciding),
    )
    if verdict.grade != "poor":
        return finding
    # PCB and a spent inhibitor need work, but do not make the unit likelier to fail.
    harmful = [result for result in deciding if TESTS[result.test].of in (*CAN_FLASH_OVER, *OF_AGEING)]
    doublings = max((math.log2(times_limit(r.test, r.value, r.limits[0].poor)) for r in harmful), default=0)
    is_urgent = any(TESTS[result.test].of in CAN_FLASH_OVER for result in deciding)
    score = round(float(np.interp(doublings, (0, 1), _WARNING_SCORES)), 2) if harmful else LEAST_WARNING_SCORE
    if is_critical := verdict.severity == "critical":
        score = score_of(max(result.danger for result in deciding))
    # Oil that is just past a limit can wait for the next round of sampling.
    days = 7 if is_critical else 180 if not is_urgent else 30 if doublings > _MARGINAL_DOUBLINGS else 90
    return finding.model_copy(
        update={
            "severity": verdict.severity,
            "score": score,
            "gravity": round(2 * doublings + is_urgent, 2),
            "action": _TEST_FIRST * (now - at > _OLD and verdict.actions[0] != "resample") + verdict.advice,
            "due_at": at + timedelta(days=days),
        }
    )
