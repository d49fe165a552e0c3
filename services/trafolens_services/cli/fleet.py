"""Commands for the fleet. They work on the database itself, with or without a running server."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trafolens_services.cli.shared import (
    AsJson,
    DataDir,
    InputFile,
    actor,
    print_json,
    print_table,
    progress_bar,
    settings_for,
)

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from trafolens.fleet.models import Models
    from trafolens.fleet.reports import ImportReport, PushReport, RegisterReport

app = typer.Typer(help="Import, rank and export the fleet.")
top_level = typer.Typer()

Asset = Annotated[str | None, typer.Option(help="An equipment number.")]
DateOrder = Annotated[
    Literal["day_first", "month_first"] | None, typer.Option(help="Settles dates such as 01/02/2024.")
]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="The most rows.")]
_SHOWN_PROBLEMS = 20


@contextmanager
def _fleet(data_dir: Path | None, *, assessed: bool = False) -> Iterator[tuple["Engine", "Models", datetime]]:
    """Open the database. With `assessed`, first assess whatever is due."""
    from sqlalchemy.exc import OperationalError

    from trafolens.errors import UnavailableError
    from trafolens.fleet.models import models_in
    from trafolens.registry.folder import Registry
    from trafolens.store.database import open_database

    settings, now = settings_for(data_dir), datetime.now(UTC)
    try:
        engine, models = open_database(settings), models_in(Registry(settings.registry_dir))
        if assessed:
            from trafolens.fleet.assessing import assess_due

            with progress_bar() as progress:
                assess_due(engine, models, now, math.inf, progress)
        yield engine, models, now
    except OperationalError as error:
        raise UnavailableError(f"The database is down, busy or full: {error.orig}") from error


def _print_report(report: "ImportReport | RegisterReport | PushReport", as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    fields = report.model_dump()
    ignored = fields.pop("ignored_columns", [])
    counts = {name.replace("_", " "): len(v) if isinstance(v, list) else v for name, v in fields.items()}
    print_table([name.capitalize() for name in counts], [list(counts.values())])
    for name in ("rejected", "warnings"):
        if problems := fields.get(name):
            more = "; --json lists all" if len(problems) > _SHOWN_PROBLEMS else ""
            print_table(
                ["Row", "Reason"],
                [list(p.values()) for p in problems[:_SHOWN_PROBLEMS]],
                name.capitalize() + more,
            )
    if ignored:
        print_table(["Columns not used"], [[", ".join(ignored)]])


@app.command("import")
def import_export(
    table: InputFile,
    date_order: DateOrder = None,
    furan_unit: Annotated[
        Literal["ppm", "ppb"] | None, typer.Option(help="Where the heading has none.")
    ] = None,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Import a laboratory's export of gas, oil and furan results. Repeating it adds nothing."""
    from trafolens.fleet import imports

    with _fleet(data_dir) as (engine, _, now), progress_bar() as progress:
        progress(0, "reading")
        export = imports.read_export(table.read_bytes(), now, date_order, furan_unit)
        progress(0.5, "storing")
        report = imports.store_export(engine, export, now)
    _print_report(report, as_json)


