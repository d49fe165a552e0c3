"""A lease lets one process among several replicas do a periodic duty."""

from datetime import datetime, timedelta

from sqlalchemy import Engine

from trafolens.store.statements import upsert
from trafolens.store.tables import leases


def hold_lease(engine: Engine, name: str, holder: str, now: datetime, lease_s: float) -> bool:
    """Take or renew a lease, and say whether `holder` has it."""
    values = {"holder": holder, "expires_at": now + timedelta(seconds=lease_s)}
    with engine.begin() as connection:
        statement = (
            upsert(connection, leases)
            .values(name=name, **values)
            .on_conflict_do_update(
                index_elements=[leases.c.name],
                set_=values,
                where=(leases.c.holder == holder) | (leases.c.expires_at < now),
            )
        )
        return connection.execute(statement.returning(leases.c.name)).first() is not None
