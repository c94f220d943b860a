"""A study's terms, from the policy through both owners' releases to the researcher's tables."""

import html
from datetime import date, timedelta

import polars as pl
import pytest

from pprl.agreement.disclosure import describe_amendment
from pprl.agreement.studies.terms_in_words import describe_terms
from tests.support.parties import Project, fixed_keys, read

PEOPLE = 300
OPTED_OUT = 5
STUDY = {
    "payload": {"a": ["row", "sex", "admitted", "born", "mother", "home"], "b": ["seen"]},
    "columns": {"a": {"born": "birth-year", "mother": {"form": "person", "source": "mum"}, "home": "household"}},
    "rows": {"a": {"ward": {"prefixes": ["cardio"]}}},
    "standing_approval": {"a": ["uniqueness"]},
    "date_shift": 100,
}
DAY = date(2020, 6, 15)


@pytest.fixture(scope="module")
def project(unit, people, tmp_path_factory):
    """`b` holds the first half of `a`'s people. A person's mother is the one with twice the number."""
    folder = tmp_path_factory.mktemp("terms")
    project = Project(unit, folder, payload=(), studies={"researcher": STUDY})
    number = pl.int_range(pl.len())
    table = read(people[0]).drop_nulls().unique("surname", maintain_order=True).head(PEOPLE)
    project.table = table = table.with_columns(
        row=number.cast(pl.String),
        admitted=pl.lit(f"{DAY:%d/%m/%Y}"),
        seen=pl.lit(str(DAY)),
        mum=pl.col("id").gather(2 * number % pl.len()),
        home=number // 2 + 1,
        ward=pl.when(number == 2).then(pl.lit("Maternity")).otherwise(pl.lit("Cardiology")),
    )
    files = [folder / "a.csv", folder / "b.csv"]
    table.write_csv(files[0])
    table.head(table.height // 2).write_csv(files[1])
    (folder / "out.txt").write_text(table["id"][2 * OPTED_OUT])
    with fixed_keys():
        project.run("a", "submit", files[0], "--opt-out", folder / "out.txt")
        project.run("b", "submit", files[1])
        project.release(files)
    project.tables = project.study()
    return project


def release(project, table, status=0):
    """Into a parcel that nobody imports, so that the project stays as it is."""
    parcel = project.folder / "parcel"
    project.operate("export", "a", "--out", parcel)
    project.run("a", "receive", parcel, "--out", project.folder / "links.csv")
    table.write_csv(project.folder / "other.csv")
    options = ["--offline", parcel, "--confirm-removals"]
    with fixed_keys():
        result = project.run("a", "release", project.folder / "other.csv", *options, status=status)
    return result.out + result.err


def test_every_party_read_the_terms_before_it_joined(project):
    for said in project.said.values():
        assert "a releases only rows whose 'ward' starts with 'cardio'" in said


def test_the_agreement_has_every_term(project):
    project.run("b", "agreement", "--out", project.folder / "agreement.html")
    page = html.unescape((project.folder / "agreement.html").read_text())
    manifest = project.member("b").manifest
    terms = list(describe_terms(manifest.studies["researcher"], manifest.encoding))
    assert len(terms) > len(STUDY)
    assert [term for term in terms if term not in page] == []


def test_owners_are_told_of_a_new_shift_which_a_new_secret_does_not_bring(project):
    old = project.member("a").manifest
    study = old.studies["researcher"].model_copy(update={"date_shift": 50})
    new = old.model_copy(update={"policy": old.policy.model_copy(update={"studies": {"researcher": study}})})
    assert "researcher gets a NEW DATE SHIFT" in describe_amendment(old, new)
    assert "NEW DATE SHIFT" not in describe_amendment(old, old.model_copy(update={"secret_number": 1}))


def test_sex_and_the_year_of_birth_arrive_for_the_rows_that_pass(project):
    got = project.tables["a"].join(project.table, on="row", suffix=" true")
    assert got.height > project.table.height // 3
    assert "2" not in got["row"]
    assert got["sex"].equals(got["sex true"])
    shift = date.fromisoformat(got["admitted"][0]) - DAY
    assert got["born"].equals((got["date_of_birth"].str.to_date(strict=False) + shift).dt.strftime("%Y"))


def test_both_owners_move_their_dates_alike(project):
    (moved,) = {*project.tables["a"]["admitted"], *project.tables["b"]["seen"]}
    assert timedelta(0) < abs(date.fromisoformat(moved) - DAY) <= timedelta(100)


def test_a_mother_arrives_as_a_study_id_only_if_she_is_included(project):
    table = project.tables["a"]
    study_ids = {int(row): study_id for row, study_id in table.select("row", "study_id").rows()}
    mothers = {int(row): mother for row, mother in table.select("row", "mother").rows()}
    assert mothers.pop(1) in set(project.tables["b"]["study_id"]) - set(study_ids.values())  # her row was filtered out
    assert mothers == {row: study_ids.get(2 * row) for row in mothers}
    assert mothers[OPTED_OUT] is None
    assert 10 < sum(mother is None for mother in mothers.values()) < len(mothers) - 10


def test_a_household_arrives_as_a_pseudonym(project):
    table = project.tables["a"]
    assert table["home"].str.contains("^H[0-9a-f]{32}$").all()
    households = table["row"].cast(int) // 2
    assert table["home"].n_unique() == households.n_unique() == table.select("home", households).n_unique()


def test_standing_approval_goes_on_record_and_covers_only_what_it_names(project):
    assert "Standing approval" in (project.member("a").folder / "overrides.jsonl").read_text()
    notes = project.table.with_columns(row=pl.lit("Seen again on 3 May 2021 at home"))
    assert "a date that the shift does not move" in release(project, notes, status=2)


def test_a_birth_date_is_refused_even_if_it_would_be_moved(project):
    copied = project.table.with_columns(admitted="date_of_birth", ward="cardio" + pl.col("id"), home="surname")
    refusal = release(project, copied, status=2)
    assert "'home' is a copy of the field 'surname', so it cannot identify a household" in refusal
    assert "'admitted' is a copy of the field 'date_of_birth', so it cannot be released as a date" in refusal
    assert "'ward' is a copy of the local ID, so it cannot be filtered on" in refusal


def test_a_file_must_have_what_the_filter_and_the_forms_need_but_not_the_sex(project):
    refusal = release(project, project.table.drop("ward", "date_of_birth", "sex"), status=2)
    assert "'ward'" in refusal
    assert "'date_of_birth'" in refusal
    assert "'sex'" not in refusal
    assert "with row, sex," in release(project, project.table.drop("sex"))


def test_a_filter_may_leave_no_row(project):
    assert "Sealed 0 rows" in release(project, project.table.with_columns(ward=pl.lit("Surgery")))
