"""Stored documents of version 1 keep their meaning, and those that were signed or hashed keep their bytes."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from linkage_unit.settings import UnitSettings
from linkage_unit.storage.models import History
from pprl.agreement.identity import Card, sha256
from pprl.agreement.invitation import Invitation
from pprl.agreement.shared_secret import SealedSecret
from pprl.core.options import Role
from pprl.records.mapping.config import ColumnMapping
from pprl.schema.schema import Schema
from tests.stored.make import identity

STORED = Path(__file__).parents[1] / "stored" / "v1"


def stored_bytes(pattern):
    (path,) = STORED.glob(pattern)
    return path.read_bytes()


def stored_project():
    with closing(sqlite3.connect(f"{(STORED / 'unit' / 'unit.sqlite').as_uri()}?immutable=1", uri=True)) as database:
        database.row_factory = sqlite3.Row
        return database.execute("select * from projects").fetchone()


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        (Card, "a/a.card.json"),
        (Invitation, "a/projects/*/invitation.json"),
    ],
)
def test_json_files_keep_their_bytes(kind, pattern):
    text = stored_bytes(pattern)
    assert kind.from_json(text, "It").to_json() == text


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [(Schema, "schema.toml"), (ColumnMapping, "a/projects/*/mapping.toml"), (UnitSettings, "unit/unit.toml")],
)
def test_toml_files_keep_their_meaning_when_they_are_saved_again(kind, pattern, tmp_path):
    (path,) = STORED.glob(pattern)
    (tmp_path / "saved.toml").write_text(kind.load_toml(path).to_toml())
    assert kind.load_toml(tmp_path / "saved.toml") == kind.load_toml(path)


def test_the_shared_secret_and_the_amendments_keep_their_bytes():
    project = stored_project()
    assert SealedSecret.from_json(project["deal"], "It").to_json() == project["deal"]
    history = History.from_json(project["history_text"], "It")
    assert history.to_json().decode() == project["history_text"]
    assert sha256(project["manifest_text"].encode()).hex() == project["fingerprint"]


def test_a_stored_invitation_has_its_fingerprint_and_its_signatures_hold():
    invitation = Invitation.from_json(stored_bytes("a/projects/*/invitation.json"), "It")
    assert invitation.fingerprint.hex() == stored_project()["fingerprint"]
    assert invitation.manifest == invitation.amendments[-1].manifest


def test_a_new_card_has_exactly_the_keys_of_a_stored_one():
    card = json.loads(identity("a", Role.OWNER).card().to_json())
    stored = json.loads(stored_bytes("a/a.card.json"))
    del card["certificate_request"], stored["certificate_request"]  # its signature is random
    assert card == stored
