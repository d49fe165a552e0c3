import base64
import hashlib
import hmac
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.fleet.calls import HEALTHY, add_gases, alert_kinds, audited, call, days_ago, get, health, push
from tests.support.apps import eventually
from trafolens.fleet.alerts import sending
from trafolens.fleet.alerts.webhooks import deliver_due
from trafolens.fleet.assess.assessing import assess_due
from trafolens.store.fleet_tables import deliveries
from trafolens_services.fleet import routes

HEAT_RUN = {"cooling": "ONAF", "top_oil_rise_k": 50, "hot_spot_gradient_k": 24, "loss_ratio": 6}


def pause(monkeypatch, duty):
    """Stop a duty that runs on the real clock. It would redo what a test does ahead of time."""
    monkeypatch.setattr(routes, duty, lambda *_: None)


def let_pass(client, **time):
    assess_due(client.engine, client.models, datetime.now(UTC) + timedelta(**time), budget_s=60)


@pytest.fixture
def receiver():
    """A webhook's receiver on loopback. It answers with `statuses` in turn, and then with the last."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append(
                (self.path, self.headers, self.rfile.read(int(self.headers["content-length"])))
            )
            self.send_response(server.statuses[min(len(server.seen), len(server.statuses)) - 1])
            self.send_header("location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.statuses, server.url = [], [204], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_an_alert_is_raised_once_and_again_only_when_things_get_worse(either):
    add_gases(either, "T1", (25, "60,5,4,3,0"))
    assert alert_kinds(either) == ["gas_status"]
    seen = call(either, "POST", "alerts/latest/acknowledge", json={"note": "Ordered."})
    assert (seen["acknowledged_by"], seen["note"], seen["severity"]) == ("local", "Ordered.", "warning")
    add_gases(either, "T1", (20, "61,5,4,3,0"))
    call(either, "POST", "assessments")
    assert (alert_kinds(either), alert_kinds(either, state="unacknowledged")) == (["gas_status"], [])

    add_gases(either, "T1", (3, "400,90,12,130,260"))
    assert alert_kinds(either, state="active") == ["gas_rising", "gas_status"]
    assert {alert["severity"] for alert in get(either, "alerts", state="active")["items"]} == {"critical"}
    call(either, "PATCH", "samples/latest", params={"asset": "T1"}, json={"excluded": True})
    assert alert_kinds(either, state="active") == ["gas_status"]
    assert alert_kinds(either, state="unacknowledged") == ["gas_rising", "gas_status"]


def test_time_alone_makes_a_feed_quiet_and_a_sample_overdue(either, monkeypatch):
    pause(monkeypatch, "assess_a_share")
    add_gases(either, "T1", (300, HEALTHY))
    push(either, {"asset": "T1", "time": days_ago(0), "load_pu": 0.5})
    assert alert_kinds(either, asset="T1") == []
    let_pass(either, hours=7)
    assert alert_kinds(either) == ["feed_quiet"]
    let_pass(either, days=70)
    assert alert_kinds(either) == ["feed_quiet", "sample_overdue"]
    add_gases(either, "T1", (0, HEALTHY))
    assert alert_kinds(either, state="active") == []
    call(either, "DELETE", f"alerts/{get(either, 'alerts')['items'][0]['id']}")
    assert (alert_kinds(either), audited(either)[0][0]) == (["feed_quiet"], "alert.delete")


def test_a_coking_tap_changer_and_a_hot_bushing_each_raise_one_alert(fleet):
    rows = f"apprtype,equipnum,sampledate,ch4,c2h4,c2h2\nLTC,T1,{days_ago(3)[:10]},300,900,15"
    call(fleet, "POST", "imports", content=rows)
    query = {"asset": "T2", "time": days_ago(3), "component": "Bushing"}
    call(fleet, "POST", "infrared", params=query, json={"delta_k": 20, "basis": "like_parts"})
    assert (alert_kinds(fleet, asset="T1"), alert_kinds(fleet, asset="T2")) == (["tap_changer"], ["health"])


@pytest.mark.parametrize(("excess_k", "kinds"), [(0, []), (30, ["cooling"])])
def test_oil_that_stays_hotter_than_its_load_explains_is_a_cooling_alert(either, excess_k, kinds):
    call(either, "PATCH", "assets/T1", json=HEAT_RUN | {"rating_mva": 40})
    noise = np.random.default_rng(0).normal(0, 0.1, (3, 96))
    # IEC 60076-7's steady top oil at 0.7 pu. The load comes as a separate tag, in another quarter hour.
    steady_c = 15 + 50 * ((1 + 6 * 0.7**2) / 7) ** 0.8
    readings, hour_s = [], datetime.now(UTC).timestamp() // 3600 * 3600
    for hours, (load, ambient, oil) in enumerate(noise.T.tolist()):
        oil_c = steady_c + oil + excess_k * (hours < 12)
        readings.append({"time": hour_s - 3600 * hours + 60, "ambient_c": 15 + ambient, "top_oil_c": oil_c})
        readings.append({"time": hour_s - 3600 * hours - 120, "load_mva": -28 + load})
    push(either, readings, asset="T1")
    assert alert_kinds(either, asset="T1") == kinds
    trend = get(either, "trends/temperatures", asset="T1")
    assert trend["columns"]["expected_c"][-1] == pytest.approx(steady_c, abs=1)


def test_fresh_readings_keep_the_life_estimate_and_a_new_record_renews_it(fleet):
    def life():
        return get(fleet, "assets/T1")["evidence"]["life"]

    push(fleet, [{"time": days_ago(n / 4), "hot_spot_c": 70 + n % 5} for n in range(1, 160)], asset="T1")
    first = life()
    push(fleet, {"asset": "T1", "time": days_ago(0), "hot_spot_c": 72})
    assert life() == first
    call(fleet, "POST", "imports", content=f"unit,date,furfural ppm\nT1,{days_ago(1)[:10]},6")
    assert life()["years"][1] < first["years"][1]


def test_life_from_a_heat_run_alone_allows_for_it_reading_cold(fleet):
    call(fleet, "PATCH", "assets/T1", json=HEAT_RUN)
    readings = [
        {"time": days_ago(n / 4), "load_pu": 0.7 + n % 5 / 50, "ambient_c": 15 + n % 3} for n in range(160)
    ]
    push(fleet, readings, asset="T1")
    assert any("read cold" in line for line in get(fleet, "assets/T1")["evidence"]["life"]["assumptions"])


def test_readings_that_cannot_be_checked_say_why(fleet):
    push(
        fleet, [{"time": days_ago(n / 24), "load_pu": 0.5, "top_oil_c": 50 + n} for n in range(9)], asset="T1"
    )
    assert any("thermal_model" in line for line in health(fleet, "T1")["assumptions"])


def test_a_webhook_is_signed_and_tried_until_it_arrives(either, receiver, monkeypatch):
    receiver.statuses = [500, 307, 204]
    secret = call(either, "POST", "webhooks", json={"url": receiver.url, "least_severity": "critical"})[
        "secret"
    ]
    add_gases(either, "T1", (5, "60,5,4,3,0"))
    add_gases(either, "T2", (5, "400,90,12,130,260"))
    eventually(lambda: get(either, "webhooks")["items"][0]["last_error"] == "It answered 500.", 30)
    pause(monkeypatch, "deliver_due")
    for hours in (1, 2, 3):
        deliver_due(either.engine, lambda hours=hours: datetime.now(UTC) + timedelta(hours=hours))
    assert [path for path, _, _ in receiver.seen] == ["/hook"] * 3
    assert len({headers["webhook-id"] for _, headers, _ in receiver.seen}) == 1
    _, headers, body = receiver.seen[-1]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.new(base64.b64decode(secret.removeprefix("whsec_")), signed, hashlib.sha256).digest()
    assert headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()
    assert json.loads(body)["data"]["asset"] == "T2"
    listed = get(either, "webhooks")["items"][0]
    assert (listed["delivered"], listed["waiting"], listed["secret"]) == (1, 0, None)
    call(either, "DELETE", f"webhooks/{listed['id']}")
    assert [action for action, _ in audited(either)] == ["webhook.delete", "webhook.create"]


def test_a_message_queued_by_a_fast_clock_goes_once_the_clock_is_right(either, receiver):
    call(either, "POST", "webhooks", json={"url": receiver.url, "enabled": False})
    add_gases(either, "T1", (5, "60,5,4,3,0"))
    (hook,), (alert,) = get(either, "webhooks")["items"], get(either, "alerts")["items"]
    receiver.statuses, due_at = [204], datetime.now(UTC) + timedelta(hours=2)
    with either.engine.begin() as connection:
        message = {"webhook_id": hook["id"], "alert_id": alert["id"], "attempts": 0, "due_at": due_at}
        connection.execute(deliveries.insert().values(message))
    eventually(lambda: get(either, "webhooks")["items"][0]["delivered"], 10)


def test_a_message_is_given_up_at_last_and_a_disabled_webhook_gets_none(fleet, receiver, monkeypatch):
    monkeypatch.setattr(sending, "SENDING_ATTEMPTS", 1)
    receiver.statuses = [503]
    call(fleet, "POST", "webhooks", json={"url": receiver.url + "/off", "enabled": False})
    call(fleet, "POST", "webhooks", json={"url": receiver.url})
    add_gases(fleet, "T1", (5, "60,5,4,3,0"))
    eventually(lambda: get(fleet, "webhooks")["items"][0]["given_up"], 30)
    assert [path for path, _, _ in receiver.seen] == ["/hook"]


@pytest.mark.parametrize(
    "form", ["ftp://127.0.0.1:{}/", "http://name:word@127.0.0.1:{}/", "http://0.0.0.0:{}/"]
)
def test_an_unfit_address_is_refused(fleet, receiver, form):
    response = fleet.post(
        "/v1/fleet/webhooks", json={"url": form.format(receiver.server_port), "enabled": False}
    )
    assert (response.status_code, response.json()["field"]) == (422, "url")
