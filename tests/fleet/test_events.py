import io
from dataclasses import replace

import numpy as np
import pytest

from tests.fleet.calls import HEALTHY, add_gases, audited, call, days_ago, get, health
from trafolens.oltc.demo import example_recording


def publish_copy(client, kind, name):
    """Give the bundled model's files another name and version, and make them active."""
    registry = client.app.app.state.context.registry
    bundle = registry.read(kind, "default", registry.pointer(kind, "default").version)
    registry.publish(
        replace(bundle, manifest=bundle.manifest.model_copy(update={"name": name, "version": "v2"}))
    )
    registry.promote(kind, name, "v2")


def test_a_recording_is_kept_and_judged_again_by_a_newer_model(either):
    audio, query = example_recording().getvalue(), {"asset": "T1", "time": days_ago(1), "positions": "7,8"}
    event, again = (call(either, "POST", "tap-changes", content=audio, params=query) for _ in range(2))
    assert event == again
    assert [operation["verdict"] for operation in event["verdict"]["operations"]] == ["unknown"]
    assert either.get(f"/v1/fleet/events/{event['id']}/file").content == audio

    add_gases(either, "T1", (5, HEALTHY))
    for kind in ("oltc", "dga"):
        publish_copy(either, kind, "site")
    call(either, "PATCH", "assets/T1", json={"oltc_model": "site", "dga_model": "site"})
    call(either, "POST", "assessments", params={"asset": "T1"})
    (judged,) = get(either, "events", asset="T1")["items"]
    assert (
        judged["model"]
        == get(either, "assets/T1")["evidence"]["gases"][0]["model"]
        == {"name": "site", "version": "v2"}
    )
    assert judged["earlier"] == [{"verdict": event["verdict"], "model": event["model"]}]


def test_a_simulated_energisation_agrees_with_the_inrush_service(client):
    closing = {"transformer": "reference", "residual_flux_pu": [0.6, -0.4, -0.2], "closing_angle_deg": 0}
    event = call(
        client, "POST", "energisations", json={"asset": "T1", "time": days_ago(1), "closing": closing}
    )
    peak_pu = client.post("/v1/inrush/simulate", json=closing).json()["peak_current_pu"]
    assert event["verdict"] == {"kind": "energisation", "peak_current_pu": peak_pu, "source": "simulated"}
    assert get(client, "assets/T1")["evidence"]["inrush"]["peaks_pu"] == [round(peak_pu, 2)]


def test_a_hot_component_counts_until_its_own_later_survey_is_cool(either):
    def survey(component, days, delta_k):
        query = {"asset": "T1", "time": days_ago(days), "component": component}
        return call(
            either, "POST", "infrared", params=query, json={"delta_k": delta_k, "basis": "like_parts"}
        )

    add_gases(either, "T1", (5, HEALTHY))
    survey("Bushing", 30, 20)
    survey("Radiator", 20, 0)
    assert health(either, "T1")["band"] == "HI5"
    repaired = survey("bushing", 10, 0.2)["id"]
    assert health(either, "T1")["band"] == "HI2"
    call(either, "PATCH", f"events/{repaired}", json={"excluded": True})
    assert health(either, "T1")["band"] == "HI5"
    call(either, "DELETE", f"events/{repaired}")
    assert [action for action, _ in audited(either)] == ["event.delete", "event.correct"]


@pytest.mark.parametrize(("query", "index"), [({"air_c": 20}, 5.5), ({}, None)])
def test_a_picture_counts_as_provisional_and_an_ungraded_one_as_no_data(fleet, query, index):
    y, x = np.mgrid[:60, :80]
    picture = io.BytesIO()
    np.savetxt(picture, 20 + 60 * np.exp(-((x - 40) ** 2 + (y - 30) ** 2) / 18), "%.2f", ",")
    query = query | {"asset": "T1", "time": days_ago(1), "component": "Clamp"}
    assert call(fleet, "POST", "infrared", params=query, content=picture.getvalue())["has_file"]
    assert {part["name"]: part["score"] for part in health(fleet, "T1")["subsystems"]}["infrared"] == index


def test_an_event_in_the_future_is_refused(fleet):
    response = fleet.post(
        "/v1/fleet/energisations", json={"asset": "T1", "time": days_ago(-9), "peak_current_pu": 1}
    )
    assert (response.status_code, response.json()["field"], get(fleet, "assets")["total"]) == (422, "time", 0)
