"""A unit's history, ready to draw."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field
from sqlalchemy import Engine

from trafolens.dga.report.plots import Diagram, duval_svg, triangle_for
from trafolens.dga.standards import ieee
from trafolens.dga.standards.methods import TRIANGLE_OF, holds_for
from trafolens.errors import InputError, ModelError, NotFoundError
from trafolens.fleet.assess import temperatures
from trafolens.fleet.assess.gases import GasHistories, judge_histories
from trafolens.fleet.assess.oil import load_samples
from trafolens.fleet.assess.signals import monitor_rows, signal_evidence
from trafolens.fleet.assess.work import after_work, load_work
from trafolens.fleet.assets import find_asset
from trafolens.fleet.database import DAY_MS, from_ms
from trafolens.fleet.limits import CHART_POINTS
from trafolens.fleet.models import Models
from trafolens.fleet.own_limits import limits_in_force
from trafolens.fleet.series.signals import signals_of
from trafolens.fleet.series.traces import HOUR_MS, QUARTER_HOUR_MS, step_end_ms
from trafolens.records.gases import STATUS_GASES, Scope, StatusGas
from trafolens.records.nameplate import Nameplate
from trafolens.schema import Schema
from trafolens.thermal.operation.alarm import expected_band

_DUVAL_POINTS = 12
_DIAGRAMS: tuple[Diagram, ...] = (
    "duval_triangle_1",
    "duval_triangle_2",
    "duval_triangle_3",
    "duval_pentagon_1",
)


class GasTrend(Schema):
    """The samples of one compartment or monitor that count, oldest first."""

    compartment: str
    part: str
    time: list[datetime]
    ppm: dict[StatusGas, list[float | None]]
    status: list[int | None] = Field(description="As known on each sample's day.")
    limit_ppm: dict[StatusGas, float] = Field(
        description="The latest sample's limits for status 2, where its oil has any."
    )
    own_limit_ppm: dict[StatusGas, float] = Field(
        description="Your own warning limits, which go before those."
    )
    diagrams: list[Diagram] = Field(description="Those of Duval's that are meant for its oil.")


class ThermalTrend(Schema):
    """Means over equal steps."""

    time: list[datetime] = []
    columns: dict[str, list[float | None]] = Field(
        default={},
        description="What was measured; with a model also `expected_c` and its `_low` and `_high`.",
    )
    expected: str | None = Field(default=None, description="The measured column that `expected_c` predicts.")


def _histories(engine: Engine, asset: str, *, whole: bool = False) -> GasHistories:
    with engine.connect() as connection:
        unit = Nameplate.model_validate(find_asset(connection, asset).nameplate)
        signals = signals_of(connection, asset)
        monitors = monitor_rows(signals, signal_evidence(signals), CHART_POINTS, DAY_MS)
        stored, units = load_samples(connection, [asset], monitors), {asset: unit}
        stored, _ = after_work(stored, units, load_work(connection, units), datetime.now(UTC), whole=whole)
        return judge_histories(stored, units, limits_in_force(connection, units))


def _listed(values: NDArray[np.float64]) -> list[float | None]:
    return list(pl.Series(values.round(3), nan_to_null=True))


def gas_trends(engine: Engine, asset: str) -> list[GasTrend]:
    """Return each source's gases."""
    histories, trends = _histories(engine, asset, whole=True), []
    for (compartment, part), rows in histories.rows.with_row_index().group_by(
        "compartment", "part", maintain_order=True
    ):
        places = rows["index"].to_numpy()[-CHART_POINTS:]
        samples, status = histories.judged.samples[places], histories.judged.history.status[places].tolist()
        limits_ppm = ieee.level_limits_ppm(samples, histories.judged.history.sealed[places])[0, -1].tolist()
        own = histories.oils[rows["source"][0]].limits
        trends.append(
            GasTrend(
                compartment=compartment,
                part=part,
                time=[*map(from_ms, rows["at_ms"].tail(CHART_POINTS))],
                ppm={gas: _listed(samples.gases_ppm[:, column]) for column, gas in enumerate(STATUS_GASES)},
                status=[value or None for value in status],
                limit_ppm={gas: ppm for gas, ppm in zip(STATUS_GASES, limits_ppm, strict=True) if ppm >= 0},
                own_limit_ppm={gas: own[gas].warning for gas in STATUS_GASES if gas in own},
                diagrams=[one for one in _DIAGRAMS if holds_for(one, samples.scope[-1])],
            )
        )
    return trends


def duval_picture(engine: Engine, asset: str, diagram: Diagram, part: str | None) -> str:
    """Draw the latest samples of one source: by default the first for which the diagram is meant.

    Triangles 1, 2 and 3 give way to the one among them that is made for the source's oil.
    """
    histories = _histories(engine, asset)
    samples = histories.judged.samples
    rows = histories.rows.with_row_index().with_columns(scope=samples.scope)
    if part:
        rows = rows.filter(part=part)
    else:
        compartment = "tap_changer" if diagram == "duval_triangle_2" else "main_tank"
        rows = rows.filter(compartment=compartment).filter(pl.col("part") == pl.col("part").first())
    scope = rows["scope"][-1] if rows.height else Scope.OTHER_FLUID
    if diagram in TRIANGLE_OF.values() and scope in TRIANGLE_OF:
        diagram = triangle_for(scope)
    rows = rows.filter(scope=scope).tail(_DUVAL_POINTS if holds_for(diagram, scope) else 0)
    dates = [f"{from_ms(at_ms):%Y-%m-%d}" for at_ms in rows["at_ms"]]
    return duval_svg(diagram, samples.gases_ppm[rows["index"].to_numpy()], dates, scope=scope)


def thermal_trend(engine: Engine, models: Models, asset: str, days: int) -> ThermalTrend:
    """Return the last days that have readings, beside what the unit's thermal model expects."""
    least_ms = -(-days * DAY_MS // CHART_POINTS)
    # Whole hours are made of stored means.
    step_ms = step_end_ms(least_ms, QUARTER_HOUR_MS if least_ms <= 2 * QUARTER_HOUR_MS else HOUR_MS)
    with engine.connect() as connection:
        unit = Nameplate.model_validate(find_asset(connection, asset).nameplate)
        # The unit's assessment says why a model or a column is missing.
        source = series = None
        with suppress(InputError, ModelError, NotFoundError):
            source = temperatures.thermal_model(unit, models)
        with suppress(InputError):
            series = temperatures.load_series(signals_of(connection, asset), unit, source, days, step_ms)
    if series is None:
        return ThermalTrend()
    columns, expected = dict(series.columns), None
    with suppress(InputError):
        if source:
            expected, band = expected_band(source, series)
            columns |= {
                "expected_c": band.mean_c,
                "expected_low_c": band.lower_c,
                "expected_high_c": band.upper_c,
            }
    return ThermalTrend(
        time=[from_ms(time_s * 1000) for time_s in series.time_s.tolist()],
        columns={
            name: _listed(np.where(series.in_long_gap, np.nan, values)) for name, values in columns.items()
        },
        expected=expected,
    )
