import pytest

from tests.support.apps import cli_json
from tests.support.places import EXAMPLES


def test_a_tap_changers_oil_is_not_judged_as_a_main_tanks():
    results = cli_json("dga", "diagnose", EXAMPLES / "dga_samples.csv")["results"]
    assert [(row["status"], row["fault"]) for row in results] == [
        (1, None),
        (3, "T3"),
        (3, "D2"),
        (None, None),
        (3, "PD"),
    ]


def test_a_real_export_is_diagnosed(client, public_data):
    export = (public_data / "dga" / "fleet_export.csv").read_bytes()
    results = client.post("/v1/dga/diagnose/batch", content=export).json()["results"]
    assert (len(results), sum("error" in row for row in results)) == (1910, 141)
    assert all(
        sum(row["probabilities"].values()) == pytest.approx(1, abs=1e-3)
        for row in results
        if row.get("status")
    )
