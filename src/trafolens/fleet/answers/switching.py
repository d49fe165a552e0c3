"""A unit's stored openings and closings, and what they tell of the flux in its core."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import Connection, select

from trafolens.errors import InputError
from trafolens.fleet.answers.stored import StoredUnit
from trafolens.fleet.database import from_ms, to_ms
from trafolens.fleet.history.verdicts import OpeningVerdict
from trafolens.fleet.series.signals import signals_of
from trafolens.inrush import limits
from trafolens.inrush.calibration.requests import Closing
from trafolens.inrush.flux.remanence import fluxes_for
from trafolens.inrush.physics.fluxes import USUAL_FLUX_ERROR_PU, Measurement, winding_fluxes_pu
from trafolens.inrush.physics.nameplate import ElectricalNameplate
from trafolens.store.fleet_tables import electrical_tests, events

# A meter's running mean, and a historian's first hourly one, still hold load from before the opening.
_LOAD_LINGERS, _FIRST_MEAN_LINGERS = timedelta(minutes=20), timedelta(hours=1)
_LEAST_LOAD_PU = 0.02


@dataclass(frozen=True)
class Opening:
    """A stored opening."""

    at: datetime
    left: OpeningVerdict

    def fluxes(
        self, plate: ElectricalNameplate, measurement: Measurement
    ) -> tuple[list[float], float | None, Measurement]:
        """Return the fluxes as measured, their error, and how they were measured."""
        if self.left.recorded:
            return fluxes_for(self.left.recorded, plate.derive()[0], measurement)
        return self.left.residual_flux_pu, self.left.flux_error_pu, measurement


@dataclass(frozen=True)
class Switching:
    """The present transformer's record of switching.

    Attributes:
        worked_at: When work was done or the windings' resistance measured, which may magnetise the core.
        closings: The latest measured ones whose angle and fluxes are known.
    """

    last_opening: Opening | None
    energised_since: bool
    worked_at: list[datetime]
    closings: list[Closing]


def load_switching(connection: Connection, unit: StoredUnit, plate: ElectricalNameplate) -> Switching:
    """Pair each closing with the opening before it."""
    query = select(*events.c["kind", "at", "input", "verdict", "excluded"]).where(
        events.c.asset_id == unit.id,
        events.c.kind.in_(["opening", "energisation"]),
        events.c.at >= from_ms(unit.first_ms),
    )
    tested = select(electrical_tests.c.at_ms).filter_by(asset_id=unit.id, test="winding_resistance_mohm")
    worked_at = [*(done.at for done in unit.work), *map(from_ms, connection.scalars(tested.distinct()))]
    opening, energised, closings = None, False, []
    for row in connection.execute(query.order_by(events.c.at, events.c.kind.desc())):
        if row.kind == "opening":
            # An excluded event still happened, so the opening before it is no longer the last.
            opening = None if row.excluded else Opening(row.at, OpeningVerdict.model_validate(row.verdict))
            energised = False
            continue
        if "closing_angle_deg" in row.input and not row.excluded:
            fields = row.input
            if (
                "residual_flux_pu" not in fields
                and opening
                and not energised
                and not any_between(worked_at, opening.at, row.at)
                and not carried_load(connection, unit, opening.at, row.at)
            ):
                fields = fields | _on_the_windings(opening, plate)
            if "residual_flux_pu" in fields:
                closings.append(Closing(**fields))
        energised = True
    return Switching(opening, energised, worked_at, closings[-limits.CLOSINGS :])


def _on_the_windings(opening: Opening, plate: ElectricalNameplate) -> dict[str, Sequence[float] | float]:
    """Return a closing's fields, or none where the fluxes cannot be had."""
    with suppress(InputError):
        flux_pu, error_pu, measurement = opening.fluxes(plate, opening.left.measurement)
        if not measurement.why_useless:
            circuit = plate.derive()[0]
            own_pu = winding_fluxes_pu(flux_pu, measurement.resolved(plate, circuit), circuit)
            return {
                "residual_flux_pu": own_pu.tolist(),
                "flux_error_pu": USUAL_FLUX_ERROR_PU if error_pu is None else error_pu,
            }
    return {}


def any_between(times: Sequence[datetime], start: datetime, end: datetime) -> bool:
    """Tell whether a time lies in a span. One that is only a day may lie anywhere in that day."""
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    return any(start <= time <= end or time == midnight for time in times)


def carried_load(connection: Connection, unit: StoredUnit, start: datetime, end: datetime) -> bool:
    """Tell whether the readings show an energisation that nobody recorded."""
    signals = signals_of(connection, unit.id)
    for name, rating in {"load_pu": 1, "load_mva": unit.nameplate.rating_mva or 1}.items():
        if name in signals:
            loads = signals[name].between(to_ms(start) + 1, to_ms(end) - 1)
            is_later = loads["at_ms"] >= to_ms(start + _LOAD_LINGERS)
            is_later[:1] = loads["at_ms"][:1] >= to_ms(start + _FIRST_MEAN_LINGERS)
            if (np.abs(loads["value"][is_later]) > _LEAST_LOAD_PU * rating).any():
                return True
    return False
