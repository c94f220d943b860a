import os

import polars as pl
import pytest

import pprl
from pprl.commands.tables import Reading, save
from pprl.core.errors import InputError
from tests.support.parties import read, run

NOTE = "column 'date_of_birth' is invalid or incomplete in row"


@pytest.fixture
def with_a_bad_date(people, tmp_path):
    is_first_row = pl.int_range(pl.len()) == 0
    dates = pl.when(is_first_row).then(pl.lit("1980-13-45")).otherwise("date_of_birth")
    path = tmp_path / "a.csv"
    read(people[0]).with_columns(date_of_birth=dates).write_csv(path)
    return path


@pytest.mark.parametrize("command", ["link", "suggest"])
def test_commands_report_unusable_cells_without_their_values(command, with_a_bad_date, people, tmp_path):
    errors = run("pprl", command, with_a_bad_date, people[1], "--out", tmp_path / "out.csv").err
    assert f"a.csv: {NOTE}" in errors
    assert "1980-13-45" not in errors


def test_the_python_interface_reports_unusable_cells_among_its_warnings(with_a_bad_date, people):
    linkage = pprl.link({"a": read(with_a_bad_date), "b": read(people[1])}, seed=1)
    assert any(warning.startswith(f"a: {NOTE}") for warning in linkage.summary["warnings"])


def test_options_take_precedence_over_a_mapping_file(tmp_path):
    path = tmp_path / "mapping.toml"
    path.write_text('id_column = "saved"\nsheet = "people"\n')
    mappings = Reading(id_column="typed", sex_codes="1=m, 2=f", mapping=[path]).mappings(2)
    settings = [(mapping.id_column, mapping.sheet, mapping.sex_codes) for mapping in mappings]
    assert settings == [("typed", "people", {"1": "m", "2": "f"})] * 2


@pytest.mark.parametrize("setting", ["surname", "surname= ", "=Name"])
def test_a_column_option_needs_a_field_and_a_header(setting):
    with pytest.raises(InputError, match="FIELD=HEADER"):
        Reading(column=[setting]).mappings()


def test_the_options_on_persons_and_encoding_reach_the_mapping():
    (mapping,) = Reading(repeated_ids=True, encoding="cp1250", role=["mother"]).mappings()
    assert (mapping.repeated_ids, mapping.encoding, mapping.roles) == (True, "cp1250", ("mother",))


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
@pytest.mark.parametrize("name", ["links.csv", "links.xlsx", "links.parquet"])
def test_only_its_owner_can_read_a_table_even_in_place_of_a_public_one(name, tmp_path):
    path = tmp_path / name
    path.touch(0o644)
    save(pl.DataFrame({"id": ["1"]}), path, verbatim=False)
    assert path.stat().st_mode & 0o777 == 0o600


def test_clean_shows_each_record_split_and_cleaned_with_its_nickname(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        'MRN,name,dob,zip,maiden_name\n007,Dr Bill O\'Brien,25 Mar 1980,02134-1001,\n8,"Lee, Ann",1900-01-01,,Fox\n'
    )
    run("pprl", "clean", path, "--out", tmp_path / "parts.csv")
    assert (tmp_path / "parts.csv").read_text("utf-8-sig").splitlines() == [
        "id,given_name,surname,date_of_birth,postcode",
        "007,bill,obrien,1980-03-25,02134",
        "8,ann,lee,,",
    ]
