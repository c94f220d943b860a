"""An owner's page for the agreement, receipts, retraction, withdrawal and erasure."""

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
        tab.follow("erase your own side")

    assert "Withdraw first" not in tab.text
    assert "is erased from your folder" in tab.press("Erase from my folder", confirm_erasure=project.name).text
    assert not list((tmp_path / "a").rglob("*.parquet"))
