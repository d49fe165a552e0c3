import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from trafolens.health.outlook import Outlook
from trafolens.health.plan import PlanLimits, plan_maintenance


def random_fleet(seed, count):
    rng = np.random.default_rng(seed)
    units = []
    for number in range(count):
        score, cost = rng.uniform(2, 10), rng.choice([400e3, 600e3, 1200e3])
        units.append(
            Outlook(
                asset=f"T{number}",
                site=f"S{number // 2}",
                age_years=rng.uniform(10, 70),
                score=score,
                rate=0.03,
                repaired_score=score * rng.choice([0.5, 1]),
                repaired_rate=0.03,
                new_rate=0.048,
                life_years=None,
                pof_k=0.000454,
                failure_cost=cost * rng.uniform(0.3, 0.7),
                refurbishment_cost=cost / 4,
                replacement_cost=cost,
                unverified=False,
            )
        )
    return units


def cost_by_hand(unit, action, when):
    """Add up one unit's 31 years straight from CNAIM's equations 1, 3 and 12."""
    total = {None: 0, "refurbish": unit.refurbishment_cost, "replace": unit.replacement_cost}[
        action
    ] / 1.035**when
    for year in range(31):
        score = unit.score * math.exp(unit.rate * year)
        if action == "replace" and year >= when:
            score = 0.5 * math.exp(unit.new_rate * (year - when))
        elif action and year >= when:
            score = unit.repaired_score * math.exp(unit.repaired_rate * year)
        x = 1.087 * min(max(score, 4), 15)
        total += unit.pof_k * (1 + x + x * x / 2 + x**3 / 6) * unit.failure_cost / 1.035**year
    return total


def is_allowed(choices, limits):
    spent, days, outages = Counter(), Counter(), Counter()
    for unit, action, when in choices:
        if action:
            spent[when] += unit.replacement_cost if action == "replace" else unit.refurbishment_cost
            days[when] += limits.replacement_days if action == "replace" else limits.refurbishment_days
            outages[unit.site, when] += 1
    bounds = (
        (spent, limits.budget_per_year),
        (days, limits.outage_days_per_year),
        (outages, limits.outages_per_site),
    )
    return all(used <= most for counter, most in bounds for used in counter.values())


@pytest.mark.parametrize("seed", range(4))
def test_the_plan_is_the_best_of_all_that_are_allowed(seed):
    units, limits = random_fleet(seed, 5), PlanLimits(budget_per_year=1.3e6, outage_days_per_year=45, years=2)
    ways = [(None, 0), *itertools.product(("refurbish", "replace"), range(2))]
    costs = {(unit, *way): cost_by_hand(unit, *way) for unit in units for way in ways}
    everything = itertools.product(*([(unit, *way) for way in ways] for unit in units))
    best = min(sum(map(costs.get, choices)) for choices in everything if is_allowed(choices, limits))
    plan = plan_maintenance(units, limits, 2030)
    assert plan.optimised.expected_cost == pytest.approx(best, rel=1e-3)
    assert plan.lowest_possible_cost <= best + 1
    assert plan.do_nothing.expected_cost == pytest.approx(sum(costs[unit, None, 0] for unit in units), abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_plan_keeps_the_limits_and_beats_both_rules(seed):
    units, limits = random_fleet(seed, 40), PlanLimits(budget_per_year=2e6, outage_days_per_year=100, years=5)
    plan, named = plan_maintenance(units, limits, 2030), {unit.asset: unit for unit in units}
    assert is_allowed([(named[work.asset], work.action, work.year) for work in plan.work], limits)
    assert len({work.asset for work in plan.work}) == len(plan.work)
    rules = (plan.oldest_first.expected_cost, plan.worst_first.expected_cost)
    assert plan.optimised.expected_cost < min(rules) <= max(rules) < plan.do_nothing.expected_cost


def test_paper_near_its_end_brings_a_replacement_into_the_plan():
    unit = replace(random_fleet(0, 1)[0], score=3, repaired_score=3, failure_cost=3e5, replacement_cost=4e5)
    limits = PlanLimits(budget_per_year=1e6)
    assert plan_maintenance([unit], limits, 2030).work == []
    plan = plan_maintenance([replace(unit, life_years=(1, 3, 8), unverified=True)], limits, 2030)
    assert ([work.action for work in plan.work], plan.sample_first) == (["replace"], ["T0"])


@pytest.mark.parametrize(("units", "budget"), [([], 1e6), (random_fleet(0, 5), 0)])
def test_no_units_or_no_money_give_an_empty_plan(units, budget):
    plan = plan_maintenance(units, PlanLimits(budget_per_year=budget), 2030)
    assert (plan.work, plan.optimised) == ([], plan.do_nothing)
