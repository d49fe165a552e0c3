"""MQTT messages that hold JSON or a bare number. A value's address is its topic, and after # its field."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic_core import from_json

from trafolens.readers.historian.states import number_of
from trafolens.readers.plant.documents import LEAST_EPOCH, Labels, leaves
from trafolens.readers.times import parse_times
from trafolens.records.tags import TagValue

_UNDATED = "It has no time of its own, and the broker had kept it, so its age is unknown."
_REPEATED = "One message gives it different values for one time."
_HALF_AN_HOUR_S = 1800
_LARGEST_NUMBER = 10**300


class Message(NamedTuple):
    """What a broker delivered. It `is_fresh` unless the broker had retained or queued it."""

    topic: str
    payload: bytes
    received_ms: int
    is_fresh: bool


class _Found(NamedTuple):
    """A value, whose address starts its field with the equipment's name. `short` is the one without."""

    value: TagValue
    short: str
    labels: Labels
    message: Message


class MessageReader:
    """Follows the messages of one connection, whose tags have these `quantities` by address."""

    def __init__(self, quantities: Mapping[str, str], time_zone: str | None) -> None:
        self._time_zone = time_zone
        # A bare topic also stands for the field that has its quantity's name.
        self._tag_of = {f"{address}#{quantity}": address for address, quantity in quantities.items()}
        self._tag_of |= {address: address for address in quantities}
        self._owners: dict[str, list[str]] = {}

    def read(self, messages: Sequence[Message]) -> list[TagValue]:
        """Give every value of these messages, at its own time or else that of its arrival."""
        found = [one for message in messages if message.payload for one in _found_in(message)]
        for one in found:
            if one.short in self._tag_of and one.labels.owner:
                seen = self._owners.setdefault(one.short, [])
                if len(seen) < 2 and one.value.address not in seen:
                    seen.append(one.value.address)
        timed = zip(found, _timed(found, self._time_zone), strict=True)
        return [tagged for one, value in timed for tagged in self._tagged(value, one.short)]

    def _tagged(self, value: TagValue, short: str) -> Iterator[TagValue]:
        """A tag may leave the equipment's name out, until its topic turns out to carry several units."""
        if value.address in self._tag_of or short not in self._tag_of:
            yield value._replace(address=self._tag_of.get(value.address, value.address))
        elif len(seen := self._owners[short]) == 1:
            yield value._replace(address=self._tag_of[short])
        else:
            flaw = f"Several devices send it. Place “{seen[0][:200]}” or “{seen[1][:200]}” instead."
            yield from (value._replace(address=self._tag_of[short], flaw=flaw), value)


def _document(payload: bytes) -> Any:
    try:
        # Gateways write NaN for one failed sensor, which must not cost the other fields.
        return from_json(payload.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=True)
    except ValueError:
        return payload[:100].decode(errors="replace")


def _found_in(message: Message) -> list[_Found]:
    def address(path: tuple[str, ...]) -> str:
        return f"{message.topic}#{'.'.join(path)}" if path else message.topic

    found, numbers, repeated = [], dict[tuple[str, str], float](), set()
    for path, cell, labels in leaves(_document(message.payload)):
        number, flaw = number_of(math.inf if isinstance(cell, int) and abs(cell) > _LARGEST_NUMBER else cell)
        flaw = _UNDATED if labels.time is None and not message.is_fresh else labels.flaw or flaw
        value = TagValue(address(labels.owner + path), message.received_ms, number, labels.unit, flaw)
        found.append(_Found(value, address(path), labels, message))
        if number is not None and not math.isnan(number):
            key = value.address, str(labels.time)
            if numbers.setdefault(key, number) != number:
                repeated.add(key)
    return [
        one._replace(value=one.value._replace(flaw=_REPEATED))
        if repeated and (one.value.address, str(one.labels.time)) in repeated
        else one
        for one in found
    ]


def _timed(found: Sequence[_Found], time_zone: str | None) -> list[TagValue]:
    values = [one.value for one in found]
    if dated := {place: one for place, one in enumerate(found) if one.labels.time is not None}:
        written = pl.Series([_written(one.labels.time) for one in dated.values()], dtype=pl.String)
        arrivals_s = [one.value.at_ms / 1e3 if one.message.is_fresh else math.nan for one in dated.values()]
        for place, time_s in zip(dated, _seconds(written, time_zone, arrivals_s).tolist(), strict=True):
            if math.isnan(time_s):
                values[place] = values[place]._replace(flaw="Its time is unreadable or ambiguous.")
            else:
                values[place] = values[place]._replace(at_ms=round(time_s * 1e3))
    return values


def _written(time: object) -> str:
    return "?" if isinstance(time, int | float) and not time >= LEAST_EPOCH else str(time)[:100]


def _seconds(written: pl.Series, time_zone: str | None, arrivals_s: Sequence[float]) -> NDArray[np.float64]:
    """Read each time on its own. Unlike a file's rows, its neighbours may be another sender's."""
    one, other = (parse_times(written, "time", order) for order in ("day_first", "month_first"))
    is_other = np.isnat(one.clock)
    clock = np.where(is_other, other.clock, one.clock)
    clock[~np.isnat(other.clock) & (clock != other.clock)] = np.datetime64("NaT")
    offset_s = np.where(is_other, other.utc_offset_s, one.utc_offset_s)

    def in_zone(zone: str, which: Any) -> NDArray[np.float64]:
        instants = pl.Series(clock).dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        return np.asarray(instants.dt.epoch("us").to_numpy() / 1e6)

    early_s, late_s = (in_zone(time_zone or "UTC", which) for which in ("earliest", "latest"))
    # In autumn's repeated hour, only a fresh message's arrival tells which pass it is of.
    is_early, is_late = (np.abs(own_s - arrivals_s) < _HALF_AN_HOUR_S for own_s in (early_s, late_s))
    bare_s = np.select([(early_s == late_s) | is_early, is_late], [early_s, late_s], np.nan)
    return np.where(np.isnan(offset_s), bare_s, in_zone("UTC", "raise") - offset_s)
