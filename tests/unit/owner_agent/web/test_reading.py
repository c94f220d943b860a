"""Whatever stands in the way of reading an extract can be mended on the page of its columns."""

import re

import polars as pl
import pytest
import xlsxwriter

from owner_agent.reading.saved_mapping import save_mapping
from pprl.records.mapping.config import ColumnMapping

PLAIN = {
    "id": ["1", "2"],
    "given_name": ["Ann", "Bob"],
    "middle_name": ["Jo", None],
    "surname": ["Lee", "Ray"],
    "date_of_birth": ["1980-03-25", "1975-11-30"],
    "sex": ["f", "m"],
    "street": ["1 High St", "2 Low Rd"],
    "city": ["Leeds", "York"],
    "postcode": ["LS1 4AP", "YO1 7HH"],
}


@pytest.fixture
def extract(tmp_path):
    """Writes the plain file with these columns added, replaced or, for None, taken out."""

    def write(name="extract.csv", **changes):
        columns = {header: cells for header, cells in (PLAIN | changes).items() if cells}
        pl.DataFrame(columns).write_csv(tmp_path / name)
        return tmp_path / name

    return write


def marked(tab):
    return {control.attributes["name"] for control in tab.page.all(**{"aria-invalid": "true"})}


@pytest.mark.parametrize(
    ("changes", "answer", "understood"),
    [
        ({"id": None, "x": ["7", "8"]}, {"id_column": "x"}, "Ann → ann"),
        ({"id": ["1", "1"]}, {"repeated_ids": "yes"}, "Ann → ann"),
        ({"sex": ["2", "1"]}, {"sex_codes": "1=m,2=f"}, "2 → f"),
        ({"date_of_birth": ["03/04/1980", "05/06/1975"]}, {"date_order": "mdy"}, "year 80, month 03, day 04"),
        (
            {"surname": None, "last_name": ["Lee", "Ray"], "family_name": ["Kim", "Orr"]},
            {"column-surname": "family_name"},
            "Kim → kim",
        ),
    ],
)
def test_an_error_marks_its_control_and_stands_beside_samples(read_file, extract, changes, answer, understood):
    tab = read_file(extract(**changes))
    assert tab.error
    assert marked(tab) == set(answer)
    assert "Ann · Bob" in tab.text
    assert "3. Check data and privacy" not in tab.steps
    assert tab.press("Apply my changes", answer).error is None
    assert understood in tab.text
    assert tab.press("These are right").address.endswith("/check")


def test_a_name_can_be_in_one_column_and_a_date_in_three(read_file, extract):
    lacking = dict.fromkeys(["given_name", "middle_name", "surname", "date_of_birth"])
    tab = read_file(extract(**lacking, who=["Lee, Ann", "Ray, Bob"], p=["1980", "1975"], q=["3", "11"], r=["25", "30"]))
    tab.press("Apply", {"column-full_name": "who", "year-date_of_birth": "p", "day-date_of_birth": "r"})
    assert "the year, the month and" in tab.error
    assert "not both" in tab.press("Apply", {"month-date_of_birth": "q", "column-date_of_birth": "p"}).error
    tab.press("These are right", {"column-date_of_birth": ""})
    labels = [label for label in tab.page.all("label") if label.text.split()[0] in ("Day", "Month", "Year")]
    assert [(label.text.split()[0], *label.values().values()) for label in labels] == [
        ("Day", ["r"]),
        ("Month", ["q"]),
        ("Year", ["p"]),
    ]
    assert tab.address.endswith("/columns")
    for understood in ("Lee, Ann → ann", "Lee, Ann → lee", "year 80, month 03, day 25"):
        assert understood in tab.text
    assert "p+q+r" in tab.press("These are right").text


def test_a_sheet_is_chosen_from_those_of_the_workbook(read_file, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        pl.DataFrame(PLAIN).write_excel(book, "Old")
        pl.DataFrame(PLAIN | {"given_name": ["Eve", "Max"]}).write_excel(book, "New ")
    tab = read_file(tmp_path / "book.xlsx")
    assert [option.attributes["value"] for option in tab.page.all(name="sheet")[0].all("option")] == ["", "Old", "New "]
    assert "Eve → eve" in tab.press("Apply", sheet="New ").text
    assert tab.press("These are right").address.endswith("/check")


def test_the_encoding_can_be_changed_without_choosing_the_file_again(read_file, extract):
    path = extract(surname=["Dvořák", "Ray"])
    path.write_bytes(path.read_text().encode("cp1250"))
    tab = read_file(path)
    assert marked(tab.press("Apply", encoding="no-such")) == {"encoding"}
    assert "Dvořák → dvorak" in tab.press("Apply", encoding="cp1250").text


def test_further_columns_and_roles_can_be_given(read_file, extract):
    tab = read_file(extract(earlier=["Kim", None])).press("Apply", {"further-surname": "earlier"})
    assert (tab.error, tab.values("further-surname")) == (None, ["earlier", ""])
    assert re.search(r"used the columns [^.]*'earlier'", tab.text)

    mothers = {f"mother_{header}": cells for header, cells in PLAIN.items() if header != "id"}
    tab = read_file(extract(**mothers))
    assert "give the roles" in tab.text
    assert "Records 2" in tab.press("Apply", roles="mother").press("These are right").text


def test_a_wrong_kind_of_file_is_named_and_the_open_one_stays(read_file, extract, joined):
    read_file(extract())
    tab = read_file(joined.folder / "a" / "a.card.json")
    assert tab.error == "a.card.json is a card, but a table of records is wanted here."
    assert "extract.csv is open" in tab.text


def test_columns_are_not_confirmed_for_another_tabs_file(read_file, extract):
    tab = read_file(extract())
    read_file(extract("other.csv"))
    assert "Nothing was done" in tab.press("These are right").error
    assert "other.csv has 2 rows" in tab.text


def test_a_check_that_objects_can_be_overruled_on_its_page(read_file, extract):
    tab = read_file(extract(date_of_birth=["soon", "later"])).press("These are right")
    assert "you can go on despite the check" in tab.press("Encode").error
    assert tab.press("Encode", despite_check="yes").address.endswith("/send")


def test_remembered_settings_are_shown_and_can_be_undone(read_file, extract, joined):
    folder = joined.member("a").folder
    saved = {"date_order": "mdy", "sex_codes": {"1": "m", "2": "f"}, "columns": {"city": "-"}, "repeated_ids": True}
    save_mapping(folder, ColumnMapping(**saved))
    path = extract(sex=["2", "1"], date_of_birth=["03/04/1980", "05/06/1975"])
    tab = read_file(path)
    assert "settings of your last submission are filled in" in tab.text
    shown = [tab.values(name) for name in ("date_order", "sex_codes", "column-city", "repeated_ids")]
    assert shown == [["mdy"], ["1=m,2=f"], ["-"], ["yes"]]
    assert tab.another().press("These are right").address.endswith("/check")
    assert "Leeds → leeds" in tab.press("Apply", {"column-city": ""}).text
    assert marked(tab.press("Apply", date_order="", sex_codes="")) == {"date_order", "sex_codes"}

    (folder / "mapping.toml").write_text("[")
    assert "cannot be read, so none is filled in" in read_file(path).text
    (folder / "mapping.toml").unlink()
