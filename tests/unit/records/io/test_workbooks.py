"""A workbook is read as its owner sees it, and a small one cannot take much memory."""

import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest
from xlsxwriter import Workbook

from pprl.core.errors import InputError
from pprl.records.io.reading import read_table
from tests.support.typed_files import WORKBOOK_WRITERS

ROWS = [("1", "Ann", "Lee"), ("2", "Bob", "Ray")]


def workbook(change):
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Patients")
        for number, row in enumerate([("id", "given_name", "surname"), *ROWS]):
            sheet.write_row(number, 0, row)
        change(book, sheet)
    return content.getvalue()


def test_a_hidden_sheet_is_read_only_by_name(read_file):
    def hide_one(book, sheet):
        sheet.write_row(0, 0, ["id", "a", "b"])
        hidden = book.add_worksheet("Old")
        hidden.write_row(0, 0, ["id", "surname", "dob"])
        hidden.write_row(1, 0, ["9", "Old", "1980-01-01"])
        hidden.hide()

    table = read_file(workbook(hide_one), "in.xlsx")
    assert table.frame.rows() == ROWS
    assert "left out 'Old'" in table.notes[0]
    assert read_file(workbook(hide_one), "in.xlsx", sheet="Old")["id"].to_list() == ["9"]


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [
        ("000", "007"),
        ("00\\-00", "00-07"),
        ('"P"000', "P007"),
        ("[Red]#000_)", "007"),
        ("#,##0", "7"),
        ("0.00", "7"),
        ("0", "7"),
    ],
)
def test_a_number_keeps_the_zeros_that_its_format_shows(read_file, number_format, shown):
    def pad(book, sheet):
        sheet.write(1, 0, 7, book.add_format({"num_format": number_format}))
        sheet.write(1, 1, date(1980, 3, 4), book.add_format({"num_format": "dd/mm/yyyy"}))

    assert read_file(workbook(pad), "in.xlsx").frame.row(0) == (shown, "1980-03-04", "Lee")


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#N/A"])
def test_an_error_value_is_an_empty_cell(read_file, error):
    def add_formula(_, sheet):
        sheet.write(0, 3, "ward")
        sheet.write_formula(1, 3, "=X1", value="#REF!")

    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(add_formula))) as old, zipfile.ZipFile(packed, "w") as new:
        for part in old.namelist():
            new.writestr(part, old.read(part).replace(b"#REF!", error.encode()))
    assert read_file(packed.getvalue(), "in.xlsx").frame.row(0) == (*ROWS[0], None)


def test_a_far_stray_cell_is_left_out_with_a_note(read_file):
    table = read_file(workbook(lambda _, sheet: sheet.write("XFD50000", "x")), "in.xlsx")
    assert table.frame.rows() == ROWS
    assert "row 50000" in table.notes[0]


def test_one_long_text_in_many_rows_is_refused_by_the_limit(read_file):
    with pytest.raises(InputError, match="which is the limit"):
        read_file(workbook(lambda _, sheet: sheet.write_column(3, 0, ["x" * 32_000] * 2500)), "in.xlsx")


def test_a_total_row_is_left_out(read_file):
    assert read_file(workbook(lambda _, sheet: sheet.write_row(4, 0, ["Total", 2])), "in.xlsx").frame.rows() == ROWS


@pytest.mark.parametrize("suffix", WORKBOOK_WRITERS)
@pytest.mark.parametrize("padded", [False, True])
def test_numbers_times_and_durations_are_read_as_they_are_shown(tmp_path, suffix, padded):
    postcode = (2134, "00000") if padded else "02134"
    rows = [
        ["id", "amount", "clock", "stay", "seen", "postcode"],
        ["a", 1.23e-10, time(8, 30), timedelta(hours=36), datetime(2020, 2, 29), postcode],
        ["b", 0.1 + 0.2, time(0, 0), timedelta(hours=100, seconds=5), datetime(2020, 3, 1, 23, 59, 59), postcode],
    ]
    WORKBOOK_WRITERS[suffix](rows, tmp_path / f"a.{suffix}")
    assert read_table(tmp_path / f"a.{suffix}").frame.rows() == [
        ("a", "0.000000000123", "08:30:00", "36:00:00", "2020-02-29 00:00:00", "02134"),
        ("b", "0.3", "00:00:00", "100:00:05", "2020-03-01 23:59:59", "02134"),
    ]


@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
def test_a_date_before_1900_and_a_time_past_midnight_keep_their_kinds(tmp_path, suffix):
    rows = [["id", "dob", "until"], ["a", (-400, "d/m/yyyy"), (0.5, "h:mm")], ["b", (59, "d/m/yyyy"), (1.25, "h:mm")]]
    WORKBOOK_WRITERS[suffix](rows, tmp_path / f"a.{suffix}")
    table = read_table(tmp_path / f"a.{suffix}")
    assert table.frame.rows() == [("a", "1898-11-25", "12:00:00"), ("b", "1900-02-28", "06:00:00")]
