"""The tag map, through pushes. Connectors' values take the same way."""

import io
import math
import zipfile

import pytest

from tests.fleet.calls import audited, call, get, push, upload
from tests.plant.calls import minutes_ago, problems, put_source, stored, tag, unmapped
from tests.support.apps import running_app
from trafolens.store.backup import back_up, restore

TOT, AT_MS = "ALDER.T1.XFMR_TOT.PV", minutes_ago(600)


def mapped(client, *tags):
    return put_source(client, protocol="push", tags=list(tags))


def send(client, *values):
    """Push (address, seconds after `AT_MS`, value)."""
    return push(
        client, [{"tag": name, "time": AT_MS + 1000 * after_s, "value": one} for name, after_s, one in values]
    )


def signal(client, quantity, asset="T1"):
    return [((at_ms - AT_MS) / 1000, round(value, 6)) for at_ms, value in stored(client, quantity, asset)]


@pytest.mark.parametrize(
    "body",
    [
        [{"tag": TOT, "time": AT_MS, "value": 1400}],
        [{"time": AT_MS, TOT: 1400}],
        [{"asset": "ALDER.T1", "time": AT_MS, "XFMR_TOT.PV": 1400}],
        {"metrics": [{"name": "opcua", "fields": {TOT: 1400}, "timestamp": AT_MS}]},
        {"Items": [{"Name": TOT, "Items": [{"Timestamp": AT_MS, "Value": 1400, "Good": True}]}]},
        f"Tag;Timestamp;Value\n{TOT};{AT_MS};1400",
        f"Time,{TOT}\n{AT_MS},1400",
    ],
    # The bodies hold the clock, and each process of tests must collect the same names.
    ids=["tag", "key", "asset and key", "Telegraf", "PI", "long table", "wide table"],
)
def test_a_real_tag_is_taken_in_every_shape_of_push(fleet, body):
    mapped(fleet, tag(TOT, "Top oil", unit="degF", scale=0.1))
    report = upload(fleet, "readings", body) if isinstance(body, str) else push(fleet, body)
    assert (report["readings_added"], report["rejected"], report["ignored_columns"]) == (1, [], [])
    assert signal(fleet, "top_oil_c") == [(0, 60)]
    assert [one["id"] for one in get(fleet, "assets")["items"]] == ["T1"]


def test_columns_go_by_the_map_and_not_by_what_their_names_resemble(fleet):
    mapped(
        fleet, tag("A.TopOil", "top_oil_c"), tag("B.TopOil", "top_oil_c", "T2"), tag("Fan", "cooler status")
    )
    answer = upload(
        fleet, "readings", "Time,A.TopOil,B.TopOil,Fan", f"{AT_MS},51,52,ON", f"{AT_MS + 1000},,bad,Off"
    )
    assert (signal(fleet, "top_oil_c"), signal(fleet, "top_oil_c", "T2")) == ([(0, 51)], [(0, 52)])
    assert signal(fleet, "cooling_stage") == [(0, 1), (1, 0)]
    assert [one["row"] for one in answer["rejected"]] == [3]


def test_an_unmapped_tag_is_listed_until_it_is_placed(either):
    report = send(either, (TOT, 0, 61), (TOT, 1, 62), ("nul\0", 0, 1))
    assert f"“{TOT}” is no quantity and no mapped tag" in report["rejected"][0]["reason"]
    assert {name: one["last_value"] for name, one in unmapped(either).items()} == {TOT: 62}
    assert get(either, "assets")["total"] == 0
    mapped(either)
    call(either, "POST", "tags", params={"source": "s"}, json={"tags": [tag(TOT, "top_oil_c")]})
    assert unmapped(either) == {}
    report = send(either, (TOT, 0, 61), (TOT, 1, 999), (TOT, 2, True), (TOT, 0, 61))
    assert (report["readings_added"], report["duplicates"], report["rejected_count"]) == (1, 1, 2)
    source = get(either, "sources/s")
    assert (source["state"], source["tags"][0]["last_value"]) == ("passive", 61)
    assert problems(source) == {TOT: "It is a state, not a number."}


def test_mw_and_mvar_make_mva_whichever_comes_first_and_each_holds_until_its_next(either):
    mapped(either, tag("P", "load", unit="MW"), tag("Q", "load_mvar", unit="kvar"))
    assert "MW and Mvar" in send(either, ("P", 0, 3))["rejected"][0]["reason"]
    send(either, ("Q", 0, 4000))
    send(either, ("P", 600, -7.5), ("P", 1200, 5))
    send(either, ("Q", 1200, 12_000), ("Q", 1800, 9e9), ("P", 2400, 5), ("Q", 3000, 0))
    assert send(either, ("P", 3000 + 13 * 3600, 5))["rejected_count"] == 1
    assert signal(either, "load_mva") == [(0, 5), (600, -8.5), (1200, 13), (3000, 5)]


