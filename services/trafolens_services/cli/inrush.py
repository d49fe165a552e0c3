"""Commands for inrush."""

from typing import Annotated

import typer

from trafolens_services.cli.shared import AsJson, DataDir, ModelName, load_predictor, print_json, print_table

app = typer.Typer(help="Choose closing angles against inrush.")


@app.command()
def recommend(
    flux: Annotated[tuple[float, float, float], typer.Option(help="Remanent fluxes of a, b and c [pu].")],
    model: ModelName = "default",
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Recommend a closing angle for the unit that the model was trained for."""
    from trafolens.inrush.kind import KIND
    from trafolens.inrush.requests import AdviceRequest
    from trafolens.schema import parse_json

    predictor = load_predictor(KIND, model, data_dir)
    request = {"transformer": predictor.circuit.model_dump(), "residual_flux_pu": flux}
    advice = predictor.recommend(parse_json(AdviceRequest, request))
    if as_json:
        print_json(advice)
    else:
        print_table(["Quantity", "Value"], advice)
