"""Finding a record's three-phase voltages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from trafolens.errors import InputError
from trafolens.files.comtrade import Channel, Record

_VOLTS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "kv": 1e3, "mv": 1e-3, "pu": 1.0}
_TO_GROUND = (("a", "b", "c"), ("1", "2", "3"), ("r", "s", "t"), ("r", "y", "b"), ("u", "v", "w"))
_BETWEEN = (
    ("ab", "bc", "ca"),
    ("12", "23", "31"),
    ("rs", "st", "tr"),
    ("ry", "yb", "br"),
    ("uv", "vw", "wu"),
)
# Va, U_L1, VAG, U12, UL1-L2: a quantity, one or two phases, and perhaps the ground.
_LABEL = re.compile(
    r"(?<![a-z])[uv][ _-]?l?([abcrstyuvw123])(?:-?l?([abcrstyuvw123]))??(?:-?[neg])?(?![a-z]|-l\d)"
)


@dataclass(frozen=True)
class Triple:
    """The voltages of phases a, b and c, or between ab, bc and ca."""

    channels: Sequence[Channel]

    @property
    def voltages(self) -> Literal["phase_to_ground", "phase_to_phase"]:
        labels = [_labels(channel) for channel in self.channels]
        between = any(all(map(set.__contains__, labels, names)) for names in _BETWEEN)
        return "phase_to_phase" if between else "phase_to_ground"

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]


def volts_per_unit(channel: Channel) -> float | None:
    """Return the factor to volts, or None if this is no voltage."""
    return _VOLTS.get(channel.unit.strip().lower())


def _labels(channel: Channel) -> set[str]:
    """Return the phases that the name and the phase field may mean."""
    name = channel.name.lower()
    labels = {first + (second or "") for first, second in _LABEL.findall(name)}
    # The 1 of Ua1 numbers a set; it is no second phase.
    labels |= {label[0] for label in labels if label[0].isalpha() and label[-1].isdigit()}
    return labels or {re.sub(r"^[uv](?=.)|l|[neg]$|-", "", channel.phase.strip().lower())}


def find_triples(record: Record) -> list[Triple]:
    """List the sets of three voltages: neighbouring channels whose labels name the phases."""
    voltages = [channel for channel in record.channels if volts_per_unit(channel)]
    triples: list[Triple] = []
    start = 0
    while len(three := voltages[start : start + 3]) == 3:
        start += 1
        for names in (*_BETWEEN, *_TO_GROUND):
            ordered = [next((c for c in three if label in _labels(c)), None) for label in names]
            if len({channel.number for channel in ordered if channel}) == 3:
                triples.append(Triple([channel for channel in ordered if channel]))
                start += 2
                break
    return triples


def named_triple(record: Record, wanted: str) -> Triple:
    """Pick three channels by name or number, given in the order a, b, c and separated by commas."""
    channels = []
    for key in (part.strip().casefold() for part in wanted.split(",")):
        found = [c for c in record.channels if c.name.strip().casefold() == key]
        found = found or [c for c in record.channels if str(c.number) == key]
        if len(found) != 1:
            raise InputError(f"“{key[:40]}” is not one channel. {listing(record.channels)}", "channels")
        channels += found
    if len(channels) != 3 or len({channel.number for channel in channels}) != 3:
        raise InputError(
            "Name three different channels, for phases a, b and c: 5,6,7 or Va,Vb,Vc.", "channels"
        )
    if amperes := [c for c in channels if c.unit.strip().lower() in ("a", "ka", "ampere")]:
        raise InputError(f"{amperes[0].name[:40]} is a current. Name the voltages.", "channels")
    return Triple(channels)


def listing(channels: Sequence[Channel]) -> str:
    """Name channels in a message."""
    names = ", ".join(f"{channel.number} {channel.name[:30]}" for channel in channels[:30])
    return f"The channels are: {names or 'none'}{', ...' if len(channels) > 30 else '.'}"
