"""Collecting the evidence about a batch of units from all their tables."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Engine

from trafolens.dga.kind import KIND as DGA
from trafolens.errors import ModelError, NotFoundError
from trafolens.fleet.assets import Change
from trafolens.fleet.gases import judge_histories, latest_verdicts
from trafolens.fleet.laboratory import load_samples, oil_evidence
from trafolens.health.evidence import Evidence
from trafolens.health.nameplate import Nameplate
from trafolens.kinds import Kind
from trafolens.registry.folder import DEFAULT
from trafolens.registry.live import LiveModels

Models = Callable[[Kind[Any]], LiveModels[Any]]


def gather_evidence(
    engine: Engine,
    models: Models,
    units: Mapping[str, Nameplate],
    changes: Mapping[str, Change],
    now: datetime,
) -> dict[str, Evidence]:
    """Return each unit's evidence."""
    with engine.connect() as connection:
        stored = load_samples(connection, units)
    found = oil_evidence(stored, units)
    problems: dict[str, list[str]] = {asset: [] for asset in units}
    predictors = {}
    for asset, unit in units.items():
        try:
            predictors[asset] = models(DGA).get(unit.dga_model or DEFAULT)
        except (NotFoundError, ModelError) as error:
            predictors[asset] = models(DGA).get(DEFAULT)
            problems[asset].append(f"The default gas model stands in. {error.message}")
    for asset, gases in latest_verdicts(judge_histories(stored, units), predictors).items():
        found[asset] |= {"gases": gases.main, "tap_gases": gases.tap}
    return {asset: Evidence(**found[asset], problems=problems[asset]) for asset in units}
