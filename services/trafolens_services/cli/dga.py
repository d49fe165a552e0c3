"""Commands for dissolved gases."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trafolens.errors import InputError
from trafolens_services.cli.shared import (
    AsJson,
    DataDir,
    InputFile,
    ModelName,
    load_predictor,
    print_json,
    print_table,
    progress_bar,
)

if TYPE_CHECKING:
    import polars as pl

    from trafolens.dga.rows import Rows

app = typer.Typer(help="Diagnose dissolved gases.")

DateOrder = Annotated[
    Literal["day_first", "month_first"] | None, typer.Option(help="For a file whose dates do not show it.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write all results to a .csv or .xlsx file.")
]

# A terminal is no place for more, and laying them out takes longer than diagnosing them.
_MOST_SHOWN = 300
_MEASURES = {
    "Six classes, 5-fold": ("five_fold", "accuracy"),
    "Unseen source": ("unseen_source", "accuracy"),
    "Three families, 5-fold": ("five_fold", "family_accuracy"),
    "Calibration error, 5-fold": ("five_fold", "calibration_error"),
    "90 % sets: coverage": ("five_fold", "coverage"),
    "90 % sets: mean size": ("five_fold", "set_size"),
    "Calibration error, unseen source": ("unseen_source", "calibration_error"),
    "90 % sets: coverage, unseen source": ("unseen_source", "coverage"),
}


@app.command()
def diagnose(
    table: InputFile,
    output: Output = None,
    detail: Annotated[
        Literal["brief", "full"], typer.Option(help="full adds every method, the uncertainty and the prose.")
    ] = "brief",
    date_order: DateOrder = None,
    model: ModelName = "default",
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Diagnose each row of a CSV or XLSX file by its own levels."""
    from trafolens.dga.batch import results_json
    from trafolens.dga.frames import results_frame
    from trafolens.dga.kind import KIND

    save = _saver(output, table)
    with progress_bar() as progress:
        progress(0.1, "reading")
        predictor, rows = load_predictor(KIND, model, data_dir), _read(table, date_order)
        progress(0.4, "diagnosing")
        document = results_json(predictor, rows, detail) if as_json else None
        frame = results_frame(predictor, rows, detail) if save or not as_json else None
        if save and frame is not None:
            progress(0.7, "writing")
            save(frame)
    if document is not None:
        sys.stdout.buffer.write(document + b"\n")
    elif frame is not None:
        if not save:
            _print_results(frame, rows)
        counts = ", ".join(
            f"{(frame['status'] == status).sum():,} at status {status}" for status in (3, 2, 1)
        )
        print(f"{frame.height:,} rows: {counts}, {frame['error'].count():,} not usable.")
        print(f"Model {model}, version {predictor.model.version}.")
        if "date" in frame and "id" in frame and frame["id"].is_duplicated().any():
            print("Each row is judged alone. `trafolens dga history` adds rises, rates and sampling dates.")


