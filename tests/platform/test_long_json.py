"""JSON in pieces gives what JSON at once does. Here a piece is a few bytes long."""

import gc
import json

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, model_validator

from tests.support.apps import running_app
from trafolens import long_json
from trafolens.errors import InputError
from trafolens.schema import ModelRef, Schema, parse_json, to_json
from trafolens.thermal.report.requests import ForecastRequest
from trafolens_services.http.collector import Collector

SERIES = {"time": [f"1 March 2024, {n}:00" for n in range(24)], "load_pu": [n / 10 for n in range(24)]}
TEXTS = st.text('[]{},:"\\ aé', max_size=12)
DOCUMENTS = st.recursive(
    st.none() | st.integers(0, 9) | TEXTS,
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=25,
)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with running_app(tmp_path_factory.mktemp("data"), ["dga"]) as client:
        yield client


def outcome(parse, *arguments):
    try:
        return parse(*arguments)
    except (InputError, orjson.JSONDecodeError) as error:
        return type(error), str(error)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(DOCUMENTS, st.integers(2, 20), st.integers(0, 300), st.sampled_from(["", ",", "]", "}", '"', "\\"]))
def test_any_text_whole_or_damaged_loads_as_it_does_at_once(document, piece_bytes, place, damage):
    text = json.dumps({"a": [document, {"b": [document] * 3}]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(long_json, "_PIECE_BYTES", piece_bytes)
        for content in (text.encode(), (text[:place] + damage + text[place + 1 :]).encode()):
            assert outcome(long_json.loads, content) == outcome(orjson.loads, content)


def test_no_long_text_reaches_the_parser_even_from_lists_within_lists(monkeypatch):
    stream = {"Path": '\\\\pi\\T1|"[oil', "Items": [{"Value": n} for n in range(500)]}
    document, lengths, at_once = {"Items": [{"Name": "short"}, stream, stream]}, [], orjson.loads
    monkeypatch.setattr(long_json, "_PIECE_BYTES", 100)
    monkeypatch.setattr(orjson, "loads", lambda text: lengths.append(len(text)) or at_once(text))
    assert long_json.loads(orjson.dumps(document)) == document
    assert max(lengths) < 200


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("", ""),
        *(("1.9,", cell) for cell in ("true,", '"1.9",', "NaN,", "1.9,,", "[1.9],", "null,")),
        *(("]}}", end) for end in (",]}}", "]}", "}}", "}}}")),
        *(('"series"', name) for name in ('"serie"', '"columns"', '"future"', '"horizon_h"')),
    ],
)
def test_a_request_or_its_fault_is_the_same_as_at_once(monkeypatch, right, wrong):
    monkeypatch.setattr(long_json, "_PIECE_BYTES", 30)
    future = SERIES | {"load_pu": [0.5] * 24}
    text = json.dumps({"future": future, "series": SERIES}).replace(right, wrong).encode()
    assert outcome(long_json.parse_long_json, ForecastRequest, text) == outcome(
        parse_json, ForecastRequest, text
    )


class Few(Schema):
    values: list[int] = Field(max_length=500)


class Distinct(Schema):
    values: list[int]

    @model_validator(mode="after")
    def _no_repeats(self):
        if len(set(self.values)) < len(self.values):
            raise ValueError("Send each once")
        return self


@pytest.mark.parametrize(("schema", "message"), [(Few, "may have 500 items"), (Distinct, "each once")])
def test_what_holds_for_a_whole_list_holds_across_its_pieces(monkeypatch, schema, message):
    monkeypatch.setattr(long_json, "_PIECE_BYTES", 100)
    with pytest.raises(InputError, match=message):
        long_json.parse_long_json(schema, orjson.dumps({"values": [*range(500), 0]}))


@pytest.mark.parametrize("route", ["diagnose/batch", "diagnose/columns", "history"])
def test_gases_in_pieces_get_the_same_answer(client, monkeypatch, route):
    samples = [
        {"id": f"T{n % 3}", "date": f"{1970 + n}-05-01", "h2": 9 * n, "ch4": 50, "c2h4": 5} for n in range(40)
    ]
    samples[20]["h2"], samples[35]["compartment"], samples[36]["fluid"] = "much", "tap_changer", "silicone"
    samples[:8] = [{"co": 100}] * 8
    columns = {"H2ppm": [*range(2000)], "ch4": [None, 50] * 1000, "C2H4": [5.5] * 2000}

    def answer():
        body = columns if "columns" in route else {"samples": samples}
        return client.post(f"/v1/dga/{route}?model=default&_=1", json=body).raise_for_status().json()

    at_once = answer()
    for name, size in (("_PIECE_BYTES", 300), ("_PIECE_NUMBERS", 70), ("_PIECE_RECORDS", 2)):
        monkeypatch.setattr(long_json, name, size)
    assert answer() == at_once


def test_a_result_is_written_in_pieces_as_it_is_at_once():
    result = {"a": {"b": np.arange(120_000.0), "c": []}, "models": [ModelRef("n", "v")] * 1_100, "d": None}
    pieces = list(long_json.json_pieces(result))
    assert b"".join(pieces) == to_json(result)
    assert max(map(len, pieces)) < 500_000


@pytest.mark.parametrize("count", [0, 1_200])
def test_a_list_is_emptied_as_it_is_written(count):
    items = [*range(count)]
    assert orjson.loads(b"".join(long_json.json_pieces({"a": long_json.emptying(items)}))) == {
        "a": [*range(count)]
    }
    assert items == []


def test_full_collections_resume_once_the_last_large_request_has_ended(monkeypatch):
    collector, thresholds = Collector(), [(700, 10, 10)]
    monkeypatch.setattr(gc, "get_threshold", lambda: thresholds[-1])
    monkeypatch.setattr(gc, "set_threshold", lambda *new: thresholds.append(new))
    with collector.postponed():
        with pytest.raises(ZeroDivisionError), collector.postponed():
            _ = 1 / 0
        assert thresholds[-1][2] > 10**9
    assert thresholds[-1] == (700, 10, 10)
