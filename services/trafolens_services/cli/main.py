"""The `trafolens` command."""

import sys

import typer

from trafolens.errors import TrafolensError
from trafolens_services.cli import dga, inrush, keys, models, oltc, system

app = typer.Typer(
    help="Condition monitoring for power transformers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(system.app)
app.command()(models.train)
for name, group in {"dga": dga, "oltc": oltc, "inrush": inrush, "models": models, "keys": keys}.items():
    app.add_typer(group.app, name=name, no_args_is_help=True)


def main() -> None:
    """Run a command, and turn an expected failure into one line and a status of 1."""
    try:
        app()
    except TrafolensError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'file'}: {error.strerror}")


if __name__ == "__main__":
    main()
