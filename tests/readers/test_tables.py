import csv
import io
import re
from contextlib import suppress
from datetime import date
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from trafolens.errors import InputError, LimitError
from trafolens.readers import text
from trafolens.readers.options import TableOptions
from trafolens.readers.tables import files, plain_text
from trafolens.readers.tables.headings import Vocabulary
from trafolens.readers.tables.sources import read_table
from trafolens.readers.times import parse_times
from trafolens.writer import write_table

COLUMNS = Vocabulary(["unit", "date", "h2", "co2"])
CLEAN = "unit,date,h2,co2\n007,2024-03-31,1.5,1234\nSüd,2024-04-01,20,\n"


def workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet().write(0, 0, "Cover")
        sheet = book.add_worksheet()
        rows = [COLUMNS.fields, ["007", date(2024, 3, 31), 1.5, 1234], ["Süd", date(2024, 4, 1), 20]]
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
    assert table.times("date", None).clock.astype("datetime64[D]").tolist() == [
        date(2024, 3, 31),
        date(2024, 4, 1),
    ]
    np.testing.assert_array_equal(table.numbers("h2").values, [1.5, 20])
    np.testing.assert_array_equal(table.numbers("co2").values, [1234, np.nan])


@pytest.mark.parametrize("form", ["windows", "bom", "unicode text"])
def test_a_long_text_is_decoded_as_a_short_one_is(form, monkeypatch):
    monkeypatch.setattr(text, "_MOST_BYTES_HERE", 0)
    assert read_table(SAVED[form], COLUMNS).text("unit").to_list() == ["007", "Süd"]


def test_a_long_text_honours_its_encoding(monkeypatch):
    monkeypatch.setattr(text, "_MOST_BYTES_HERE", 0)
    content = CLEAN.replace("Süd", "Юг").encode("cp1251")
    assert read_table(content, COLUMNS, TableOptions(encoding="cp1251")).text("unit")[1] == "Юг"
    for wrong in ("utf-8", "--help"):
        with pytest.raises(InputError, match=f"is not in “{wrong}”"):
            read_table(content, COLUMNS, TableOptions(encoding=wrong))


@pytest.mark.parametrize("between", [" ", "T"])
@pytest.mark.parametrize("hour", ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%-I:%M:%S %p", "%H.%M", "%T%.3f"])
@pytest.mark.parametrize("day", ["%Y-%m-%d", "%d-%m-%y", "%d-%m-%Y", "%d.%m.%Y", "%-m/%-d/%Y", "%d-%b-%y"])
def test_every_hour_is_read_back_in_any_spelling(day, hour, between):
    hours = np.datetime64("2024-01-12T00:30", "us") + np.arange(48).astype("timedelta64[h]")
    cells = pl.Series(hours).dt.to_string(day + between + hour)
    np.testing.assert_array_equal(parse_times(cells, "time").clock, hours)


@pytest.mark.parametrize("spelling", ["%d.%m.%Y %H:%M", "%d.%m.%Y %H.%M"])
def test_months_of_minutes_lose_only_their_bad_cells(spelling):
    minutes = np.datetime64("2024-01-01", "us") + np.arange(110_000).astype("timedelta64[m]")
    cells = pl.Series(minutes).dt.to_string(spelling)
    times = parse_times(cells.scatter([5, 6, 7], [None, "Shutdown", f"{cells[7][:10]} 25:00"]), "time")
    minutes[5:8] = np.datetime64("NaT")
    np.testing.assert_array_equal(times.clock, minutes)
    assert sorted(dict(times.problems.sentences())) == [6, 7]


def test_cells_that_are_not_plain_numbers():
    numbers = read_table(b"unit;h2\na;ND\nb;<1\nc;-\nd;\ne;high\nf;1.234\ng;inf\n", COLUMNS).numbers("h2")
    assert numbers.below.tolist() == [True, True, True, False, False, False, False]
    np.testing.assert_array_equal(numbers.values, [np.nan, 1, *[np.nan] * 5])
    problems = dict(numbers.problems.sentences())
    assert sorted(problems) == [4, 5, 6]
    assert "thousands" in problems[5]


def test_a_row_with_too_many_cells_is_reported_with_its_number():
    table = read_table(b"title\nh2,co2\n\n1,2\n1,5,2\n", COLUMNS)
    assert table.account.listing(table.problems)["row"].to_list() == [5]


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
        "202403311430",
        "20240331T163000+0200",
        "31/03/2024 02:30:00 p.\u00a0m.",
        "2024-03-31 02:30:00\u202fPM",
        "2024/3/31 下午 2:30:00",
        "31 марта 2024 г. 14:30",
        "31.03.2024 14:30 Uhr",
        "Sun, 31 Mar 2024 15:30:00 GMT+1",
    ],
)
def test_one_instant_in_many_spellings(text):
    assert parse_times(pl.Series([text]), "time").utc[0] == np.datetime64("2024-03-31T14:30")


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-31 14:30:00 AM",
        "2024-03-31 14:30:00+25:00",
        "1899-12-30 00:00:00",
        "133563690000000000",
        "638474922000000000",
    ],
)
def test_what_only_looks_like_a_time_is_reported(text):
    times = parse_times(pl.Series([text]), "time")
    assert (np.isnat(times.clock[0]), len(times.problems)) == (True, 1)