def test_the_highest_phase_counts_and_a_current_is_of_its_own_winding(fleet):
    call(fleet, "PATCH", "assets/T1", json={"voltage_kv": 132})
    phases = [tag(name, "load_a") for name in ("Ia", "Ib")] + [
        tag(name, "hot_spot_c") for name in ("Wa", "Wb")
    ]
    mapped(
        fleet,
        *phases,
        tag("I2", "current", "T2", unit="kA", voltage_kv=11),
        tag("P3", "load_mw", "T3", power_factor=0.8),
    )
    send(fleet, ("Ia", 0, 200), ("Ib", 0, 250), ("Ia", 60, 210), ("I2", 0, 1.2), ("P3", 0, 8))
    send(fleet, ("Wa", 0, 90), ("Wb", 1, 80), ("Wa", 2, 70))
    mva = round(math.sqrt(3) * 132 * 0.25, 6)
    assert signal(fleet, "load_mva") == [(0, mva), (60, mva)]
    assert signal(fleet, "load_mva", "T2") == [(0, round(math.sqrt(3) * 11 * 1.2, 6))]
    assert signal(fleet, "load_mva", "T3") == [(0, 10)]
    assert signal(fleet, "hot_spot_c") == [(0, 90), (1, 90), (2, 80)]


def test_coolers_moisture_phases_and_a_shared_thermometer(fleet):
    tags = [tag("F1", "cooler_running"), tag("F2", "cooler_running", stage=2), tag("H", "h2", phase="Red")]
    tags += [tag("W", "moisture"), tag("RS", "moisture", unit="% RS")]
    mapped(fleet, *tags, tag("Air", "ambient_c"), tag("Air", "ambient_c", "T2"))
    send(fleet, ("F1", 0, False), ("F2", 0, 0), ("F1", 60, "Running"), ("F2", 86_400, True))
    send(fleet, ("W", 0, 12), ("RS", 0, 8), ("Air", 0, 15), ("H", 0, 30))
    assert signal(fleet, "cooling_stage") == [(0, 0), (60, 1), (86_400, 2)]
    assert (signal(fleet, "water_ppm"), signal(fleet, "water_rs_percent")) == ([(0, 12)], [(0, 8)])
    watched = {one["name"] for one in get(fleet, "assets/T1")["evidence"]["signals"]}
    assert watched == {"ambient_c", "h2 red"}
    assert signal(fleet, "ambient_c") == signal(fleet, "ambient_c", "T2") == [(0, 15)]
    assert [one["part"] for one in get(fleet, "readings", asset="T1", quantity="h2")["items"]] == ["red"]


def test_the_senders_unit_counts_unless_the_tag_has_its_own(fleet):
    mapped(
        fleet,
        tag("A", "top_oil_c"),
        tag("B", "ambient_c", unit="°C"),
        tag("C", "load_mva"),
        tag("D", "hot_spot_c", scale=0.1),
    )
    items = [("A", 140, "°F"), ("B", 20, "°F"), ("C", 9, "MW"), ("D", 1400, "°F")]
    report = push(
        fleet, [{"tag": name, "time": AT_MS, "value": one, "unit": unit} for name, one, unit in items]
    )
    assert (signal(fleet, "top_oil_c"), signal(fleet, "ambient_c")) == ([(0, 60)], [(0, 20)])
    assert "no unit of load_mva" in report["rejected"][0]["reason"]
    assert "Set the unit" in report["rejected"][1]["reason"]


def test_a_spreadsheet_places_tags_and_its_export_reads_back(fleet):
    mapped(fleet, tag("old", "h2"))
    lines = [
        "Alder tags",
        "Tag name;Unit;Signal;UoM;Multiplier;Remark", "A;T1;Top oil temperature;deg F;0,1;x", "",
        "B;T2;Load;kW;;",
        "C;T1;humidity;;;", "D;T1;load_a;;;", "E;T1;ambient;;ten;", "old;T1;Methane;;;",
    ]  # fmt: skip
    trial, report = (upload(fleet, "tags", *lines, source="s", dry_run=dry) for dry in (True, False))
    assert trial == report
    assert (report["tags_added"], report["tags_changed"], report["new_assets"]) == (2, 1, ["T2"])
    assert ([one["row"] for one in report["rejected"]], report["ignored_columns"]) == ([6, 7, 8], ["Remark"])
    found = {
        one["address"]: (one["quantity"], one["unit"], one["scale"])
        for one in get(fleet, "sources/s")["tags"]
    }
    assert found == {"A": ("top_oil_c", "°F", 0.1), "B": ("load_mw", "kW", 1), "old": ("ch4", None, 1)}
    send(fleet, ("=new", 0, 1))
    for form in ("csv", "xlsx"):
        sheet = fleet.get("/v1/fleet/tags", params={"source": "s", "format": form}).content
        again = call(fleet, "POST", "tags", params={"source": "s"}, content=sheet)
        assert (
            again["unchanged"],
            again["tags_changed"],
            again["left_unmapped"],
            again["rejected"],
        ) == (3, 0, 1, [])


