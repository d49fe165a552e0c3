"""Commands for temperatures and ageing."""

import typer

app = typer.Typer(help="Follow temperatures, overload headroom and insulation life.")
