"""Numbers, times and bytes from frames, Parquet and databases become the text that their owner sees."""

import os
import sqlite3
from contextlib import closing
from datetime import datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.records.io.formats import from_frame, from_pandas, from_values
from pprl.records.io.reading import read_table
from tests.unit.records.samples import cleaned


@pytest.mark.parametrize(("hour", "offset"), [(0, 1), (0, 5.5), (23, -8)])
def test_a_date_is_that_of_its_own_time_zone(hour, offset):
    born = datetime(1980, 3, 4, hour, tzinfo=timezone(timedelta(hours=offset)))
    for cells in (from_values((born,)), from_pandas("in", pd.DataFrame({"born": [born]}))["born"]):
        assert cleaned("date_of_birth", cells.to_list()) == cleaned("date_of_birth", ["1980-03-04"])


def test_midnights_that_were_moved_to_utc_get_a_note():
    frame = pl.DataFrame({"born": [datetime(1980, 1, 3), datetime(1980, 7, 3, 23)]}).select(
        pl.all().dt.replace_time_zone("UTC")
    )
    assert "a day early" in from_frame("in", frame).notes[0]


def test_whole_decimals_lose_their_zeros_and_others_keep_them():
    values = (Decimal("123456789.00"), Decimal("100.00"), Decimal("1.50"))
    assert from_values(values).to_list() == ["123456789", "100", "1.50"]
    assert from_frame("in", pl.DataFrame({"n": values}))["n"].to_list() == ["123456789", "100", "1.50"]


def test_a_binary_column_gives_its_text_unless_it_holds_none():
    frame = pl.DataFrame({"surname": ["Müller".encode(), None], "key": [b"\x00\xff\x01", b"\x9f\x02"]})
    assert from_frame("in", frame).frame.rows() == [("Müller", "00ff01"), (None, "9f02")]
    assert from_frame("in", pl.DataFrame({"surname": ["Wałęsa".encode("cp1250")]}), "cp1250")["surname"][0] == "Wałęsa"


def test_bytes_that_cannot_be_read_get_a_note_that_names_the_option():
    for encoding in ("cp1252", "utf-16-le"):
        assert "--encoding" in from_frame("in", pl.DataFrame({"surname": ["Müller".encode(encoding)]})).notes[0]


def test_a_large_float_is_written_in_full_and_an_endless_time_is_empty():
    frame = pl.DataFrame({"id": [1e17], "until": pl.Series([2**62]).cast(pl.Datetime("ms"))})
    assert from_frame("in", frame).frame.rows() == [("100000000000000000", None)]


def test_small_numbers_times_and_durations_lose_nothing():
    columns = {
        "dose": [1e-7, 0.1],
        "clock": [time(8, 30), time(1, 2, 3, 500_000)],
        "stay": [timedelta(hours=36), timedelta(minutes=-90)],
        "seen": [datetime(2020, 2, 29), datetime(2020, 2, 29, 1, 2, 3, 500_000)],
        "born": [datetime(1980, 3, 4), None],
    }
    for table in (from_frame("in", pl.DataFrame(columns)), from_pandas("in", pd.DataFrame(columns))):
        assert table.frame.rows() == [
            ("0.0000001", "08:30:00", "36:00:00", "2020-02-29 00:00:00", "1980-03-04"),
            ("0.1", "01:02:03.500", "-1:30:00", "2020-02-29 01:02:03.500", None),
        ]


def test_odd_values_do_not_block_a_column():
    values = (Decimal("NaN"), {"a": 1}, [1, "b"], Decimal("1" * 50), 10**40)
    assert from_values(values).to_list() == [None, "{'a': 1}", "[1, 'b']", "1" * 50, str(10**40)]


def test_parquet_types_that_polars_lacks_do_not_block_the_file():
    """pyarrow wrote the file, with a decimal256(50, 0) and a timestamp at +05:30."""
    table = read_table(Path(__file__).with_name("odd_types.parquet"))
    assert table.frame.rows() == [("1", "1980-03-04 00:00:00+05:30")]
    assert "left out the column 'huge'" in table.notes[0]