def test_tags_follow_their_unit(either):
    mapped(
        either,
        tag("A", "top_oil_c"),
        tag("Air", "ambient_c"),
        tag("Air", "ambient_c", "T2"),
        tag("C", "h2", "T3"),
    )
    call(either, "POST", "rename", json={"asset": "T1", "to": "T9"})
    call(either, "POST", "merge", json={"asset": "T9", "into": "T2"})
    call(either, "DELETE", "assets/T3")
    assert [(one["address"], one["asset"]) for one in get(either, "sources/s")["tags"]] == [
        ("A", "T2"),
        ("Air", "T2"),
    ]
    assert send(either, ("A", 0, 50), ("C", 0, 5))["rejected_count"] == 1
    assert [one["id"] for one in get(either, "assets")["items"]] == ["T2"]
    assert mapped(either, tag("A", "top_oil_c", "T1"))["tags"][0]["last_value"] == 50
    call(either, "DELETE", "sources/s")
    assert signal(either, "top_oil_c", "T2") == [(0, 50)]
    assert ("source.delete", "s") in audited(either)


def test_a_backup_holds_sources_and_tags_but_no_password(fleet, tmp_path):
    settings = {"protocol": "pi", "url": "https://127.0.0.1/piwebapi", "username": "reader", "enabled": False}
    source = put_source(fleet, **settings, tags=[tag(TOT, "top_oil_c")])
    fleet.settings.connector_dir.mkdir(exist_ok=True)
    (fleet.settings.connector_dir / "source_s.password").write_text("open sesame")
    back_up(fleet.engine, fleet.settings, backup := io.BytesIO())
    with zipfile.ZipFile(backup) as archive:
        assert not any(b"sesame" in archive.read(name) for name in archive.namelist())
    with running_app(tmp_path, ["fleet"]) as other:
        restore(other.app.app.state.backend.engine, other.settings, backup, "test", replace=False, keys=False)
        assert get(other, "sources/s") == source


# No connector runs beside this fleet, and none of these is enabled.
@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"protocol": "opcua", "url": "http://127.0.0.1"}, "url"),
        ({"protocol": "opcua", "url": "opc.tcp://127.0.0.1:99999"}, "url"),
        ({"protocol": "modbus"}, "url"),
        ({"protocol": "push", "time_zone": "Europe/Brussels"}, "time_zone"),
        (
            {
                "protocol": "opcua",
                "url": "opc.tcp://127.0.0.1",
                "security": "none",
                "server_fingerprint": "00" * 32,
            },
            "server_fingerprint",
        ),
        ({"protocol": "modbus", "url": "modbus://0.0.0.0"}, "url"),
        ({"protocol": "modbus", "url": "modbus://0"}, "url"),
        ({"protocol": "mqtt", "url": "mqtt://reader:sesame@127.0.0.1"}, "url"),
        ({"protocol": "pi", "url": "https://127.0.0.1/piwebapi?token=sesame"}, "url"),
        ({"protocol": "mqtt", "url": "mqtts://127.0.0.1", "password": "sesame"}, "password"),
        ({"protocol": "mqtt", "url": "mqtt://127.0.0.1", "username": "reader"}, "security"),
        ({"protocol": "mqtt", "url": "mqtts://127.0.0.1", "ca_certificate": "sesame"}, "ca_certificate"),
        ({"protocol": "mqtt", "url": "mqtt://127.0.0.1", "browse": "a/#/b"}, "browse"),
        ({"protocol": "pi", "url": "https://127.0.0.1", "backfill_from": "2999-01-01"}, "backfill_from"),
        ({"protocol": "mqtt", "url": "mqtt://127.0.0.1", "tags": [tag("a/+", "h2")]}, "tags.0.address"),
        (
            {"protocol": "opcua", "url": "opc.tcp://127.0.0.1", "tags": [tag("TopOil", "h2")]},
            "tags.0.address",
        ),
        ({"protocol": "modbus", "url": "tcp://127.0.0.1", "tags": [tag("40001", "h2")]}, "tags.0.address"),
        ({"protocol": "push", "tags": [tag("A", "h2"), tag("A", "co")]}, "tags.1.address"),
        ({"protocol": "push", "tags": [tag("A", "load")]}, "tags.0.unit"),
        ({"protocol": "push", "tags": [tag("A", "top_oil_c", unit="kV")]}, "tags.0.unit"),
        ({"protocol": "push", "tags": [tag("A", "load_a")]}, "tags.0.voltage_kv"),
        ({"protocol": "push", "tags": [tag("A", "h2"), tag("B", "h2", "t 1")]}, "near_ids"),
    ],
)
def test_settings_that_cannot_work_or_are_unsafe_are_refused(fleet, settings, field):
    response = fleet.put("/v1/fleet/sources/s", json=settings | {"enabled": False})
    assert (response.status_code, response.json()["field"]) == (422, field)
    assert "sesame" not in response.text
    assert get(fleet, "sources")["total"] == get(fleet, "assets")["total"] == 0
