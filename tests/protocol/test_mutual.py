"""Whole projects under the mutual profile, in which the owners take turns on each other's rows."""

import re
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from linkage_unit.projects import turns as unit_turns
from pprl.agreement.transfer.routes import route_of
from pprl.core.errors import PprlError
from pprl.core.options import Profile
from pprl.schemes.match_keys.owner.cutting import cut_piece
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.owner import reference
from pprl.schemes.owner.keys import Keys
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.parties import Project, QuickUnit, clusters, read, run, save, snapshot


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("files"), SynthConfig(rows=30, owners=3))


@pytest.fixture
def project(unit, tmp_path):
    return Project(unit, tmp_path, profile=Profile.MUTUAL)


def trial_clusters(files, folder, *options):
    run("pprl", "link", *files, "--profile", "mutual", "--out", folder / "trial.csv", *options)
    return clusters(read(folder / "trial.csv"))


def tags_at_unit(project, owner):
    stored = project.submission(owner)
    return {tag.tobytes() for tag in stored.heads(np.arange(len(stored.persons))).ravel()}


def unit_files(project):
    return b"".join(snapshot(project.unit.store.project_folder(project.stored().fingerprint)).values())


def test_the_usual_order_of_commands_links_as_a_trial_does_and_an_update_as_a_first_load(project, files, tmp_path):
    project.run("a", "submit", files[0])
    assert "Took your turn on 30 row(s) of a" in project.run("b", "submit", files[1]).out
    assert "Waiting for a to take a turn" in project.run("researcher", "status").out
    project.run("a", "fetch", "--wait", "--out", tmp_path / "links.csv")
    assert clusters(project.links()) == trial_clusters(files[:2], tmp_path)
    project.release(files)
    assert project.study()["a"].height > 10

    before = tags_at_unit(project, "b")
    (changed,) = save(tmp_path, {"b": pl.concat([read(files[1])[3:], read(files[2])[:2]])})
    project.run("b", "submit", changed, "--confirm-removals")
    assert "Waiting for a to take a turn" in project.run("b", "fetch", status=3).err
    assert int(re.search(r"turn on (\d+) row", project.run("a", "status").out)[1]) < 15
    assert clusters(project.links()) == trial_clusters([files[0], changed], tmp_path)
    assert project.summary().changed_records

    gone = before - tags_at_unit(project, "b")
    of_b = b"".join(snapshot(project.submission("b").folder).values())
    assert gone
    assert not any(tag in of_b for tag in gone)

    updated = project.rows_at_unit("b")
    project.submission("b").path_of(project.submission("b").rounds.batches[0]).unlink()
    assert "Sent all" in project.run("b", "submit", changed).out
    project.summary()
    assert project.rows_at_unit("b") == updated


def test_one_owners_folder_and_the_units_cannot_confirm_a_person_whom_only_the_other_submitted(
    project, files, tmp_path
):
    person = {"given_name": "zelda", "surname": "quarrington", "sex": "f", "postcode": "41577", "city": "leeds"}
    row = pl.DataFrame({"id": "only", "date_of_birth": "1980-03-25", **person})
    project.submit([files[0], *save(tmp_path, {"b": pl.concat([read(files[1]), row], how="diagonal")})])
    project.summary()

    layout = MutualLayout.of(project.stored().manifest.encoding)
    clean = pl.DataFrame({"date_of_birth": "800325", "street": pl.Series([None], dtype=pl.String), **person})
    pieces = {piece: cut_piece(clean[piece.field], piece.rule)[0] for piece in layout.keyed.pieces}
    whole = [(number, key) for number, key in enumerate(layout.keys) if all(pieces[p] for term in key for p in term)]
    seeds = [reference.real_seed(number, key, pieces, project.keys("a")[0]) for number, key in whole]
    of_a, of_b = (Keys(member.identity.handle_key, member.fingerprint) for member in map(project.member, "ab"))
    disks = b"".join([unit_files(project), *snapshot(tmp_path / "a").values()])

    def found(*keys):
        return sum(reference.tag(seed, keys, epoch=0) in disks for seed in seeds)

    assert found(of_a, of_b) > 10
    assert found() == found(of_a) == found(of_a, of_a) == 0
    assert of_b.secret not in disks


