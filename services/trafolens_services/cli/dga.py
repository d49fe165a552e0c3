"""Commands for dissolved gases."""

import orjson
import typer

from trafolens_services.cli.shared import (
    AsJson,
    DataDir,
    InputFile,
    ModelName,
    load_predictor,
    print_json,
    print_table,
)

app = typer.Typer(help="Diagnose dissolved gases.")


@app.command()
def diagnose(
    table: InputFile, model: ModelName = "default", as_json: AsJson = False, data_dir: DataDir = None
) -> None:
    """Diagnose each row of a CSV or XLSX file."""
    from trafolens.dga.kind import KIND
    from trafolens.dga.lab_results import diagnose_table

    results = orjson.loads(diagnose_table(load_predictor(KIND, model, data_dir), table.read_bytes()))[
        "results"
    ]
    if as_json:
        print_json({"results": results})
        return
    rows = [
        (number, row.get("status"), row.get("fault"), row.get("error") or row.get("reason"))
        for number, row in enumerate(results, 1)
    ]
    print_table(["Sample", "Status", "Fault", "Note"], rows)