@app.command()
def history(
    table: InputFile,
    output: Output = None,
    date_order: DateOrder = None,
    model: ModelName = "default",
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Rank the units of a file of dated samples: who needs attention, why, and when to sample again."""
    from trafolens.dga.frames import units_frame
    from trafolens.dga.kind import KIND
    from trafolens.dga.unit_reports import history_report

    save = _saver(output, table)
    with progress_bar() as progress:
        progress(0.1, "reading")
        predictor, rows = load_predictor(KIND, model, data_dir), _read(table, date_order)
        progress(0.4, "assessing")
        report = history_report(predictor, rows)
        if save:
            progress(0.7, "writing")
            save(units_frame(predictor, report))
    if as_json:
        print_json(report)
        return
    if not save:
        _print_units(report)
    raised = sum((unit["status"] or 0) > 1 for unit in report["units"])
    print(f"{len(report['units']):,} histories, {raised:,} at status 2 or 3.")
    print(f"{len(report['rejected']):,} rows left out. Model {model}, version {predictor.model.version}.")


@app.command()
def plot(
    table: InputFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .svg file to write.")],
    diagram: Annotated[
        str | None, typer.Option(help="Such as duval_pentagon_1. Default: the compartment's triangle.")
    ] = None,
    unit_id: Annotated[str | None, typer.Option("--id", help="The unit, in a file of several.")] = None,
    compartment: Annotated[str | None, typer.Option(help="As `history` names it. Default: main.")] = None,
    date_order: DateOrder = None,
    as_json: AsJson = False,
) -> None:
    """Draw one unit's samples on a Duval triangle or pentagon."""
    from typing import get_args

    from trafolens.dga.plots import Diagram
    from trafolens.dga.units import unit_svg

    diagrams: dict[str | None, Diagram | None] = {name: name for name in (*get_args(Diagram), None)}
    if diagram not in diagrams:
        raise InputError(f"Choose one of: {', '.join(get_args(Diagram))}.", "diagram")
    if output.suffix.lower() != ".svg":
        raise InputError("Name a file that ends in .svg.", "output")
    output.write_bytes(unit_svg(_read(table, date_order), diagrams[diagram], unit_id, compartment).encode())
    if as_json:
        print_json({"file": str(output)})
    else:
        print(f"Wrote {output}.")


@app.command()
def evaluate(
    cases: InputFile,
    plots: Annotated[Path, typer.Option(help="The folder for the plots.", file_okay=False)] = Path(
        "dga-evaluation"
    ),
    params: Annotated[str, typer.Option(help="The recipe's settings, as JSON.")] = "{}",
    as_json: AsJson = False,
) -> None:
    """Cross-validate the whole recipe on labelled cases, beside the standards and plain machine learning."""
    from trafolens.dga.kind import DgaParams
    from trafolens.schema import parse_json
    from trafolens_training.run import import_training

    settings = parse_json(DgaParams, params.encode(), "params")
    known = import_training("dga.cases").read_cases(cases.read_bytes())
    plots.mkdir(parents=True, exist_ok=True)
    with progress_bar() as progress:
        evaluation = import_training("dga.evaluation").evaluate(known, settings, progress)
    report = evaluation.report()
    report["plots"] = [str(path) for path in import_training("dga.figures").draw_figures(evaluation, plots)]
    if as_json:
        print_json(report)
    else:
        _print_evaluation(report)


def _read(table: Path, date_order: Literal["day_first", "month_first"] | None) -> "Rows":
    from trafolens.dga.lab_rows import rows_from_table

    return rows_from_table(table.read_bytes(), date_order)


def _saver(output: Path | None, table: Path) -> "Callable[[pl.DataFrame], object] | None":
    """Check the output's name before any work is done."""
    from trafolens.files.writer import MEDIA_TYPES, write_table

    if output is None:
        return None
    form = next((form for form in MEDIA_TYPES if output.suffix.lower() == f".{form}"), None)
    if form is None:
        raise InputError("Name a file that ends in .csv or .xlsx.", "output")
    if output.exists() and output.samefile(table):
        raise InputError("That is the input file. Name another.", "output")
    return lambda frame: output.write_bytes(write_table(frame, form))


def _fault_cell(fault: str | None, probability: float | None) -> str:
    from trafolens.dga.prose import percent

    return f"{fault} {percent(probability)}" if fault and probability else ""


def _print_results(frame: "pl.DataFrame", rows: "Rows") -> None:
    labels = [name for name in ("id", "compartment", "date") if name in frame]
    lines = []
    for number, row in zip(rows.numbers, frame.head(_MOST_SHOWN).iter_rows(named=True), strict=False):
        notes = [row["error"] or row.get("summary") or row["reason"]]
        if row["fault"] and row["unlike_training"] and "summary" not in row:
            notes.append("Unlike the model's training cases.")
        lines.append(
            [
                *(number, *(row[name] for name in labels), row["status"], row["status_gases"]),
                _fault_cell(row["fault"], row.get(f"p_{row['fault']}")),
                row["plausible"] if row["fault"] else None,
                row["duval_triangle_1"] if row["fault"] else row["duval_triangle_2"],
                " ".join(filter(None, ["Excluded." if row.get("excluded") else None, *notes])),
            ]
        )
    headers = ["Row", *map(str.capitalize, labels), "Status", "Gases", "Fault", "Plausible", "Duval", "Note"]
    print_table(headers, lines)
    _print_cut(frame.height)


def _print_units(report: Mapping[str, Any]) -> None:
    lines = []
    for unit in report["units"][:_MOST_SHOWN]:
        answer = unit["diagnosis"] or {}
        fault = _fault_cell(answer.get("fault"), (answer.get("probabilities") or {}).get(answer.get("fault")))
        cells = (unit[name] for name in ("id", "compartment", "sampled_at", "status"))
        lines.append([*cells, fault, unit["next_sample_on"], unit["summary"]])
    print_table(["Id", "Compartment", "Sampled", "Status", "Fault", "Next sample", "Why"], lines)
    _print_cut(len(report["units"]))
    by_reason: dict[str, list[str]] = {}
    for row in report["rejected"]:
        by_reason.setdefault(row["reason"], []).append(str(row["row"]))
    if by_reason:
        left_out = [
            (why, len(own), ", ".join(own[:10]) + " …" * (len(own) > 10)) for why, own in by_reason.items()
        ]
        print_table(["Left out", "Count", "Rows"], left_out[:_MOST_SHOWN])


def _print_cut(count: int) -> None:
    if count > _MOST_SHOWN:
        print(f"These are the first {_MOST_SHOWN} of {count:,}. --output and --json give them all.")


def _print_evaluation(report: Mapping[str, Any]) -> None:
    def cell(value: float | None) -> str:
        return "" if value is None else f"{value:.3f}"

    methods = list(report["five_fold"])
    lines = [
        [title, *(cell(report[split][method][measure]) for method in methods)]
        for title, (split, measure) in _MEASURES.items()
        if split == "five_fold" or report["by_source"]
    ]
    lines += [
        [f"Without {source}", *(cell(own[method]["accuracy"]) for method in methods)]
        for source, own in report["by_source"].items()
    ]
    print_table(
        ["Measure", *(method.replace("_", " ") for method in methods)], lines, f"{report['cases']:,} cases"
    )
    measures = ["accuracy", "calibration_error", "coverage", "set_size"]
    print_table(
        ["Gases measured", *(measure.replace("_", " ") for measure in measures)],
        [
            [gases, *(cell(own[name]) for name in measures)]
            for gases, own in report["five_fold_by_gases_measured"].items()
        ],
    )
    print("Wrote", " and ".join(report["plots"]))
