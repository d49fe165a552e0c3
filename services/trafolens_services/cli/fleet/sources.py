"""Commands for the plant's sources, their tags and the outputs. A running connector service does the work."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from trafolens.errors import InputError
from trafolens_services.cli.fleet.opening import NearIds, Output, fields_from, opened, show
from trafolens_services.cli.shared import (
    AsJson,
    Columns,
    DataDir,
    Encoding,
    actor,
    print_ignored,
    print_json,
    print_table,
    table_saver,
)

app = typer.Typer()

Settings = Annotated[str | None, typer.Argument(help="JSON, or @FILE. Without it, they are shown.")]
Delete = Annotated[bool, typer.Option("--delete", help="Delete it.")]


@app.command()
def sources(as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """List the systems that readings come from, with their states."""
    from trafolens.fleet.connectors.setup.sources import list_sources

    with opened(data_dir) as (engine, _, now):
        shown = (
            "name",
            "protocol",
            "state",
            "last_time",
            "tag_count",
            "tags_failing",
            "unmapped_count",
            "error",
        )
        show(list_sources(engine, now), as_json, *shown)


@app.command()
def source(
    name: str,
    settings: Settings = None,
    delete: Delete = False,
    near_ids: NearIds = None,
    data_dir: DataDir = None,
) -> None:
    """Add, replace, show or delete a source."""
    from trafolens.fleet.connectors.setup import sources
    from trafolens.fleet.connectors.setup.settings import SourceRequest
    from trafolens.schema import parse_json

    _not_both(settings, delete)
    with opened(data_dir) as (engine, _, now):
        if settings:
            request = parse_json(SourceRequest, fields_from(settings))
            print_json(sources.put_source(engine, actor(), name, request, now, near_ids))
        else:
            print_json(
                sources.delete_source(engine, actor(), name)
                if delete
                else sources.get_source(engine, name, now)
            )


@app.command()
def tags(
    source: str,
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="Tags to place. Without it, they are listed."),
    ] = None,
    unmapped: Annotated[bool, typer.Option("--unmapped", help="List those that nobody has placed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Give the answer, and store nothing.")] = False,
    near_ids: NearIds = None,
    columns: Columns = None,
    encoding: Encoding = None,
    output: Output = None,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Place a source's tags from a spreadsheet, or list them with their last values."""
    from trafolens.fleet.connectors.setup import tag_lists, tag_map
    from trafolens.readers.options import table_options

    save = table_saver(output, file)
    with opened(data_dir) as (engine, _, now):
        if file:
            options = table_options(columns, encoding, None)
            report = tag_map.import_tags(
                engine, actor(), source, file.read_bytes(), now, options, near_ids=near_ids, dry_run=dry_run
            )
            show(
                report, as_json, "tags_added", "tags_changed", "unchanged", "left_unmapped", "rejected_count"
            )
            if not as_json:
                if report.new_assets:
                    print_table(["New units"], [[", ".join(report.new_assets)]])
                if report.rejected:
                    print_table(["Row", "Rejected"], [[one.row, one.reason] for one in report.rejected])
                print_ignored(report.ignored_columns)
        elif unmapped:
            show(
                tag_lists.list_unmapped(engine, source),
                as_json,
                "address",
                "label",
                "last_value",
                "unit",
                "last_time",
            )
        elif not save:
            shown = ("address", "asset", "quantity", "last_value", "last_unit", "last_time", "problem")
            show(tag_lists.list_tags(engine, source), as_json, *shown)
        if save:
            save(tag_lists.tag_table(engine, source))


@app.command()
def output(
    protocol: Literal["mqtt", "opcua"],
    settings: Settings = None,
    delete: Delete = False,
    data_dir: DataDir = None,
) -> None:
    """Publish the points to an MQTT broker or serve them by OPC UA, and list the outputs."""
    from trafolens.fleet.connectors.setup import outputs
    from trafolens.fleet.connectors.setup.settings import OutputSettings
    from trafolens.schema import parse_json

    _not_both(settings, delete)
    with opened(data_dir) as (engine, _, now):
        if settings:
            outputs.put_output(
                engine, actor(), protocol, parse_json(OutputSettings, fields_from(settings)), now
            )
        elif delete:
            outputs.delete_output(engine, actor(), protocol)
        print_json(outputs.list_outputs(engine, now))


def _not_both(settings: str | None, delete: bool) -> None:
    if settings and delete:
        raise InputError("Give settings or --delete, not both.", "delete")