def test_an_owner_is_added_and_one_leaves_with_no_new_submission(project, files, tmp_path):
    project.submit(files)
    project.summary()
    project.run("c", "init", "c")
    proposed = project.operate("amend", "--add", tmp_path / "c" / "c.card.json").out
    for owner in "ab":
        project.run(owner, "amend", re.search(r"Amendment: (\S+)", proposed)[1])
    project.operate("invite", "--out", tmp_path / "invitations")
    project.run("c", "join", project.invitation("c"), project.fingerprint)
    project.run("c", "submit", files[2])
    project.owners = ["a", "b", "c"]
    assert clusters(project.links()) == trial_clusters(files, tmp_path)

    project.run("b", "withdraw", "--yes")
    project.owners = ["a", "c"]
    assert clusters(project.links()) == trial_clusters([files[0], files[2]], tmp_path)


def test_an_owner_takes_its_turns_by_parcel(project, files, tmp_path):
    out, back = tmp_path / "out.parcel", tmp_path / "back.parcel"

    def bring_back():
        project.operate("export", "a", "--out", back)
        return project.run("a", "receive", back, "--out", tmp_path / "links.csv").out

    project.run("b", "submit", files[1])
    assert "run `pprl-owner turns`" in bring_back()
    for step in (["turns"], ["submit", files[0]]):
        project.run("a", *step, "--offline", out)
        project.unit.run("import", out)
    assert "Waiting for b to take a turn" in bring_back()
    assert "none was written" in project.run("a", "turns", "--offline", out).out
    project.run("b", "turns", "--wait")
    project.summary()
    assert "Wrote 30 link IDs" in bring_back()


@patch("linkage_unit.storage.models.CHUNK_BYTES", 10_000)
def test_turns_go_on_after_a_crash_and_a_restore(files, tmp_path):
    with QuickUnit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path, profile=Profile.MUTUAL, terms={"a": {"max_rows": 30}})
        project.run("a", "submit", files[0])
        accept = unit_turns.accept_turn

        def accept_two(store, fingerprint, owner, turn):
            if turn.batch >= 2:
                raise PprlError("The power failed.")
            accept(store, fingerprint, owner, turn)

        with patch.object(unit_turns, "accept_turn", accept_two):
            assert "The power failed" in project.run("b", "submit", files[1]).err
        unit.run("backup", tmp_path / "backup")
    with QuickUnit(tmp_path / "restored", backup=tmp_path / "backup") as restored:
        for invitation in tmp_path.glob("*/projects/*/invitation.json"):
            invitation.write_text(invitation.read_text().replace(unit.address, restored.address))
        project.unit = restored
        assert 0 < int(re.search(r"on (\d+) row.* makes 30 of the 30", project.run("b", "turns").out)[1]) < 20
        assert clusters(project.links()) == trial_clusters(files[:2], tmp_path)


def test_no_owner_encrypts_more_rows_than_the_terms_allow(unit, files, tmp_path):
    project = Project(unit, tmp_path, profile=Profile.MUTUAL, terms={"a": {"max_rows": 12}})
    assert "encrypt at most 12 of its rows" in project.said["b"]
    assert "at most 12 of yours" in project.run("a", "submit", files[0], status=2).err
    first, second = save(tmp_path, {"first": read(files[0])[:10], "second": read(files[0])[10:20]})
    project.run("a", "submit", first)
    project.run("b", "turns")
    project.run("a", "submit", second, "--confirm-removals")
    assert "more rows of a than the 12" in project.run("b", "turns", status=2).err
    assert project.stored().awaited_turns == {"b": 10}


def test_an_owner_takes_its_turn_on_its_page(project, files, pages):
    project.submit(files)
    tab = pages("owner", project.folder / "a").follow(project.name)
    assert "Took your turn on 30 row(s) of b" in tab.press("Take your turn on about 30 rows").text
    assert not project.stored().awaited_turns


def test_an_owner_refuses_rows_on_any_other_route(unit, files, tmp_path):
    project = Project(unit, tmp_path, owners="abc", profile=Profile.MUTUAL)
    project.run("a", "submit", *save(tmp_path, {"few": read(files[0])[:5]}))
    (turn,) = unit_turns.waiting_turns(unit.store, project.stored(), "b", 1)
    assert turn.route == route_of("a", "abc")
    refusals = {"bca": "your own rows", "ab": "do not go round", "acb": "do not go round", "cab": "did not sign"}
    with patch.object(unit_turns, "waiting_turns", lambda *_: [turn]):
        for route, refusal in refusals.items():
            turn.route[:] = route
            assert refusal in project.run("b", "turns", status=2).err
