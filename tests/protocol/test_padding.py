"""Dummy records hide an owner's row count."""

import shutil

from pprl.core.options import Profile
from tests.support.parties import Project, fixed_keys, read, save
from tests.support.profiles import LIKE_STANDARD, every_profile


@fixed_keys()
@every_profile(but=LIKE_STANDARD)
def test_dummies_hide_the_count_and_reach_no_table(unit, tmp_path, people, profile):
    project = Project(unit, tmp_path, profile=profile, admit="all")
    assert "400 of all 1,000 are dummies" in project.run("a", "submit", people[0], "--pad-to", 1000).out
    (path,) = save(tmp_path, {"a": read(people[0]).head(590)})
    assert "and removed 10 record(s)" in project.run("a", "submit", path).out
    assert project.stored().submission("a").records == 1000
    project.run("b", "submit", people[1])
    project.release(people)
    study, links = project.study(), project.links()
    assert study["a"].height == links.filter(source="a").height == 590
    real_links = study["a"].join(study["b"], on="study_id").height
    assert real_links > 280
    most_links_of_dummies = 3 if profile is Profile.STANDARD else 0  # a made-up filter can resemble a real one
    assert project.summary().links - real_links <= most_links_of_dummies
    assert "Raise --pad-to" in project.run("a", "submit", people[0], "--pad-to", 500, status=2).err


def test_padding_and_its_dummies_outlast_a_lost_project_folder(project, few_people):
    project.run("a", "submit", few_people[0], "--pad-to", 250)
    rows = project.rows_at_unit()
    shutil.rmtree(project.member("a").folder)
    project.run("a", "join", project.invitation("a"), project.fingerprint)
    said = project.run("a", "submit", few_people[0]).out
    assert "Sent 0 row(s), and removed 0 record(s). 150 of all 250 are dummies." in said
    assert project.rows_at_unit() == rows


def test_an_owner_who_works_by_parcel_and_lost_its_ledger_is_asked_whether_it_padded(project, few_people, tmp_path):
    project.run("a", "submit", few_people[0], "--pad-to", 250)
    project.operate("export", "a", "--out", tmp_path / "answer")
    project.run("a", "receive", tmp_path / "answer")
    folder = project.member("a").folder
    shutil.rmtree(folder / "submissions")
    (folder / "padding.json").unlink()
    refusal = project.run("a", "submit", few_people[0], "--offline", tmp_path / "parcel", status=2)
    assert "cannot tell whether you padded" in refusal.err
    assert not (tmp_path / "parcel").exists()
