"""Commands for the fleet."""

import typer

app = typer.Typer(help="Import, rank and export the fleet.")
top_level = typer.Typer()
