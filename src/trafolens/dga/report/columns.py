"""Columns of gases in, columns of results out: the cheapest way to diagnose a historian's series."""

import struct
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from trafolens.dga.model.predictor import DgaPredictor, chunks, coverage
from trafolens.dga.report.brief import rounded
from trafolens.dga.report.words import OUT_OF_SCOPE
from trafolens.dga.standards.faults import FAULTS, Fault
from trafolens.dga.standards.ieee import STATUSES, Status
from trafolens.errors import InputError
from trafolens.limits import BATCH_SAMPLES
from trafolens.records.gases import ENOUGH_GASES, AgeYears, Compartment, Fluid, Ppm, Samples, Scope, gas_field
from trafolens.records.quantities import GASES
from trafolens.schema import FloatColumn, ModelRef, Schema

Column = Annotated[list[Ppm | None], Field(max_length=BATCH_SAMPLES)]

_STATUSES = np.array(STATUSES, dtype=object)
# A fault's position of -1 gives the last, and a flag counts from 1 where the model holds.
_FAULTS, _FLAGS = np.array([*FAULTS, None], dtype=object), np.array([None, False, True], dtype=object)


def _floats(column: list[float | None]) -> NDArray[np.float64]:
    try:
        # Three times as fast as NumPy's own conversion, but it takes no null.
        return np.frombuffer(struct.pack(f"{len(column)}d", *column))
    except struct.error:
        return np.array(column, dtype=np.float64)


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
    only_probabilities: bool = Field(
        default=False, description="Leave out `status`, `fault` and `unlike_training`."
    )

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
        return Samples.from_columns(count, vars(self) | {gas: _floats(getattr(self, gas)) for gas in lengths})


@dataclass
class ProbabilityColumns:
    """A value in each list for each row."""

    probabilities: Annotated[dict[Fault, FloatColumn], Field(description="Given that there is a fault.")]
    reason: Annotated[str | None, Field(description="Why no row has probabilities.")]
    model: ModelRef


@dataclass
class ResultColumns(ProbabilityColumns):
    """With under three fault gases, only a status of 2 or 3 is given."""

    status: Annotated[list[Status | None], Field(description="From the row's own levels.")]
    fault: Annotated[list[Fault | None], Field(description="Null at status 1.")]
    unlike_training: list[bool | None]


def result_columns(
    predictor: DgaPredictor, samples: Samples, only_probabilities: bool = False
) -> ProbabilityColumns:
    """Diagnose each row."""
    reason = OUT_OF_SCOPE.get(Scope(samples.scope[0])) if len(samples) else None
    if only_probabilities:
        parts = [
            predictor.ensemble.probabilities(samples.fault_gases_ppm[rows]) for rows in chunks(len(samples))
        ]
        return ProbabilityColumns(
            _by_fault(np.concatenate(parts), coverage(samples)[1]), reason, predictor.model
        )
    diagnoses = predictor.diagnose(samples, with_methods=False)
    status = diagnoses.status * (ENOUGH_GASES.take(diagnoses.measured) | (diagnoses.status > 1))
    return ResultColumns(
        probabilities=_by_fault(diagnoses.probabilities, diagnoses.modelled),
        reason=reason,
        model=predictor.model,
        status=_STATUSES.take(status).tolist(),
        fault=_FAULTS.take(diagnoses.fault).tolist(),
        unlike_training=_FLAGS.take(diagnoses.modelled.astype(np.intp) + diagnoses.unlike_training).tolist(),
    )


def _by_fault(probabilities: NDArray[np.float32], modelled: NDArray[np.bool_]) -> dict[Fault, FloatColumn]:
    columns = rounded(np.ascontiguousarray(probabilities.T), np.float32)
    if not modelled.all():
        columns[:, ~modelled] = np.nan
    return dict(zip(FAULTS, columns, strict=True))
