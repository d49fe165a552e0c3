"""A transformer with three windings in one tank: they heat the same oil, and each has its own hot spot."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from trafolens.records.cooling import Gradient, WindingLag
from trafolens.records.readings import WINDINGS, WindingName
from trafolens.schema import Schema
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.physics.unit import CooledUnit, ThermalUnit

LOAD_COLUMNS = {name: f"load_{name}_pu" for name in WINDINGS}

# Taps, voltage and reactive losses part a winding's load from the others' sum, and meters err near zero.
_BALANCE, _IDLE_PU = 0.2, 0.05
_PAIR = "Measured at the rated power of the pair's smaller winding."


class Winding(Schema):
    """One winding, at its own rated current."""

    rated_power_mva: float = Field(ge=0.001, le=5_000)
    hot_spot_gradient_k: Gradient
    tau_winding_min: WindingLag = None


class Windings(Schema):
    """The windings, from the highest voltage to the lowest."""

    hv: Winding
    mv: Winding
    lv: Winding


class ThreeWindingUnit(CooledUnit):
    """A three-winding transformer's heat run with full cooling, and its losses."""

    windings: Windings
    no_load_loss_kw: float = Field(ge=0.01, le=1e5)
    load_loss_hv_mv_kw: float = Field(ge=0.01, le=1e5, description=_PAIR)
    load_loss_hv_lv_kw: float = Field(ge=0.01, le=1e5, description=_PAIR)
    load_loss_mv_lv_kw: float = Field(ge=0.01, le=1e5, description=_PAIR)
    heat_run_loss_kw: float = Field(
        ge=0.01, le=1e6, description="The total losses, no-load included, that gave `top_oil_rise_k`."
    )

    @model_validator(mode="after")
    def _losses_agree(self) -> Self:
        if not 0 < self._loss_ratio <= 10_000:
            raise ValueError("heat_run_loss_kw includes no_load_loss_kw, and is 1 to 10,000 times as large")
        # Otherwise some sharing of the load would have negative losses.
        least, middle, most = sorted(map(math.sqrt, self._pair_losses().values()))
        if most > least + middle:
            raise ValueError(
                "No transformer has these load losses. Give each at the rated power of the pair's smaller "
                "winding"
            )
        # Every load's heat is a share of these, so a slip of the unit here would read far too cold.
        pairs_kw = (self.load_loss_hv_mv_kw, self.load_loss_hv_lv_kw, self.load_loss_mv_lv_kw)
        heat_run_kw = self.heat_run_loss_kw - self.no_load_loss_kw
        full_kw = heat_run_kw * self.load_loss_pu(dict.fromkeys(WINDINGS, np.ones(1))).item()
        if not max(pairs_kw) / 10 < heat_run_kw < 2 * max(full_kw, sum(pairs_kw)):
            raise ValueError(
                f"heat_run_loss_kw leaves {heat_run_kw:g} kW of load losses, but the pairs give "
                f"{full_kw:.4g} kW with every winding at its rating. Give all losses in kW"
            )
        return self

    @property
    def _loss_ratio(self) -> float:
        return self.heat_run_loss_kw / self.no_load_loss_kw - 1

    @property
    def ratings_mva(self) -> dict[str, float]:
        """Each winding's rated power."""
        return {name: winding.rated_power_mva for name, winding in self.windings}

    def _pair_losses(self) -> dict[str, float]:
        """Return each pair's losses [kW] at 1 MVA, by the winding that is not in it."""
        hv, mv, lv = self.ratings_mva.values()
        return {
            "hv": self.load_loss_mv_lv_kw / min(mv, lv) ** 2,
            "mv": self.load_loss_hv_lv_kw / min(hv, lv) ** 2,
            "lv": self.load_loss_hv_mv_kw / min(hv, mv) ** 2,
        }

    def load_loss_pu(self, loads_pu: Mapping[WindingName, Array]) -> Array:
        """Return the load losses over those of the heat run, by the pairs' equivalent star."""
        pairs, ratings_mva = self._pair_losses(), self.ratings_mva
        half = sum(pairs.values()) / 2
        loss_kw = sum(
            (half - pairs[name]) * ratings_mva[name] ** 2 * np.square(load_pu)
            for name, load_pu in loads_pu.items()
        )
        # A branch of the star may be negative, and readings need not add up.
        return np.asarray(np.maximum(loss_kw, 0) / (self.heat_run_loss_kw - self.no_load_loss_kw))

    def is_unbalanced(self, loads_pu: Mapping[WindingName, Array]) -> NDArray[np.bool_]:
        """Tell where one winding carries clearly more than the other two together, which cannot be."""
        loads_mva = np.array([self.ratings_mva[name] * np.abs(load_pu) for name, load_pu in loads_pu.items()])
        most_mva = loads_mva.max(axis=0)
        excess_mva = 2 * most_mva - loads_mva.sum(axis=0)
        return np.asarray(excess_mva > _BALANCE * most_mva + _IDLE_PU * max(self.ratings_mva.values()))

    def seen_by(self, name: WindingName) -> ThermalUnit:
        """Return the oil and one winding as a two-winding unit. A stage's gradient is the steepest one's."""
        own: Winding = getattr(self.windings, name)
        steepest_k = max(winding.hot_spot_gradient_k for _, winding in self.windings)
        share = own.hot_spot_gradient_k / steepest_k if steepest_k else 1
        lag = own.model_dump(include={"tau_winding_min"}, exclude_none=True)
        stages = [
            stage.model_copy(update={"hot_spot_gradient_k": share * stage.hot_spot_gradient_k} | lag)
            for stage in self.cooling_stages
        ]
        shared = {field: getattr(self, field) for field in self.model_fields_set & {*CooledUnit.model_fields}}
        return ThermalUnit(
            **shared | lag | {"cooling_stages": stages},
            hot_spot_gradient_k=own.hot_spot_gradient_k,
            loss_ratio=self._loss_ratio,
        )


def has_three_windings(description: object) -> bool:
    """Tell a three-winding unit's description from a two-winding one's."""
    return isinstance(description, dict) and not description.keys().isdisjoint(
        ThreeWindingUnit.model_fields.keys() - ThermalUnit.model_fields.keys()
    )
