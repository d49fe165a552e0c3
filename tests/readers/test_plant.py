"""The payloads of plant systems, without a connection."""

import json

import pytest

from trafolens.errors import InputError
from trafolens.readers.plant.messages import Message, MessageReader
from trafolens.readers.plant.registers import register_at
from trafolens.readers.plant.sparkplug import Payload, SparkplugReader

NOON_MS, ARRIVAL_MS = 1_717_243_200_000, 1_800_000_000_000


def read(*payloads, tags=(), arrival_ms=ARRIVAL_MS, is_fresh=True):
    messages = [Message("t", json.dumps(one).encode(), arrival_ms, is_fresh) for one in payloads]
    return MessageReader(dict.fromkeys(tags, "top_oil_c"), "Europe/Brussels").read(messages)


def good(values):
    return [value[:3] for value in values if not value.flaw]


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
            [("t#b.h2", NOON_MS, 9)],
        ),
        ({"v": 60, "q": False}, []),
        ({"value": 60, "time": "01/02/2024 10:00"}, []),
        ({"value": None}, []),
        ([1, 2], []),
        ({"ts": NOON_MS, "tags": {"Oil": 60}}, [("t#Oil", NOON_MS, 60)]),
        ({"id": "Oil", "v": None, "q": False}, []),
        ({"value": 60, "Time_Stamp": "2024-06-01T12:00:00Z"}, [("t", NOON_MS, 60)]),
        ({"value": 60, "date": "2024-06-01", "time": "14:00:00"}, [("t", NOON_MS, 60)]),
        ({"value": 60, "date": "2024-06-01T12:00Z"}, [("t", NOON_MS, 60)]),
        ({"value": 60, "date": "2024-06-01"}, [("t", ARRIVAL_MS, 60)]),
        ({"value": 60, "ts": 45_000}, []),
        ({"value": 60, "status": "Bad"}, []),
        ({"value": 130, "status": "alarm"}, [("t", ARRIVAL_MS, 130)]),
        ({"Value": 60, "StatusCode": {"Code": 0x8000_0000}}, []),
        ({"Value": 60, "Status": 0x4090_0000}, []),
        ({"Value": 60, "StatusCode": 0}, [("t", ARRIVAL_MS, 60)]),
        ({"value": 60, "qualityCode": 0}, []),
        ({"value": 60, "valid": False}, []),
        ({"Value": 60, "Good": True, "Questionable": True}, []),
        ({"tags": {"quality": "bad"}, "fields": {"h2": 9}}, []),
    ],
)
def test_json_messages_as_gateways_send_them(payload, expected):
    values = read(payload)
    assert good(values) == expected
    assert len(values) == max(len(expected), 1)


@pytest.mark.parametrize(
    "payload",
    [
        {"oil": {"value": 140, "units": "°F"}},
        {"oil": 140, "uom": "°F"},
        {"oil": 140, "oil_unit": "°F", "unit": "ppm"},
    ],
)
def test_a_stated_unit_is_kept(payload):
    assert [(value.address, value.unit) for value in read(payload) if not value.flaw] == [("t#oil", "°F")]


def test_one_failed_sensor_costs_no_other_field():
    values = read({"a": float("nan"), "b": 3, "c": 10**400, "d": 4, "d_quality": "bad", "t": NOON_MS})
    assert ("t#b", NOON_MS, 3) in good(values)
    assert "t#d" not in [address for address, *_ in good(values)]


@pytest.mark.parametrize(
    "payloads",
    [
        [{"asset": "T1", "oil": 60}, {"asset": "T2", "oil": 80}],
        [[{"id": "T1", "oil": 60}, {"id": "T2", "oil": 80}]],
        [{"tags": {"host": "pc", "xfmr": f"T{n}"}, "fields": {"oil": 40 + 20 * n}} for n in (1, 2)],
    ],
)
def test_units_that_share_a_topic_are_never_mixed(payloads):
    apart = [("t#T1.oil", ARRIVAL_MS, 60), ("t#T2.oil", ARRIVAL_MS, 80)]
    assert good(read(*payloads)) == apart
    values = read(*payloads, tags=["t#oil"])
    assert good(values) == apart
    assert "Place “t#T1.oil” or “t#T2.oil”" in values[0].flaw


def test_a_topic_of_one_unit_needs_neither_its_name_nor_the_quantitys():
    assert good(read({"asset": "T1", "oil": 60}, tags=["t#oil"])) == [("t#oil", ARRIVAL_MS, 60)]
    assert good(read({"asset": "T1", "top_oil_c": 60}, tags=["t"])) == [("t", ARRIVAL_MS, 60)]


def test_items_that_nothing_tells_apart_are_rejected():
    assert good(read([{"bay": "a", "oil": 60}, {"bay": "b", "oil": 80}])) == []


def test_a_time_is_read_without_regard_to_other_messages():
    values = read({"v": 1, "time": "25/06/2024 10:00"}, {"v": 2, "time": "01/06/2024 10:00"})
    assert [value for *_, value in good(values)] == [1]


# 00:30 and 01:30 UTC on 27 October 2024 are both 02:30 in Brussels.
@pytest.mark.parametrize("at_ms", [1_729_989_000_000, 1_729_992_600_000])
def test_the_arrival_tells_the_pass_of_autumns_repeated_hour(at_ms):
    payload = {"a": 1, "b": 2, "time": "2024-10-27T02:30:00"}
    assert good(read(payload, arrival_ms=at_ms + 900)) == [("t#a", at_ms, 1), ("t#b", at_ms, 2)]
    assert good(read(payload, arrival_ms=at_ms + 900, is_fresh=False)) == []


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
        ("int16", [0x7FFF], None),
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
