"""Readings as historians send them: plain JSON, Telegraf's metrics, or PI Web API's streams."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
import polars as pl

from trafolens import long_json
from trafolens.errors import InputError
from trafolens.readers.historian.qualities import is_good
from trafolens.readers.historian.signals import TAGGED, by_signal, readings_of, split_tag, take_tags
from trafolens.readers.historian.states import state_of
from trafolens.readers.options import ReadingOptions
from trafolens.readers.places import compartment_named
from trafolens.readers.times import parse_sure_times
from trafolens.records.account import Account, Problems
from trafolens.records.readings import Readings
from trafolens.records.tags import ADDRESS_CHARACTERS, IS_A_STATE
from trafolens.schema import check_crowding

_ASSET_KEYS = ("asset", "asset_id", "equipnum", "transformer")
_TIME_KEYS = ("time", "timestamp")
_QUALITY_KEYS = ("quality", "good", "questionable")
_TAG_KEYS = ("tag", "address")
_OTHER_KEYS = frozenset(
    {*_ASSET_KEYS, *_TIME_KEYS, *_QUALITY_KEYS, *_TAG_KEYS, "site", "quantity", "unit", "datatype"}
)
_VALUES = pl.Schema(
    {"row": pl.Int64, "name": pl.String, "unit": pl.String, "value": pl.Float64, "address": pl.String}
)
# Elements of an asset framework that are parts of a transformer, not transformers.
_COMPONENTS = frozenset(
    {
        "main tank",
        "maintank",
        "tank",
        "main",
        "cooling",
        "cooler",
        "coolers",
        "winding",
        "windings",
        "bushings",
    }
    | {
        "dga",
        "monitor",
        "dga monitor",
        "gas monitor",
        "thermal",
        "temperatures",
        "oil",
        "measurements",
        "load",
    }
)

_Item = tuple[Any, Mapping[str, Any], Mapping[str, Any]]


def read_push(
    content: bytes, options: ReadingOptions, quantity: str | None = None, mapped: Collection[str] = ()
) -> Readings:
    """Read any of the JSON shapes.

    Args:
        quantity: Applies where an item names none.
        mapped: The addresses of the tag map.
    """
    check_crowding(content)
    try:
        document = long_json.loads(content.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise InputError(
            f"This is not JSON ({error}). Send a missing value as null, not NaN.", "body"
        ) from None
    assets, origins, times, values, errors, not_numbers, states = [], [], [], [], [], [], []
    for row, (item, labels, own) in enumerate(_items(document)):
        assets.append(asset := _text(_first(labels, _ASSET_KEYS)))
        origins.append(_text(labels.get("site")))
        times.append(_text(_first(labels, _TIME_KEYS)))
        if flaw := _flaw(item, labels, own):
            errors.append((row, *flaw))
            continue
        part, unit = labels.get("part", ""), str(labels.get("unit") or "")[:40]
        for name, value in own.items():
            tag = None
            if name.lower() == "value":
                tag = _tag_of(labels, mapped)
                name = str(labels.get("quantity") or quantity or labels.get("name") or tag or "value")
            address = (tag or (f"{asset}.{name}" if asset else name))[:ADDRESS_CHARACTERS]
            if type(value) in (int, float):
                values.append((row, part + name[:200], unit, float(value), address))
            elif address in mapped and (state := state_of(value)) is not None:
                states.append((row, address, state, unit, IS_A_STATE))
            else:
                not_numbers.append((row, "{} is not a number.", _shown(value)))
    count = len(times)
    frame = pl.DataFrame([[one[at] for one in values] for at in range(len(_VALUES))], _VALUES, orient="col")
    frame, tagged = take_tags(frame, frame["address"], mapped)
    if states:
        of_states = pl.DataFrame(states, TAGGED, orient="row")
        tagged = of_states if tagged is None else pl.concat([tagged, of_states])
    columns, unknown = by_signal(frame, count, options)
    return readings_of(
        parse_sure_times(pl.Series(times, dtype=pl.String), "time", options.date_order)[0],
        columns,
        options,
        Account(np.arange(1, count + 1)),
        assets=pl.Series(assets, dtype=pl.String),
        origins=pl.Series(origins, dtype=pl.String) if any(origins) else None,
        errors=Problems.of(errors),
        bad_values={"": Problems.of(not_numbers) + unknown},
        tagged=tagged,
    )


def _tag_of(labels: Mapping[str, Any], mapped: Collection[str]) -> str | None:
    """Return the tag that an item names. Of PI's path and name, either may be the mapped one."""
    path = labels.get("path")
    return path if isinstance(path, str) and path in mapped else _text(_first(labels, _TAG_KEYS))


