"""Switching on the outputs that give points back to the plant."""

from datetime import datetime

from sqlalchemy import Engine, delete, select

from trafolens.errors import InputError, NotFoundError
from trafolens.fleet.assets import Deleted, existing_assets
from trafolens.fleet.connectors.setup.links import LinkState, save_link, state_of
from trafolens.fleet.connectors.setup.settings import OutputProtocol, OutputSettings, check_output
from trafolens.fleet.transactions import LINKS, writing
from trafolens.store import audit
from trafolens.store.source_tables import links
from trafolens.store.statements import Page


class Output(OutputSettings, LinkState):
    """An output, and how it is doing."""

    protocol: OutputProtocol


def _name(protocol: str) -> str:
    """No source's name starts with an underscore."""
    return f"_output_{protocol}"


def put_output(
    engine: Engine, actor: str, protocol: OutputProtocol, settings: OutputSettings, now: datetime
) -> Output:
    """Replace the one output of a protocol."""
    check_output(settings, protocol)
    with writing(engine, LINKS) as connection:
        if unknown := set(settings.assets or []) - existing_assets(connection, settings.assets or []):
            raise InputError(f"There is no unit “{min(unknown)}”.", "assets")
        save_link(connection, _name(protocol), protocol, settings)
        audit.record(connection, actor, "output.set", f"{protocol} {settings.url}")
    return next(one for one in list_outputs(engine, now).items if one.protocol == protocol)


def list_outputs(engine: Engine, now: datetime) -> Page[Output]:
    """List the outputs that are set."""
    with engine.connect() as connection:
        rows = connection.execute(select(links).where(links.c.is_output).order_by(links.c.name)).mappings()
        items = [Output(**row["settings"], **state_of(row, now), protocol=row["protocol"]) for row in rows]
    return Page(total=len(items), items=items)


def delete_output(engine: Engine, actor: str, protocol: OutputProtocol) -> Deleted:
    """Stop an output, and forget its settings."""
    with writing(engine, LINKS) as connection:
        if not connection.execute(delete(links).filter_by(name=_name(protocol))).rowcount:
            raise NotFoundError("There is no such output.", "protocol")
        audit.record(connection, actor, "output.delete", protocol)
    return Deleted(deleted=1)
