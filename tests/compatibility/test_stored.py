"""What a release stored opens whole in every later one."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from linkage_unit.storage.authority import Authority
from pprl.agreement.identity import Card
from pprl.agreement.manifest import Policy
from pprl.agreement.quality import in_bands
from pprl.schema.schema import Schema
from tests.stored.make import AUTHORITY_KEY, LABEL, PADDED_TO, PROFILES, identity
from tests.support.parties import Project, QuickUnit, clusters, read

STORED = Path(__file__).parents[1] / "stored"


def assert_takes_up_a_second_study(project, first_table, sealed):
    """The first study keeps its IDs and its releases, and nothing is linked again."""
    runs = len(project.stored().runs)
    project.researchers |= {"heart"}
    project.run("heart", "init", "heart", "--card", project.folder / "heart.json")
    terms = 'payload = { a = ["diagnosis"], b = ["diagnosis"] }'
    as_stored = "matching.completeness = 1.0"  # other matching would take a new run
    (project.folder / "new.toml").write_text(f"{as_stored}\nstudies.researcher.{terms}\nstudies.heart.{terms}")
    options = ["--add", project.folder / "heart.json", "--policy", project.folder / "new.toml", "--get", "fingerprint"]
    digest = project.operate("amend", *options).out.strip()
    for owner in project.owners:
        project.run(owner, "amend", digest)
    assert project.study("--sealed", sealed)["a"].equals(first_table)
    assert len(project.stored().runs) == runs


@contextmanager
def reopened(stored_folder, tmp_path):
    """Restore the unit, and give each party its keys and its folder. All that was fetched must come again."""
    shutil.copytree(stored_folder, tmp_path, dirs_exist_ok=True)
    certificate = (stored_folder / "unit" / "certificate.pem").read_text()
    Authority(key=AUTHORITY_KEY, certificate=certificate).save(tmp_path / "unit" / "authority.json")
    with QuickUnit(tmp_path / "restored", tmp_path / "unit", restoring=["--keep-releases"]) as unit:
        (stored,), project = unit.store.projects(), Project.__new__(Project)
        vars(project).update(unit=unit, folder=tmp_path, name=stored.name, owners=["a", "b"], said={})
        project.operate("invite", "--address", unit.address, "--out", tmp_path / "invitations")
        for name in ("a", "b", "researcher"):
            card = Card.load(stored_folder / name / f"{name}.card.json")
            identity(name, card.role).save(tmp_path / name / "identity.json")
            project.run(name, "join", project.invitation(name), stored.fingerprint)
        assert stored.last_published.linked_at
        assert stored.last_run_number == stored.runs[-1].number > 0
        unlisted = stored.manifest.encoding.model_copy(update={"match_keys": None})
        assert Schema.load_toml(stored_folder / "schema.toml") == unlisted
        policy = Policy.load_toml(stored_folder / "policy.toml")
        assert (policy.owners, policy.studies) == (stored.manifest.policy.owners, stored.manifest.policy.studies)

        project.run("a", "receive", stored_folder / "a.parcel", "--out", tmp_path / "carried.csv")
        assert read(tmp_path / "carried.csv").equals(read(stored_folder / "a" / "links.csv"))
        assert project.links().filter(source="b").drop("source").equals(read(stored_folder / "b" / "links.csv"))
        yield project
        unit.run("audit", "--verify")


def stored_table(stored_folder, owner):
    return read(stored_folder / "researcher" / "study" / f"{owner}.csv")


def assert_fetches_the_stored_study(project, stored_folder):
    for owner, table in project.study("--sealed", stored_folder / "a.sealed").items():
        assert table.height
        stored = stored_table(stored_folder, owner)
        assert table.drop("link_probability").equals(stored.drop("link_probability"))
        bands = in_bands(stored["link_probability"].cast(pl.Float32).to_numpy())
        np.testing.assert_array_equal(table["link_probability"].cast(pl.Float32).to_numpy(), bands)


def test_a_project_of_version_1_opens_and_goes_on(tmp_path):
    version = STORED / "v1"
    with reopened(version, tmp_path) as project:
        assert_fetches_the_stored_study(project, version)
        read(version / "b.csv").head(297).write_csv(tmp_path / "b.csv")
        assert "Sent all 297 records" in project.run("b", "submit", tmp_path / "b.csv").out
        project.run("b", "release", tmp_path / "b.csv")
        earlier = stored_table(version, "a")
        later = project.study("--sealed", version / "a.sealed")["a"]
        assert len(set(later["study_id"]) & set(earlier["study_id"])) >= earlier.height - 3
        assert_takes_up_a_second_study(project, later, version / "a.sealed")
        assert "Decision 1: force" in project.operate("review").out


@pytest.mark.parametrize("profile", PROFILES)
def test_a_project_of_version_3_opens_and_takes_a_days_changes(profile, tmp_path):
    version = STORED / "v3" / profile
    with reopened(version, tmp_path) as project:
        project.run("researcher", "export", "--out", tmp_path / "saved")
        assert read(tmp_path / "saved" / "b.csv").equals(stored_table(version, "b"))
        assert LABEL in (tmp_path / "saved" / "payload.codebook.csv").read_text()
        assert_fetches_the_stored_study(project, version)
        assert "Decision 1: forbid" in project.operate("review").out

        # The stored rows are the ones that would be made today, so nothing is sent for them.
        assert "Sent 0 row(s)" in project.run("b", "submit", version / "b.csv").out
        day = read(version / "b.csv").head(20).with_columns(diagnosis=pl.lit("4"))
        day.with_columns(street=pl.lit("2 New Road")).head(1).write_csv(tmp_path / "moved.csv")
        day.write_csv(tmp_path / "day.csv")
        project.run("b", "submit", tmp_path / "moved.csv", "--changes")
        project.run("b", "release", tmp_path / "day.csv", "--changes")
        earlier, later = stored_table(version, "b"), project.study()["b"]
        assert earlier.filter(diagnosis="3").height > 0
        expected = earlier.select("study_id", pl.col("diagnosis").replace("3", "4"))
        assert later.select("study_id", "diagnosis").equals(expected)


@pytest.mark.parametrize("profile", ["blind", "standard"])
def test_a_project_of_version_2_opens_and_goes_on(profile, tmp_path):
    version = STORED / "v2" / profile
    with reopened(version, tmp_path) as project:
        project.run("researcher", "export", "--out", tmp_path / "saved")
        assert read(tmp_path / "saved" / "a.csv").equals(stored_table(version, "a"))
        assert_fetches_the_stored_study(project, version)
        assert "Decision 1: forbid" in project.operate("review").out

        # A record that is encoded today must meet one that was encoded then.
        stored_links = project.links()
        patients = read(version / "a.csv")
        others = read(version / "b.csv")
        only_at_a = patients.join(stored_links.filter(pl.col("link_id").is_unique()), on="id", maintain_order="left")
        strangers = only_at_a.join(others, on="surname", how="anti").drop_nulls()
        newcomer = strangers.head(1).select(others.columns)
        pl.concat([others, newcomer.with_columns(id=pl.lit("new"))]).write_csv(tmp_path / "b.csv")
        patients.with_columns(id="P-" + pl.col("id")).filter(pl.col("id") != "P-" + patients["id"][0]).write_csv(
            tmp_path / "a.csv"
        )
        # A link at about even odds may fall the other way under today's model, and so leave the study.
        stored_ids = set(stored_table(version, "a").filter(pl.col("link_probability").cast(float) > 0.6)["study_id"])
        project.run("a", "submit", tmp_path / "a.csv", "--confirm-removals")  # its people are followed to other IDs
        project.run("b", "submit", tmp_path / "b.csv")
        links = project.links()
        assert frozenset({("a", "P-" + newcomer["id"].item()), ("b", "new")}) in clusters(links)
        assert links.filter(source="a").height == patients["id"].n_unique() - 1  # one has opted out
        assert project.summary().owners[1].records == PADDED_TO
        assert "Decision 1: forbid" in project.operate("review").out
        project.release([tmp_path / "a.csv", tmp_path / "b.csv"])
        assert stored_ids <= set(project.study()["a"]["study_id"])
