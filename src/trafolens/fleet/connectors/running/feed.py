"""A running source: its tags, and the way from its values to the writer."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Any

from trafolens.fleet.answers.doubts import CLOCK_SLACK
from trafolens.fleet.connectors.running.link import Link, now_ms
from trafolens.fleet.connectors.running.writer import Batch, Writer
from trafolens.fleet.connectors.setup.settings import SourceSettings
from trafolens.fleet.ingest.tag_values import rule_of
from trafolens.fleet.limits import UNMAPPED_TAGS
from trafolens.records.tags import TagValue

# Gives an address's values after a time, oldest first.
History = Callable[[str, int], Iterator[TagValue]]

_BATCH_VALUES = 5_000
_UNMAPPED_EVERY_S = 30


class HistoryInterrupted(Exception):
    """A tag's history is not to be had just now. The tags that share its signal wait with it."""


class Feed:
    """What a source's protocol works with.

    Attributes:
        quantities: That of each mapped address.
    """

    def __init__(self, link: Link, settings: SourceSettings, tags: Sequence[Any], writer: Writer) -> None:
        self.link, self.settings, self.writer = link, settings, writer
        self.quantities = {tag.address: rule_of(tag.rule).quantity for tag in tags}
        self._read_until_ms: dict[str, int] = {}
        by_signal = defaultdict[tuple[str, str], set[str]](set)
        for tag in tags:
            earlier_ms = self._read_until_ms.get(tag.address, tag.read_until_ms)
            self._read_until_ms[tag.address] = min(earlier_ms, tag.read_until_ms)
            by_signal[tag.asset_id, tag.signal].add(tag.address)
        self._groups = _joined(by_signal.values())
        self._seen_s: dict[str, float] = {}

    def browsing(self, everything: str) -> str | None:
        """Return where to look for unmapped tags, if anywhere."""
        return self.settings.browse or (None if self.quantities else everything)

    def add(
        self,
        values: Iterable[TagValue],
        then: Callable[[], object] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        """Have the values of mapped tags stored, and the others listed."""
        mapped, unmapped, now_s = [], {}, time.monotonic()
        for value in values:
            if value.address in self.quantities:
                mapped.append(value)
            elif value.address in unmapped or self._is_due(value.address, now_s):
                unmapped[value.address], self._seen_s[value.address] = value, now_s
        if mapped and max(map(attrgetter("at_ms"), mapped)) > now_ms() + CLOCK_SLACK.total_seconds() * 1e3:
            self.link.complain(
                "Its values are dated in the future. Check its clock"
                + (", and time_zone." if self.settings.protocol == "mqtt" else ".")
            )
        if mapped or unmapped or then:
            self.writer.add(
                Batch(self.link, mapped, unmapped=[*unmapped.values()], labels=labels or {}, then=then)
            )

    def _is_due(self, address: str, now_s: float) -> bool:
        seen_s = self._seen_s.get(address)
        return len(self._seen_s) < UNMAPPED_TAGS if seen_s is None else now_s - seen_s > _UNMAPPED_EVERY_S

    def follow_clock(self, latest: Iterable[TagValue]) -> None:
        """Go back in a tag's history to its latest value, since the source's clock may be behind ours."""
        earlier_ms = {
            one.address: one.at_ms
            for one in latest
            if one.flaw is None and 0 < one.at_ms < self._read_until_ms[one.address]
        }
        self._read_until_ms |= earlier_ms
        self.writer.add(Batch(self.link, [], earlier_ms))

    def catch_up(self, history: History, is_stored: Callable[[TagValue], bool] = lambda _: False) -> None:
        """Store what the source has kept since each tag was last read.

        A tag's place is stored with its values, in one commit. So a crash repeats some and skips none.
        """
        for group in self._groups:
            streams = [history(address, self._read_until_ms[address]) for address in group]
            merged = heapq.merge(*streams, key=attrgetter("at_ms"))
            with suppress(HistoryInterrupted):
                while not self.link.stop.is_set() and (values := list(islice(merged, _BATCH_VALUES))):
                    # A value from the future must not hide those that are still to come.
                    present_ms = now_ms()
                    until_ms = {value.address: min(value.at_ms, present_ms) for value in values}
                    # Tags that share a signal need each other's values, stored or not.
                    new = values if len(group) > 1 else [one for one in values if not is_stored(one)]
                    self.writer.add(Batch(self.link, new, until_ms))
                    self._read_until_ms |= until_ms


def _joined(groups: Iterable[Collection[str]]) -> list[list[str]]:
    """Join the groups that share an address, so that each is read once."""
    of_address: dict[str, set[str]] = {}
    for group in groups:
        whole = set(group).union(*(of_address.get(address, ()) for address in group))
        of_address |= dict.fromkeys(whole, whole)
    return [sorted(group) for group in {id(group): group for group in of_address.values()}.values()]
