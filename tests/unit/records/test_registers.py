"""People as registers hold them, under encoding version 2."""

import io
from datetime import date, timedelta

import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.records.extract import Extract
from pprl.records.io.formats import from_frame
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.proposal import propose_schema
from pprl.records.mapping.typed import typed_mapping
from pprl.schema.schema import Field, Schema
from pprl.schemes.owner.load import load_extracts, report_columns
from tests.unit.records.samples import PEOPLE

BIRTHS = """id,baby_first_name,baby_surname,dob,sex,mother_first_name,mother_surname,mother_dob,postcode
1,Ida,Lee,2020-03-25,F,Ann,Lee,1990-04-26,2600
2,Tim,Fox,2021-05-27,M,,,,2601"""


def table_of(source):
    frame = pl.read_csv(io.StringIO(source), infer_schema=False) if isinstance(source, str) else source
    return from_frame("in", frame)


def load(source, schema=None, notes=None, **settings):
    report = [].append if notes is None else notes.append
    return load_extracts([(table_of(source), typed_mapping(**settings))], schema, None, report)[0]


def cleaned(kind, cells):
    schema = Schema(profile="standard", encoding_version=2, fields=[Field(name=kind, kind=kind, bits=100)])
    return load(pl.DataFrame({"id": range(len(cells)), kind: cells}), schema).frame()[kind].to_list()


def among_people(**columns):
    """The sample people, of whom the first few have these values."""
    people = PEOPLE.with_columns(ssn=(pl.int_range(pl.len()) * 7919 + 400_000_000).cast(pl.String))
    return people.with_columns(people[name].clone().scatter(range(len(new)), new) for name, new in columns.items())


def test_a_former_name_and_a_previous_address_become_further_rows():
    extract = load("""id,first_name,surname,maiden_name,street,city,postcode,prev_address,prev_postcode
1,Ann,Lee,Fox,1 High St,Leeds,2600,9 Low Rd,3700
2,Ida,Day,DAY,2 High St,Leeds,2600,,""")
    assert extract.frame().rows()[2:] == [
        ("ann", "fox", "1 high st", "2600", "leeds"),
        ("ann", "lee", "9 low rd", "3700", None),
        ("ann", "fox", "9 low rd", "3700", None),
    ]
    assert (extract.records, extract.rows.to_list()) == (2, [2, 3, 2, 2, 2])
    assert extract.persons().of_row.tolist() == [0, 1, 0, 0, 0]


def test_an_alias_and_a_second_phone_are_further_values():
    extract = load("id,given_name,surname,alias,phone,mobile\n1,Ann,Lee,Nina Fox,113 496 0000,7700 900123")
    assert set(extract.frame().rows()) == {
        ("ann", "lee", "134960000"),
        ("nina", "fox", "134960000"),
        ("ann", "lee", "700900123"),
    }


def test_a_repeated_column_option_adds():
    extract = load("id,given_name,x,y\n1,Ann,Lee,Fox", columns=["surname=x", "surname=y"])
    assert extract.frame()["surname"].to_list() == ["lee", "fox"]


def test_version_1_reads_no_further_values_and_says_so():
    notes = []
    schema = Schema(fields=[Field(name="surname", kind="surname", bits=100)])
    assert load("id,surname,maiden_name\n1,Mueller,Fox", schema, notes).frame().rows() == [("mueller",)]
    assert "Left out: 'maiden_name'." in notes[0]
    assert "'maiden_name' are left out, since they need encoding version 2" in notes[1]
    with pytest.raises(InputError, match="several columns for 'surname' need encoding version 2"):
        load("id,x,y\n1,Lee,Fox", schema, columns=["surname=x", "surname=y"])


def test_a_further_column_can_be_switched_off():
    assert len(load("id,given_name,surname,nee\n1,Ann,Lee,Fox", columns=["surname=surname", "surname=-"])) == 1


@pytest.mark.parametrize(
    ("source", "settings"),
    [(BIRTHS, {"roles": ["baby", "mother"]}), ("id,first,x,y\n1,Ann,Lee,Fox", {"columns": ["surname=x", "surname=y"]})],
)
def test_a_saved_mapping_reads_the_same_people(source, settings):
    extract = load(source, **settings)
    saved = extract.mapping.as_mapping(typed_mapping(**settings))
    assert Extract.of(table_of(source), extract.schema, saved).frame().equals(extract.frame())


