"""An owner confirms whole filters before it joins under such terms, or signs for them."""

import re

import pytest

from pprl.client.party import Party
from pprl.core.options import Profile, Role
from pprl.schemes.filters.wording import STANDARD_LEAK
from tests.support.parties import OPEN_SCHEMA, Project

FLAG = "--accept-whole-filters"


class Unconfirmed(Project):
    accepts_whole_filters = False


def has_joined(project, owner):
    return bool(Party.open(project.folder / owner, Role.OWNER).memberships())


def test_owners_confirm_when_they_join_and_researchers_need_not(unit, tmp_path, pages):
    project = Unconfirmed(unit, tmp_path, profile=Profile.STANDARD, join=False)
    join = ("a", "join", project.invitation("a"), project.fingerprint)
    refusal = project.run(*join, status=2).err
    assert FLAG in refusal
    assert STANDARD_LEAK in refusal
    assert not has_joined(project, "a")
    project.run(*join, FLAG)
    assert has_joined(project, "a")
    project.run("researcher", "join", project.invitation("researcher"), project.fingerprint)

    tab = pages("owner", tmp_path / "b")
    tab.press("Read the invitation", invitation=project.invitation("b"))
    assert "tick the box" in tab.press("Join the project", fingerprint=project.fingerprint).error
    assert not has_joined(project, "b")
    tab.press("Join the project", accept_whole_filters="yes")
    assert has_joined(project, "b")


@pytest.mark.parametrize("way", ["--profile", "--schema"])
def test_no_amendment_brings_whole_filters_unconfirmed(unit, tmp_path, pages, way):
    project = Unconfirmed(unit, tmp_path)
    (tmp_path / "standard.toml").write_text(OPEN_SCHEMA.under(Profile.STANDARD).to_toml())
    said = project.operate("amend", way, "standard" if way == "--profile" else tmp_path / "standard.toml").out
    fingerprint = re.search(r"Amendment: (\S+)", said)[1]
    assert FLAG in project.run("a", "amend", fingerprint, status=2).err
    project.run("a", "amend", fingerprint, FLAG)

    tab = pages("owner", tmp_path / "b")
    tab.go(f"/projects/{project.member('b').folder.name}/amendment")
    assert "tick the box" in tab.press("Sign the amendment", fingerprint=fingerprint).error
    assert project.stored().manifest.encoding.profile is Profile.BLIND
    tab.press("Sign the amendment", accept_whole_filters="yes")
    assert project.stored().manifest.encoding.profile is Profile.STANDARD

    later = re.search(r"Amendment: (\S+)", project.operate("amend", "--new-secret").out)[1]
    assert FLAG in project.run("a", "amend", later, status=2).err
