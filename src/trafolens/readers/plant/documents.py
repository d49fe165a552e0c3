"""The values in a gateway's JSON, each with the time, unit and quality that the document gives it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from trafolens.readers.historian.qualities import is_good

# Keys are compared without case, underscores, hyphens and spaces. Of several, the first here counts.
_TIME_KEYS = (
    "sourcetimestamp", "time", "timestamp", "ts", "datetime", "timeutc", "timestamputc", "timestampms",
    "epoch", "measuredat", "sampletime", "eventtime", "servertimestamp",
)  # fmt: skip
_QUALITY_KEYS = ("quality", "qualitycode", "qc", "good", "valid", "isvalid")
_STATUS_KEYS = ("status", "statuscode")
_UNIT_KEYS = ("unit", "units", "uom", "engunit", "engunits", "engineeringunits", "unitsabbreviation")
_OWNER_KEYS = ("site", "asset", "assetid", "equipnum", "transformer", "device", "deviceid", "phase")
_VALUE_KEYS = ("value", "v")
_NAME_KEYS = ("tag", "id", "name")
_LABELS = frozenset(
    {*_TIME_KEYS, *_QUALITY_KEYS, *_UNIT_KEYS, *_OWNER_KEYS, *_NAME_KEYS, "date", "questionable", "tags"}
)
# Beside other numbers, Q is the reactive power, T a temperature, and a status may be a cooler's.
_LABELS_OF_A_VALUE = _LABELS | {"q", "t", *_STATUS_KEYS}
# Telegraf's other tags tell its series apart.
_NO_OWNERS = frozenset({*_QUALITY_KEYS, *_STATUS_KEYS, *_UNIT_KEYS, "host"})
# These only wrap values, and are no part of an address.
_WRAPPERS = frozenset({*_VALUE_KEYS, "fields", "values", "metrics", "readings"})
# A status may also be an alarm, whose value matters most. So only these speak against a value.
_BAD_STATUS = re.compile(r"(?i)(status)?(bad|uncertain|invalid|stale|offline|questionable|error$)")
_OPC_NOT_GOOD = 0x4000_0000
# A smaller number is a counter or a time since start-up, which would pass for a spreadsheet's day.
LEAST_EPOCH = 1e9
_DEEPEST = 8


class Labels(NamedTuple):
    """What an object says of everything in it. `owner` names the equipment that it is about."""

    time: object = None
    unit: str | None = None
    flaw: str | None = None
    owner: tuple[str, ...] = ()


def leaves(document: Any) -> Iterator[tuple[tuple[str, ...], Any, Labels]]:
    """Give each value with its path and its labels."""
    stack: list[tuple[Any, tuple[str, ...], Labels, int]] = [(document, (), Labels(), 0)]
    while stack:
        node, path, labels, depth = stack.pop()
        if isinstance(node, list) and depth < _DEEPEST and all(isinstance(item, dict) for item in node):
            stack += [(item, path, _of_item(item, labels), depth + 1) for item in reversed(node)]
        elif isinstance(node, dict) and depth < _DEEPEST:
            stack += [
                (value, own, said, depth + 1) for value, own, said in _members(node, path, labels)[::-1]
            ]
        else:
            yield path, node, labels


def _members(
    node: Mapping[str, Any], path: tuple[str, ...], labels: Labels
) -> list[tuple[Any, tuple[str, ...], Labels]]:
    fields = _by_key(node)
    has_value = not fields.keys().isdisjoint(_VALUE_KEYS)
    own = _LABELS_OF_A_VALUE if has_value else _LABELS
    if "tags" in fields and fields.keys() <= own:
        # With nothing else to describe, they are the plant's tags and not Telegraf's.
        return _members({("values" if _key(key) == "tags" else key): node[key] for key in node}, path, labels)
    labels = _labelled(labels, fields, has_value)
    if has_value and isinstance(name := _first(fields, _NAME_KEYS), str):
        path = (*path, name)
    members = []
    for written, value in node.items():
        if (key := _key(written)) not in own or (key in _OWNER_KEYS and isinstance(value, dict | list)):
            described = _described(labels, fields.get(f"{key}unit"), fields.get(f"{key}quality"))
            members.append((value, path if key in _WRAPPERS else (*path, written), described))
    return members


@lru_cache(maxsize=4096)
def _key(written: str) -> str:
    return re.sub("[-_ ]", "", written[:100]).lower()


def _by_key(node: Mapping[str, Any]) -> dict[str, Any]:
    return {_key(written): value for written, value in node.items()}


def _first(fields: Mapping[str, Any], keys: Sequence[str]) -> Any:
    if fields.keys().isdisjoint(keys):
        return None
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _names(values: Sequence[object]) -> tuple[str, ...]:
    return tuple(str(value)[:100] for value in values if type(value) in (str, int))


def _of_item(item: Mapping[str, Any], labels: Labels) -> Labels:
    """A list's items that share a time are told apart by their names. A dated one's may be a serial."""
    fields = _by_key(item)
    if fields.keys().isdisjoint((*_VALUE_KEYS, *_TIME_KEYS, "fields")):
        return labels._replace(owner=labels.owner + _names([_first(fields, _NAME_KEYS)]))
    return labels


def _labelled(labels: Labels, fields: Mapping[str, Any], has_value: bool) -> Labels:
    names = [fields[key] for key in _OWNER_KEYS if key in fields]
    if isinstance(fields.get("tags"), dict):
        tags = _by_key(fields["tags"])
        names += [tags[key] for key in sorted(tags.keys() - _NO_OWNERS)]
        fields = {key: tags[key] for key in tags.keys() & _NO_OWNERS} | dict(fields)
    time = _time(fields, has_value)
    labels = Labels(labels.time if time is None else time, *labels[1:3], labels.owner + _names(names))
    labels = _described(labels, _first(fields, _UNIT_KEYS), fields.get("q") if has_value else None)
    for key in fields.keys() & _QUALITY_KEYS:
        labels = _described(labels, None, fields[key])
    if fields.get("questionable") is True:
        return labels._replace(flaw="Its quality is questionable.")
    for key in fields.keys() & _STATUS_KEYS:
        if (status := _bad_status(fields[key])) is not None:
            return labels._replace(flaw=f"Its status is {status[:40]!r}.")
    return labels


def _described(labels: Labels, unit: object, quality: object) -> Labels:
    if isinstance(unit, str):
        labels = labels._replace(unit=unit[:40])
    if quality is not None and not is_good(quality):
        labels = labels._replace(flaw=f"Its quality is {str(quality)[:40]!r}.")
    return labels


def _time(fields: Mapping[str, Any], has_value: bool) -> object:
    time, date, short = _first(fields, _TIME_KEYS), fields.get("date"), fields.get("t")
    if isinstance(date, str) and isinstance(time, str) and ":" in time[:3]:
        return f"{date} {time}"
    if time is None and short is not None:
        is_a_time = ":" in short if isinstance(short, str) else _is_epoch(short)
        time = short if has_value or is_a_time else None
    # A day alone would put all of its values at midnight.
    return date if time is None and (_is_epoch(date) or ":" in str(date)) else time


def _is_epoch(value: object) -> bool:
    return isinstance(value, int | float) and value >= LEAST_EPOCH


def _bad_status(status: object) -> str | None:
    """Word a status that speaks against its value. OPC UA's JSON has a number, or an object with one."""
    if isinstance(status, dict):
        status = _first(_by_key(status), ("symbol", "code"))
    if isinstance(status, int):
        return f"{status:#x}" if status >= _OPC_NOT_GOOD else None
    return status if isinstance(status, str) and _BAD_STATUS.match(status) else None