def test_unclear_headers_count_only_where_their_values_bear_them_out():
    unclear = PEOPLE.rename({"given_name": "FN", "surname": "LN", "postcode": "mailing_zip", "city": "q7_city"})
    notes = []
    extract = load(unclear.with_columns(MI=pl.lit("yes"), phone_type=pl.lit("cell"), passport_no=1), notes=notes)
    assert extract.frame().equals(load(PEOPLE).frame())
    assert "'days_in_care', 'MI', 'phone_type', 'passport_no'." in notes[0]
    assert "left out 'passport_no', which may identify" in notes[1]


@pytest.mark.parametrize(
    ("header", "is_proposed"), [("medicare_no", False), ("SOC_SEC_NO", True), ("national_id", True)]
)
def test_numbers_of_two_numberings_are_not_compared(header, is_proposed):
    frames = [among_people(), among_people().rename({"ssn": header})]
    schema = propose_schema([(table_of(frame), ColumnMapping()) for frame in frames])
    assert ("identifier" in [entry.name for entry in schema.fields]) == is_proposed


def test_a_proposal_says_what_it_leaves_out():
    table = table_of("id,given_name,surname,diagnosis\n1,Ann,Lee,asthma")
    notes = []
    report_columns(table, ColumnMapping(), propose_schema([(table, ColumnMapping())]), notes.append)
    assert notes == ["in: used the columns 'id' (ID), 'given_name', 'surname'. Left out: 'diagnosis'."]


def test_a_birth_register_gives_its_babies_and_its_mothers():
    babies = [("ida", "lee", "200325", "f", "2600"), ("tim", "fox", "210527", "m", "2601")]
    notes = []
    assert load(BIRTHS, notes=notes).frame().rows() == [(*babies[0], "ann", "lee"), (*babies[1], None, None)]
    assert "Then add --role baby --role mother." in notes[1]
    both = load(BIRTHS, roles=["baby", "mother"])
    assert both.frame().rows() == [*babies, ("ann", "lee", "900426", None, "2600")]
    assert both.ids.to_list() == ["1", "2", "1/mother"]
    assert load(BIRTHS, roles=["mother"]).frame().row(0) == ("ann", "lee", "900426", "2600")


def test_a_maternity_register_is_asked_about_its_babies():
    source = "id,given_name,surname,baby_given_name,baby_sex\n1,Ann,Lee,Ida,F"
    notes = []
    load(source, notes=notes)
    assert "Then add --role person --role baby." in notes[1]
    assert load(source, roles=["person", "baby"]).frame().rows() == [("ann", "lee", None), ("ida", None, "f")]


def test_roles_that_would_be_confused_are_refused():
    with pytest.raises(InputError, match="no columns for the role 'mothr'"):
        load(BIRTHS, roles=["mothr"])
    with pytest.raises(InputError, match="is given once"):
        load(BIRTHS, roles=["baby", "Baby"])
    with pytest.raises(InputError, match="an ID stands in two roles"):
        load("id,surname,mother_id,mother_surname\n1,Lee,2,Lee\n2,Fox,3,Fox", roles=["baby", "mother"])


def test_a_field_that_two_of_three_have_is_proposed_and_the_third_is_told():
    frames = [PEOPLE, PEOPLE, PEOPLE.drop("street").with_columns(email=pl.lit("a@example.org"))]
    notes = []
    extracts = load_extracts([(table_of(frame), ColumnMapping()) for frame in frames], None, None, notes.append)
    assert extracts[0].schema.profile is Profile.BLIND
    assert "email" not in extracts[0].fields
    assert [extract.frame()["street"].count() for extract in extracts] == [300, 300, 0]
    assert sum("no column holds 'street'" in note for note in notes) == 1


def test_a_file_in_which_next_to_nothing_is_found_is_refused():
    with pytest.raises(InputError, match="no column holds the field 'given_name'"):
        load("id,surname,x\n1,Lee,2", propose_schema([(table_of(PEOPLE), ColumnMapping())]))


def test_a_second_street_column_is_not_proposed_as_text_of_the_same_name():
    table = table_of("id,address,street,notes\n1,1 High St,High St,corner shop")
    assert [entry.name for entry in propose_schema([(table, ColumnMapping())]).fields] == ["street", "notes"]


def test_a_maiden_name_serves_where_there_is_no_other_surname():
    extract = load("PAT_NBR,mother_first_name,mother_maiden_name\n1,Ann,Lee", roles=["mother"])
    assert (extract.mapping.id_column, extract.frame().rows()) == ("PAT_NBR", [("ann", "lee")])


