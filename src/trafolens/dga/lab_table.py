"""Samples from a laboratory's table."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from trafolens.dga.predictor import DgaPredictor
from trafolens.dga.sample import FAULT_GASES, Compartment, Sample
from trafolens.errors import InputError
from trafolens.files.table import Table, read_table
from trafolens.schema import parse_json

NUMBER_COLUMNS = {
    "h2": ["hydrogen"],
    "ch4": ["methane"],
    "c2h6": ["ethane"],
    "c2h4": ["ethylene"],
    "c2h2": ["acetylene", "acethylene"],
    "co": ["carbon monoxide"],
    "co2": ["carbon dioxide"],
    "o2": ["oxygen"],
    "n2": ["nitrogen"],
    "age_years": ["age"],
}
COLUMNS = NUMBER_COLUMNS | {"apprtype": [], "compartment": ["tank"], "fluid": [], "label": ["fault"]}


def compartment_named(apparatus: str | None, tank: str | None) -> Compartment:
    """Tell the compartment from a table's words. One that we do not know is never taken for a main tank."""
    words = set(re.findall("[a-z]+", f"{apparatus or ''} {tank or ''}".lower()))
    if words & {"ltc", "oltc", "div", "diverter", "sel", "selector", "tap"}:
        return "tap_changer"
    if words & {"ocb", "breaker"}:
        return "breaker"
    return "main_tank" if words <= {"xfmr", "trn", "transformer", "main", "tank"} else "other"


def table_samples(table: Table) -> Iterator[Sample | InputError]:
    """Give each row's sample, or the reason why it has none."""
    table.require(*FAULT_GASES)
    numbers = {name: table.numbers(name) for name in NUMBER_COLUMNS}
    words = zip(table.text("apprtype"), table.text("compartment"), table.text("fluid"), strict=True)
    for row, (apparatus, tank, fluid) in enumerate(words):
        try:
            if row in table.problems:
                raise InputError(table.problems[row])
            fields: dict[str, Any] = {"compartment": compartment_named(apparatus, tank)}
            for name, column in numbers.items():
                if row in column.problems:
                    raise InputError(column.problems[row], name)
                if column.not_detected[row] or not np.isnan(column.values[row]):
                    fields[name] = float(np.nan_to_num(column.values[row]))
            yield parse_json(Sample, fields | {"fluid": (fluid or "mineral").lower()})
        except InputError as error:
            yield error


def diagnose_table(predictor: DgaPredictor, content: bytes) -> list[dict[str, Any]]:
    """Diagnose a file's rows in order, with `{error}` in the place of one that cannot be used."""
    rows = list(table_samples(read_table(content, COLUMNS)))
    answers = iter(predictor.diagnose([row for row in rows if isinstance(row, Sample)]))
    return [next(answers) if isinstance(row, Sample) else {"error": str(row)} for row in rows]
