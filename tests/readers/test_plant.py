"""The payloads of plant systems, without a connection."""

import json

import pytest

from trafolens.errors import InputError
from trafolens.readers.plant.messages import Message, read_messages
from trafolens.readers.plant.registers import register_at
from trafolens.readers.plant.sparkplug import Payload, SparkplugReader

NOON_MS, ARRIVAL_MS = 1_717_243_200_000, 1_800_000_000_000


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (61.5, [("t", ARRIVAL_MS, 61.5)]),
        ({"value": "61.5", "timestamp": "2024-06-01T14:00:00", "quality": 192}, [("t", NOON_MS, 61.5)]),
        (
            {"ts": NOON_MS / 1000, "P": 3, "Q": 4, "oil": {"T": 60}},
            [("t#P", NOON_MS, 3), ("t#Q", NOON_MS, 4), ("t#oil.T", NOON_MS, 60)],
        ),
        (
            {"timestamp": 1, "values": [{"id": "C.D.Oil", "v": 60, "q": True, "t": NOON_MS}]},
            [("t#C.D.Oil", NOON_MS, 60)],
        ),
        (
            [{"name": "m", "tags": {"a": "b"}, "fields": {"h2": 9}, "timestamp": NOON_MS * 10**6}],
            [("t#h2", NOON_MS, 9)],
        ),
        ({"v": 60, "q": False}, []),
        ({"value": 60, "time": "01/02/2024 10:00"}, []),
        ({"value": None}, []),
        ([1, 2], []),
    ],
)
def test_json_messages_as_gateways_send_them(payload, expected):
    values = read_messages([Message("t", json.dumps(payload).encode(), ARRIVAL_MS, True)], "Europe/Brussels")
    assert [value[:3] for value in values if not value.flaw] == expected
    assert len(values) == max(len(expected), 1)


@pytest.mark.parametrize(
    ("kind", "words", "number"),
    [
        ("float32", [0x4144, 0xCCCD], 12.3),
        ("float32/low_first", [0xCCCD, 0x4144], 12.3),
        ("float32", [0, 0], 0),
        ("int32", [0xFFFF, 0xFFFE], -2),
        ("uint32/low_first", [0, 1], 65_536),
        ("float64", [0x3FF8, 0, 0, 0], 1.5),
        ("uint16", [0xFFFF], None),
    ],
)
def test_registers(kind, words, number):
    assert register_at(f"1/input/0/{kind}").number(words)[0] == number


def sparkplug(reader, kind, seq, *metrics):
    payload = Payload(timestamp=NOON_MS, seq=seq, metrics=metrics).SerializeToString()
    return [(one.address, one.value) for one in reader.read(f"spBv1.0/G/{kind}/N", payload, ARRIVAL_MS)]


def test_a_new_birth_replaces_aliases_and_an_old_will_ends_nothing():
    reader, oil = SparkplugReader(), {"alias": 1, "datatype": 10, "double_value": 60}
    assert sparkplug(reader, "NDATA", 5, oil) == []
    assert reader.out_of_step == {"G/N": True}
    sparkplug(reader, "NBIRTH", 0, {"name": b"Old", **oil}, {"name": b"Gone", **oil, "alias": 2})
    sparkplug(reader, "NBIRTH", 0, {"name": b"bdSeq", "long_value": 2}, {"name": b"Oil", **oil})
    assert sparkplug(reader, "NDEATH", None, {"name": b"bdSeq", "long_value": 1}) == []
    assert sparkplug(reader, "NDATA", 1, {"alias": 1, "double_value": 61}) == [("G/N/Oil", 61)]
    assert reader.out_of_step == {}
    assert sparkplug(reader, "NDATA", 3, oil) == [("G/N/Oil", 60)]
    assert reader.out_of_step == {"G/N": False}
    assert sparkplug(reader, "NDATA", 4, oil | {"alias": 2}) == []
    assert sparkplug(reader, "NDEATH", None, {"name": b"bdSeq", "long_value": 2}) == [("G/N/Oil", None)]


def test_a_templates_members_keep_the_datatypes_of_their_birth():
    reader = SparkplugReader()
    members = {"metrics": [{"name": b"Air", "datatype": 1, "int_value": 255}]}
    assert sparkplug(reader, "NBIRTH", 0, {"name": b"T1", "alias": 0, "template_value": members}) == [
        ("G/N/T1/Air", -1)
    ]
    members = {"metrics": [{"name": b"Air", "int_value": 2**32 - 3}]}
    assert sparkplug(reader, "NDATA", 1, {"alias": 0, "template_value": members}) == [("G/N/T1/Air", -3)]
    with pytest.raises(InputError):
        reader.read("spBv1.0/G/NDATA/N", b'{"json": true}', ARRIVAL_MS)