def test_a_column_that_one_file_misnames_does_not_name_the_field():
    unnamed = table_of(PEOPLE.rename({"street": "v1", "sex": "v2"}))
    crossed = table_of(PEOPLE.rename({"street": "v2", "sex": "v1"}))
    extracts = load_extracts([(unnamed, ColumnMapping()), (crossed, ColumnMapping())], None, None, [].append)
    assert extracts[0].frame().equals(extracts[1].frame())
    assert extracts[0].frame()["street"].count() == 300


def test_other_peoples_columns_are_not_recognised_by_their_values():
    renamed = PEOPLE.rename({"date_of_birth": "mother_dob", "street": "gp_location", "given_name": "father"})
    assert list(load(renamed).fields) == ["surname", "sex", "postcode", "city", "father_given_name"]


def test_marks_come_from_their_column_or_from_inside_a_name():
    extract = load("""id,given_name,surname,suffix
1,Al,Lee Jr.,
2,Al,Lee,SR
3,Al,"Lee, III",
4,Baby Boy B,Lee,MD
5,Junior,Lee,
6,Al V,Lee,II""")
    assert extract.frame()["surname"].unique().to_list() == ["lee"]
    assert extract.frame()["suffix"].to_list() == ["jr", "sr", "iii", None, None, "jr"]
    assert extract.frame()["birth_order"].to_list() == [None, None, None, "2", None, None]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("surname", {"Müller": "muller", "Mueller": "muller", "Muller": "muller", "Poe": "poe"}),
        ("given_name", {"Jürgen": "jurgen", "Juergen": "jurgen", "Baby Girl": None, "Twin 2": None, "Boyd": "boyd"}),
        ("identifier", {"xxx-xx-0123": "0123", "***-**-1234": "1234", "0012": "0012", "123": "0123", "0000": None}),
        ("identifier", {"123-45-6789": None, "111111111": None, "4.1577E+04": "41577", "1.2E+11": None}),
        ("postcode", {"4.1577E+04": "41577", "4.16E+04": None, "41577.00": "41577", "99999": None, "ZZ99 3VZ": None}),
        (
            "postcode",
            {"#DIV/0!": None, "#NAME?": None, "#######": None, "Infinity": None, "-inf": None, "#2600": "2600"},
        ),
        ("given_name", {"#REF!": None, "Infinity": "infinity"}),
        ("surname", {"O&#39;Brien": "obrien", "M&uuml;ller": "muller", "<b>Lee</b>&nbsp;": "lee", "&nbsp;": None}),
        ("sex", {"Femme": "f", "Hombre": "m", "H": None}),
        ("birth_order", {"1": "1", "Twin B": "2", "02": "2", "2 of 3": "2", "N/A": None, "single": None, "0": None}),
        ("date_of_birth", {"2000": "00----", "0000": None, "1900-01-01": None, "2000-01-01": "000101"}),
        ("date_of_birth", {"1950-01-01": "50----", "1961-01-01": "61----", "2000-01-01": "00----"}),
        ("date_of_birth", {"1950-07-01": "50----", "1961-07-01": "61----", "1972-07-01": "72----"}),
    ],
)
def test_clean_values(kind, values):
    assert dict(zip(values, cleaned(kind, list(values)), strict=True)) == values


def test_an_age_with_its_date_gives_the_year():
    notes = []
    extract = load("id,surname,age_at_death,date_of_death\n1,Lee,80,2020-11-25\n2,Fox,20,2021-02-25", notes=notes)
    assert extract.frame()["date_of_birth"].to_list() == ["40----", "00----"]
    assert not any("invalid" in note for note in notes)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y%m%d"])
def test_a_few_slips_among_dates_that_start_with_the_year_ask_for_no_order(spelling):
    dates = [(date(1990, 1, 1) + timedelta(days)).strftime(spelling) for days in range(2000)]
    slips = ["Z015-11-06", "15-11-06", "201106", "1011906", "10111920"]
    assert cleaned("date_of_birth", dates + slips)[31] == "900201"
    with pytest.raises(InputError, match="--date-order"):
        cleaned("date_of_birth", [*dates, "03/04/1980"])


def test_a_year_of_three_digits_is_reported():
    notes = []
    dates = ["201S-11-06", "6/11/198", "1980-03-04 10:00:00.000", *(f"19{year}-03-14" for year in range(50, 90))]
    load("id,surname,dob\n" + "".join(f"{row},Lee,{day}\n" for row, day in enumerate(dates)), notes=notes)
    assert any("'dob' is invalid or incomplete in rows 2, 3." in note for note in notes)