def _first(labels: Mapping[str, Any], keys: tuple[str, ...]) -> object:
    for key in keys:
        if key in labels:
            return labels[key]
    return None


def _text(label: object) -> str | None:
    """Return a label as text. One that is neither text nor a number is empty, which nothing accepts."""
    if label is None:
        return None
    return (
        label[:400].strip() if isinstance(label, str) else str(label) if type(label) in (int, float) else ""
    )


def _flaw(
    item: object, labels: Mapping[str, Any], values: Mapping[str, Any]
) -> tuple[str, str | None] | None:
    if not isinstance(item, dict):
        return "Send each item as an object.", None
    for key in ("quality", "good"):
        if key in labels and labels[key] is not True and not is_good(labels[key]):
            return f"Its quality is not good: {key} is {{}}.", _shown(labels[key])
    if labels.get("questionable") not in (None, False, "false", "False"):
        return "Its quality is questionable.", None
    return None if values else ("It holds no value.", None)


def _shown(value: object) -> str:
    if isinstance(value, dict) and "Name" in value:
        return f"The state “{str(value['Name'])[:26]}”"
    if isinstance(value, list | dict):
        return "A list or object"
    return f"“{value[:36]}”" if isinstance(value, str) else orjson.dumps(value).decode()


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
    # A push's items mostly have the same keys.
    lowered = lru_cache(16)(lambda *keys: [key.lower() for key in keys])
    of_values = lru_cache(16)(lambda *keys: [key for key in keys if key.lower() not in _OTHER_KEYS])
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
            labels = dict(zip(lowered(*named), named.values(), strict=True))
            labels.pop("part", None)
            yield (item, labels, {key: fields[key] for key in of_values(*fields) if fields[key] is not None})


def _pi_items(node: Any, labels: dict[str, Any], depth: int) -> Iterator[_Item]:
    """Walk a stream set, a stream or one value. A stream is named ASSET.QUANTITY, or by its AF path."""
    if not isinstance(node, dict) or depth > 3:
        yield None, {}, {}
        return
    path, name = node.get("Path"), node.get("Name")
    if isinstance(path, str) and "|" in path:
        labels = labels | _of_path(path[:1000]) | {"tag": path}
    elif isinstance(tag := name, str):
        asset, name = split_tag(tag)
        labels = labels | {"name": name, "tag": tag, "path": path} | ({"asset": asset} if asset else {})
    if node.get("UnitsAbbreviation"):
        labels = labels | {"unit": node["UnitsAbbreviation"]}
    if "Timestamp" in node:
        own = {key.lower(): node[key] for key in ("Timestamp", "Good", "Questionable") if key in node}
        yield node, labels | own, {"value": node.get("Value")}
    else:
        children = node.get("Items")
        for child in children if isinstance(children, list) else [node.get("Value")]:
            yield from _pi_items(child, labels, depth + 1)


def _of_path(path: str) -> dict[str, str]:
    r"""Read `\\server\database\North\T1\Main tank|Top oil`. What is above the transformer is its site."""
    element, _, attribute = path.partition("|")
    steps = element.split("\\")[4:] if element.startswith("\\\\") else element.split("\\")
    steps, name, part = steps or element.split("\\")[-1:], attribute.rpartition("|")[2], ""
    while len(steps) > 1:
        is_tap_changer = compartment_named(steps[-1], None)[0] == "tap_changer" and not any(
            map(str.isdigit, steps[-1])
        )
        if not is_tap_changer and steps[-1].casefold() not in _COMPONENTS:
            break
        # Its oil and its gases are not the main tank's; its position is the unit's.
        part = "ltc: " if is_tap_changer and "pos" not in name.casefold() else part
        steps.pop()
    return {"asset": steps[-1], "site": "\\".join(steps[:-1]), "name": name, "part": part}
