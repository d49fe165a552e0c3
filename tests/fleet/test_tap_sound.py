"""A tap changer in the fleet: a stall, drift, and a reference that is learned without labels."""

import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.fleet.calls import audited, call, days_ago, get, health
from tests.oltc import edits
from tests.oltc.material import operation, saved
from trafolens.fleet.history import events
from trafolens.fleet.history.verdicts import TapChangeVerdict, TapOperationVerdict


def send(client, samples, days, **query):
    query |= {"asset": "T1", "time": days_ago(days)}
    return call(client, "POST", "tap-changes", content=saved(samples), params=query)


def verdict(event):
    return event["verdict"]["operations"][0]["verdict"]


def log(client, kind, days):
    call(client, "POST", "work", json={"asset": "T1", "kind": kind, "time": days_ago(days)})


def severities(client):
    findings = health(client, "T1")["findings"]
    return {one["source"]: one["severity"] for one in findings if one["kind"] == "tap_changer"}


def learned(client):
    """Wait for the fleet to queue its job, and do the worker's part."""
    from trafolens_training.job import run_job

    deadline = time.monotonic() + 120
    while not (found := get(client, "tap-reference", asset="T1"))["job"]:
        assert found["state"] == "learning"
        assert time.monotonic() < deadline
        time.sleep(0.1)
    run_job(client.settings, client.engine, found["job"])
    return get(client, "tap-reference", asset="T1")


def answer(client, healthy, **more):
    return client.post("/v1/fleet/tap-reference", params={"asset": "T1"}, json={"healthy": healthy, **more})


def test_a_reference_is_learned_confirmed_and_learned_again_after_an_overhaul(fleet):
    pytest.importorskip("torch")
    for number in (0, 0, 1, 2, 3, 4):
        send(fleet, operation(number)[0], 90 - number)
    found = get(fleet, "tap-reference", asset="T1")
    assert (found["state"], found["operations"], found["needed"]) == ("collecting", 5, 6)
    assert answer(fleet, True).status_code == 409

    send(fleet, np.outer(operation(5)[0], [0, 1]), 80, channel=2)
    waiting = learned(fleet)
    assert waiting["state"] == "to_confirm"
    assert verdict(send(fleet, operation(6, "slow_run")[0], 70)) == "unknown"
    assert answer(fleet, True, model="another").status_code == 409
    assert [answer(fleet, True, model=waiting["model"]).json()["state"] for _ in range(2)] == ["active"] * 2
    assert [action for action, _ in audited(fleet)].count("reference.confirm") == 1
    assert severities(fleet) == {"sound": "warning"}
    assert verdict(get(fleet, "events", asset="T1")["items"][0]) == "abnormal"

    log(fleet, "tap_changer_overhauled", 60)
    assert [verdict(send(fleet, operation(number, seed=1)[0], 50 - number)) for number in range(6)] == [
        "unknown"
    ] * 6
    again = learned(fleet)
    assert (again["state"], again["model"] != waiting["model"], severities(fleet)) == ("to_confirm", True, {})
    found = answer(fleet, False).json()
    assert (found["state"], found["operations"]) == ("collecting", 0)


def test_a_stall_is_critical_at_once_until_the_drive_moves_again_and_can_be_seen(fleet):
    samples, truth = operation(1)
    stalled = edits.stalled(samples, truth.labels, 3.6, "stops", np.random.default_rng(0))
    event = send(fleet, stalled, 9)
    assert severities(fleet) == {"drive": "critical"}
    assert fleet.get(f"/v1/fleet/tap-changes/{event['id']}/picture").content.startswith(b"\x89PNG")
    for number in range(3):
        send(fleet, operation(number)[0], 8 - number)
    assert severities(fleet) == {"drive": "warning"}
    assert "Passed over" in get(fleet, "tap-reference", asset="T1")["message"]
    log(fleet, "inspected", 2)
    assert severities(fleet) == {"drive": "routine"}


def test_a_drive_that_always_stops_without_a_sound_is_not_held_to_stall_and_can_be_learned(fleet):
    found = []
    for number in range(3):
        samples, truth = operation(number)
        stop_s, rng = truth.labels[4].start_s - 0.05, np.random.default_rng(0)
        send(fleet, edits.stalled(samples, truth.labels, stop_s, "stops", rng), 9 - number)
        found.append(severities(fleet))
    assert found == [{"drive": "critical"}, {"drive": "critical"}, {}]
    assert get(fleet, "tap-reference", asset="T1")["operations"] == 3


@pytest.mark.parametrize(("per_year_s", "expected"), [(0.2, {"drift": "warning"}), (0, {})])
def test_a_drift_warns_while_each_operation_is_normal_and_the_weather_does_not(either, per_year_s, expected):
    rng, now = np.random.default_rng(0), datetime.now(UTC)
    for day in range(0, 360, 12):
        temperature_c = 10 + 12 * np.cos(2 * np.pi * day / 365) + rng.normal(0, 3)
        run_s = 5 + per_year_s * day / 365 - 0.005 * (temperature_c - 22) + rng.normal(0, 0.01)
        one = TapOperationVerdict(
            verdict="normal",
            findings=[],
            run_time_s=run_s,
            diverter_transfer_ms=None,
            usual={"run time": (5, 0.25)},
        )
        judged = events.Judged({"temperature_c": float(temperature_c)}, TapChangeVerdict(operations=[one]))
        events.store_event(either.engine, "T1", now - timedelta(days=361 - day), judged, now)
    assert severities(either) == expected


def test_the_simulated_example_teaches_nothing_and_can_be_drawn(fleet):
    call(fleet, "POST", "tap-changes", params={"asset": "T1", "time": days_ago(1), "simulated_example": True})
    assert answer(fleet, False).json()["operations"] == 0
    assert fleet.get("/v1/fleet/tap-changes/latest/picture").headers["content-type"] == "image/png"
    assert fleet.get("/v1/fleet/tap-reference", params={"asset": "T2"}).status_code == 404
