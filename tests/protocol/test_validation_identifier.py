"""An identifier that is only for judging measures precision and recall, and has no say in any link."""

import numpy as np
import polars as pl
import pytest

import pprl
from pprl.core.errors import InputError
from pprl.linkage.judging.validation import NO_TAG, Validation
from pprl.schema.schema import Schema
from tests.support.parties import OPEN_SCHEMA, Project, clusters, fixed_keys, read, save
from tests.support.profiles import LIKE_STANDARD, every_profile

JUDGED = OPEN_SCHEMA.model_copy(update={"validation_field": "ssn"})


@pytest.fixture(scope="module")
def tables(few_people):
    """Three in four people have a number, and one of those is beyond recognition in b."""
    truth = read(few_people[0].with_name("truth.csv"))
    number = pl.col("entity").rank("dense")
    numbers = truth.select("source", "id", ssn=pl.when(number % 4 > 0).then(412_537_000 + 7 * number).cast(pl.String))
    a, b = (read(path).join(numbers.filter(source=path.stem).drop("source"), on="id") for path in few_people)
    stranger = b.filter(~pl.col("ssn").is_in(a["ssn"].implode()))["id"][0]
    lost = a.filter(~pl.col("ssn").is_in(b["ssn"].implode()))["ssn"][0]
    return {"a": a, "b": b.with_columns(ssn=pl.when(id=stranger).then(pl.lit(lost)).otherwise("ssn"))}


def counted(links, tables):
    """The links, the matches and the true links among records with a number."""
    a, b = (tables[name].join(links.filter(source=name), on="id").drop_nulls("ssn") for name in "ab")
    return [a.join(b, on=keys).height for keys in ("link_id", "ssn", ["link_id", "ssn"])]


def test_pairs_are_counted_only_among_tagged_records():
    judged = Validation.of("ssn", np.array([0, 0, 0, 0, 4, 5]), np.uint64([7, 7, 8, NO_TAG, 8, NO_TAG]))
    assert (judged.records, judged.links, judged.matches, judged.true_links) == (4, 3, 2, 1)
    assert "cannot be measured" in Validation.of("ssn", np.array([0, 0]), np.uint64([NO_TAG, NO_TAG])).describe()


def test_marking_an_identifier_takes_it_out_of_the_fields_and_no_other_kind_can_be_marked():
    values = JUDGED.model_dump(mode="json")
    values["fields"].append({"name": "SSN", "kind": "identifier", "bits": 160})
    assert Schema.checked(values, "No").fields == OPEN_SCHEMA.fields
    with pytest.raises(InputError, match="must be an identifier"):
        Schema.checked(values | {"validation_field": "surname"}, "No")


@every_profile(but=LIKE_STANDARD)
def test_a_trial_is_judged_and_links_as_it_would_without_the_identifier(tables, tmp_path, profile):
    found = []
    for schema in (JUDGED, OPEN_SCHEMA):
        (tmp_path / "s.toml").write_text(schema.to_toml())
        found.append(pprl.link(tables, schema=tmp_path / "s.toml", profile=profile, seed=1))
    assert found[0].links.equals(found[1].links)
    judged = found[0].summary["validation"]
    assert [judged["links"], judged["matches"], judged["true_links"]] == counted(found[0].links, tables)
    assert 0.8 < judged["recall"]["value"] < 1


def test_duplicates_in_one_file_are_judged_too(tables, tmp_path):
    (tmp_path / "s.toml").write_text(JUDGED.to_toml())
    both = pl.concat(tables.values()).with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    judged = pprl.link({"both": both}, schema=tmp_path / "s.toml", seed=1).summary["validation"]
    assert judged["matches"] == tables["a"].join(tables["b"], on="ssn").height


@every_profile(but=LIKE_STANDARD)
def test_a_project_is_judged_and_no_row_or_trail_depends_on_the_identifier(unit, tables, tmp_path, profile):
    project = Project(unit, tmp_path, schema=JUDGED, profile=profile)
    assert "WHICH RECORDS HAVE a usable ssn" in project.said["a"]
    with fixed_keys():
        project.submit(save(tmp_path, tables))
        judged = project.summary().validation
        links = project.links()
        assert [judged.links, judged.matches, judged.true_links] == counted(links, tables)
        assert "measured recall of" in project.operate("report", "--out", tmp_path / "r.html").out
        assert "measured recall of" in (tmp_path / "r.html").read_text()

        listing = project.submission().listing()
        shared = tables["a"].with_columns(ssn=pl.col("ssn").drop_nulls().first())
        project.submit(save(tmp_path, {"a": shared}))
        assert project.submission().listing().tobytes() == listing.tobytes()
        assert (project.submission().validation_tags() == NO_TAG).all()
        assert clusters(project.links()) == clusters(links)


def test_dummies_have_tags_as_often_and_the_identifier_is_no_payload(unit, tables, tmp_path):
    project = Project(unit, tmp_path, schema=JUDGED)
    (path,) = save(tmp_path, {"a": tables["a"].with_columns(diagnosis="ssn")})
    project.run("a", "submit", path, "--pad-to", 1000)
    assert (project.submission().validation_tags() != NO_TAG).mean() == pytest.approx(0.75, abs=0.15)
    assert "copy of the field 'ssn'" in project.run("a", "release", path, status=2).err


def test_a_days_changes_and_an_opt_out_keep_the_others_tags(unit, tables, tmp_path):
    project = Project(unit, tmp_path, schema=JUDGED)
    numbered = tables["a"].drop_nulls("ssn")
    whole, day, leaving = save(
        tmp_path, {"a": tables["a"], "day": numbered[0].with_columns(ssn=pl.lit("")), "out": numbered[1].select("id")}
    )

    def tagged():
        return np.count_nonzero(project.submission().validation_tags())

    project.run("a", "submit", whole)
    project.run("a", "submit", day, "--changes")
    assert tagged() == numbered.height - 1
    project.run("a", "opt-out", leaving)
    assert tagged() == numbered.height - 2
