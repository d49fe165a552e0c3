"""MQTT messages that hold JSON or a bare number. A value's address is its topic, and after # its field."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import orjson
import polars as pl

from trafolens.readers.historian.clock import utc_seconds
from trafolens.readers.historian.signals import is_good
from trafolens.readers.historian.states import number_of
from trafolens.readers.times import parse_sure_times
from trafolens.records.tags import TagValue

_TIME_KEYS = ("time", "timestamp", "ts", "t", "datetime", "sourcetimestamp")
_QUALITY_KEYS = ("quality", "q", "good")
_VALUE_KEYS = ("value", "v")
_NAME_KEYS = ("tag", "id", "name")
_LABELS = frozenset({*_TIME_KEYS, *_QUALITY_KEYS, *_NAME_KEYS, "unit", "tags", "asset", "site"})
# These only wrap values, and are no part of an address.
_WRAPPERS = frozenset({*_VALUE_KEYS, "fields", "values", "metrics", "readings"})
_DEEPEST = 8
_UNDATED = "It has no time of its own, and the broker had kept it, so its age is unknown."


class Message(NamedTuple):
    """What a broker delivered. It `is_fresh` unless the broker had retained or queued it."""

    topic: str
    payload: bytes
    received_ms: int
    is_fresh: bool


class _Labels(NamedTuple):
    time: object = None
    unit: str | None = None
    flaw: str | None = None


def read_messages(messages: Sequence[Message], time_zone: str | None) -> list[TagValue]:
    """Give every value of these messages, at its own time or else that of its arrival."""
    values, dated, times = list[TagValue](), [], []
    for message in messages:
        try:
            document = orjson.loads(message.payload)
        except orjson.JSONDecodeError:
            document = message.payload[:100].decode(errors="replace")
        for path, cell, labels in _leaves(document) if message.payload else ():
            number, flaw = number_of(cell)
            flaw = labels.flaw or flaw
            if labels.time is not None:
                dated.append(len(values))
                times.append(str(labels.time)[:100])
            elif not message.is_fresh:
                flaw = _UNDATED
            address = f"{message.topic}#{'.'.join(path)}" if path else message.topic
            values.append(TagValue(address, message.received_ms, number, labels.unit, flaw))
    if times:
        clock = parse_sure_times(pl.Series(times, dtype=pl.String), "time", None)[0]
        for place, time_s in zip(dated, utc_seconds(clock, time_zone, None, {})[0].tolist(), strict=True):
            if math.isnan(time_s):
                values[place] = values[place]._replace(flaw="Its time is unreadable or ambiguous.")
            else:
                values[place] = values[place]._replace(at_ms=round(time_s * 1e3))
    return values


def _first(fields: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _leaves(document: Any) -> Iterator[tuple[tuple[str, ...], Any, _Labels]]:
    """Walk a document. An object's time, quality and unit hold for everything in it."""
    stack: list[tuple[Any, tuple[str, ...], _Labels, int]] = [(document, (), _Labels(), 0)]
    while stack:
        node, path, labels, depth = stack.pop()
        if isinstance(node, list) and depth < _DEEPEST and all(isinstance(item, dict) for item in node):
            stack += [(item, path, labels, depth + 1) for item in reversed(node)]
        elif isinstance(node, dict) and depth < _DEEPEST:
            fields = {key.lower(): value for key, value in node.items()}
            has_value = any(key in fields for key in _VALUE_KEYS)
            # Beside other numbers, Q is the reactive power and T a temperature.
            own = _LABELS if has_value else _LABELS - {"q", "t"}
            time, quality, unit = (
                _first(fields, [key for key in keys if key in own])
                for keys in (_TIME_KEYS, _QUALITY_KEYS, ["unit"])
            )
            labels = _Labels(
                labels.time if time is None else time,
                unit[:40] if isinstance(unit, str) else labels.unit,
                labels.flaw
                if quality is None or is_good(quality)
                else f"Its quality is {str(quality)[:40]!r}.",
            )
            name = _first(fields, _NAME_KEYS) if has_value else None
            path = (*path, name) if isinstance(name, str) else path
            stack += [
                (value, path if key.lower() in _WRAPPERS else (*path, key), labels, depth + 1)
                for key, value in reversed(node.items())
                if key.lower() not in own
            ]
        else:
            yield path, node, labels
