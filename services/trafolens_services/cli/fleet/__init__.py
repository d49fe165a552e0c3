"""Commands for the fleet. They work on the database itself, with or without a running server."""

import typer

from trafolens_services.cli.fleet import alerts, answers, health, imports, settings, sources, units, work
from trafolens_services.cli.fleet.health import top_level

__all__ = ["app", "top_level"]

app = typer.Typer(help="Import, rank, work on and export the fleet.")
for part in (imports, health, answers, alerts, work, units, sources, settings):
    app.add_typer(part.app)