def test_a_weather_services_hours_are_told_from_seconds_since_1970():
    hours = np.datetime64("2024-03-05T00", "us") + np.arange(48).astype("timedelta64[h]")
    np.testing.assert_array_equal(parse_times(pl.Series(hours).dt.to_string("%Y%m%d%H"), "time").clock, hours)
    seconds = np.arange(2_024_030_500, 2_024_030_700)
    np.testing.assert_array_equal(parse_times(pl.Series(seconds), "time").clock_s(), seconds)


def test_a_short_year_that_may_lead_is_asked_about():
    dates = pl.Series(["23/11/30", "24/03/05", "2024-06-18"])
    with pytest.raises(InputError, match="day or the year first"):
        parse_times(dates, "date")
    days = np.array(["2023-11-30", "2024-03-05", "2024-06-18"], dtype="datetime64[us]")
    np.testing.assert_array_equal(parse_times(dates, "date", "year_first").clock, days)
    assert parse_times(pl.Series(["30/11/23", "05/03/24"]), "date").clock[1] == days[1]


@pytest.mark.parametrize("hour", ["14:30", "2:30 PM", "12/30/1899 2:30:00 PM"])
@pytest.mark.parametrize("day", ["3/31/2024", "3/31/2024 0:00", "3/31/2024 12:00:00 AM", "31.03.2024 00:00"])
def test_a_column_of_hours_replaces_a_dates_midnight(day, hour):
    table = read_table(f"date,time\n{day},{hour}\n".encode(), Vocabulary(["date", "time"]))
    assert table.times("time", None).clock[0] == np.datetime64("2024-03-31T14:30")


def test_an_ambiguous_date_is_never_guessed():
    dates = pl.Series(["01/02/2024", "2024-02-30", None])
    with pytest.raises(InputError, match="day or the month first"):
        parse_times(dates, "date")
    times = parse_times(dates, "date", "day_first")
    assert times.clock[0] == np.datetime64("2024-02-01")
    assert list(dict(times.problems.sentences())) == [1]


def book_of(sheets, prepare=lambda book: None):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        prepare(book)
    return file.getvalue()


def test_a_row_of_units_joins_the_header():
    table = read_table(b"unit,Hydrogen,co2\n,H2,CO2\n,[ppm],%\nA,1,2\n", COLUMNS)
    assert [(one.field, one.unit) for one in table.columns("h2", "co2")] == [("h2", "ppm"), ("co2", "%")]
    assert table.account.row_numbers.tolist() == [4]


def test_a_first_row_of_dashes_is_data_if_it_fills_every_column():
    assert read_table(b"h2,co2\n-,-\n1,2\n", COLUMNS).numbers("h2").below.tolist() == [True, False]


def test_a_total_is_no_row_but_an_owner_of_that_name_is():
    assert len(read_table(b"owner,h2\nA,1\nB,2\nTotal:,3\n", COLUMNS)) == 2
    assert len(read_table(b"owner,h2\nA,1\nTotal,2\nTotal,3\n", COLUMNS)) == 3


def test_a_rate_is_not_taken_for_the_level():
    assert read_table(b"H2 (ppm/day),H2 (ppm)\n1,2\n", COLUMNS).numbers("h2").values.tolist() == [2]


def test_the_earliest_alias_of_a_ranked_column_wins():
    table = read_table(b"Asset name,Asset ID\nx,y\n", Vocabulary(["id"]))
    assert table.text("id").to_list() == ["y"]


def test_a_second_sheet_of_data_is_never_dropped_silently():
    content = book_of({"2023": [["h2", "co2"], [1, 2]], "2024": [["Title"], ["CO2", "H2"], [4, 3]]})
    with pytest.raises(InputError, match="“2023” and “2024”"):
        read_table(content, COLUMNS)
    table = read_table(content, COLUMNS, join_sheets=True)
    assert (table.numbers("h2").values.tolist(), table.account.sheets.to_list()) == ([1, 3], ["2023", "2024"])


def test_sheets_in_different_units_are_not_joined():
    content = book_of({"A": [["h2", "co2 (%)"], [1, 2]], "B": [["h2", "co2 (ppm)"], [3, 4]]})
    with pytest.raises(InputError, match="Head them alike"):
        read_table(content, COLUMNS, join_sheets=True)


