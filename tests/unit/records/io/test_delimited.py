"""Delimited files as people save them give the filters of a clean file, or a message that names the cause."""

import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.records.io.reading import read_table
from tests.support.parties import read, run
from tests.unit.records.samples import PEOPLE, filters


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_separator_encoding_title_and_empty_rows_do_not_change_the_filters(
    tmp_path, clean_filters, separator, encoding
):
    lines = PEOPLE.write_csv(separator=separator).splitlines()
    lines = ["Export of 3 May, all wards", "", *lines[:9], separator * 9, "", *lines[9:], "", ""]
    (tmp_path / "in.csv").write_bytes("\r\n".join(lines).encode(encoding))
    assert filters(read_table(tmp_path / "in.csv")) == clean_filters


def test_a_variant_gives_exactly_the_links_of_the_clean_file(tmp_path, people):
    variant = read(people[1]).with_columns(pl.col("surname").str.to_uppercase()).rename({"postcode": "Zip"}).reverse()
    (tmp_path / "b.csv").write_bytes(f"Patients\n{variant.write_csv(separator=';')}".encode("utf-16"))
    for name, path in (("clean", people[1]), ("variant", tmp_path / "b.csv")):
        run("pprl", "link", people[0], path, "--seed", 3, "--out", tmp_path / f"{name}.csv")
    assert read(tmp_path / "clean.csv").sort("id").equals(read(tmp_path / "variant.csv").sort("id"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,surname\n\n", "a header but no rows"),
        ("id,surname,Surname\n1,a,b\n", "columns 2 and 3 of the header in row 1"),
        ("id,surname\n1,a\n2,b,c\n3,d\n", "row 3 has more cells"),
        ("id,surname\n1,a\n2," + "x" * 100_001, "row 3 has a cell of more than 100,000 bytes"),
        (",".join(f"c{k}" for k in range(2001)) + "\n" + "1," * 2000, "the limit is 2,000"),
    ],
    ids=range(5),
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "in.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "in.csv")


def test_a_stray_quotation_mark_is_refused_by_its_line(tmp_path):
    (tmp_path / "in.csv").write_text('id,surname\n1,Lee\n2,"Smith" Jones\n3,"Ng\n')
    with pytest.raises(InputError, match="line 3 has a stray quotation mark"):
        read_table(tmp_path / "in.csv")


def test_a_space_after_every_separator_is_no_part_of_a_value(read_file):
    assert read_file("id, surname, dose\n1, Lee, 2.5\n").frame.rows() == [("1", "Lee", "2.5")]
    assert read_file("id,surname,code\n1,Lee, 7\n").frame.rows() == [("1", "Lee", " 7")]


@pytest.mark.parametrize("table", ["id,surname\n1,Lee\n", "id;surname\n1;Lee\n", "q1,q2\n1,Lee\n"])
def test_a_header_below_the_limit_is_named_as_the_cause(read_file, table):
    with pytest.raises(InputError, match=r"row 251.* within the first 200 rows"):
        read_file("A line of the title\n" * 250 + table)


def test_a_header_below_the_limit_of_a_workbook_is_named_too(tmp_path):
    rows = [("A line of the title", None)] * 250 + [("id", "surname"), ("1", "Lee")]
    pl.DataFrame(rows, orient="row", infer_schema_length=None).write_excel(tmp_path / "in.xlsx", include_header=False)
    with pytest.raises(InputError, match=r"row 251.* within the first 200 rows"):
        read_table(tmp_path / "in.xlsx")
