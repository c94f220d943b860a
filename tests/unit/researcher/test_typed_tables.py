from datetime import date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pyreadstat
import pytest

from pprl.client.receiving.codebook import codebook_of
from pprl.core.errors import InputError
from pprl.records.io.output import write_table
from researcher.writing.column_types import typed, with_types
from researcher.writing.statistical import write_statistical

NO_CODES = codebook_of({})
TABLE = pl.DataFrame(
    {
        "Länge (cm)": ["171.5", None],
        "lange_cm": ["-3", "123456789012345"],
        "in": ["2020-02-29", None],
        "cost": ["12.50", "0.05"],
        "code": ["0123", "=Ж1"],
        "seen": ["2020-02-29 13:05:00", None],
        "flag": [True, False],
    }
)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["3", "-12", "0"], [3, -12, 0]),
        (["3", "3.25"], [3.0, 3.25]),
        (["3.0", "3.25"], [3.0, 3.25]),
        (["12.50", "3.25"], [Decimal("12.50"), Decimal("3.25")]),
        (["0.30000000000000004", "0.00000000000000000123"], [0.1 + 0.2, 1.23e-18]),
        (["2020-02-29 13:05:00.500"], [datetime(2020, 2, 29, 13, 5, 0, 500_000)]),
        (["2020-02-29"], [date(2020, 2, 29)]),
        (["2020-02-29T13:05"], [datetime(2020, 2, 29, 13, 5)]),
    ],
)
def test_numbers_and_dates_are_typed(cells, values):
    found = typed(pl.Series([None, *cells])).to_list()
    assert found == [None, *values]
    assert type(found[1]) is type(values[0])


@pytest.mark.parametrize(
    "cells",
    [
        ["12", "012"],
        ["1234567890123456"],
        ["0.12345678901234567891"],
        ["2020-02-29 13:05:00.123456"],
        ["250", "250.0"],
        ["250.0", "250.00"],
        ["1E5"],
        ["+44"],
        ["-0"],
        ["1,5"],
        ["12 "],
        ["12\n"],
        ["٣"],
        ["NaN"],
        ["3", "n/a"],
        ["03/04/2020"],
        ["2020-03"],
        ["2021-02-29"],
        ["1899-12-31"],
        ["2020-02-29", "2020-02-29 13:05"],
        ["2020-02-29 13:05:00+01:00"],
        ["2016-12-31 23:59:60"],
        [],
    ],
)
def test_what_typing_would_change_stays_text(cells):
    assert typed(pl.Series([None, *cells], dtype=pl.String)).dtype == pl.String


def test_a_workbook_has_types_formats_and_the_label(tmp_path):
    write_table(with_types(TABLE), tmp_path / "t.xlsx", label="run 3")
    workbook = openpyxl.load_workbook(tmp_path / "t.xlsx")
    first = workbook.active[2]
    expected = [171.5, -3, datetime(2020, 2, 29), 12.5, "0123", datetime(2020, 2, 29, 13, 5), True]
    assert [cell.value for cell in first] == expected
    assert (first[3].number_format, workbook.properties.title) == ("0.00", "run 3")


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_stata_and_spss_get_every_value_under_names_that_they_allow(kind, tmp_path):
    path, read = tmp_path / f"t.{kind}", getattr(pyreadstat, f"read_{kind}")
    notes = write_statistical(TABLE, path, "run 3", NO_CODES)
    columns, about = read(path, output_format="polars")
    assert columns.to_dict(as_series=False) == {
        "Lange_cm_2": [171.5, None],
        "lange_cm": [-3, 123456789012345],
        "vin": [date(2020, 2, 29), None],
        "cost": [12.5, 0.05],
        "code": ["0123", "=Ж1"],
        "seen": [datetime(2020, 2, 29, 13, 5), None],
        "flag": [1, 0],
    }
    assert (about.column_labels, about.file_label, len(notes)) == (TABLE.columns, "run 3", 2)

    write_statistical(TABLE.clear(), path, "", NO_CODES)
    assert read(path, output_format="polars")[0].height == 0
    with pytest.raises(InputError, match="cut short"):
        write_statistical(pl.DataFrame({"note": ["x" * 40_000]}), path, "", NO_CODES)
    assert list(tmp_path.iterdir()) == [path]


def test_a_workbook_keeps_a_number_of_17_digits_as_text():
    assert typed(pl.Series(["0.30000000000000004"]), for_workbook=True).dtype == pl.String


def codebook(rows):
    codes = pl.DataFrame(rows, {"code": pl.String, "label": pl.String, "missing": pl.Boolean}, orient="row")
    return codebook_of({"a": codes.select(pl.lit("x").alias("column"), pl.all())})


def test_spss_gets_many_missing_codes_as_a_range_and_one_more(tmp_path):
    missing = ["-9", "-8", "-7", "99"]
    codes = codebook([(code, None, True) for code in missing])
    assert write_statistical(pl.DataFrame({"x": [*missing, "5"]}), tmp_path / "t.sav", "", codes) == []
    assert pyreadstat.read_sav(tmp_path / "t.sav", output_format="polars")[0]["x"].to_list() == [None] * 4 + [5]


def test_labels_of_text_codes_reach_spss_and_stata_says_that_it_has_none(tmp_path):
    table = pl.DataFrame({"x": ["01", "99"]})
    codes = codebook([("01", "é" * 100, False), ("99", "Refused", True)])
    assert "in full" in write_statistical(table, tmp_path / "t.sav", "", codes)[0]
    about = pyreadstat.read_sav(tmp_path / "t.sav", user_missing=True)[1]
    assert about.variable_value_labels == {"x": {"01": "é" * 60, "99": "Refused"}}
    assert about.missing_ranges == {"x": [{"lo": "99", "hi": "99"}]}
    assert len(write_statistical(table, tmp_path / "t.dta", "", codes)) == 2
