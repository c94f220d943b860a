"""Choosing the trial's files, and saying how each is read."""

import polars as pl
import pytest
import xlsxwriter

from tests.support.parties import OPEN_SCHEMA

HEADERS = "id,given_name,surname,date_of_birth,sex,postcode"


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write


@pytest.fixture
def north(write):
    return write("north.csv", HEADERS, "1,Ada,Quist,2002-04-03,f,4711", "2,Omar,Berg,1970-01-02,m,2000")


def marked_inputs(tab):
    return [control.attributes["name"] for control in tab.page.all(**{"aria-invalid": "true"})]


def linked_records(tab):
    return [[heading.text for heading in table.all("th")[1:]] for table in tab.go("/links/1").page.all("thead")]


def test_a_full_name_and_a_date_in_three_columns_are_mapped_beside_samples(tab, north, write):
    south = write("south.csv", "k,who,c1,c2,c3,postcode", "7,Ada Quist,3,4,2002,4711", "8,Li Wong,9,9,1999,3000")
    tab.press("Link the files", files=[north, south])
    assert "Columns of south.csv" in tab.text
    assert "found no ID column. Choose it." in tab.error
    assert marked_inputs(tab) == ["id_column"]
    assert "who Ada Quist · Li Wong" in tab.text

    date = {"day-date_of_birth": "c1", "month-date_of_birth": "c2", "year-date_of_birth": "c3"}
    tab.press("Apply my changes", date | {"id_column": "k", "column-full_name": "who"})

    assert tab.error is None
    assert "Ada Quist → quist" in tab.text
    assert "year 02, month 04, day 03" in tab.text
    tab.press("Apply and return").press("Link the files")
    assert linked_records(tab) == [["north: 1", "south: 7"]]
    assert not tab.page.all("section")[0].all("mark")


def test_each_file_has_its_own_date_order_and_sex_codes(tab, write):
    day_first = write("east.csv", HEADERS, "1,Ada,Quist,03/04/2002,1,4711")
    month_first = write("west.csv", HEADERS, "7,Ada,Quist,04/03/2002,2,4711")
    tab.press("Only add them", files=[day_first, month_first])
    assert tab.text.count("Open its columns and options") == 2

    tab.press("Link the files").press("Apply and return")
    assert "east.csv" in tab.error
    tab.press("Apply and return", date_order="dmy", sex_codes="1=f,2=m").press("Link the files")
    assert "west.csv" in tab.error
    assert tab.values("date_order") == [""]
    tab.press("Apply and return", date_order="mdy", sex_codes="1=m,2=f").press("Link the files")

    assert "east.csv has its dates day first" in tab.text
    assert "west.csv has the sex codes 1=m, 2=f" in tab.text
    assert linked_records(tab) == [["east: 1", "west: 7"]]
    assert not tab.page.all("section")[0].all("mark")


def test_rows_with_one_id_are_one_person_under_the_blind_profile(tab, north, write):
    visits = write("visits.csv", HEADERS, "7,Ada,Lind,2002-04-03,f,9000", "7,Ada,Quist,2002-04-03,f,4711")
    tab.press("Link the files", files=[north, visits])
    assert marked_inputs(tab) == ["repeated_ids"]

    tab.press("Apply and return", repeated_ids="yes").press("Link the files")

    assert "Profile Blind." in tab.text
    assert "rows with one ID are one person in visits.csv" in tab.text
    assert linked_records(tab) == [["north: 1", "visits: 7"]]
    assert "lind" in tab.text


def test_a_sheet_is_chosen_from_a_list(tab, north, tmp_path):
    people = pl.read_csv(north, infer_schema=False)
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        people.head(1).write_excel(book, "Old")
        people.tail(1).write_excel(book, "New")
    tab.press("Only add them", files=[north, tmp_path / "book.xlsx"]).follow("options of book.xlsx")
    assert [option.text for option in tab.page.all(id="sheet")[0].all("option")] == ["Find it", "Old", "New"]
    tab.press("Apply and return", sheet="New").press("Link the files")
    assert linked_records(tab) == [["north: 2", "book: 2"]]


def test_a_choice_for_a_field_that_is_not_linked_on_is_noted_and_stops_nothing(tab, north, write):
    south = write("south.csv", HEADERS + ",c1", "7,Ada,Quist,2002-04-03,f,4711,5550100")
    tab.press("Only add them", files=[north, south]).follow("options of south.csv")
    tab.press("Apply my changes", {"column-phone": "c1", "column-postcode": "-"})
    assert "will be linked on given name, surname, date of birth, sex." in tab.text
    assert "5550100 → (not linked on)" in tab.text
    assert tab.values("column-postcode") == ["-"]
    assert "a column is chosen for 'phone', but that is not" in tab.go("/").press("Link the files").text
    offered = {label.text for label in tab.follow("Export").page.all("fieldset")[1].all("label")}
    assert offered.isdisjoint(south.read_text().splitlines()[0].split(","))


def test_files_without_a_common_field_are_mended_on_their_pages(tab, write):
    east = write("east.csv", "id,c1", "1,Quist")
    west = write("west.csv", "id,c2", "7,Quist")
    assert "Say which columns hold the names" in tab.press("Link the files", files=[east, west]).error
    tab.follow("options of east.csv").press("Apply and return", {"column-surname": "c1"})
    tab.follow("options of west.csv").press("Apply my changes", {"column-surname": "c2"})
    assert "will be linked on surname." in tab.text


def test_a_mapping_form_is_refused_once_its_file_or_its_fields_have_changed(tab, north, write):
    tab.press("Only add them", files=north).follow("options of north.csv")
    tab.another().press("Apply my changes", date_order="ymd")
    assert "Nothing was done" in tab.press("Apply my changes", repeated_ids="yes").error
    assert (tab.values("date_order"), tab.values("repeated_ids")) == (["ymd"], [])

    tab.another().go("/").press("Only add them", schema=write("schema.toml", OPEN_SCHEMA.to_toml()))
    assert "the fields changed" in tab.press("Apply my changes", {"column-phone": "postcode"}).error
    tab.another().go("/").press("Remove")
    assert "no longer on the list" in tab.press("Apply my changes").text


def test_a_wrong_kind_of_file_is_named_and_can_be_taken_out(tab, north, write):
    schema = write("schema.toml", OPEN_SCHEMA.to_toml())
    assert "schema.toml is a schema" in tab.press("Link the files", files=[north, schema]).error
    keep_north = tab.values("kept-files")[:1]
    assert "north.csv is a table" in tab.press("Link the files", {"kept-files": keep_north}, schema=north).error

    tab.press("Only add them", {"kept-schema": []})

    assert tab.error is None
    assert "north.csv 2 rows" in tab.text
    assert "Keep schema.toml" in tab.press("Only add them", schema=schema).text
    assert "schema.toml" not in tab.press("Only add them", {"kept-schema": []}).text
