"""Modbus addresses, and the numbers in their registers."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from trafolens.errors import InputError

_FORMATS = {"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "float32": "f", "float64": "d"}
_ADDRESS = re.compile(
    r"(?P<device>[0-9]{1,3})/(?:(?P<bits>coil|discrete)/(?P<bit>[0-9]{1,5})"
    rf"|(?P<table>holding|input)/(?P<start>[0-9]{{1,5}})/(?P<kind>{'|'.join(_FORMATS)})(?P<low>/low_first)?)"
)
# How devices commonly say that they have no value.
_UNAVAILABLE = {
    "int16": (-0x8000, 0x7FFF),
    "uint16": (0xFFFF,),
    "int32": (-0x8000_0000, 0x7FFF_FFFF),
    "uint32": (0xFFFF_FFFF,),
}
# No measurement is this small. The two words of 3.0 the wrong way round give 2e-41, which passes for 0.
_LEAST_FLOAT = 1e-20


@dataclass(frozen=True)
class Register:
    """Where a number is in a device. `start` counts from 0, as on the wire."""

    device: int
    table: str
    start: int
    kind: str | None
    low_first: bool

    @property
    def count(self) -> int:
        return struct.calcsize(f">{_FORMATS[self.kind]}") // 2 if self.kind else 1

    def number(self, words: Sequence[int]) -> tuple[float | None, str | None]:
        """Return the number in these registers, or its flaw."""
        ordered = words[::-1] if self.low_first else words
        [value] = struct.unpack(f">{_FORMATS[self.kind or '']}", struct.pack(f">{self.count}H", *ordered))
        if value in _UNAVAILABLE.get(self.kind or "", ()) or value != value:
            return None, "The device marks it as unavailable."
        if 0 < abs(value) < _LEAST_FLOAT:
            return None, "It is too small to be true. Check the register's number and the order of its words."
        return float(f"{value:.7g}" if self.kind == "float32" else value), None


def register_at(address: str) -> Register:
    """Read an address such as `240/holding/34/float32/low_first` or `1/coil/7`."""
    found = _ADDRESS.fullmatch(address)
    if found:
        start = int(found["start"] or found["bit"])
        place = Register(
            int(found["device"]), found["table"] or found["bits"], start, found["kind"], bool(found["low"])
        )
        if place.device <= 255 and start + place.count <= 0x10000:
            return place
    raise InputError(
        "Write the device, the table, the register from 0 and its type, such as “1/holding/34/float32”, "
        f"“1/input/34/float32/low_first” or “1/coil/7”. The types are: {', '.join(_FORMATS)}.",
        "address",
    )
