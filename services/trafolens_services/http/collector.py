"""Keeping Python's garbage collector from stopping every request beside a large one."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

_NEVER = 2**31 - 1
_LONGEST_S = 300


class Collector:
    """A full collection visits every object, and among a large answer's millions that takes a second.

    Young objects are still collected meanwhile. This is for the event loop's thread alone.
    """

    def __init__(self) -> None:
        self._usual = gc.get_threshold()
        self._in_hand, self._since_s = 0, 0.0

    @contextmanager
    def postponed(self) -> Iterator[None]:
        """Put full collections off while the block lasts."""
        if not self._in_hand:
            self._usual, self._since_s = gc.get_threshold(), time.monotonic()
            gc.set_threshold(*self._usual[:2], _NEVER)
        self._in_hand += 1
        try:
            yield
        finally:
            self._in_hand -= 1
            if not self._in_hand:
                gc.set_threshold(*self._usual)
            elif time.monotonic() > self._since_s + _LONGEST_S:
                # Large requests that always overlap must not let garbage grow for ever.
                self._since_s = time.monotonic()
                gc.collect()


COLLECTOR = Collector()