def test_dates_that_polars_cannot_print_leave_their_column_out_without_a_panic(capfd, monkeypatch):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    frame = pl.DataFrame({"id": [1]}).with_columns(
        days=pl.Series([[2**31 - 1]]).cast(pl.List(pl.Date)),
        stays=pl.Series([{"until": 2**62}]).cast(pl.Struct({"until": pl.Datetime("us")})),
        seen=pl.Series([0]).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone("Mars/Olympus"),
        visits=pl.Series([[0]]).cast(pl.List(pl.Date)),
    )
    table = from_frame("in", frame)
    assert table.columns == ["id", "visits"]
    assert len(table.notes) == 3
    assert capfd.readouterr().err == ""


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "hospital.db")) as connection:
        connection.executescript("create table t (id, surname); insert into t values (1, 'a;b')")
    return tmp_path / "hospital.db"


@pytest.mark.parametrize(
    "query", ["drop table t", "select 1; drop table t", "with x as (select 1) delete from t", "pragma user_version = 3"]
)
def test_a_query_changes_nothing(read_file, database, query):
    before = database.read_bytes()
    with pytest.raises(InputError, match=r"one query|may only read"):
        read_file(query, "in.sql", f"sqlite:///{database}")
    assert database.read_bytes() == before


def test_a_read_only_url_comments_and_a_closing_semicolon_work(read_file, database):
    query = "-- who's in?\nselect * from t where surname = 'a;b'; /* done; */\n"
    assert read_file(query, "in.sql", f"sqlite:///file:{database}?mode=ro&uri=true").frame.rows() == [("1", "a;b")]


def test_text_in_sqlite_that_is_not_utf8_asks_for_its_encoding(read_file, database):
    query = "select cast(x'4dfc6c6c6572' as text) as surname, 'Wałęsa' as maiden_name"
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        read_file(query, "in.sql", f"sqlite:///{database}")
    assert read_file(query, "in.sql", f"sqlite:///{database}", encoding="cp1252").frame.row(0) == ("Müller", "Wałęsa")


@pytest.mark.skipif("PPRL_TEST_POSTGRES" not in os.environ, reason="needs .ci/on-postgres")
@pytest.mark.parametrize("style", ["SQL,DMY", "German", "Postgres,DMY"])
def test_postgresqls_settings_change_no_value(read_file, style):
    url = os.environ["PPRL_TEST_POSTGRES"].replace("postgresql:", "postgres:")
    query = """
        select '04/03/1980'::date as born, '1980-03-04 10:00Z'::timestamptz as seen, 0.1::float8 + 0.2 as dose,
            '1 month'::interval as stay, '24:00'::time as until
    """
    table = read_file(
        query, "in.sql", f"{url}?options=-cdatestyle%3D{style}%20-ctimezone%3DUTC%20-cextra_float_digits%3D-3"
    )
    assert table.frame.row(0) == ("1980-03-04", "1980-03-04 10:00:00+00:00", "0.30000000000000004", "1 mon", "24:00:00")


@pytest.mark.skipif("PPRL_TEST_POSTGRES" not in os.environ, reason="needs .ci/on-postgres")
def test_postgresql_types_give_their_text(read_file):
    url = os.environ["PPRL_TEST_POSTGRES"].replace("postgresql:", "postgresql+psycopg:")
    query = """
        select 123456789::numeric(12, 2) as id, '1980-03-04 00:00+01'::timestamptz as born, 'NaN'::numeric as nan,
            'infinity'::date as until, 'Lee'::bytea as surname, notes::jsonb
        from (values ('[1]'), ('2')) as mixed(notes);
    """
    table = read_file(query, "in.sql", f"{url}?options=-ctimezone%3DEurope/Berlin")
    assert table.frame.row(0) == ("123456789", "1980-03-04 00:00:00+01:00", None, None, "Lee", "[1]")
