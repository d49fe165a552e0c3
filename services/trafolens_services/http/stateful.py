"""The database and the broker, for the services that use them. Inference never imports this."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated

from celery import Celery
from fastapi import Depends, FastAPI, Query, Request, Response
from prometheus_client.core import Counter, GaugeMetricFamily, Metric
from sqlalchemy import Engine, select

from trafolens import limits
from trafolens.broker import celery_app, send_job
from trafolens.errors import UnavailableError
from trafolens.store.database import DATABASE_DOWN, DOWN_OR_BUSY, open_database
from trafolens.store.jobs import count_jobs
from trafolens.store.leases import hold_lease, release_lease
from trafolens_services.http.context import Context, repeating
from trafolens_services.http.problems import problem

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    """The connections of one process."""

    context: Context
    engine: Engine
    broker: Celery
    holder: str
    readings: Counter = field(
        default_factory=lambda: Counter(
            "trafolens_readings", "Values that historians sent.", ["outcome"], registry=None
        )
    )
    readers: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(limits.READERS_AT_ONCE))
    writers: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(limits.WRITERS_AT_ONCE))

    @contextmanager
    def housekeeping(self, duty: "Duty") -> Iterator[None]:
        """Do a duty periodically, if it is shared or this process holds its lease."""

        def turn() -> None:
            now, lease_s = datetime.now(UTC), self.context.settings.job_lease_s
            with suppress(*DOWN_OR_BUSY):
                if duty.is_shared or hold_lease(
                    self.engine, duty.name, self.holder, now, lease_s + duty.period_s
                ):
                    duty.run(self, now)

        with repeating(turn, duty.period_s):
            yield
        with suppress(*DATABASE_DOWN):
            release_lease(self.engine, duty.name, self.holder)

    def tell_workers(self, job_id: str) -> None:
        """Send a job that a duty has added. If the broker is down, it stays queued and is sent again."""
        with suppress(UnavailableError):
            send_job(self.broker, job_id)

    def close(self) -> None:
        """Close the connections to the database."""
        self.engine.dispose()

    def ping(self) -> None:
        """Raise if the database is down."""
        with self.engine.connect() as connection:
            connection.execute(select(1))

    def collect(self) -> Iterator[Metric]:
        """Give Prometheus the count of readings, and the depth of the queue."""
        yield from self.readings.collect()
        with suppress(*DATABASE_DOWN):
            counts = {"queued": 0, "running": 0} | count_jobs(self.engine)
            family = GaugeMetricFamily("trafolens_jobs", "Training jobs by state.", labels=["state"])
            for state, count in counts.items():
                family.add_metric([state], count)
            yield family


@dataclass(frozen=True)
class Duty:
    """Periodic work. Each has its own thread and lease, so that a slow one delays no other.

    Attributes:
        is_shared: Every replica does it, without a lease.
    """

    name: str
    period_s: float
    run: Callable[[Backend, datetime], object]
    is_shared: bool = False


async def _database_down(_request: Request, error: Exception) -> Response:
    logger.error("The database failed: %s", getattr(error, "orig", error))
    return problem(503, "The database is down, busy or out of disk space. Try again shortly.")


def install_backend(app: FastAPI, context: Context) -> Backend:
    """Open the database and the broker for an app's routes."""
    settings = context.settings
    backend = Backend(context, open_database(settings), celery_app(settings), secrets.token_hex(8))
    app.state.backend = backend
    context.readiness_checks.append(backend.ping)
    for kind in DATABASE_DOWN:
        app.add_exception_handler(kind, _database_down)
    return backend


async def _backend(request: Request) -> AsyncIterator[Backend]:
    """Give the backend when it is this request's turn.

    Requests that wait for the database would otherwise take every thread and connection, and with them
    `/readyz` and inference. Writers have turns of their own, so that they hold up no reader either.
    """
    backend: Backend = request.app.state.backend
    only_reads = request.method == "GET" or request.scope["route"].role == "read"
    turns = backend.readers if only_reads else backend.writers
    try:
        async with asyncio.timeout(limits.TURN_WAIT_S):
            await turns.acquire()
    except TimeoutError:
        raise UnavailableError("The database is busy, and nothing was done. Try again shortly.") from None
    try:
        yield backend
    finally:
        turns.release()


# In a route it follows any `Upload`, so that a body that comes slowly holds no turn.
AppBackend = Annotated[Backend, Depends(_backend, scope="function")]
Limit = Annotated[int, Query(ge=1, le=limits.PAGE_ITEMS, description="The most items on a page.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many items to skip.")]
