"""Options and output that all commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import orjson
import typer

if TYPE_CHECKING:
    import polars as pl

    from trafolens.registry.kinds import Kind
    from trafolens.settings import Settings

PredictorT = TypeVar("PredictorT")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the HTTP route would.")]
DataDir = Annotated[
    Path | None, typer.Option(help="Holds the registry and the database. Default: trafolens-data.")
]
ModelName = Annotated[str, typer.Option("--model", help="The model's name in the registry.")]
InputFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Columns = Annotated[
    str | None, typer.Option(help='The field of each heading that is not known, as JSON: {"Wodór": "h2"}.')
]
Encoding = Annotated[
    str | None, typer.Option(help="Of a text file that is not Unicode or Windows-1252: cp1251.")
]
DateOrder = Annotated[
    Literal["day_first", "month_first", "year_first"] | None,
    typer.Option(help="Settles dates such as 01/02/2024."),
]
GasUnit = Annotated[
    Literal["ppm", "percent"] | None, typer.Option(help="Of the fault gases, if it is asked for.")
]

# A file's text must not steer the terminal.
_CONTROL_CHARACTERS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], " ")


def settings_for(data_dir: Path | None) -> "Settings":
    """Read the settings, with `--data-dir` above the environment."""
    from pydantic import ValidationError

    from trafolens.errors import InputError
    from trafolens.settings import Settings

    try:
        return Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(first["msg"], f"TRAFOLENS_{first['loc'][0]}".upper()) from None


def load_predictor(kind: "Kind[PredictorT]", name: str, data_dir: Path | None) -> PredictorT:
    """Load the active version of a model, as a service would."""
    from trafolens.registry.folder import Registry
    from trafolens.registry.live import LiveModels

    return LiveModels(kind, Registry(settings_for(data_dir).registry_dir)).get(name)


def actor() -> str:
    """Name the account that runs this command, for the audit log."""
    import getpass

    return f"command line ({getpass.getuser()})"


def print_json(content: object) -> None:
    """Print a result as JSON, which is UTF-8 in every locale."""
    from trafolens.schema import to_json

    typer.echo(to_json(content, orjson.OPT_INDENT_2))


def table_saver(output: Path | None, table: Path | None = None) -> "Callable[[pl.DataFrame], object] | None":
    """Check the name of a table to write, before any work is done, and return the way to write it."""
    from trafolens.errors import InputError
    from trafolens.writer import format_of, write_table

    if output is None:
        return None
    form = format_of(output)
    if table and output.exists() and output.samefile(table):
        raise InputError("That is the input file. Name another.", "output")
    return lambda frame: output.write_bytes(write_table(frame, form))


def print_ignored(ignored_columns: Sequence[str]) -> None:
    """Name the columns that were not read."""
    if ignored_columns:
        print_table(["Columns not used"], [[", ".join(ignored_columns)]])


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print rows for a person. Cells are text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def text(cell: object) -> Text:
        return Text("" if cell is None else str(cell).translate(_CONTROL_CHARACTERS))

    columns = [Column(text(header), overflow="fold") for header in headers]
    table = Table(*columns, title=text(title) if title else None, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(text, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Show a bar on a terminal, and give the function that moves it: the share done, and the stage."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("starting", total=1.0)
        yield lambda share, stage: bar.update(task, completed=share, description=stage)
