import io
from datetime import date

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from trafolens.errors import InputError
from trafolens.files.table import read_table
from trafolens.files.times import parse_times

COLUMNS = {"unit": [], "date": [], "h2": ["hydrogen"], "co2": []}
CLEAN = "unit,date,h2,co2\n007,2024-03-31,1.5,1234\nSüd,2024-04-01,20,\n"


def workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet().write(0, 0, "Cover")
        sheet = book.add_worksheet()
        rows = [list(COLUMNS), ["007", date(2024, 3, 31), 1.5, 1234], ["Süd", date(2024, 4, 1), 20]]
        for number, row in enumerate(rows, 2):
            sheet.write_row(number, 1, row)
    return file.getvalue()


SAVED = {
    "clean": CLEAN.encode(),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "bom": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "german": "Unit;Date;H₂ [ppm];CO2\n007;31.03.2024;1,5;1.234\nSüd;01.04.2024;20;\n".encode(),
    "american": 'UNIT,DATE,Hydrogen (ppm),CO2\n007,3/31/24,1.5,"1,234"\nSüd,4/1/24,20,N/A\n'.encode(),
    "title and gaps": ("Report, March\n\n" + CLEAN.replace("\n", "\n,,,\n\n")).encode(),
    "workbook": workbook(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form):
    table = read_table(SAVED[form], COLUMNS)
    assert table.text("unit").to_list() == ["007", "Süd"]
    assert table.times("date").clock.astype("datetime64[D]").tolist() == [date(2024, 3, 31), date(2024, 4, 1)]
    np.testing.assert_array_equal(table.numbers("h2").values, [1.5, 20])
    np.testing.assert_array_equal(table.numbers("co2").values, [1234, np.nan])


def test_cells_that_are_not_plain_numbers():
    numbers = read_table(b"unit;h2\na;ND\nb;<1\nc;-\nd;\ne;high\nf;1.234\ng;inf\n", COLUMNS).numbers("h2")
    assert numbers.not_detected.tolist() == [True, True, True, False, False, False, False]
    assert np.isnan(numbers.values).all()
    assert list(numbers.problems) == [4, 5, 6]
    assert "thousands" in numbers.problems[5]


def test_a_row_with_too_many_cells_is_reported_with_its_number():
    table = read_table(b"title\nh2,co2\n\n1,2\n1,5,2\n", COLUMNS)
    assert [table.row_numbers[index] for index in table.problems] == [5]


@pytest.mark.parametrize(
    ("content", "cause"), [(b"a,b\n1,2\n", "No header"), (b"h2,Hydrogen\n1,2\n", "both mean")]
)
def test_an_unusable_header_is_named(content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(content, COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-31T14:30:00Z",
        "2024-03-31 16:30:00.0000000+02:00",
        "2024/03/31 14:30",
        "31-Mar-24 2:30 PM",
        "March 31, 2024 14:30",
        "1711895400",
        "1711895400000",
        "45382.6041667",
    ],
)
def test_one_instant_in_many_spellings(text):
    assert parse_times(pl.Series([text]), "time").utc[0] == np.datetime64("2024-03-31T14:30")


def test_an_ambiguous_date_is_never_guessed():
    dates = pl.Series(["01/02/2024", "2024-02-30", None])
    with pytest.raises(InputError, match="day or the month first"):
        parse_times(dates, "date")
    times = parse_times(dates, "date", "day_first")
    assert times.clock[0] == np.datetime64("2024-02-01")
    assert list(times.problems) == [1]
