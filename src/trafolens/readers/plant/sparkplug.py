"""Sparkplug B. A value's address is its group, edge node, any device and its metric's name, joined by /."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from trafolens.errors import InputError
from trafolens.limits import MIB
from trafolens.readers.historian.states import number_of
from trafolens.records.tags import TagValue

NAMESPACE = "spBv1.0"

# The fields of the specification's schema that we read, by number. A list stands for a repeated message.
_SCHEMA: dict[str, dict[int, tuple[str, str | list[str]]]] = {
    "Payload": {
        1: ("timestamp", "uint64"), 2: ("metrics", ["Metric"]), 3: ("seq", "uint64"), 4: ("uuid", "bytes"),
        5: ("body", "bytes"),
    },
    "Metric": {
        1: ("name", "bytes"), 2: ("alias", "uint64"), 3: ("timestamp", "uint64"), 4: ("datatype", "uint32"),
        7: ("is_null", "bool"), 9: ("properties", "Properties"), 10: ("int_value", "uint32"),
        11: ("long_value", "uint64"), 12: ("float_value", "float"), 13: ("double_value", "double"),
        14: ("boolean_value", "bool"), 15: ("string_value", "bytes"), 18: ("template_value", "Template"),
    },
    "Template": {2: ("metrics", ["Metric"]), 5: ("is_definition", "bool")},
    "Properties": {1: ("keys", ["bytes"]), 2: ("values", ["Property"])},
    "Property": {3: ("int_value", "uint32"), 4: ("long_value", "uint64"), 8: ("string_value", "bytes")},
}  # fmt: skip
# By datatype: the bits of Int8 to Int64, and then of the unsigned ones.
_SIGNED, _UNSIGNED = {1: 8, 2: 16, 3: 32, 4: 64}, {5: 8, 6: 16, 7: 32, 8: 64}
_BOOLEAN, _GOOD = 11, 192
_NO_MEASUREMENTS = ("bdSeq", "Node Control/", "Device Control/", "Properties/")
_UNPACKED_BYTES = 64 * MIB
_LATEST_MS = 2**62


def _payload_class() -> Any:
    file, types = (
        descriptor_pb2.FileDescriptorProto(name="sparkplug.proto"),
        descriptor_pb2.FieldDescriptorProto,
    )
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        if name == "Metric":
            message.oneof_decl.add(name="value")
        for number, (field_name, kind) in fields.items():
            label, kind = (
                (types.LABEL_REPEATED, kind[0]) if isinstance(kind, list) else (types.LABEL_OPTIONAL, kind)
            )
            own = message.field.add(name=field_name, number=number, label=label)
            if kind in _SCHEMA:
                own.type, own.type_name = types.TYPE_MESSAGE, f".{kind}"
            else:
                own.type = getattr(types, f"TYPE_{kind.upper()}")
            if name == "Metric" and field_name.endswith("_value"):
                own.oneof_index = 0
    return message_factory.GetMessages([file])["Payload"]


Payload = _payload_class()


class _Born(NamedTuple):
    address: str
    datatype: int
    unit: str | None


@dataclass
class _Node:
    """What an edge node's births have said. Its aliases hold across its devices."""

    has_birth: bool = False
    bd_seq: int | None = None
    seq: int | None = None
    by_alias: dict[int, _Born] = field(default_factory=dict)
    by_address: dict[str, _Born] = field(default_factory=dict)


class SparkplugReader:
    """Follows the edge nodes of one connection. After a break in it, their aliases may be others.

    Attributes:
        out_of_step: Each `group/node` whose birth or other messages were missed, and whether that has left
            a value without a name.
    """

    def __init__(self) -> None:
        self._nodes: dict[str, _Node] = {}
        self.out_of_step: dict[str, bool] = {}

    def read(self, topic: str, content: bytes, received_ms: int) -> list[TagValue]:
        """Give a message's values. A death gives each metric a flawed one."""
        parts = topic.split("/")
        if len(parts) not in (4, 5) or parts[2][1:] not in ("BIRTH", "DATA", "DEATH"):
            return []
        _, group, kind, edge, *device = parts
        name, prefix, payload = f"{group}/{edge}", "/".join([group, edge, *device, ""]), _parsed(content)
        if kind == "NBIRTH":
            self._nodes[name] = _Node(True, _bd_seq(payload))
            self.out_of_step.pop(name, None)
        node = self._nodes.setdefault(name, _Node())
        if kind == "NDEATH":
            # The will of an earlier session may come after the birth of the next.
            if node.bd_seq != _bd_seq(payload):
                return []
            del self._nodes[name]
        elif payload.HasField("seq"):
            if not node.has_birth or (node.seq is not None and payload.seq != (node.seq + 1) % 256):
                self.out_of_step.setdefault(name, False)
            node.seq = payload.seq
        if kind.endswith("DEATH"):
            gone = [address for address in node.by_address if address.startswith(prefix)]
            return [TagValue(address, received_ms, None, None, "Its device is offline.") for address in gone]
        values: list[TagValue] = []
        if not _collect(
            values, node, payload.metrics, prefix, payload.timestamp or received_ms, kind[1:] == "BIRTH"
        ):
            self.out_of_step[name] = True
        return values


