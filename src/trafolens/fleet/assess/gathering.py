"""Collecting the evidence about a batch of units, and keeping what their changes have not touched."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine, select

from trafolens.dga.model.kind import KIND as DGA
from trafolens.dga.standards.monitors import HISTORY_DAYS
from trafolens.fleet.assess.ageing import Ageing, load_ageing
from trafolens.fleet.assess.electrical import electrical_evidence
from trafolens.fleet.assess.events import event_evidence
from trafolens.fleet.assess.gases import judge_histories, latest_verdicts
from trafolens.fleet.assess.oil import load_samples, oil_evidence, paper_results
from trafolens.fleet.assess.ranking import CURRENT
from trafolens.fleet.assess.readings import UNCHECKED, UnitReadings, noting
from trafolens.fleet.assess.signals import monitor_rows, signal_evidence
from trafolens.fleet.assess.tap_models import chosen_models
from trafolens.fleet.assess.watches import watch_of
from trafolens.fleet.assess.work import after_work, arrival_ms, load_work
from trafolens.fleet.assets import Change
from trafolens.fleet.database import among
from trafolens.fleet.history.events import judge_again
from trafolens.fleet.models import Models
from trafolens.fleet.series.signals import Signals, load_signals
from trafolens.health.evidence.unit import Evidence
from trafolens.records.limits import UnitLimits
from trafolens.records.nameplate import Nameplate
from trafolens.registry.folder import DEFAULT
from trafolens.store.fleet_tables import assessments, assets


@dataclass(frozen=True)
class Subject:
    """A unit that is to be assessed.

    Attributes:
        changed_from_ms: The earliest reading of a past day that has changed.
        assessed_today: What changes with the date alone is worked out once a day.
    """

    unit: Nameplate
    limits: UnitLimits
    change: Change
    changed_from_ms: int | None
    assessed_today: bool
    has_readings: bool
    has_tests: bool
    fed_at: datetime | None

    @property
    def only_the_last_days(self) -> bool:
        return self.change == Change.READINGS and self.changed_from_ms is None and self.assessed_today


@dataclass
class Gathered:
    """By asset: the evidence, the watch of those with readings, and each history that has changed."""

    evidence: dict[str, Evidence] = field(default_factory=dict)
    watches: dict[str, dict[str, float]] = field(default_factory=dict)
    ageing: dict[str, Ageing | None] = field(default_factory=dict)


def gather_evidence(
    engine: Engine, models: Models, subjects: Mapping[str, Subject], now: datetime
) -> Gathered:
    """Collect each unit's evidence. What cannot be used is named in its `problems`."""
    problems: dict[str, list[str]] = {asset: [] for asset in subjects}
    if renewed := {a: one.unit.oltc_model for a, one in subjects.items() if one.change == Change.MODELS}:
        with engine.connect() as connection:
            choices = chosen_models(connection, renewed)
        for asset, problem in judge_again(engine, models, choices):
            problems[asset].append(problem)

    with engine.connect() as connection:
        fed = [asset for asset, one in subjects.items() if one.has_readings]
        signals = load_signals(connection, fed)
        earlier = _earlier_evidence(connection, fed)
        kept = {asset: earlier[asset] for asset in earlier if subjects[asset].only_the_last_days}
        gathered = Gathered()
        if others := {asset: one for asset, one in subjects.items() if asset not in kept}:
            gathered = _from_all_records(connection, models, others, signals, earlier, problems, now)
        for asset, before in kept.items():
            gathered.evidence[asset] = _with_the_last_days(before, subjects[asset], signals[asset], models)
        for asset in fed:
            one, evidence = subjects[asset], gathered.evidence[asset]
            gathered.watches[asset] = watch_of(one.unit, one.limits, evidence, signals[asset])
    return gathered


def _earlier_evidence(connection: Connection, ids: Collection[str]) -> dict[str, Evidence]:
    query = select(assets.c.id, assessments.c.evidence).where(CURRENT, among(connection, assets.c.id, ids))
    return {row.id: Evidence.model_validate_json(row.evidence) for row in connection.execute(query)}


def _with_the_last_days(before: Evidence, subject: Subject, signals: Signals, models: Models) -> Evidence:
    problems = [problem for problem in before.problems if not problem.startswith(UNCHECKED)]
    described = signal_evidence(signals, arrival_ms(before.work))
    readings = UnitReadings.of(signals, subject.unit, before.work, models)
    fields = readings.of_last_days(described, before.cooling, problems)
    return before.model_copy(
        update=fields | {"signals": described, "fed_at": subject.fed_at, "problems": problems}
    )


def _from_all_records(
    connection: Connection,
    models: Models,
    subjects: Mapping[str, Subject],
    signals: Mapping[str, Signals],
    earlier: Mapping[str, Evidence],
    problems: Mapping[str, list[str]],
    now: datetime,
) -> Gathered:
    units = {asset: subject.unit for asset, subject in subjects.items()}
    predictors = dict.fromkeys(units, models(DGA).get(DEFAULT))
    for asset, unit in units.items():
        if unit.dga_model:
            with noting(problems[asset], "The default gas model stands in."):
                predictors[asset] = models(DGA).get(unit.dga_model)

    work = load_work(connection, units)
    fed = [asset for asset, one in subjects.items() if one.has_readings]
    described = {asset: signal_evidence(signals[asset], arrival_ms(work.get(asset, []))) for asset in fed}
    monitors = [rows for a in fed for rows in monitor_rows(signals[a], described[a], HISTORY_DAYS)]
    stored, checks = after_work(load_samples(connection, units, monitors), units, work, now)
    found = oil_evidence(stored, units)
    limits = {asset: subject.limits for asset, subject in subjects.items()}
    for asset, gases in latest_verdicts(judge_histories(stored, units, limits), predictors).items():
        found[asset] |= {"gases": gases.main, "tap_gases": gases.tap, "other_gases": gases.other}
        found[asset]["only_other_equipment"] = bool(gases.other and not gases.main and not gases.tap)
    for asset, of_events in event_evidence(connection, units, work, now).items():
        found[asset] |= of_events
    # Fresh readings change no test.
    tested = {a: earlier[a].electrical for a in fed if a in earlier and subjects[a].change < Change.RECORDS}
    if to_judge := {a: units[a] for a in units if subjects[a].has_tests and a not in tested}:
        tested |= electrical_evidence(connection, to_judge, work)

    results, histories, gathered = paper_results(stored, units), load_ageing(connection, fed), Gathered()
    for asset, subject in subjects.items():
        readings = UnitReadings.of(signals.get(asset, {}), subject.unit, work.get(asset, []), models)
        ageing = readings.ageing(histories.get(asset), subject.changed_from_ms, now)
        if ageing is not histories.get(asset) or (not ageing and subject.changed_from_ms is not None):
            gathered.ageing[asset] = ageing
        own, cooling = described.get(asset, []), earlier[asset].cooling if asset in earlier else None
        fields: dict[str, Any] = found[asset]
        fields |= readings.of_the_years(
            ageing, results[asset], fields.get("first_seen_at"), now, problems[asset]
        )
        fields |= readings.of_last_days(own, cooling, problems[asset])
        gathered.evidence[asset] = Evidence(
            **fields,
            problems=problems[asset],
            electrical=tested.get(asset),
            signals=own,
            fed_at=subject.fed_at,
            work=work.get(asset, []),
            checks=checks.get(asset, []),
        )
    return gathered
