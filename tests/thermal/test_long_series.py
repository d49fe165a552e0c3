"""Long series: JSON in pieces, and Parquet and Arrow in and out."""

import json

import numpy as np
import polars as pl
import pytest

from tests.support.apps import cli, running_app
from tests.thermal.simulated import UNIT
from trafolens import long_json
from trafolens.thermal.physics import blocks
from trafolens.writer import write_table

ROUTE = "/v1/thermal/simulate"
SERIES = {
    "time": [f"March {1 + hour // 24}, 2024 {hour % 24:02}:00" for hour in range(60)],
    "load_pu": [None if hour == 7 else 0.5 + hour / 100 for hour in range(60)],
    "ambient_c": [10 + hour % 7 for hour in range(60)],
}
SETTINGS = {"settings": json.dumps({"transformer": UNIT})}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with running_app(tmp_path_factory.mktemp("data"), ["thermal"]) as client:
        yield client


@pytest.mark.parametrize("time", [SERIES["time"], [1.7e9 + 3600 * hour for hour in range(60)]])
def test_pieces_give_the_same_answer_as_the_whole(client, monkeypatch, time):
    series = SERIES | {"time": time}
    calls = [
        {"content": json.dumps({"transformer": UNIT, "series": series}, indent=1)},
        {"content": pl.DataFrame(series).write_csv(), "params": SETTINGS},
    ]
    whole = [client.post(ROUTE, **call).raise_for_status().json() for call in calls]
    monkeypatch.setattr(long_json, "_PIECE_BYTES", 50)
    monkeypatch.setattr(long_json, "_PIECE_NUMBERS", 7)
    monkeypatch.setattr(long_json, "_PIECE_RECORDS", 7)
    answers = [client.post(ROUTE, **call) for call in calls]
    assert [answer.json() for answer in answers] == whole
    assert "content-length" not in answers[0].headers


@pytest.mark.parametrize("odd", [0, 30, 59])
def test_a_number_among_written_times_is_refused_in_any_piece(client, monkeypatch, odd):
    monkeypatch.setattr(long_json, "_PIECE_BYTES", 50)
    times = [1.7e9 if row == odd else time for row, time in enumerate(SERIES["time"])]
    answer = client.post(ROUTE, json={"transformer": UNIT, "series": SERIES | {"time": times}})
    assert "all as numbers" in answer.json()["detail"]


@pytest.mark.parametrize(("form", "read"), [("parquet", pl.read_parquet), ("arrow", pl.read_ipc)])
def test_a_table_as_the_answer_keeps_the_rows_the_life_used_and_the_warnings(client, form, read):
    expected = client.post(ROUTE, json={"transformer": UNIT, "series": SERIES}).json()
    answer = client.post(
        ROUTE, content=write_table(pl.DataFrame(SERIES), form), params=SETTINGS | {"format": form}
    )
    rows, summary = read(answer.content), json.loads(answer.headers["X-Summary"])
    assert rows["time"][25].isoformat() == "2024-03-02T01:00:00+00:00"
    assert rows.width == 7
    for name in rows.columns[1:]:
        np.testing.assert_allclose(rows[name], expected[name], atol=1e-4)
    for name in ("loss_of_life_h", "loss_of_life_high_h", "warnings", "model"):
        assert summary[name] == expected[name]
    assert summary["quality"]["issues"] == {"missing": 1, "short_gap": 1}


def test_blocks_of_any_length_give_the_same_answer(client, monkeypatch):
    request = {"transformer": UNIT, "series": SERIES}
    whole = client.post(ROUTE, json=request).json()
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", 7)
    answer = client.post(ROUTE, json=request).json()
    for name in ("loss_of_life_h", "loss_of_life_high_h", "ieee"):
        assert answer.pop(name) == pytest.approx(whole.pop(name), rel=1e-12)
    assert answer == whole


@pytest.mark.parametrize("last", ["2024-03-01T02:00:00Z", "2024-03-01T02:00:00.250Z", None])
def test_a_tables_times_come_back_in_utc(client, last):
    times = ["2024-03-01T00:00:00Z", "2024-03-01T01:00:00Z", last]
    table = pl.DataFrame({"time": times, "load_pu": 1.0, "ambient_c": 20.0}).write_csv()
    assert client.post(ROUTE, content=table, params=SETTINGS).json()["time"] == times


def test_the_command_reads_arrow_and_writes_parquet(tmp_path):
    hours = pl.DataFrame({"time": SERIES["time"], "load_pu": 1.0, "ambient_c": 20.0})
    hours.write_ipc(tmp_path / "in.arrow")
    output = tmp_path / "out.parquet"
    cli("thermal", "simulate", tmp_path / "in.arrow", "--settings", SETTINGS["settings"], "-o", output)
    rows = pl.read_parquet(output)
    assert rows["time"][0].isoformat() == "2024-03-01T00:00:00+00:00"
    assert rows["top_oil_c"].to_list() == pytest.approx([20 + UNIT["top_oil_rise_k"]] * 60)