def test_text_merged_down_a_column_holds_for_each_row():
    content = book_of(
        {"A": [["h2", "unit"], [1], [2], [3]]}, lambda book: book.worksheets()[0].merge_range("B2:B3", "T7")
    )
    assert read_table(content, COLUMNS).text("unit").to_list() == ["T7", "T7", None]


def test_an_opendocument_sheet_is_read():
    rows = "".join(
        f'<table:table-row><table:table-cell office:value-type="{kind}" office:value="1.5">'
        f"<text:p>{text}</text:p></table:table-cell></table:table-row>"
        for kind, text in (("string", "H2"), ("float", "1,5"))
    ).replace('"string" office:value="1.5"', '"string"')
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="A">{rows}</table:table>')
    assert read_table(file.getvalue(), COLUMNS).numbers("h2").values.tolist() == [1.5]


def test_a_formulas_error_is_no_empty_cell():
    content = book_of(
        {"A": [["h2"]]}, lambda book: book.worksheets()[0].write_formula("A2", "=1/0", None, "#DIV/0!")
    )
    assert read_table(content, COLUMNS).numbers("h2").problems.first() == (0, "“#DIV/0!” is not a number.")


def test_a_far_off_cell_is_refused_before_room_is_made_for_it():
    content = book_of({"A": [["h2"], [1]]}, lambda book: book.worksheets()[0].write("CA1000000", "x"))
    with pytest.raises(LimitError, match="far-off"):
        read_table(content, COLUMNS)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(SAVED)), st.floats(0, 1), st.integers(0, 40), st.binary(max_size=12))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(form, where, cut, junk):
    at = int(where * len(SAVED[form]))
    with suppress(InputError):
        table = read_table(SAVED[form][:at] + junk + SAVED[form][at + cut :], COLUMNS)
        assert len(table.numbers("h2").values) == len(table.times("date", None).clock) == len(table)


HOSTILE = ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "a;=1", "a\n=1", "{=1}", "http://example.org", "007"]


def test_no_text_becomes_a_formula_in_csv():
    content = write_table(pl.DataFrame({"=name": HOSTILE, "value": [-1.5] * len(HOSTILE)}), "csv")
    for separator in ",;":
        cells = [
            cell
            for row in csv.reader(io.StringIO(content.decode("utf-8-sig")), delimiter=separator)
            for cell in row
        ]
        assert {cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))} <= {"-1.5"}
    assert b"\n007,-1.5\n" in content


def test_a_workbook_keeps_text_numbers_and_dates_as_they_are():
    count = len(HOSTILE)
    frame = pl.DataFrame(
        {"unit": HOSTILE, "date": [date(2024, 3, 31)] * count, "h2": [np.nan] + [2.5] * (count - 1)}
    )
    content = write_table(frame, "xlsx")
    sheet_xml = ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert not re.search(rb"<f[ >]|<hyperlink", sheet_xml)
    rows = (
        CalamineWorkbook.from_filelike(io.BytesIO(content))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [row[0] for row in rows[1:]] == HOSTILE
    assert [row[1:] for row in rows[1:3]] == [[date(2024, 3, 31), ""], [date(2024, 3, 31), 2.5]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("above", ["", "Gases of 2024\n\n", '"Gases\nof 2024"\n'])
@pytest.mark.parametrize(
    "odd",
    [
        *(
            "T1; 5 ;'=1;",
            "\ufeffT1;\0;\u00a0;x",
            "",
            ";;;",
            " ; ;;",
            ";;;x",
            "T1;5",
            "T1;5;6;7;8",
            "T1;5;6;7;8\nT1;5;6",
        ),
        *('T1;"5;6";7', "T1;5\r6;7;8", "id;h2;ch4;note", f"T1;5;6;{'x' * 140_000}"),
        *(" T 1;5;6;7", "T 1 ;5;6;7", "T1; 5;6;7", "T1;5\t;6\0;7", "T1\u00a0;5;6;7", "'=T1;5;6;7"),
    ],
    ids=range(19),
)
def test_a_long_plain_file_reads_as_it_does_row_by_row(monkeypatch, end, above, odd):
    lines = ["id;h2;ch4;note", *(f"x^{row};{row},5;;a" for row in range(70)), odd, "T2;1;2;b", ""]
    content = (above + end.join(lines)).encode()

    def read():
        try:
            table = read_table(content, Vocabulary(["id", "h2", "ch4"]))
        except InputError as error:
            return str(error)
        return table.cells.rows(), table.account.row_numbers.tolist(), list(table.problems.sentences())

    monkeypatch.setattr(plain_text, "_PIECE_BYTES", 400)
    at_speed = read()
    monkeypatch.setattr(files, "_plain_cells", lambda *_: None)
    assert at_speed == read()
