"""Columns of gases in, columns of results out: the cheapest way to diagnose a historian's series."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from trafolens.dga.answers import rounded
from trafolens.dga.diagnosis import Status
from trafolens.dga.limits import BATCH_SAMPLES
from trafolens.dga.predictor import DgaPredictor
from trafolens.dga.sample import (
    ENOUGH_GASES,
    FAULTS,
    GASES,
    AgeYears,
    Compartment,
    Fault,
    Fluid,
    Ppm,
    Samples,
    Scope,
    gas_field,
)
from trafolens.dga.summary import OUT_OF_SCOPE
from trafolens.errors import InputError
from trafolens.schema import ModelRef, Schema

Column = Annotated[list[Ppm | None], Field(max_length=BATCH_SAMPLES)]

_STATUSES = np.array([None, 1, 2, 3], dtype=object)
_FAULTS = np.array([*FAULTS, None], dtype=object)
_FLAGS = np.array([None, False, True], dtype=object)


class GasColumns(Schema):
    """A list for each gas that is measured, all of one length. Null is a missing reading."""

    h2: Column | None = gas_field("H2", "Hydrogen")
    ch4: Column | None = gas_field("CH4", "Methane")
    c2h6: Column | None = gas_field("C2H6", "Ethane")
    c2h4: Column | None = gas_field("C2H4", "Ethylene")
    c2h2: Column | None = gas_field("C2H2", "Acetylene")
    co: Column | None = gas_field("CO", "Carbon monoxide")
    co2: Column | None = gas_field("CO2", "Carbon dioxide")
    o2: Column | None = gas_field("O2", "Oxygen")
    n2: Column | None = gas_field("N2", "Nitrogen")
    age_years: AgeYears | None = None
    compartment: Compartment = "main_tank"
    fluid: Fluid = "mineral"

    @property
    def longest(self) -> int:
        return max(len(getattr(self, gas) or ()) for gas in GASES)

    def samples(self) -> Samples:
        """Return the rows."""
        lengths = {gas: len(column) for gas in GASES if (column := getattr(self, gas)) is not None}
        if not lengths:
            raise InputError("Send a list of readings for each gas that is measured.", "h2")
        first, count = next(iter(lengths.items()))
        for gas, length in lengths.items():
            if length != count:
                raise InputError(
                    f"It has {length} readings, and {first} has {count}. Fill gaps with null.", gas
                )
        return Samples.from_columns(count, vars(self))


class ResultColumns(Schema):
    """A value in each list for each row. With under three fault gases, only a status of 2 or 3 is given."""

    status: list[Status | None] = Field(description="From the row's own levels.")
    fault: list[Fault | None] = Field(description="Null at status 1.")
    probabilities: dict[Fault, list[float | None]] = Field(description="Given that there is a fault.")
    unlike_training: list[bool | None]
    reason: str | None = Field(description="Why no row has a result.")
    model: ModelRef


def diagnose_columns(predictor: DgaPredictor, samples: Samples) -> dict[str, Any]:
    """Return `ResultColumns`, with arrays for the probabilities."""
    diagnoses = predictor.diagnose(samples, with_methods=False)
    probabilities = rounded(np.ascontiguousarray(diagnoses.probabilities.T))
    probabilities[:, ~diagnoses.modelled] = np.nan
    status = diagnoses.status * (ENOUGH_GASES.take(diagnoses.measured) | (diagnoses.status > 1))
    return {
        "status": _STATUSES.take(status).tolist(),
        "fault": _FAULTS.take(diagnoses.fault).tolist(),
        "probabilities": dict(zip(FAULTS, probabilities, strict=True)),
        "unlike_training": _FLAGS.take(
            diagnoses.modelled.astype(np.intp) + diagnoses.unlike_training
        ).tolist(),
        "reason": OUT_OF_SCOPE.get(Scope(samples.scope[0])) if len(samples) else None,
        "model": vars(predictor.model),
    }
