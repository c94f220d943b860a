"""What an owner makes of its columns and rows under a study's terms."""

import tomllib
from datetime import date, timedelta

import polars as pl
import pytest

from owner_agent.releasing.dates import holds_a_date, is_column_of_day_numbers, is_column_of_years, shift_in_days
from owner_agent.releasing.forms import ColumnMaker
from owner_agent.releasing.minimising import minimise
from owner_agent.releasing.source_table import SourceTable
from pprl.agreement.studies.terms import PayloadTerms
from pprl.core.errors import InputError
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import Table
from pprl.schemes.owner.keys import Keys
from tests.support.parties import SCHEMA


def make(terms, *, shift=0, study="heart", date_order=None, codes=None, **columns):
    """The values of the payload column `x`, and the notes."""
    frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    table = Table("file.csv", frame, pl.Series(range(2, frame.height + 2)), codes=codes or {})
    people = pl.DataFrame({"id": map(str, range(frame.height)), "place": range(frame.height)})
    source = SourceTable(table, ColumnMapping(date_order=date_order), SCHEMA, shift)
    approved = PayloadTerms.checked(tomllib.loads(f'payload.a = ["x"]\n{terms}'), "Terms").of("a")
    made = minimise(["x"], approved, ColumnMaker(source, people, people, study, Keys.throwaway(0)))
    return made.columns[0].to_list(), " ".join(made.notes)


DATES = ["2020-02-29", "25/12/2019 14:30", "3 Mar 2021", "43831", "2018-07", "2017", None, "NA"]
UNREADABLE = ["2021-02-29", "2020-13-01", "25/12/19", "9999-12-31", "1900-01-01", "Smith"]


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("date", ["2020-02-29", "2019-12-25", "2021-03-03", "2020-01-01", None, None]),
        ("month", ["2020-02", "2019-12", "2021-03", "2020-01", "2018-07", None]),
        ("year", ["2020", "2019", "2021", "2020", "2018", "2017"]),
    ],
)
def test_a_date_is_coarsened_or_else_sent_empty_and_counted(form, expected):
    values, notes = make(f'columns.a.x = "{form}"', x=DATES + UNREADABLE)
    assert values == expected + [None] * 8
    assert f"empty in {len(UNREADABLE) + expected.count(None)} row(s)" in notes
    assert "Smith" not in notes


def test_dates_in_doubtful_order_are_not_guessed():
    with pytest.raises(InputError, match="--date-order"):
        make('columns.a.x = "month"', x=["03/04/2020"])
    assert make('columns.a.x = "month"', date_order="mdy", x=["03/04/2020"])[0] == ["2020-03"]


def test_a_shift_moves_dates_that_the_terms_do_not_name_and_comes_before_coarsening():
    dates = ["2020-01-03", "13.01.2020", "2020-01", "soon"]
    assert make("date_shift = 9", shift=-5, x=dates)[0] == ["2019-12-29", "2020-01-08", None, None]
    assert make('date_shift = 9\ncolumns.a.x = "year"', shift=-5, x=dates)[0] == ["2019", "2020", None, None]
    assert make("date_shift = 9", shift=-5, x=["12", "43831"])[0] == ["12", "43831"]


def test_a_shift_is_any_number_of_days_within_its_limit_but_zero():
    shifts = {shift_in_days(Keys.throwaway(0).derive(f"study-{number}"), 7) for number in range(200)}
    assert shifts == set(range(-7, 8)) - {0}


def test_the_year_of_birth_is_found_under_any_usual_header_and_no_century_is_made_up():
    assert make('columns.a.x = "birth-year"', DOB=["25/03/1961", "25/03/61"])[0] == ["1961", None]
    parts = {"birth_year": ["1961", "61"], "birth_month": ["3", "3"], "birth_day": [None, "25"]}
    assert make('columns.a.x = "birth-year"', **parts)[0] == ["1961", None]


def test_an_age_band_turns_on_the_birthday():
    born = ["1980-06-15", "1980-06-16", "1920-01-02", "1931-01-02", "2020-06-16", "1980"]
    expected = ["40 to 59", "20 to 39", "90 or more", "80 to 89", None, None]
    assert make('columns.a.x = { form = "age-band", years = 20, on = 2020-06-15 }', dob=born)[0] == expected
    by_column = 'columns.a.x = { form = "age-band", years = 20, on = "seen" }'
    assert make(by_column, dob=born, seen=["2020-06-15"] * 6)[0] == expected


