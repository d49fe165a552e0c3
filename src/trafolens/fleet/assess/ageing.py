"""What a unit's past temperatures have done to its paper, carried from one assessment to the next.

History is condensed in fixed pieces of 360 days, each from its own readings alone. So only the pieces that
new readings touch are made again, and the result is the same as if all were.
"""

import hashlib
from collections.abc import Collection, Mapping

import numpy as np
from sqlalchemy import Connection, delete, insert, select

from trafolens.errors import InputError
from trafolens.fleet.assess import temperatures
from trafolens.fleet.database import DAY_MS, among
from trafolens.fleet.series.signals import Signals
from trafolens.fleet.series.traces import HOUR_MS
from trafolens.records.nameplate import Nameplate
from trafolens.schema import Schema, to_json
from trafolens.store.reading_tables import ageing
from trafolens.thermal.life.case import HistoryOrigin, HotSpotPeriod, history_origin, hot_spot_periods
from trafolens.thermal.model.estimate import ThermalModel
from trafolens.thermal.operation.simulation import simulate

_PIECE_MS, _PIECES = 360 * DAY_MS, 11
# Long enough for the model to forget its guessed start, and for a frozen gauge to show.
_LEAD_IN_MS = 3 * DAY_MS
# Under four weeks say too little about a lifetime.
_LEAST_DAYS = 28


class Piece(Schema):
    """The hot spots of one piece, or why there are none."""

    periods: list[HotSpotPeriod] = []
    origin: HistoryOrigin = "nameplate"
    problem: str | None = None


class Ageing(Schema):
    """A unit's history, as made with the nameplate and the model that `basis` sums up.

    Attributes:
        last_ms: Its last reading up to `until_ms`.
    """

    basis: str
    until_ms: int
    last_ms: int
    pieces: dict[int, Piece]
    peak_load_pu: float | None

    @property
    def history(self) -> list[HotSpotPeriod]:
        periods = [period for piece in self.pieces.values() for period in piece.periods]
        return periods if sum(period.days for period in periods) >= _LEAST_DAYS else []

    @property
    def origin(self) -> HistoryOrigin:
        origins = {piece.origin for piece in self.pieces.values() if piece.periods}
        return "nameplate" if origins == {"nameplate"} else "measurements"

    @property
    def problem(self) -> str | None:
        """Why no piece could be used."""
        problems = [piece.problem for piece in self.pieces.values() if piece.problem]
        return problems[-1] if problems and not self.history else None


def carried_forward(
    before: Ageing | None,
    changed_from_ms: int | None,
    signals: Signals,
    unit: Nameplate,
    source: ThermalModel | None,
    span_ms: tuple[int, int],
) -> Ageing | None:
    """Bring a history up to the end of a span, given the earliest of its readings that has changed."""
    if not signals:
        return None
    first_ms, until_ms = span_ms
    basis = hashlib.blake2b(to_json([unit, source and source.model, first_ms]), digest_size=8).hexdigest()
    if before and (before.basis, before.until_ms, changed_from_ms) == (basis, until_ms, None):
        return before
    if (last_ms := temperatures.last_reading_ms(signals, until_ms)) is None or last_ms < first_ms:
        return None
    kept: Mapping[int, Piece] = {}
    if before and before.basis == basis:
        if changed_from_ms is None and before.last_ms == last_ms:
            return before.model_copy(update={"until_ms": until_ms})
        same_ms = min(before.last_ms, last_ms, last_ms if changed_from_ms is None else changed_from_ms - 1)
        kept = {number: piece for number, piece in before.pieces.items() if number < same_ms // _PIECE_MS}
    last = (last_ms - 1) // _PIECE_MS
    first = max((max(min(signal.first_ms for signal in signals.values()), first_ms) - 1) // _PIECE_MS, 0)
    pieces = {
        number: kept.get(number) or _piece(signals, unit, source, number, first_ms, last_ms)
        for number in range(max(first, last + 1 - _PIECES), last + 1)
    }
    loads = {name: signal for name, signal in signals.items() if name.startswith("load_")}
    load_pu = temperatures.load_steps(loads, unit, 365, HOUR_MS, last_ms, first_ms).get("load_pu")
    # The highest load in normal operation, which leaves out the top per cent.
    peak_pu = None if load_pu is None else round(float(np.nanquantile(load_pu, 0.99)), 3)
    return Ageing(basis=basis, until_ms=until_ms, last_ms=last_ms, pieces=pieces, peak_load_pu=peak_pu)


def _piece(
    signals: Signals, unit: Nameplate, source: ThermalModel | None, number: int, first_ms: int, last_ms: int
) -> Piece:
    start_ms = number * _PIECE_MS
    end_ms = min(start_ms + _PIECE_MS, last_ms)
    days = (end_ms - start_ms + _LEAD_IN_MS) / DAY_MS
    steps = temperatures.load_steps(signals, unit, days, HOUR_MS, end_ms, first_ms)
    if not (steps["time_s"] > start_ms / 1000).any():
        return Piece()
    try:
        series = temperatures.series_of(steps, source)
        if source and "load_pu" in series.columns:
            hot_spot_c = simulate(source, series).best_hot_spot_c
        elif (measured_c := series.columns.get("hot_spot_c")) is not None:
            hot_spot_c = measured_c
        else:
            return Piece()
    except InputError as error:
        return Piece(problem=str(error).removeprefix("series."))
    own = series.since(start_ms / 1000)
    if not len(own) or np.isnan(hot_spot_c := hot_spot_c[-len(own) :]).all():
        return Piece()
    periods = hot_spot_periods(own, hot_spot_c, unit.paper or (source.unit.paper if source else "kraft"))
    return Piece(periods=periods, origin=history_origin(source, series))


def load_ageing(connection: Connection, ids: Collection[str]) -> dict[str, Ageing]:
    """Return what was stored of these units."""
    rows = connection.execute(select(ageing).where(among(connection, ageing.c.asset_id, ids))) if ids else ()
    return {row.asset_id: Ageing.model_validate_json(row.state) for row in rows}


def store_ageing(connection: Connection, states: Mapping[str, Ageing | None]) -> None:
    """Replace what was stored of these units."""
    if states:
        connection.execute(delete(ageing).where(among(connection, ageing.c.asset_id, states)))
    if rows := [{"asset_id": asset, "state": one.model_dump_json()} for asset, one in states.items() if one]:
        connection.execute(insert(ageing), rows)
