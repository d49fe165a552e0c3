"""Running each source and output in exactly one process, on a thread of its own, and again when it fails."""

import errno
import logging
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, select, update

from trafolens.fleet.answers.points import PointReader
from trafolens.fleet.connectors.running.feed import Feed
from trafolens.fleet.connectors.running.link import Link, LinkError
from trafolens.fleet.connectors.running.results import Results
from trafolens.fleet.connectors.running.writer import Writer
from trafolens.fleet.connectors.setup.settings import OutputSettings, SourceSettings
from trafolens.fleet.models import Models
from trafolens.fleet.transactions import LINKS, writing
from trafolens.store.database import DOWN_OR_BUSY
from trafolens.store.leases import has_come
from trafolens.store.source_tables import links, tags

logger = logging.getLogger(__name__)

_TICK_S, _RENEW_S = 0.5, 3
_LEASE = timedelta(seconds=10)
_FIRST_RETRY_S, _LONGEST_RETRY_S = 1, 10
_RUNNABLE = (links.c.enabled, links.c.protocol != "push")
_MODULES = {"sparkplug": "mqtt"}


@dataclass
class _Run:
    link: Link
    thread: threading.Thread
    stored_status: dict[str, Any]


class Supervisor:
    """One for a process. While there is no source and no output, it only reads an empty table."""

    def __init__(self, engine: Engine, models: Models, folder: Path, holder: str) -> None:
        self._engine, self._folder, self._holder = engine, folder, holder
        self._writer, self._points = Writer(engine), PointReader(engine, models)
        self._runs: dict[str, _Run] = {}
        self._renewed_s = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Work for as long as the block lasts. Then store what has come, and hand the links over."""
        stop, stop_writing = threading.Event(), threading.Event()
        watching = threading.Thread(target=self._watch, args=[stop], daemon=True)
        storing = threading.Thread(target=self._writer.run, args=[stop_writing], daemon=True)
        watching.start()
        storing.start()
        try:
            yield
        finally:
            stop.set()
            watching.join(5)
            runs, deadline_s = list(self._runs.values()), time.monotonic() + 5
            for run in runs:
                run.link.stop.set()
            for run in runs:
                run.thread.join(max(deadline_s - time.monotonic(), 0))
            stop_writing.set()
            self._writer.hurry()
            storing.join(5)
            if runs:
                with suppress(*DOWN_OR_BUSY), writing(self._engine, LINKS) as connection:
                    connection.execute(update(links).filter_by(holder=self._holder).values(held_until=None))

    def _watch(self, stop: threading.Event) -> None:
        while not stop.wait(_TICK_S):
            try:
                self._tick()
            except DOWN_OR_BUSY:
                # The sources go on, and the writer keeps their values.
                continue
            except Exception:
                logger.exception("The connector could not follow its sources, and tries again")

    def _tick(self) -> None:
        with self._engine.connect() as connection:
            wanted = connection.execute(
                select(*links.c["name", "revision", "holder"]).where(*_RUNNABLE)
            ).all()
        ours = {row.name: row.revision for row in wanted if row.holder in (None, self._holder)}
        is_as_wanted = ours == {name: run.link.revision for name, run in self._runs.items()}
        is_quiet = all(run.link.status["state"] == run.stored_status["state"] for run in self._runs.values())
        if is_as_wanted and is_quiet and (not wanted or time.monotonic() - self._renewed_s < _RENEW_S):
            return
        with writing(self._engine, LINKS) as connection:
            statuses = {name: run.link.status for name, run in self._runs.items()}
            for name, run in self._runs.items():
                if statuses[name] != run.stored_status:
                    same = update(links).filter_by(name=name, holder=self._holder, revision=run.link.revision)
                    connection.execute(same.values(statuses[name]))
            held = self._hold(connection)
        self._renewed_s, ended = time.monotonic(), {}
        for name, run in list(self._runs.items()):
            run.stored_status = statuses[name]
            if run.link.is_broken or held.get(name) != run.link.revision:
                run.link.stop.set()
                ended[name] = self._runs.pop(name).thread
        for name in held.keys() - self._runs.keys():
            self._start(name, ended.get(name))

    def _hold(self, connection: Connection) -> dict[str, str]:
        """Renew our leases and take those that have run out. Return each link's revision."""
        now = datetime.now(UTC)
        free = links.c.held_until.is_(None) | has_come(links.c.held_until, now, _LEASE)
        statement = (
            update(links)
            .where(*_RUNNABLE, free | (links.c.holder == self._holder))
            .values(holder=self._holder, held_until=now + _LEASE)
            .returning(links.c.name, links.c.revision)
        )
        return {row.name: row.revision for row in connection.execute(statement)}

    def _start(self, name: str, predecessor: threading.Thread | None) -> None:
        with self._engine.connect() as connection:
            if (row := connection.execute(select(links).filter_by(name=name)).first()) is None:
                return
            own = connection.execute(select(tags).filter_by(source=name)).all()
        stored = {column: getattr(row, column) for column in ("state", "error", "error_at", "notes")}
        link = Link(name, row.token, row.revision, self._folder, stored | {"state": "connecting"})
        if row.is_output:
            module = f"{row.protocol}_output"
            work: Feed | Results = Results(link, OutputSettings(**row.settings), self._engine, self._points)
        else:
            module = _MODULES.get(row.protocol, row.protocol)
            work = Feed(link, SourceSettings(**row.settings), own, self._writer)
        thread = threading.Thread(target=_keep_running, args=[module, work, predecessor], daemon=True)
        self._runs[name] = _Run(link, thread, stored)
        thread.start()


def _keep_running(module: str, work: Feed | Results, predecessor: threading.Thread | None) -> None:
    link, wait_s = work.link, _FIRST_RETRY_S
    if predecessor:
        # It may still hold the port, or the session at the broker.
        predecessor.join(15)
    while not link.stop.is_set():
        started_s = time.monotonic()
        try:
            import_module(f"trafolens.fleet.connectors.protocols.{module}").run(work)
        except Exception as error:
            wait_s = _FIRST_RETRY_S if time.monotonic() - started_s > 30 else wait_s
            if not link.stop.is_set():
                link.complain(_in_words(error), "failing")
            link.stop.wait(getattr(error, "wait_s", None) or wait_s)
            wait_s = min(2 * wait_s, _LONGEST_RETRY_S)


def _in_words(error: Exception) -> str:
    if isinstance(error, LinkError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name == "asyncua":
        return 'OPC UA needs asyncua. In the trafolens checkout, run: pip install ".[opcua]"'
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"The server's certificate is not trusted: {error.verify_message}. Check ca_certificate."
    if isinstance(error, TimeoutError):
        return "The server did not answer in time."
    if isinstance(error, ConnectionResetError):
        return "The server hung up. If it always does, check the port, and whether it is one with encryption."
    if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
        return "Another program listens at this address. Choose another port."
    if isinstance(error, OSError):
        return f"The connection failed: {error.strerror or error}."
    logger.error("A connection failed unexpectedly", exc_info=error)
    return f"It failed unexpectedly ({type(error).__name__}). The connector's log has more."
