"""From arrays of diagnoses to the default JSON answer of each sample."""

from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from trafolens.dga.predictor import DgaPredictor, Diagnoses
from trafolens.dga.sample import FAULTS, Samples
from trafolens.dga.summary import TRACES_PPM, summarise_fault, summarise_status

_STEPS = 10_000
DECIMALS = np.array([b"%.4f" % (step / _STEPS) for step in range(_STEPS + 1)])
_PROBABILITIES = b'"probabilities":{' + b",".join(b'"%s":%%b' % fault.encode() for fault in FAULTS) + b"}"
_ANSWER = b"{%b,%b," + _PROBABILITIES + b',"model":%b}'
_UNMODELLED = b'{%b,%b,"probabilities":null,"model":%b}'
_ERROR = b'{"error":'


def rounded(probabilities: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Round to the four decimals that every output shows."""
    return decimal_steps(probabilities) / _STEPS


def decimal_steps(probabilities: NDArray[np.floating[Any]]) -> NDArray[np.intp]:
    """Return each probability's position in `DECIMALS`."""
    return (probabilities * _STEPS + 0.5).astype(np.intp)


def row_keys(*columns: NDArray[Any]) -> NDArray[np.void]:
    """Pack each row of these columns of small numbers into one value, which `tolist` gives as bytes."""
    rows = np.ascontiguousarray(np.concatenate(columns, axis=1, dtype=np.int8, casting="unsafe"))
    return rows.view(f"V{rows.shape[1]}").ravel()


def status_keys(samples: Samples, diagnoses: Diagnoses) -> NDArray[np.void]:
    """Return what `status_of` needs for each sample."""
    gases_ppm = samples.gases_ppm
    only_traces = gases_ppm[:, 1:2] + gases_ppm[:, 3:4] + gases_ppm[:, 4:5] < TRACES_PPM
    return row_keys(samples.scope[:, None], diagnoses.gas_status, gases_ppm[:, :5] >= 0, only_traces)


def status_of(key: bytes) -> dict[str, Any]:
    """Return the status, its gases and any reservation, or the error of too few gases."""
    return summarise_status(key[0], key[1:8], key[8:13], key[13])


def fault_keys(predictor: DgaPredictor, diagnoses: Diagnoses) -> NDArray[np.void]:
    """Return what `fault_of` needs for each sample."""
    return row_keys(
        diagnoses.modelled[:, None],
        diagnoses.status[:, None] > 1,
        diagnoses.unlike_training[:, None],
        predictor.ensemble.ranked_sets(diagnoses.probabilities, diagnoses.measured),
        diagnoses.verdicts,
    )


def fault_of(key: bytes) -> dict[str, Any]:
    """Return the fault, its alternatives and the main methods' verdicts."""
    return summarise_fault(key[0], key[1], key[2], key[3:9], key[9:])


@lru_cache(maxsize=8192)
def _status_json(key: bytes) -> tuple[bool, bytes]:
    summary = status_of(key)
    if "error" in summary:
        return False, orjson.dumps(summary)
    return True, orjson.dumps(summary)[1:-1]


@lru_cache(maxsize=16_384)
def _fault_json(key: bytes) -> bytes:
    return orjson.dumps(fault_of(key))[1:-1]


def answers_json(predictor: DgaPredictor, samples: Samples, diagnoses: Diagnoses) -> list[bytes]:
    """Return a `Diagnosis` for each sample, or `{error}` for one with too few gases."""
    model, results = predictor.model_json, []
    for (enough, status), key, decimals in zip(
        map(_status_json, status_keys(samples, diagnoses).tolist()),
        fault_keys(predictor, diagnoses).tolist(),
        DECIMALS.take(decimal_steps(diagnoses.probabilities)).tolist(),
        strict=True,
    ):
        if key[0]:
            results.append(_ANSWER % (status, _fault_json(key), *decimals, model))
        else:
            results.append(_UNMODELLED % (status, _fault_json(key), model) if enough else status)
    return results


def is_error(answer: bytes) -> bool:
    """Tell an `{error}` from a diagnosis."""
    return answer.startswith(_ERROR)


def answers(predictor: DgaPredictor, samples: Samples, diagnoses: Diagnoses) -> list[dict[str, Any]]:
    """Return the same answers as plain data."""
    return [*map(orjson.loads, answers_json(predictor, samples, diagnoses))]
