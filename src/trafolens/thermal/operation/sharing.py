"""How three windings share the one load that an overload is asked about."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from trafolens.errors import InputError
from trafolens.schema import Schema
from trafolens.thermal.model.estimate import HeatRunModel, ThermalModel
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.physics.windings import LOAD_COLUMNS
from trafolens.thermal.series.cleaning import Series

_UNBALANCED_WARNING = (
    "At times one winding carries more than the other two together, which cannot be. If a load is too low, "
    "as from a dead meter, so are the temperatures. Give each in per unit of its own winding's rating."
)


class LoadPattern(Schema):
    """How three windings share a load, each in per unit of its own rating. Only the proportions count."""

    hv: float = Field(ge=0, le=4)
    mv: float = Field(ge=0, le=4)
    lv: float = Field(ge=0, le=4)


def winding_ratings_mva(source: ThermalModel) -> Mapping[str, float]:
    """Return the rated power of each of three windings, and nothing for any other unit."""
    three = source.three_windings if isinstance(source, HeatRunModel) else None
    return three.ratings_mva if three else {}


def load_pattern(
    source: ThermalModel, given: LoadPattern | None, series: Series | None
) -> LoadPattern | None:
    """Return each of three windings' load, over that of the most loaded one."""
    if not (ratings_mva := winding_ratings_mva(source)):
        if given:
            raise InputError("This is for a transformer with windings. Leave it out.", "load_pattern")
        return None
    loads_pu = dict(given or {})
    if not loads_pu and series:
        day = series.since(series.time_s[-1] - 86_400)
        day_pu = np.abs([day.need(column) for column in LOAD_COLUMNS.values()])
        peak = (np.array([*ratings_mva.values()]) @ day_pu).argmax()
        loads_pu = dict(zip(LOAD_COLUMNS, day_pu[:, peak].tolist(), strict=True))
    if (most_pu := max(loads_pu.values(), default=0)) < 0.01:
        raise InputError(
            'Say how the windings share the load, as in {"hv": 1, "mv": 0.9, "lv": 0.3}.', "load_pattern"
        )
    return LoadPattern(**{name: round(load_pu / most_pu, 3) for name, load_pu in loads_pu.items()})


def shared_loads(load_pu: float, pattern: LoadPattern | None) -> dict[str, float]:
    """Return a series' load columns at one load, which is the most loaded winding's."""
    if pattern is None:
        return {"load_pu": load_pu}
    return {column: load_pu * getattr(pattern, name) for name, column in LOAD_COLUMNS.items()}


def balance_warnings(source: ThermalModel, columns: Mapping[str, Array]) -> list[str]:
    """Warn of three loads that cannot all be true. Which of them is wrong, they do not show."""
    three = source.three_windings if isinstance(source, HeatRunModel) else None
    if three is None:
        return []
    is_unbalanced = three.is_unbalanced({name: columns[column] for name, column in LOAD_COLUMNS.items()})
    return [_UNBALANCED_WARNING] * bool(is_unbalanced.any())
