"""What an administrator has set for the whole fleet."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine, delete, insert, select, true

from trafolens.fleet.assets import Change, mark_with
from trafolens.records.currency import GBP, Currency
from trafolens.store import audit
from trafolens.store.fleet_tables import fleet_settings


def read_setting(connection: Connection, name: str) -> Any:
    """Return a setting's JSON, or None."""
    return connection.scalar(select(fleet_settings.c.value).filter_by(name=name))


def write_setting(connection: Connection, name: str, value: object) -> None:
    """Replace a setting."""
    connection.execute(delete(fleet_settings).filter_by(name=name))
    connection.execute(insert(fleet_settings).values(name=name, value=value))


def currency_of(connection: Connection) -> Currency:
    """Return the currency of all the fleet's money."""
    stored = read_setting(connection, "currency")
    return Currency(**stored) if stored else GBP


def set_currency(engine: Engine, actor: str, currency: Currency, now: datetime) -> Currency:
    """Count in another currency, and have every unit costed again."""

    def write(connection: Connection) -> bool:
        if is_new := currency != currency_of(connection):
            write_setting(connection, "currency", currency.model_dump())
            audit.record(connection, actor, "currency.set", f"{currency.code} {currency.per_gbp:g}")
        return is_new

    mark_with(engine, write, true(), Change.RECORDS, now)
    return currency
