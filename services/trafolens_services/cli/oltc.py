"""Commands for tap changers."""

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

app = typer.Typer(help="Check tap changers by their sound.")


@app.command()
def classify(
    recording: InputFile, model: ModelName = "default", as_json: AsJson = False, data_dir: DataDir = None
) -> None:
    """Find the operations in a recording, and time their events."""
    from trafolens.files.audio import read_audio
    from trafolens.oltc.features import RATE_HZ
    from trafolens.oltc.kind import KIND

    with recording.open("rb") as file:
        answer = load_predictor(KIND, model, data_dir).classify(read_audio(file, RATE_HZ))
    if as_json:
        print_json(answer)
        return
    rows = [
        (number, event.state, event.start_s, event.end_s, event.confidence)
        for number, operation in enumerate(answer.operations, 1)
        for event in operation.events
    ]
    print_table(["Operation", "Event", "Start [s]", "End [s]", "Confidence"], rows)
