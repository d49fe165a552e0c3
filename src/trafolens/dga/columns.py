"""Columns of gases in, columns of results out: the cheapest way to diagnose a historian's series."""

import struct
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import Field

from trafolens.dga.answers import DECIMALS, decimal_steps
from trafolens.dga.diagnosis import Status
from trafolens.dga.limits import BATCH_SAMPLES
from trafolens.dga.predictor import DgaPredictor, chunks, coverage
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


def _cells(texts: Iterable[bytes]) -> NDArray[np.bytes_]:
    """Pad JSON values and their commas to one width, so that a list of them is a single look-up."""
    cells = [text + b"," for text in texts]
    width = max(map(len, cells))
    return np.array([cell.rjust(width) for cell in cells])


_STATUSES = _cells(map(orjson.dumps, [None, 1, 2, 3]))
_FAULTS = _cells(map(orjson.dumps, [*FAULTS, None]))
_FLAGS = _cells(map(orjson.dumps, [None, False, True]))
_PROBABILITIES = _cells([*DECIMALS, b"null"])


def _json_list(cells: NDArray[np.bytes_], positions: NDArray[Any]) -> orjson.Fragment:
    return orjson.Fragment(b"[%b]" % cells.take(positions).tobytes()[:-1])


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


class ResultColumns(Schema):
    """A value in each list for each row. With under three fault gases, only a status of 2 or 3 is given."""

    status: list[Status | None] | None = Field(default=None, description="From the row's own levels.")
    fault: list[Fault | None] | None = Field(default=None, description="Null at status 1.")
    probabilities: dict[Fault, list[float | None]] = Field(description="Given that there is a fault.")
    unlike_training: list[bool | None] | None = None
    reason: str | None = Field(description="Why no row has a result.")
    model: ModelRef


def columns_json(predictor: DgaPredictor, samples: Samples, only_probabilities: bool = False) -> bytes:
    """Return `ResultColumns`."""
    answer: dict[str, object] = {}
    if only_probabilities:
        modelled = coverage(samples)[1]
        parts = [
            predictor.ensemble.probabilities(samples.gases_ppm[rows, :5]) for rows in chunks(len(samples))
        ]
        probabilities = np.concatenate(parts)
    else:
        diagnoses = predictor.diagnose(samples, with_methods=False)
        modelled, probabilities = diagnoses.modelled, diagnoses.probabilities
        status = diagnoses.status * (ENOUGH_GASES.take(diagnoses.measured) | (diagnoses.status > 1))
        answer["status"] = _json_list(_STATUSES, status)
        answer["fault"] = _json_list(_FAULTS, diagnoses.fault)
        answer["unlike_training"] = _json_list(_FLAGS, modelled.astype(np.intp) + diagnoses.unlike_training)
    steps = decimal_steps(np.ascontiguousarray(probabilities.T))
    steps[:, ~modelled] = -1
    answer["probabilities"] = {
        fault: _json_list(_PROBABILITIES, own) for fault, own in zip(FAULTS, steps, strict=True)
    }
    answer["reason"] = OUT_OF_SCOPE.get(Scope(samples.scope[0])) if len(samples) else None
    return orjson.dumps(answer | {"model": vars(predictor.model)})
