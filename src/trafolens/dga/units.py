"""Dated rows sorted into units, each with one compartment's samples from oldest to latest."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafolens.dga.limits import PLOT_SAMPLES
from trafolens.dga.methods import TITLES, scope_of
from trafolens.dga.plots import Diagram, duval_svg
from trafolens.dga.rows import Rows, written
from trafolens.dga.sample import Scope
from trafolens.dga.summary import OUT_OF_SCOPE
from trafolens.errors import InputError, LimitError


@dataclass(frozen=True)
class Units:
    """The usable rows, by unit and then time.

    Attributes:
        names: Each unit's id and compartment.
        rows: Positions in the input.
        unit: For each of those, a position in `names`.
        rejected: Every other row, by index, with the reason.
    """

    names: list[tuple[str | None, str]]
    rows: NDArray[np.intp]
    unit: NDArray[np.intp]
    rejected: dict[int, str]


def sort_into_units(rows: Rows, *, need_dates: bool = True) -> Units:
    """Sort rows. Without `need_dates`, rows that all lack a date stay in their order."""
    undated = np.isnat(rows.sampled_at)
    by_time = need_dates or "date" in rows.labels
    if rows.history_obstacle and by_time:
        raise rows.history_obstacle
    ids = _unique_ids(rows)
    reasons = {
        "It has no date.": undated & by_time,
        "It has no id, though other rows do.": np.array([not one for one in ids], dtype=np.bool_) & any(ids),
        "It has no gases.": np.isnan(rows.samples.gases_ppm[:, :7]).all(axis=1),
        "The laboratory marked it as excluded.": rows.excluded,
    }
    rejected = {row: reason for reason, holds in reasons.items() for row in np.flatnonzero(holds).tolist()}
    rejected |= {row: f"date: {problem}" for row, problem in rows.date_problems.items()} | rows.errors
    kept = np.setdiff1d(np.arange(len(rows)), list(rejected))
    names: dict[tuple[str | None, str], int] = {}
    unit = np.array(
        [names.setdefault((ids[row], rows.places[row]), len(names)) for row in kept.tolist()], dtype=np.intp
    )
    order = np.lexsort((rows.sampled_at[kept], unit))
    return Units(list(names), kept[order], unit[order], dict(sorted(rejected.items())))


def _unique_ids(rows: Rows) -> list[str | None]:
    """Put the site before an id that several sites use, as they all do with “T1”."""
    ids: list[Any] = rows.labels.get("id") or [None] * len(rows)
    if "site" not in rows.labels:
        return ids
    pairs = list(zip(ids, rows.labels["site"], strict=True))
    sites_of = Counter(own_id for own_id, site in set(pairs) if own_id and site)
    return [f"{site or '?'}/{own_id}" if sites_of[own_id] > 1 else own_id for own_id, site in pairs]


def unit_svg(
    rows: Rows, diagram: Diagram | None = None, unit_id: str | None = None, compartment: str | None = None
) -> str:
    """Draw one unit's samples. The diagram is triangle 1 for a main tank, and 2 for a tap changer."""
    units = sort_into_units(rows, need_dates=False)
    if not units.names:
        raise InputError(
            f"No sample can be drawn. {next(iter(units.rejected.values()), 'Send some.')}", "samples"
        )
    ids = list(dict.fromkeys(own_id for own_id, _ in units.names))
    unit_id = ids[0] if unit_id is None and len(ids) == 1 else unit_id
    if unit_id not in ids:
        raise InputError(f"Choose one of the units, such as: {', '.join(map(str, ids[:8]))}.", "id")
    places = [place for own_id, place in units.names if own_id == unit_id]
    place = compartment.lower() if compartment else places[0] if len(places) == 1 else "main"
    if place not in places:
        raise InputError(f"Choose one of this unit's compartments: {', '.join(places[:8])}.", "compartment")

    own = units.rows[units.unit == units.names.index((unit_id, place))]
    if len(own) > PLOT_SAMPLES:
        raise LimitError(f"A picture shows up to {PLOT_SAMPLES:,} samples. Send fewer.", "samples")
    scope = Scope(rows.samples.scope[own[-1]])
    diagram = diagram or ("duval_triangle_2" if scope == Scope.TAP_CHANGER else "duval_triangle_1")
    if scope != scope_of(diagram):
        why = OUT_OF_SCOPE.get(scope, "It is for tap changers.")
        raise InputError(f"{TITLES[diagram]} does not hold for these samples. {why}", "diagram")
    own = own[rows.samples.scope[own] == scope]
    dates = [
        date or f"Row {rows.numbers[row]}"
        for row, date in zip(own.tolist(), written(rows.sampled_at[own], rows.zoned), strict=True)
    ]
    title = " ".join(filter(None, [unit_id, place if place != "main" else None]))
    return duval_svg(diagram, rows.samples.gases_ppm[own], dates, title)
