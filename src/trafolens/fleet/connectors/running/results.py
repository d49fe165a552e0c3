"""A running output: the points of its units, as they change."""

import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from sqlalchemy import Engine, select

from trafolens.errors import NotFoundError
from trafolens.fleet.answers.points import Point, PointReader, unknown_points
from trafolens.fleet.connectors.running.link import Link, LinkError
from trafolens.fleet.connectors.setup.settings import OutputSettings
from trafolens.fleet.limits import OUTPUT_ASSETS
from trafolens.store.database import DOWN_OR_BUSY
from trafolens.store.fleet_tables import assets

_PAUSE_S, _LONGEST_PAUSE_S = 2.0, 20.0
_GONE = "The unit is deleted, renamed or no longer given."


class Results:
    """What an output's protocol works with."""

    def __init__(self, link: Link, settings: OutputSettings, engine: Engine, reader: PointReader) -> None:
        self.link, self.settings, self._engine, self._reader = link, settings, engine, reader

    def changes(self, earlier: Iterable[str] = ()) -> Iterator[tuple[str, list[Point]] | None]:
        """Give each unit's points that have changed, if any, and None after each round, until told to stop.

        When the unit is deleted, the database fails or the output stops, its points turn bad.
        """
        # A run that was killed has left its points with the broker, also those of units that are gone since.
        given = {asset: unknown_points(_GONE) for asset in earlier}
        while not self.link.stop.is_set():
            started_s, unread, reason = time.monotonic(), set(given), _GONE
            try:
                for asset, points in self._round():
                    unread.discard(asset)
                    yield asset, [point for point in points if point not in given.get(asset, ())]
                    given[asset] = points
            except DOWN_OR_BUSY:
                reason = "The database does not answer."
            if not self.link.stop.is_set():
                yield from ((asset, _withdrawn(given.pop(asset), reason)) for asset in unread)
                yield None
                # A large fleet leaves time for other work, but not so much that a broker would give us up.
                self.link.stop.wait(min(max(_PAUSE_S, time.monotonic() - started_s), _LONGEST_PAUSE_S))
        yield from ((asset, _withdrawn(points, "The output has stopped.")) for asset, points in given.items())

    def _round(self) -> Iterator[tuple[str, list[Point]]]:
        if (names := self.settings.assets) is None:
            with self._engine.connect() as connection:
                names = list(connection.scalars(select(assets.c.id).limit(OUTPUT_ASSETS + 1)))
        if len(names) > OUTPUT_ASSETS:
            raise LinkError(f"The fleet has over {OUTPUT_ASSETS:,} units. List those to give in assets.")
        for asset in names:
            if self.link.stop.is_set():
                return
            try:
                yield asset, self._reader.read(asset, datetime.now(UTC))
            except NotFoundError:
                continue


def _withdrawn(points: list[Point], reason: str) -> list[Point]:
    return [point.model_copy(update={"quality": "bad", "reason": reason}) for point in points]
