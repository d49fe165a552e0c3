"""The one writer of a process's sources. A commit costs milliseconds, so all share one a second."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl
from sqlalchemy import Connection, Engine, bindparam, select, update

from trafolens.fleet.connectors.running.link import Link
from trafolens.fleet.ingest.readings import store_fed
from trafolens.fleet.ingest.tag_values import count_values, place_values
from trafolens.fleet.storage.tags import note_unmapped
from trafolens.fleet.transactions import LINKS, tags_of, take_turn, writing
from trafolens.records.tags import TagValue, value_frame
from trafolens.store.database import DOWN_OR_BUSY
from trafolens.store.source_tables import links, tags

logger = logging.getLogger(__name__)

_PERIOD_S = 1.0
# With the first, a commit comes early. With the second, sources wait, so that memory stays bounded.
_ENOUGH_VALUES, _MOST_VALUES = 50_000, 200_000
_READ_UNTIL = (
    update(tags)
    .where(tags.c.source == bindparam("name"), tags.c.address == bindparam("tag"))
    .values(read_until_ms=bindparam("until_ms"))
)


@dataclass(frozen=True)
class Batch:
    """Some values of one source.

    Attributes:
        read_until_ms: By address, how far its history is read once these are stored.
        unmapped: Values to be seen and not stored, and `labels` what the source calls their addresses.
        then: Called after the commit.
    """

    link: Link
    values: Sequence[TagValue]
    read_until_ms: Mapping[str, int] = field(default_factory=dict)
    unmapped: Sequence[TagValue] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    then: Callable[[], object] | None = None


class Writer:
    """Stores batches in their order. While the database is down it keeps them, and tries again."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._waiting: list[Batch] = []
        self._count = 0
        self._room = threading.Condition()
        self._due = threading.Event()

    def add(self, batch: Batch) -> None:
        """Queue a batch, once there is room."""
        with self._room:
            while self._count > _MOST_VALUES and not batch.link.stop.is_set():
                self._room.wait(0.5)
            self._waiting.append(batch)
            self._count += len(batch.values) + 1
            if self._count > _ENOUGH_VALUES:
                self.hurry()

    def hurry(self) -> None:
        """Commit now, for a source that sends no more until then."""
        self._due.set()

    def run(self, stop: threading.Event) -> None:
        """Write until told to stop, and then once more."""
        while not stop.is_set():
            self._due.wait(_PERIOD_S)
            self._due.clear()
            if not self.flush():
                stop.wait(_PERIOD_S)
        self.flush()

    def flush(self) -> bool:
        """Store what waits, and say whether the database took it."""
        with self._room:
            batches = self._waiting[:]
        try:
            self._store_isolating(batches)
        except DOWN_OR_BUSY:
            return False
        with self._room:
            del self._waiting[: len(batches)]
            self._count -= sum(len(batch.values) + 1 for batch in batches)
            self._room.notify_all()
        return True

    def _store_isolating(self, batches: Sequence[Batch]) -> None:
        """Keep one source's failure from the others. That one starts again from what is stored."""
        if not (batches := [batch for batch in batches if not batch.link.is_broken]):
            return
        try:
            with writing(self._engine) as connection:
                _store(connection, batches, datetime.now(UTC))
        except DOWN_OR_BUSY:
            raise
        except Exception:
            if len(own := {id(batch.link): batch.link for batch in batches}) > 1:
                for link in own.values():
                    self._store_isolating([batch for batch in batches if batch.link is link])
                return
            logger.exception("The values of %s could not be stored", batches[0].link.name)
            batches[0].link.complain(
                "Its values could not be stored. The connector's log says why.", "failing"
            )
            batches[0].link.is_broken = True
            return
        for batch in batches:
            if batch.then:
                batch.then()


def _store(connection: Connection, batches: Sequence[Batch], now: datetime) -> None:
    names = {batch.link.name for batch in batches}
    # Before the revisions are read, so that they cannot change until the commit.
    take_turn(connection, *tags_of(*names))
    rows = connection.execute(
        select(*links.c["name", "token", "revision"]).where(links.c.name.in_(names))
    ).all()
    revisions, tokens = {row.name: row.revision for row in rows}, {row.token for row in rows}
    # A source that was deleted and added again under its name is another, with another token.
    batches = [batch for batch in batches if batch.link.token in tokens]
    placed = None
    if values := [value for batch in batches for value in batch.values]:
        sources = pl.Series([batch.link.name for batch in batches for _ in batch.values])
        frame = value_frame(values).with_columns(source=sources, row=pl.int_range(pl.len()))
        placed = place_values(connection, list(revisions), frame, now)
        store_fed(connection, placed.readings, now)
    # New settings may have asked for the history again, which an older run must not mark as read.
    read = {
        (batch.link.name, address): until_ms
        for batch in batches
        if batch.link.revision == revisions[batch.link.name]
        for address, until_ms in batch.read_until_ms.items()
    }
    if read:
        places = [{"name": name, "tag": tag, "until_ms": until_ms} for (name, tag), until_ms in read.items()]
        connection.execute(_READ_UNTIL, places)
    for name in {batch.link.name for batch in batches if batch.unmapped}:
        own = [batch for batch in batches if batch.link.name == name]
        seen = [value for batch in own for value in batch.unmapped]
        labels = [batch.labels.get(value.address) for batch in own for value in batch.unmapped]
        note_unmapped(
            connection, name, value_frame(seen).with_columns(label=pl.Series(labels, dtype=pl.String))
        )
    if placed:
        # Last, since the leases are in the same rows and must not wait for a unit that is held.
        take_turn(connection, LINKS)
        count_values(connection, placed)
