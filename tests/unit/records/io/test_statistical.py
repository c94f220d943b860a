"""A value of Stata, SAS or SPSS is read as its program shows it."""

from datetime import datetime

import pandas as pd
import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from tests.support.typed_files import write_statistics

BORN = datetime(1951, 11, 23, 6, 5, 9)
DAYS = (BORN - datetime(1960, 1, 1)).days
SECONDS = (BORN - datetime(1960, 1, 1)).total_seconds()


def spss(*moment):
    return (datetime(*moment) - datetime(1582, 10, 14)).total_seconds()


SHOWN = [
    ("dta", "%td %-td %d %dM_d,_CY %tdnn/dd/YY %tdMon_CCYY", DAYS, "1951-11-23"),
    ("dta", "%tc %tC %tcDDmonCCYY_HH:MM %tcHH:MM", SECONDS * 1000, "1951-11-23 06:05:09"),
    ("dta", "%tc", 1500, "1960-01-01 00:00:01.500"),
    ("dta", "%tC", 1_798_848_027_000 + 1000, "2017-01-01 00:00:01"),
    ("dta", "%tcHH:MM:SS %tchh:MM_am", 30_600_000, "08:30:00"),
    ("dta", "%tw %twCCYY-WW", -1, "1959w52"),
    ("dta", "%tm %tmMon_CCYY", 290, "1984-03"),
    ("dta", "%tq", -5, "1958q4"),
    ("dta", "%th", 49, "1984h2"),
    ("dta", "%ty %tg %9.0g %10.2f", 1984, "1984"),
    ("dta", "%05.0f", 501, "00501"),
    ("dta", "%07.2f", -1.5, "-001.50"),
    ("dta", "%03.0f", 1.25, "001.25"),
    ("xpt", "DATE9. YYMMDDN8. WORDDATX. DEUDFWDX. NLDATEW. JULIAN7. B8601DA. MONYY7. YYQ6. WEEKV.", DAYS, "1951-11-23"),
    ("sas7bdat", "DATETIME22.3 E8601DZ. E8601DN. DTDATE9. NLDATMAP. EURDFDT. TOD.", SECONDS, "1951-11-23 06:05:09"),
    ("xpt", "TIME8. HHMM. MMSS. E8601TM. TOD8. TIMEAMPM.", 30_600, "08:30:00"),
    ("xpt", "TIME9. HOUR5.", 129_600, "36:00:00"),
    ("xpt", "MONYY7. YYMMN6.", 31, "1960-02"),
    ("xpt", "YYQ6.", 91, "1960q2"),
    ("xpt", "Z5.", 501, "00501"),
    ("xpt", "SSN11.", 12345678, "012-34-5678"),
    ("xpt", "BEST12. COMMA9.2 DOLLAR8. DAYCARE.", 0, "0"),
    ("sav", "DATE11 ADATE10 EDATE8 JDATE7 SDATE10 MOYR8", spss(1951, 11, 23), "1951-11-23"),
    ("sav", "DATETIME20 YMDHMS19", spss(1951, 11, 23, 6, 5, 9, 120_000), "1951-11-23 06:05:09.120"),
    ("sav", "TIME8 DTIME11 MTIME8", 129_600, "36:00:00"),
    ("sav", "MOYR8", spss(1984, 3, 1), "1984-03"),
    ("sav", "QYR8", spss(1984, 4, 1), "1984q2"),
    ("sav", "WKYR10", spss(1984, 1, 8), "1984w2"),
    ("sav", "WKDAY9 MONTH9 F8.2 Z5", 3, "3"),
    ("sav", "N5", 501, "00501"),
]


@pytest.mark.parametrize(("suffix", "formats", "stored", "shown"), SHOWN, ids=[case[1].split()[0] for case in SHOWN])
def test_the_family_of_a_display_format_decides(tmp_path, suffix, formats, stored, shown):
    by_column = {f"v{place}": one for place, one in enumerate(formats.split())}
    frame = pl.DataFrame({"id": ["a", "b"]} | {name: [float(stored), None] for name in by_column})
    write_statistics(frame, tmp_path / f"a.{suffix}", variable_format=by_column)
    table = read_table(tmp_path / f"a.{suffix}")
    assert table.frame.rows() == [("a", *[shown] * len(by_column)), ("b", *[None] * len(by_column))]


def test_a_four_byte_float_has_the_digits_that_were_typed(tmp_path):
    frame = pd.DataFrame({"dose": [0.1, 1234.56, 1e-7, 123456792]}, dtype="float32")
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    assert read_table(tmp_path / "a.dta")["dose"].to_list() == ["0.1", "1234.56", "0.0000001", "123456792"]


def test_a_date_outside_the_calendar_and_a_business_calendar_get_notes(tmp_path):
    frame = pl.DataFrame({"id": ["a", "b"], "until": [1e7, 1e300], "traded": [5.0, 6.0]})
    write_statistics(frame, tmp_path / "a.dta", variable_format={"until": "%td", "traded": "%tbnyse"})
    table = read_table(tmp_path / "a.dta")
    assert table.frame.rows() == [("a", None, "5"), ("b", None, "6")]
    assert "left empty in rows 2, 3" in table.notes[0]
    assert "business calendar" in table.notes[1]


def test_a_table_has_labels_and_keeps_the_codes_beside_them(tmp_path):
    frame = pl.DataFrame({"id": ["a", "", "b", "c"], "sex": [2, None, 9, 3], "born": [spss(1951, 1, 2), None, -8, -9]})
    options = {"variable_value_labels": {"sex": {2: "Female", 9: "Refused"}}, "variable_format": {"born": "DATE11"}}
    write_statistics(frame, tmp_path / "a.sav", missing_ranges={"sex": [9], "born": [-8, -9]}, **options)
    table = read_table(tmp_path / "a.sav")
    assert table.frame.rows() == [("a", "Female", "1951-01-02"), ("b", None, None), ("c", "3", None)]
    assert table.codes["born"]["code"].to_list() == ["1951-01-02", "-8", "-9"]
    assert table.keeping(table["id"] != "a").codes["sex"].rows() == [("9", "Refused", True), ("3", None, False)]


@pytest.mark.parametrize("encoding", [None, "cp1252", "cp1251", "utf-8"])
@pytest.mark.parametrize(
    ("suffix", "options"), [("sav", {}), ("dta", {}), ("dta", {"version": 13}), ("sas7bdat", {}), ("xpt", {})]
)
def test_unicode_is_read_as_such_under_any_encoding(tmp_path, suffix, options, encoding):
    write_statistics(pl.DataFrame({"surname": ["Wałęsa"]}), tmp_path / f"a.{suffix}", **options)
    assert read_table(tmp_path / f"a.{suffix}", ColumnMapping(encoding=encoding))["surname"][0] == "Wałęsa"


@pytest.mark.parametrize("name", ["a.xpt", "a.dta", "a.sav"])
def test_a_file_that_declares_no_encoding_or_a_wrong_one_is_read_as_text_is(tmp_path, read_file, name):
    write_statistics(pl.DataFrame({"surname": ["xxxxxx"]}), tmp_path / name)
    western, russian = (
        (tmp_path / name).read_bytes().replace(b"xxxxxx", surname)
        for surname in ("Müller".encode("cp1252"), "Петров".encode("cp1251"))
    )
    assert read_file(western, name)["surname"][0] == "Müller"
    assert read_file(russian, name, encoding="cp1251")["surname"][0] == "Петров"
    with pytest.raises(InputError, match="--encoding"):
        read_file(russian, name)