@pytest.mark.parametrize(
    ("characters", "postcodes", "expected"),
    [
        (3, ["02134", "2134", "90210-1234", "Smith"], ["021", "021", "902", None]),
        (4, ["ls1 4ab", "LS14AB", "SW1A 1AA", "2000"], ["LS1", "LS1", "SW1A", None]),
    ],
)
def test_a_prefix_is_never_a_whole_postcode(characters, postcodes, expected):
    assert (
        make(f'columns.a.x = {{ form = "postcode-prefix", characters = {characters} }}', zip=postcodes)[0] == expected
    )


def test_a_column_of_sexes_lets_nothing_else_through():
    values, notes = make('columns.a.x = "sex"', Gender=["F", "male", "2", "Unknown", "Ann Smith"])
    assert values == ["F", "male", "2", "Unknown", None]
    assert "empty in 1 row(s)" in notes


def test_a_row_must_pass_every_filter():
    terms = 'rows.a = { x = { prefixes = ["I21.0", "J"] }, seen = { earliest = 2020-01-01, latest = 2020-12-31 } }'
    rows = [
        ("i210", "2020-01-01"),
        ("J45", "31/12/2020 23:59"),
        ("I21.1", "2020-05-05"),
        ("J45", "2021-01-01"),
        ("J45", "2020"),
        (None, "2020-05-05"),
    ]
    codes, seen = zip(*rows, strict=True)
    values, notes = make(terms, x=codes, seen=seen)
    assert values == ["i210", "J45"]
    assert notes.count("1 row(s) were left out") == 2
    assert "kept 2 of 6" in notes
    assert make("rows.a.seen.latest = 2020-05-04", x=codes, seen=seen)[0] == ["i210"]


def test_a_household_has_one_pseudonym_in_each_study_and_unknown_ones_have_none():
    homes = ["7", " 7", "8", "unknown", "0", None]
    heart, _ = make('columns.a.x = "household"', x=homes)
    lung, _ = make('columns.a.x = "household"', study="lung", x=homes)
    assert heart[0] == heart[1] != heart[2]
    assert heart[3:] == [None] * 3
    assert set(heart) & set(lung) == {None}
    assert make('columns.a.x = "household"', x=["8"])[0] == [heart[2]]
    assert make('columns.a.x = "household"', x=[None])[0] == [None]


def test_a_sex_leaves_as_its_code_only_where_its_label_is_a_sex():
    labels = ["Male", "Female", "Smith"]
    codes = pl.DataFrame({"code": ["1", "2", "3"], "label": labels, "missing": [False] * 3})
    assert make('columns.a.x = "sex"', x=labels, codes={"x": codes})[0] == ["1", "2", None]
    long_codes = codes.with_columns(pl.col("code") + "07")
    assert make('columns.a.x = "sex"', x=labels, codes={"x": long_codes})[0] == ["Male", "Female", None]


def test_a_period_is_a_date_that_the_shift_does_not_move():
    cells = pl.Series(["1984-03", "1984q1", "1984w10", "1984h2", "1984", "2019-20"])
    assert holds_a_date(cells).to_list() == [True] * 4 + [False] * 2


@pytest.mark.parametrize(
    "terms",
    [
        'columns.a.x = "birth-year"',
        'columns.a.x = { form = "age-band", years = 1, on = "seen" }',
        'columns.a.x = { form = "age-band", years = 1, on = 2020-06-30 }',
        'columns.a.x = "date"\nrows.a.x = { earliest = 2020-03-01, latest = 2020-08-31 }',
    ],
)
def test_what_leaves_follows_from_the_moved_dates_and_so_shows_nothing_of_the_shift(terms):
    def released(shift):
        born = [str(date(1980, 1, 1) + timedelta(7 * step - shift)) for step in range(60)]
        seen = [str(date(2020, 1, 1) + timedelta(5 * step - shift)) for step in range(60)]
        return make(f"date_shift = 99\n{terms}", shift=shift, date_of_birth=born, seen=seen, x=seen)[0]

    assert released(89) == released(-30)
    assert len(set(released(89))) > 1


def test_true_years_do_not_pass_beside_moved_dates():
    with pytest.raises(InputError, match="give the date shift away"):
        make('date_shift = 9\nrows.a.x = { prefixes = ["2020"] }', shift=5, x=["2020-03-25"])
    assert is_column_of_years(pl.Series(["2019", "2020", None, "n/a"]))
    assert not is_column_of_years(pl.Series(["3400", "2020", "2950"]))


def test_day_numbers_are_told_from_costs():
    assert is_column_of_day_numbers(pl.Series(["43831", "43997.5", None, "n/a"]))
    assert not is_column_of_day_numbers(pl.Series(["43831", "950", "81200.50"]))
    assert not is_column_of_day_numbers(pl.Series(["none"]))
