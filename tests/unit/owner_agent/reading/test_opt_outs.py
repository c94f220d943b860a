"""How an opt-out list is read."""

import gzip

import polars as pl
import pytest
from xlsxwriter import Workbook

from owner_agent.reading.opt_out_file import is_among, read_opt_outs
from owner_agent.reading.opt_outs import OptOuts
from pprl.client.party import Party
from pprl.core.errors import InputError
from pprl.core.options import Role
from pprl.records.mapping.config import ColumnMapping

NUMBERS = ["001", "002", "003", "007", "009"]


def listed(path, known=("a1", "a2", "a3", "a4"), id_column="id", **mapping):
    return read_opt_outs(path, id_column, ColumnMapping(**mapping), pl.Series(known)).ids.to_list()


@pytest.mark.parametrize(
    "text",
    ["a1\na2\n", "MRN\na1\n\na2", "Opt-outs, March\n\nID\na1\na2\n", "a1,\na2,\n", "a1\nid\na2", "n;id\n1;a1\n2;a2\n"],
)
def test_opt_out_lists_as_people_type_them(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    assert listed(tmp_path / "list.csv") == ["a1", "a2"]


@pytest.mark.parametrize(
    "text",
    ["ł1\nł2\n", "name,id\nLee,ł1\nWałęsa,ł2\n", "Lee     ł1\nWałęsa  ł2\n", "name    id\nLee, A  ł1\nWałęsa  ł2"],
)
def test_an_opt_out_list_may_share_the_tables_encoding_and_layout(tmp_path, text):
    (tmp_path / "list.txt.gz").write_bytes(gzip.compress(text.encode("cp1250")))
    layout = {"name": "1-8", "id": "9-12"}
    assert listed(tmp_path / "list.txt.gz", ["ł1", "ł2"], encoding="cp1250", layout=layout) == ["ł1", "ł2"]


@pytest.mark.parametrize(
    "text",
    [
        "a1,asked\na2,phoned\n",
        "a1,a2\na3,a4\n",
        "a1, a2, a3\n",
        "a1\na3 withdrew by phone\n",
        "a1\na9 withdrew\n",
        "a1 a2\n",
        "a1\na2:asked\n",
    ],
)
def test_an_opt_out_list_is_refused_rather_than_read_in_part(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=r"one ID on each line|no rows"):
        listed(tmp_path / "list.csv")


@pytest.mark.parametrize(
    ("text", "id_column"),
    [
        ("MRN;\n007;\n009;\n", "id"),
        ("ID,Patient No\n1,007\n2,009\n", "id"),
        ("ID,MRN,age\n1,007,3\n3,009,80\n", "mrn"),
    ],
)
def test_the_ids_are_told_from_other_numbers(tmp_path, text, id_column):
    (tmp_path / "list.csv").write_text(text)
    assert listed(tmp_path / "list.csv", NUMBERS, id_column) == ["007", "009"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ID,Patient No\n1,007\n3,009\n", "cannot tell which column"),
        ("ID,Hosp\n1,007\n2,009\n", "cannot tell which column"),
        ("007\n1.23457E+11\n", "rounded the ID in row 2"),
        ("id,name\n007,Lee\n,Ray\n", "no ID in row 3"),
        ("007\n9.0\n", "written unlike yours, in row 2"),
    ],
)
def test_doubt_about_numbers_is_refused(tmp_path, text, cause):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        listed(tmp_path / "list.csv", NUMBERS)


def test_ids_may_hold_spaces(tmp_path):
    (tmp_path / "list.txt").write_text("943 476 5919\n111 222 3333\n")
    assert len(listed(tmp_path / "list.txt", ["943 476 5919"])) == 2


def test_a_workbook_is_read_only_if_one_sheet_has_anything(tmp_path):
    def write(*sheets):
        with Workbook(tmp_path / "list.xlsx") as workbook:
            for rows in sheets:
                sheet = workbook.add_worksheet()
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return tmp_path / "list.xlsx"

    table = [["id", "surname"], ["a1", "Lee"]]
    assert listed(write([["a1"], ["a2"]], [])) == ["a1", "a2"]
    assert listed(write(table)) == ["a1"]
    with pytest.raises(InputError, match="several sheets"):
        listed(write(table, [["a2"]]))


def test_an_empty_list_is_not_taken_in_silence(tmp_path):
    (tmp_path / "list.txt").write_text("")
    known = pl.Series(["a1"])
    nobody = read_opt_outs(tmp_path / "list.txt", "id", ColumnMapping(), known)
    stored = OptOuts.of_party(Party.create(tmp_path, "a", Role.OWNER))
    assert "lists nobody" in stored.replace(nobody, "list.txt", known, confirmed=False)[0]


def test_wide_digits_and_unseen_characters_keep_nobody_in():
    assert is_among(pl.Series(["1003", "17", "18"]), pl.Series(["１００３", "\u200b17"])).to_list() == [
        True,
        True,
        False,
    ]


def test_a_failed_formula_in_place_of_an_id_is_refused(tmp_path):
    (tmp_path / "list.txt").write_text("a1\n#N/A\n")
    with pytest.raises(InputError, match="error stands in place of the ID in row 2"):
        listed(tmp_path / "list.txt")
    with Workbook(tmp_path / "list.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "a1")
        sheet.write_formula("A2", "=NA()", None, "#N/A")
    with pytest.raises(InputError, match="has an error"):
        listed(tmp_path / "list.xlsx")


def test_a_list_from_sqlcmd_or_padded_by_bytes_gives_its_ids(tmp_path):
    (tmp_path / "list.txt").write_text("sep=,\nid\n--\na1\na2\n\n(2 rows affected)\n")
    assert listed(tmp_path / "list.txt") == ["a1", "a2"]
    (tmp_path / "list.txt").write_bytes("Müller   a1\nLee       a2\n".encode())
    assert listed(tmp_path / "list.txt", layout={"surname": "1-10", "id": "11-12"}) == ["a1", "a2"]