def _parsed(content: bytes) -> Any:
    try:
        payload = Payload.FromString(content)
        if payload.uuid != b"SPBV1.0_COMPRESSED":
            return payload
        # These window bits take both gzip and zlib.
        unpacker = zlib.decompressobj(32 + zlib.MAX_WBITS)
        body = unpacker.decompress(payload.body, _UNPACKED_BYTES)
        if unpacker.eof:
            return Payload.FromString(body)
    except (DecodeError, zlib.error):
        pass
    raise InputError("It is no Sparkplug B payload.")


def _bd_seq(payload: Any) -> int | None:
    return next((one.long_value or one.int_value for one in payload.metrics if one.name == b"bdSeq"), None)


def _collect(
    values: list[TagValue], node: _Node, metrics: Iterable[Any], prefix: str, at_ms: int, is_birth: bool
) -> bool:
    """Add the metrics' values, and say whether each had a name or a known alias."""
    all_known = True
    for metric in metrics:
        has_properties = metric.HasField("properties")
        properties = (
            dict(zip(metric.properties.keys, metric.properties.values, strict=False))
            if has_properties
            else {}
        )
        if name := metric.name.decode(errors="replace"):
            born = node.by_address.get(prefix + name)
            if is_birth or born is None:
                unit = (
                    properties[b"engUnit"].string_value[:40].decode(errors="replace")
                    if b"engUnit" in properties
                    else None
                )
                born = _Born(
                    "" if name.startswith(_NO_MEASUREMENTS) else prefix + name, metric.datatype, unit
                )
            if is_birth and born.address:
                node.by_address[born.address] = born
            if is_birth and metric.HasField("alias"):
                node.by_alias[metric.alias] = born
        elif (born := node.by_alias.get(metric.alias) if metric.HasField("alias") else None) is None:
            all_known = False
            continue
        own_ms, which = min(metric.timestamp or at_ms, _LATEST_MS), metric.WhichOneof("value")
        if which == "template_value":
            if not metric.template_value.is_definition:
                members = metric.template_value.metrics
                all_known &= _collect(values, node, members, f"{born.address}/", own_ms, is_birth)
        elif born.address:
            number, flaw = _number(metric, which, metric.datatype or born.datatype)
            if (quality := properties.get(b"Quality")) and (
                code := quality.int_value or quality.long_value
            ) != _GOOD:
                flaw = f"Its quality is {code}, where {_GOOD} is good."
            values.append(TagValue(born.address, own_ms, number, born.unit, flaw))
    return all_known


def _number(metric: Any, which: str | None, datatype: int) -> tuple[float | None, str | None]:
    if which is None or metric.is_null:
        return number_of(None)
    value = getattr(metric, which)
    if which == "string_value":
        return number_of(value[:100].decode(errors="replace"))
    if which not in ("int_value", "long_value"):
        return number_of(value)
    if datatype == _BOOLEAN:
        return number_of(bool(value))
    if not (bits := _SIGNED.get(datatype) or _UNSIGNED.get(datatype)):
        return None, "Its datatype is not known, or is no number."
    # A negative number comes with the bits above its own width set, or not.
    value &= (1 << bits) - 1
    return float(value - (1 << bits) if datatype in _SIGNED and value >> (bits - 1) else value), None


def rebirth_request(node: str, now_ms: int) -> tuple[str, bytes]:
    """Return the topic and the payload that ask `group/node` to list its metrics again."""
    payload = Payload(timestamp=now_ms)
    payload.metrics.add(name=b"Node Control/Rebirth", timestamp=now_ms, datatype=_BOOLEAN, boolean_value=True)
    group, edge = node.split("/")
    return f"{NAMESPACE}/{group}/NCMD/{edge}", payload.SerializeToString()
