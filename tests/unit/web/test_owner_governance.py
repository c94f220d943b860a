"""An owner's page for the agreement, receipts, retraction, withdrawal and erasure."""

import re
from unittest.mock import patch

from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.idle_unit import idle_unit
from tests.support.parties import Project


def test_an_owner_accounts_for_its_data_and_takes_it_back(pages, tmp_path):
    files = write_case(tmp_path, SynthConfig(rows=40, noise=0))
    with idle_unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path, ethics="HREC 5")
        project.submit(files[:1])
        project.release(files[:1])
        tab = pages("owner", tmp_path / "a").follow(project.name).follow("Agreement and receipts")
        choosing = tab.another().follow("Choose a file")
        assert b"HREC 5" in tab.follow("Download the agreement").content
        assert "submitted 40 records" in tab.press("Fetch the latest receipts").text
        assert tab.follow("Download them").content.count(b"signature") == 2

        assert "erased its release to researcher" in tab.press("Retract from researcher").text
        assert not project.stored().submission("a").releases
        assert "Withdraw first" in tab.text
        assert "to confirm" in tab.press("Withdraw for good").error
        assert project.stored().owners == ["a", "b"]
        assert "erased its submission" in tab.press("Withdraw for good", confirm_withdrawal=project.name).text
        assert project.stored().owners == ["b"]
        assert "Next:" not in tab.follow("Overview").text
        assert tab.steps == ["Overview", "Opt-out list", "Agreement and receipts"]
        assert "You no longer take part" in choosing.press("Read the file", file=files[0]).text
        tab.follow("erase your own side")

    assert "Withdraw first" not in tab.text
    assert "is erased from your folder" in tab.press("Erase from my folder", confirm_erasure=project.name).text
    assert not list((tmp_path / "a").rglob("*.parquet"))


def test_a_stopped_unit_is_reported_at_the_first_failure_and_nothing_is_entered_again(pages, tmp_path):
    with idle_unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path)
        fingerprint = re.search(r"Amendment: (\S+)", project.operate("amend", "--new-secret").out)[1]
        signing = pages("owner", tmp_path / "a").follow(project.name).follow("Read the amendment")

    with patch("pprl.client.connection.time") as clock:
        clock.monotonic.return_value = 0
        clock.sleep.side_effect = AssertionError("a page waited for the unit")
        assert "Cannot reach the linkage unit" in signing.press("Sign", fingerprint=fingerprint).error
        assert signing.error.endswith("if it has moved.")
        assert signing.values("fingerprint") == [fingerprint]
        other = signing.another()
        for step in ("Overview", "Link IDs", "Release payload"):
            assert "Cannot reach the linkage unit" in other.follow(step).text
        assert "not retracted yet" in other.follow("Agreement").press("Retract from").error
        assert "not withdrawn yet" in other.press("Withdraw for good", confirm_withdrawal=project.name).error
        assert other.values("confirm_withdrawal") == [project.name]
        assert "Cannot reach" in pages("researcher", tmp_path / "researcher").follow(project.name).text

    with unit:
        assert "Signed." in signing.press("Sign").text


def test_the_privacy_audit_stays_in_the_agreement(pages, project, few_people):
    tab = pages("owner", project.folder / "a").follow(project.name).follow("Choose a file")
    tab.press("Read the file", file=few_people[0]).press("These are right").press("Run the audit")
    tab.follow("Choose a file").press("Read the file", file=few_people[1])
    restarted = pages("owner", project.folder / "a").follow(project.name)
    for each in (tab, restarted):
        assert "that you last ran, on a file of 100 records" in each.follow("Agreement").text
        assert b"None is attached" not in each.follow("Download the agreement").content
    assert "no privacy audit" not in project.run("a", "agreement", "--out", project.folder / "agreement.html").err