@app.command()
def register(table: InputFile, as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """Import an asset register: an id column, and any fields of a nameplate."""
    from trafolens.fleet.register import read_register, store_register

    with _fleet(data_dir) as (engine, _, now):
        _print_report(store_register(engine, actor(), read_register(table.read_bytes(), now), now), as_json)


@app.command()
def readings(
    file: InputFile,
    asset: Asset = None,
    date_order: DateOrder = None,
    time_zone: Annotated[
        str | None, typer.Option(help="Of a table's times without an offset. Default: UTC.")
    ] = None,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Import a historian's readings, from a table or a JSON file."""
    from dataclasses import replace

    from trafolens.fleet import pushes
    from trafolens.fleet.reading_tables import read_table_push
    from trafolens.fleet.readings import store_push

    with _fleet(data_dir) as (engine, _, now), progress_bar() as progress:
        progress(0, "reading")
        if file.suffix.lower() == ".json":
            push = replace(pushes.read_json_push(file.read_bytes(), asset, None), live=False)
        else:
            push = read_table_push(file.read_bytes(), asset, date_order, time_zone)
        progress(0.5, "storing")
        report = store_push(engine, actor(), push, now)
    _print_report(report, as_json)


@app.command("list")
def list_assets(
    limit: Limit = 20,
    search: Annotated[str | None, typer.Option(help="Words of the id, name, site or maker.")] = None,
    order: Literal["health", "risk"] = "health",
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Rank the fleet, worst first."""
    import orjson

    from trafolens.fleet.ranking import ranked_page

    with _fleet(data_dir, assessed=True) as (engine, _, now):
        page = orjson.loads(orjson.dumps(ranked_page(engine, {"search": search}, order, limit, 0, now)))
    if as_json:
        print_json(page)
        return

    def row(unit: dict[str, Any]) -> list[object]:
        health = unit["health"]
        name = unit["id"] + (" (simulated)" if unit["simulated"] else "")
        spread = f"{health['low']}-{health['high']}"
        return [
            name,
            f"{health['index']:.2f}",
            health["band"],
            spread,
            health["drivers"][0],
            health["action"],
        ]

    title = f"{len(page['items'])} of {page['total']} assets. The index runs from 0.5 (new) to 10."
    print_table(["Asset", "Index", "Band", "Range", "Why", "Next"], map(row, page["items"]), title)


@app.command()
def show(asset: str, as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """Show one unit's health by subsystem."""
    from trafolens.fleet.ranking import get_asset

    with _fleet(data_dir, assessed=True) as (engine, _, now):
        unit = get_asset(engine, asset, now)
    if as_json:
        print_json(unit)
        return
    health = unit.health
    rows = [
        (
            part.name,
            "extension" if part.extension else "CNAIM",
            part.score,
            part.at and part.at.date(),
            part.summary,
        )
        for part in health.subsystems
    ]
    name = unit.id + (" (simulated)" if unit.simulated else "")
    title = f"{name}: {health.index} ({health.band}), from {health.low} to {health.high}. {health.action}"
    print_table(["Subsystem", "Method", "Score", "Date", "Finding"], rows, title)
    print_table(["Assumed"], [[line] for line in health.assumptions])


@app.command()
def alerts(
    state: Literal["unacknowledged", "active", "all"] = "unacknowledged",
    limit: Limit = 50,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """List alerts, latest first."""
    from trafolens.fleet.alerts import list_alerts

    with _fleet(data_dir, assessed=True) as (engine, _, _):
        page = list_alerts(engine, state, None, limit, 0)
    if as_json:
        print_json(page)
        return
    rows = [(a.id, f"{a.raised_at:%Y-%m-%d %H:%M}", a.severity, a.asset, a.message) for a in page.items]
    print_table(
        ["Id", "Raised (UTC)", "Severity", "Asset", "Message"], rows, f"{len(rows)} of {page.total} alerts"
    )


@app.command()
def acknowledge(
    alert: str, note: str | None = None, as_json: AsJson = False, data_dir: DataDir = None
) -> None:
    """Record that you have seen an alert."""
    from trafolens.fleet import alerts

    with _fleet(data_dir) as (engine, _, now):
        seen = alerts.acknowledge(engine, actor(), alert, note, now)
    if as_json:
        print_json(seen)
    else:
        print_table(
            ["Asset", "Message", "Acknowledged by"], [(seen.asset, seen.message, seen.acknowledged_by)]
        )


@app.command()
def plan(
    budget_per_year: Annotated[float, typer.Option(help="In the register's currency; by default GBP.")],
    outage_days_per_year: float = 365,
    years: int = 10,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Choose which units to refurbish or replace in which year."""
    from trafolens.fleet.ranking import outlooks
    from trafolens.health.plan import PlanLimits, plan_maintenance
    from trafolens.schema import parse_json

    given = {"budget_per_year": budget_per_year, "outage_days_per_year": outage_days_per_year, "years": years}
    limits = parse_json(PlanLimits, given)
    with _fleet(data_dir, assessed=True) as (engine, _, now), progress_bar() as progress:
        progress(0.5, "solving")
        found = plan_maintenance(outlooks(engine), limits, now.year)
    if as_json:
        print_json(found)
        return
    unverified = set(found.sample_first)
    rows = [
        (
            w.year,
            w.asset,
            w.action,
            f"{w.cost:,.0f}",
            f"{w.net_benefit:,.0f}",
            "sample first" * (w.asset in unverified),
        )
        for w in found.work
    ]
    print_table(["Year", "Asset", "Action", "Cost", "Net benefit", "Note"], rows)
    ways = {name: getattr(found, name) for name in ("optimised", "worst_first", "oldest_first", "do_nothing")}
    totals = [(n.replace("_", " "), *(f"{value:,.0f}" for _, value in way)) for n, way in ways.items()]
    print_table(
        ["Strategy", "Expected cost", "Spending", "Risk", "Interventions"],
        totals,
        "Over 30 years, discounted",
    )


@app.command()
def assess(asset: Asset = None, as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """Judge the stored inputs again with the active models."""
    from trafolens.fleet.assessing import reassess

    with _fleet(data_dir) as (engine, models, now), progress_bar() as progress:
        done = reassess(engine, models, asset, now, math.inf, progress)
    if as_json:
        print_json(done)
    else:
        print_table(["Assessed", "Pending"], [(done.assessed, done.pending)])


@app.command()
def export(
    table: Literal["ranking", "register", "samples", "readings", "events", "assessments", "alerts"],
    output: Annotated[Path, typer.Argument(dir_okay=False, help="A .csv or .xlsx file.")],
    asset: Asset = None,
    data_dir: DataDir = None,
) -> None:
    """Write one of the fleet's tables to a file."""
    from trafolens.fleet.exports import export_table

    with _fleet(data_dir, assessed=True) as (engine, _, _):
        output.write_bytes(
            export_table(engine, table, asset, "xlsx" if output.suffix.lower() == ".xlsx" else "csv")
        )


@top_level.command()
def demo(
    remove: Annotated[bool, typer.Option("--remove", help="Delete the simulated fleet instead.")] = False,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Load a simulated fleet with a few developing faults, to try the dashboard."""
    from trafolens.fleet.demo import load_demo, remove_demo

    with _fleet(data_dir) as (engine, models, now):
        if remove:
            gone = remove_demo(engine, actor())
            print_json(gone) if as_json else print(f"Deleted {gone.deleted} simulated assets.")
            return
        with progress_bar() as progress:
            load_demo(engine, models, actor(), now, progress)
    list_assets(limit=10, as_json=as_json, data_dir=data_dir)
    if not as_json:
        where = f" --data-dir {data_dir}" if data_dir else ""
        print(f"Run `trafolens serve{where}` and open http://127.0.0.1:8000/.")