def test_john_doe_keeps_his_name_only_with_a_real_birth_date_and_address():
    notes = []
    people = among_people(
        given_name=["John"] * 3,
        surname=["Doe"] * 3,
        date_of_birth=["1970-03-25", "1900-01-01", "1970-03-26"],
        street=["1 High St", "2 High St", "No fixed abode"],
        **{name: ["2600", "2600", None] for name in ("city", "postcode", "ssn")},
    )
    extract = load(people, notes=notes)
    assert extract.frame()["surname"].head(3).to_list() == ["doe", None, None]
    listed = {(placeholder.typed, placeholder.rows) for placeholder in extract.placeholders}
    assert listed == {("John Doe", 2), ("1900-01-01", 1), ("No fixed abode", 1)}
    assert "placeholders count as missing" in notes[-1]
    assert not any("Doe" in note or "invalid" in note for note in notes)


def test_a_files_own_placeholders_are_found_by_frequency_in_any_order_of_rows():
    people = among_people(
        date_of_birth=["1970-01-01"] * 25, ssn=["555443333"] * 8, given_name=["Zulu"] * 4, surname=["Kilo"] * 4
    )
    extract = load(people)
    assert {placeholder.typed for placeholder in extract.placeholders} == {"1970-01-01", "555443333", "Zulu Kilo"}
    assert load(people.reverse()).frame().reverse().equals(extract.frame())


def test_one_undated_person_who_was_entered_several_times_keeps_the_name():
    repeated = {"date_of_birth": "1900-01-01", "given_name": "Zulu", "surname": "Kilo", "postcode": "2600"}
    extract = load(among_people(**{name: [value] * 4 for name, value in repeated.items()}))
    assert [placeholder.typed for placeholder in extract.placeholders] == ["1900-01-01"]


@pytest.mark.parametrize(
    "shared",
    [
        {"city": ["Leeds"] * 250, "postcode": ["2600"] * 250},
        {"given_name": ["John"] * 100, "surname": ["Smith"] * 100},
        {"street": ["1 Care Home Lane"] * 150},
        {"date_of_birth": [f"1958-03-0{3 + day % 7}" for day in range(280)]},
        {"given_name": ["Ann"] * 40, "date_of_birth": ["1970-03-25"] * 40, "ssn": ["555443333"] * 40},
    ],
    ids=["a big town", "a common name", "a care home", "a birth cohort", "one patient's admissions"],
)
def test_real_values_stay_however_frequent(shared):
    assert load(among_people(**shared)).placeholders == []


@pytest.mark.parametrize("rows", [10, 30, 120])
@pytest.mark.parametrize(("given_name", "surname"), [("Name", "Withheld"), ("不详", "无名"), (None, "Vertraulich")])
def test_one_name_and_birth_date_at_many_addresses_is_as_if_empty(rows, given_name, surname):
    stand_in = {"given_name": given_name, "surname": surname, "date_of_birth": "1970-01-01"}
    filled = load(among_people(**{name: [value] * rows for name, value in stand_in.items()}))
    assert filled.frame().equals(load(among_people(**{name: [None] * rows for name in stand_in})).frame())
    assert {placeholder.rows for placeholder in filled.placeholders} == {rows}


def test_a_name_whose_words_never_occur_apart_is_a_stand_in_whatever_the_dates():
    frame = load(among_people(given_name=["Nome"] * 30, surname=["Omesso"] * 30)).frame()
    assert (frame["surname"].null_count(), frame["date_of_birth"].null_count()) == (30, 0)


def test_one_person_who_moved_twice_keeps_name_and_date():
    person = {"given_name": "Odile", "surname": "Varnholt", "date_of_birth": "1970-03-25", "ssn": "555443333"}
    homes = {name: PEOPLE[name].head(3).to_list() * 7 for name in ("street", "city", "postcode")}
    assert load(among_people(**{name: [value] * 21 for name, value in person.items()}, **homes)).placeholders == []


@pytest.mark.parametrize("nothing", [None, " ", "NULL"])
def test_an_empty_column_is_a_field_that_the_file_lacks(nothing):
    emptied = PEOPLE.with_columns(date_of_birth=pl.lit(nothing, pl.String))
    assert "date_of_birth" not in load(emptied).fields
    assert load(emptied, load(PEOPLE).schema).mapping.lacking == ["date_of_birth"]
