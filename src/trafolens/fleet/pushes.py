"""Readings as historians send them: plain JSON, Telegraf's metrics, or PI Web API's streams."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson
import polars as pl

from trafolens.errors import InputError
from trafolens.fleet.assets import BAD_ID, is_asset_id
from trafolens.fleet.database import to_ms
from trafolens.fleet.quantities import signal_named

SCHEMA = {
    "row": pl.Int64,
    "asset_id": pl.String,
    "quantity": pl.String,
    "at_ms": pl.Int64,
    "value": pl.Float64,
}

ASSET_KEYS = ("asset", "asset_id", "equipnum", "transformer")
_TIME_KEYS = ("time", "timestamp")
_QUALITY_KEYS = ("quality", "good", "questionable")
_OTHER_KEYS = frozenset({*ASSET_KEYS, *_TIME_KEYS, *_QUALITY_KEYS, "quantity", "unit", "datatype"})
# OPC UA says StatusGood and OK (0x0), Ignition says Good, and OPC DA has 192.
_GOOD = re.compile(r"(.*\b)?(status)?good(?![a-z]).*|ok\b.*|true|192", re.IGNORECASE)
_NOT_GOOD = re.compile(r"bad|uncertain|not", re.IGNORECASE)

_Item = tuple[Any, Mapping[str, Any], Mapping[str, Any]]


@dataclass(frozen=True)
class Push:
    """Readings in their own units, and the reasons for what was left out, each with its row.

    Attributes:
        live: Whether a feed sent them, whose silence would be worth an alert.
    """

    readings: pl.DataFrame
    rejected: list[tuple[int, str]]
    live: bool
    ignored_columns: Sequence[str] = ()


def read_json_push(content: bytes, asset: str | None, quantity: str | None) -> Push:
    """Read any of the JSON shapes. `asset` and `quantity` apply where an item names none."""
    try:
        document = orjson.loads(content.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise InputError(
            f"This is not JSON ({error}). Send a missing value as null, not NaN.", "body"
        ) from None
    rows: list[tuple[int, str, str, int, float]] = []
    rejected, checked = [], set()
    for row, (item, labels, values) in enumerate(_items(document), 1):
        try:
            if not isinstance(item, dict):
                raise InputError("Send each item as an object.")
            _check_quality(labels)
            name = next((labels[key] for key in ASSET_KEYS if key in labels), asset)
            name = name.strip() if isinstance(name, str) else str(name) if type(name) is int else ""
            if name not in checked and not is_asset_id(name):
                raise InputError(f"{BAD_ID} Give it as `asset`, in a tag of that name, or as ?asset=.")
            checked.add(name)
            at_ms = _time_ms(next((labels[key] for key in _TIME_KEYS if key in labels), None))
            if not values:
                raise InputError("It holds no value.")
        except InputError as error:
            rejected.append((row, error.message))
            continue
        for field, value in values.items():
            try:
                if field.lower() == "value":
                    field = str(labels.get("quantity") or quantity or labels.get("name") or "value")
                signal = signal_named(field[:200], str(labels.get("unit") or "")[:40])
                if type(value) not in (int, float):
                    raise InputError(f"{signal.quantity}: {_shown(value)} is not a number.")
                rows.append((row, name, signal.quantity, at_ms, value * signal.scale + signal.offset))
            except InputError as error:
                rejected.append((row, error.message))
    return Push(pl.DataFrame(rows, schema=SCHEMA, orient="row"), rejected, live=True)


def _shown(value: object) -> str:
    if isinstance(value, dict) and "Name" in value:
        return f"the state “{str(value['Name'])[:40]}”"
    return (
        f"“{value[:40]}”"
        if isinstance(value, str)
        else "a list or object"
        if isinstance(value, list | dict)
        else str(value).lower()
    )


def _items(document: Any) -> Iterator[_Item]:
    """Give each item with its labels, whose keys are in lower case, and its values."""
    if isinstance(document, dict):
        if "Items" in document or "Value" in document:
            yield from _pi_items(document, {}, depth=0)
            return
        document = document.get("readings", document.get("metrics", [document]))
    if not isinstance(document, list):
        raise InputError(
            "Send {readings: [...]}, Telegraf's {metrics: [...]} or PI's {Items: [...]}.", "body"
        )
    for item in document:
        if not isinstance(item, dict):
            yield item, {}, {}
        elif "Value" in item or "Items" in item:
            yield from _pi_items(item, {}, depth=0)
        else:
            fields, tags = item.get("fields"), item.get("tags")
            if isinstance(fields, dict):
                named = {**item, **(tags if isinstance(tags, dict) else {}), **fields}
            else:
                fields = named = item
            labels = {key.lower(): value for key, value in named.items()}
            yield (
                item,
                labels,
                {k: v for k, v in fields.items() if v is not None and k.lower() not in _OTHER_KEYS},
            )


def _pi_items(node: Any, labels: dict[str, Any], depth: int) -> Iterator[_Item]:
    """Walk a stream set, a stream or one value. A stream is named ASSET.QUANTITY, or by its AF path."""
    if not isinstance(node, dict) or depth > 3:
        yield None, {}, {}
        return
    path, name = node.get("Path"), node.get("Name")
    if isinstance(path, str) and "|" in path:
        element, _, attribute = path.partition("|")
        labels = labels | {"asset": element.rpartition("\\")[2], "name": attribute.rpartition("|")[2]}
    elif isinstance(name, str):
        split = re.fullmatch(r"(.+)[.:]([^.:]+)", name[:400])
        labels = labels | ({"asset": split[1], "name": split[2]} if split else {"name": name})
    if node.get("UnitsAbbreviation"):
        labels = labels | {"unit": node["UnitsAbbreviation"]}
    if "Timestamp" in node:
        own = {key.lower(): node[key] for key in ("Timestamp", "Good", "Questionable") if key in node}
        yield node, labels | own, {"value": node.get("Value")}
    else:
        children = node.get("Items")
        for child in children if isinstance(children, list) else [node.get("Value")]:
            yield from _pi_items(child, labels, depth + 1)


def is_good(quality: object) -> bool:
    """Tell whether a quality code vouches for its value. One that we do not know does not."""
    text = str(quality)[:200]
    return bool(_GOOD.fullmatch(text)) and not _NOT_GOOD.search(text)


def _check_quality(labels: Mapping[str, Any]) -> None:
    for key in ("quality", "good"):
        if key in labels and not is_good(labels[key]):
            raise InputError(f"Its quality is not good: {key} is {_shown(labels[key])}.")
    if labels.get("questionable") not in (None, False, "false", "False"):
        raise InputError("Its quality is questionable.")


def _time_ms(time: object) -> int:
    with suppress(ValueError, OverflowError):
        if isinstance(time, str):
            return to_ms(datetime.fromisoformat(time))
        if isinstance(time, int | float):
            # From 1973 to 2128, seconds, milli-, micro- and nanoseconds cannot be mistaken for each other.
            for per_ms in (1e-3, 1, 1e3, 1e6):
                if 1e11 <= time / per_ms <= 5e12:
                    return round(time / per_ms)
    raise InputError(f"The time {_shown(time)} cannot be read. Send ISO 8601, or the time since 1970.")
