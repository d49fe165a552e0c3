"""A laboratory's table, diagnosed."""

import orjson

from trafolens.dga.answers import answers_json
from trafolens.dga.lab_table import read_lab_table
from trafolens.dga.predictor import DgaPredictor


def diagnose_table(predictor: DgaPredictor, content: bytes) -> bytes:
    """Diagnose a file's rows in order, with `{error}` in the place of one that cannot be used."""
    lab = read_lab_table(content)
    results = answers_json(predictor, lab.samples, predictor.diagnose(lab.samples))
    for row, error in lab.errors.items():
        results[row] = orjson.dumps({"error": error})
    return b'{"results":[%b]}' % b",".join(results)
