"""The pages on which an owner or a researcher makes a card and joins a project."""

import re

import pytest

from pprl.agreement.identity import Identity
from pprl.client.keystore import load_keys
from pprl.client.party import Party
from tests.support.parties import Project

PASSPHRASE = " correct horse "
TWICE = {"passphrase": PASSPHRASE, "passphrase_again": PASSPHRASE}


def test_a_passphrase_is_asked_twice_and_never_lost_to_a_refusal(pages, tmp_path, monkeypatch):
    monkeypatch.setattr("pprl.client.keystore._SCRYPT_COST", 2)
    tab = pages("owner", tmp_path / "north")
    assert "differ" in tab.press("Make the card", name="north", passphrase=PASSPHRASE).error
    assert "letters, digits" in tab.press("Make the card", TWICE, name="North Hospital!").error
    assert PASSPHRASE.strip() not in tab.content.decode()
    for _ in range(2):
        assert "Type your passphrase again" in tab.press("Make the card", name="north").error
    assert "both typed" in tab.press("Make the card", TWICE, no_passphrase="yes").error
    assert not Party.exists(tmp_path / "north")

    assert "under your passphrase" in tab.press("Make the card", TWICE).text
    assert Party.is_protected(tmp_path / "north")
    monkeypatch.setenv("PPRL_PASSPHRASE", PASSPHRASE)
    assert load_keys(Identity, tmp_path / "north" / "identity.json").name == "north"


def test_keys_without_a_passphrase_are_a_choice_that_is_said_aloud(pages, tmp_path):
    tab = pages("researcher", tmp_path / "study")
    assert "at least 8" in tab.press("Make the card", name="study", passphrase="a", passphrase_again="a").error
    assert "with no passphrase" in tab.press("Make the card", no_passphrase="yes").text
    assert not Party.is_protected(tmp_path / "study")


@pytest.fixture(scope="module")
def invited(unit, tmp_path_factory):
    return Project(unit, tmp_path_factory.mktemp("invited"), join=False)


def test_a_wrong_kind_of_file_is_named_for_what_it_is(pages, invited, people):
    tab = pages("owner", invited.folder / "b")
    for path, kind in (
        (invited.folder / "b" / "b.card.json", "a card"),
        (invited.folder / "schema.toml", "a schema"),
        (invited.folder / "policy.toml", "a policy"),
        (people[0], "a table of records"),
    ):
        tab.press("Read the invitation", invitation=path)
        assert tab.error == f"{path.name} is {kind}, but an invitation is wanted here."


def test_each_tab_joins_only_the_project_that_it_shows(pages, invited):
    said = invited.unit.run("create", f"{invited.name}-2", *invited.creation).out
    other_fingerprint = re.search(r"Fingerprint: (\S+)", said)[1]
    tab = pages("owner", invited.folder / "a")
    other = tab.another()
    tab.press("Read the invitation", invitation=invited.invitation("a"))
    other.press(
        "Read the invitation", invitation=invited.folder / "invitations" / f"{invited.name}-2.a.invitation.json"
    )
    again = tab.another()
    assert "not this invitation's fingerprint" in tab.press("Join", fingerprint=other_fingerprint).error
    assert f"You have joined {invited.name}." in tab.press("Join", fingerprint=invited.fingerprint).text
    assert "already finished" in again.press("Join", fingerprint=invited.fingerprint).error
