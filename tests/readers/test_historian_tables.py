"""Times in pieces, stated zones and qualities, as loggers and historians write them."""

from datetime import UTC, datetime

import numpy as np
import pytest

from trafolens.errors import InputError
from trafolens.readers.historian.table import read_reading_table
from trafolens.readers.options import ReadingOptions


def read(*lines, **options):
    return read_reading_table("\n".join(lines).encode(), ReadingOptions(**options))


def times(*lines, **options):
    readings = read(f"{lines[0]},Top oil", *(f"{line},60" for line in lines[1:]), **options)
    return [f"{datetime.fromtimestamp(time_s, UTC):%d %H:%M}" for time_s in readings.time_s]


@pytest.mark.parametrize(
    "lines",
    [
        ("Date,Hour", "2026-03-14,23", "2026-03-14,24"),
        ("Date,HE", "14.03.2026 00:00,23", "14.03.2026 00:00,24"),
        ("Year,Month,Day,Hour,Minute", "2026,3,14,23,0", "2026,3,15,0,0"),
        ("Año,Mes,Día,Hora", "26,3,14,23:00", "26,3,15,0:00"),
        ("Fecha,Hora,Minuto", "2026-03-14,23,0", "2026-03-15,0,0"),
        ("Timestamp,Year,Month,Day,Hour", "2026-03-14 23:00,2026,3,15,0", "2026-03-15 00:00,2026,3,15,1"),
    ],
)
def test_a_time_in_pieces_is_put_together(lines):
    assert times(*lines) == ["14 23:00", "15 00:00"]


def test_minutes_count_and_needless_pieces_are_named():
    assert times("Date,Hour,Minute", "2026-03-14,9,5") == ["14 09:05"]
    assert read("Timestamp,Hour,Top oil", "2026-03-14 09:05,9,60").account.ignored_columns == ["Hour"]


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Time (UTC+8)", "2026-03-14 10:00", "14 02:00"),
        ('"Date Time, GMT-05:30"', "2026-03-14 10:00", "14 15:30"),
        ("Time (local),Time_UTC", "2026-03-14 19:00,2026-03-14 10:00", "14 10:00"),
        ("Time (UTC+8)", "2026-03-14 10:00+01:00", "14 09:00"),
        ("Time,Time zone", "2026-03-14 10:00,+08:00", "14 02:00"),
        ("Time (JST)", "2026-03-14 10:00", "14 01:00"),
    ],
)
def test_an_offset_that_the_table_states_goes_before_the_option(header, row, expected):
    assert times(header, row, time_zone="Asia/Tokyo") == [expected]


@pytest.mark.parametrize("lines", [("Time (CET)", "2026-03-14 10:00"), ("Time,TZ", "2026-03-14 10:00,CET")])
def test_a_zones_name_is_not_taken_for_utc(lines):
    with pytest.raises(InputError, match=r"in “CET”\. Set time_zone"):
        times(*lines)


def test_a_signals_quality_speaks_of_it_alone_and_an_alarm_drops_nothing():
    readings = read(
        "Time,Top oil,Top oil Quality,Load (MVA),Load.Status,Status",
        "2026-03-14 10:00,20,Bad,30,Good,Normal",
        "2026-03-14 11:00,120,192,0,Invalid,High alarm",
        "2026-03-14 12:00,61,Good,32,,Uncertain",
    )
    np.testing.assert_array_equal(readings.columns["top_oil_c"], [np.nan, 120, np.nan])
    np.testing.assert_array_equal(readings.columns["load_mva"], [30, np.nan, np.nan])
    assert readings.bad_values["top_oil_c"].first() == (0, "Its quality “Bad” is not good.")


@pytest.mark.parametrize(("heading", "cell"), [("Units", "degF"), ("Temp unit", "F")])
def test_a_column_of_units_holds_for_temperatures_without_their_own(heading, cell):
    readings = read(f"Time,Top oil,Ambient (°C),{heading}", f"2026-03-14 10:00,140,20,{cell}")
    assert (readings.columns["top_oil_c"][0], readings.columns["ambient_c"][0]) == pytest.approx((60, 20))
    assert readings.account.ignored_columns == []


@pytest.mark.parametrize("stray", ["see note", "<b>degF</b>"])
def test_a_stray_cell_in_a_column_of_units_is_asked_about(stray):
    with pytest.raises(InputError, match="says °F, which may hold for “Ambient”"):
        read("Time,Ambient,Units", "2026-03-14 10:00,50,degF", f"2026-03-14 11:00,52,{stray}")


def test_a_letter_among_other_words_is_no_unit_of_measure():
    readings = read("Time,Top oil,Business unit", "2026-03-14 10:00,60,F", "2026-03-14 11:00,61,North")
    assert readings.columns["top_oil_c"].tolist() == [60, 61]


def test_a_transformer_named_f_is_no_unit_of_measure():
    readings = read("Time,Unit,Top oil", "2026-03-14 10:00,F,60")
    assert readings.columns["top_oil_c"][0] == 60


@pytest.mark.parametrize(
    "heading",
    [
        *("Water temp", "Ambient (dew point)", "Hot spot (trip)", "H2 calibration"),
        *("Hot spot (rated °C)", "Hot spot (SP)", "T1.Ambient.SP", "Load (rated MVA)", "绕组温度(设定)"),
    ],
)
def test_a_column_that_only_mentions_a_signal_is_not_read_as_it(heading):
    readings = read(f"Time,Top oil,{heading}", "2026-03-14 10:00,60,15")
    assert ([*readings.columns], readings.account.ignored_columns) == (["top_oil_c"], [heading])


def test_a_share_of_the_rating_and_a_substation_named_sp_are_measurements():
    readings = read("Time,SP.T1.TopOil,Load (% of rated)", "2026-03-14 10:00,60,80")
    assert (readings.columns["top_oil_c"][0], readings.columns["load_pu"][0]) == pytest.approx((60, 0.8))
