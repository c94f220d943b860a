"""Releases outlast updates, opt-outs act at once, and researchers get the last complete result meanwhile."""

import shutil
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import polars as pl
import pytest

from linkage_unit import Unit
from owner_agent import Owner
from pprl.agreement.governance.mandate import Mandate
from pprl.client.receiving import downloads
from pprl.core.errors import DeniedError, InputError, NotReadyError
from researcher import Researcher
from tests.support.idle_unit import confirm_all, copy_of, idle_unit, link, move_invitations
from tests.support.parties import FEW_FIELDS, Project, read
from tests.support.remembering import remembering


class Feed(Project):
    """Two owners hold the same people, and each row's `visit` and `ward` say whose it is."""

    def owner(self, name="a"):
        return Owner(self.folder / name)

    def fetch(self):
        return Researcher(self.folder / "researcher").fetch()

    def wards(self, owner="a"):
        return sorted(self.fetch().tables[owner]["ward"])

    def listing(self, *ids):
        (self.folder / "list.txt").write_text("\n".join(ids))
        return self.folder / "list.txt"

    def amend(self, *options):
        digest = self.operate("amend", *options, "--get", "fingerprint").out.strip()
        for owner in self.owners:
            self.run(owner, "amend", digest)


def visits(people, prefix="w"):
    return people.select("id", visit=pl.lit("1"), ward=prefix + pl.col("number"))


def wards(people, prefix="w"):
    return sorted(visits(people, prefix)["ward"])


@pytest.fixture(autouse=True)
def quick_cleaning():
    with remembering():
        yield


@pytest.fixture(scope="module")
def everyone(people):
    return read(people[0]).drop_nulls().head(103).with_columns(number=pl.int_range(pl.len()).cast(pl.String))


@pytest.fixture(scope="module")
def first(everyone):
    return everyone.head(100)


def start(unit, folder, people, owners="ab", **policy):
    project = Feed(unit, folder, owners, schema=FEW_FIELDS, payload=["ward"], **policy)
    for name in owners:
        project.owner(name).submit(people)
        project.owner(name).release(visits(people), row_key="visit" if name == "a" else None)
    link(project)
    return project


@pytest.fixture(scope="module")
def original(tmp_path_factory, first):
    folder = tmp_path_factory.mktemp("feed")
    with idle_unit(folder / "unit") as unit, remembering():
        project = start(unit, folder, first, ends=(datetime.now(UTC) + timedelta(30)).date())
        assert project.wards() == wards(first)
        yield project


@pytest.fixture
def feed(original, tmp_path):
    with copy_of(original, tmp_path) as project:
        yield project


def test_an_opt_out_acts_before_the_next_run_and_leaves_the_others_payload(feed, first):
    feed.run("a", "opt-out", feed.listing(*first["id"][:2]))
    assert feed.wards("a") == feed.wards("b") == wards(first[2:])
    link(feed)
    assert feed.fetch().is_newest
    assert feed.wards("a") == feed.wards("b") == wards(first[2:])


@pytest.mark.parametrize("loss", ["submissions", "*"])
def test_an_opt_out_without_a_ledger_stops_every_fetch_until_the_next_submission(feed, first, loss):
    for path in feed.member("a").folder.glob(loss):
        if path.name != "invitation.json":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert "none of its 1 ID" in feed.run("a", "opt-out", feed.listing("nobody"), status=2).err
    assert "has not been accepted" in feed.run("a", "status").out
    # The second ID has no handle as it is written here.
    assert feed.owner().opt_out(feed.listing(first["id"][0], first["id"][1].upper())).suspended == [feed.name]
    assert feed.owner().status()["yet_to_confirm"] == ["a"]
    with pytest.raises(NotReadyError, match="waits for a to confirm"):
        feed.fetch()
    feed.owner().submit(first)
    assert feed.wards("a") == feed.wards("b") == wards(first[2:])


def test_a_revoked_owners_opt_out_stops_every_fetch_until_it_is_applied(feed, first):
    feed.operate("revoke", "a")
    assert feed.owner().opt_out(feed.listing(first["id"][0])).suspended == [feed.name]
    with pytest.raises(NotReadyError, match="waits for a to confirm"):
        feed.fetch()
    feed.operate("revoke", "a", "--undo")
    assert feed.owner().opt_out().withdrawn == {feed.name: 1}
    assert feed.wards("a") == feed.wards("b") == wards(first[1:])


def test_an_owners_folder_from_a_backup_brings_back_nobody_who_opted_out_since(feed, first, tmp_path):
    older = Owner(shutil.copytree(feed.folder / "a", tmp_path / "older"))
    feed.owner().opt_out(feed.listing(first["id"][0]))
    for refusal in ("may be out of date", "has not been accepted"):
        with pytest.raises(InputError, match=refusal):
            older.submit(first)
    assert older.submit(first, opt_out=feed.listing(first["id"][0])).changes.added == 0


def test_status_and_pages_say_first_that_a_list_has_not_reached_a_unit(feed, first, pages):
    feed.owner().check(first, opt_out=feed.listing(first["id"][0]))
    assert feed.run("a", "status").out.startswith(f"Your opt-out list has not reached the unit of {feed.name}")
    tab = pages("owner", feed.folder / "a")
    assert "has not reached the unit" in tab.go(f"/projects/{feed.name}/opt-outs").text
    tab.press("Send it to every unit")
    assert feed.owner().status()["opt_outs_unreached"] == []
    assert feed.wards("b") == wards(first[1:])


def test_the_guard_finds_the_names_of_people_who_opted_out(feed, everyone, first):
    feed.owner().opt_out(feed.listing(everyone["id"][0], everyone["id"][100]))
    feed.owner().submit(everyone)
    for person in everyone[[0, 100]].rows(named=True):
        note = f"came with {person['given_name']} {person['surname']}"
        with pytest.raises(InputError, match="full name of another"):
            feed.owner().release(visits(first[5:6]).with_columns(ward=pl.lit(note)), changes=True)


def test_a_duplicate_who_opts_out_takes_the_shared_payload_along(tmp_path, first):
    twice = pl.concat([first, first[:1].with_columns(id=pl.lit("again"), number=pl.lit("again"))])
    with idle_unit(tmp_path / "unit") as unit:
        feed = start(unit, tmp_path, twice, terms={name: {"duplicates": True} for name in "ab"})
        assert "wagain" in feed.wards()
        feed.owner().opt_out(feed.listing("again"))
        link(feed)
        assert feed.wards() == wards(first[1:])
        assert "1 record(s) have lost their earlier rows" in feed.run("a", "status").out
        released = feed.owner().release(visits(first[1:2]), changes=True)
        assert "1 record(s) have lost their earlier rows" in released.messages[-1]


@pytest.mark.parametrize("options", [[], ["--keep-releases"]])
def test_a_restored_unit_serves_nothing_until_each_owner_has_confirmed(feed, first, tmp_path, options):
    feed.unit.run("backup", tmp_path / "backup")
    feed.owner().opt_out(feed.listing(first["id"][0]))
    with idle_unit(tmp_path / "restored", tmp_path / "backup", restoring=options) as feed.unit:
        move_invitations(tmp_path, feed.unit.address)
        feed.owner("b").release(visits(first))
        assert feed.owner().status()["yet_to_confirm"] == ["a"]
        with pytest.raises(NotReadyError, match="waits for a to confirm"):
            feed.fetch()
        feed.owner().opt_out()
        if not options:
            feed.owner().release(visits(first))
        assert feed.wards("b") == wards(first[1:])


def test_a_unit_in_a_new_folder_answers_nobody_until_its_operator_has_repeated_a_revocation(feed, tmp_path, pages):
    feed.unit.run("backup", tmp_path / "backup")
    feed.operate("revoke", "researcher")
    with idle_unit(tmp_path / "new", tmp_path / "backup", restoring=["--keep-releases"], resume=False) as feed.unit:
        move_invitations(tmp_path, feed.unit.address)
        assert "pprl-unit resume" in feed.operate("status").out
        for party in feed.parties:
            assert "has yet to resume" in feed.run(party, "status", status=3).err
        assert feed.stored().unconfirmed_owners == ["a", "b"]
        feed.operate("revoke", "researcher")
        pages("unit", feed.unit.folder).follow(feed.name).press("Resume the project")
        assert "did not wait" in feed.operate("resume").out
        confirm_all(feed)
        with pytest.raises(DeniedError, match="revoked"):
            feed.fetch()


def test_a_withheld_column_and_a_retraction_last_through_a_nightly_release(feed, first, tmp_path):
    first.with_columns(ward=pl.lit("secret")).write_csv(tmp_path / "night.csv")
    feed.owner("b").release(visits(first), withhold=["Ward"])
    assert "'ward' is withheld from researcher" in feed.run("b", "submit", tmp_path / "night.csv", "--release").out
    assert feed.fetch().tables["b"]["ward"].is_null().all()
    feed.owner("b").retract()
    assert "give --study researcher" in feed.run("b", "release", tmp_path / "night.csv", status=2).err
    feed.run("b", "release", tmp_path / "night.csv", "--study", "researcher", "--stop-withholding", "ward")
    feed.owner("b").release(visits(first))
    assert feed.wards("b") == wards(first)


def test_a_days_rows_are_unique_only_among_the_whole_release_and_a_shift_outlasts_the_secret(tmp_path, first):
    def stays(people, age="40"):
        return people.select("id", age=pl.lit(age), seen=pl.lit("2020-06-15"))

    terms = {"payload": {"a": ["age", "seen"]}, "date_shift": 3000}
    with idle_unit(tmp_path / "unit") as unit:
        feed = Feed(unit, tmp_path, schema=FEW_FIELDS, payload=[], studies={"researcher": terms})

        def dates_after_a_whole_release():
            for name in "ab":
                feed.owner(name).submit(first)
            link(feed)
            feed.owner().release(stays(first))
            return set(feed.fetch().tables["a"]["seen"])

        before = dates_after_a_whole_release()
        assert len(before) == 1
        assert "2020-06-15" not in before
        feed.owner().release(stays(first[:1]), changes=True)
        with pytest.raises(InputError, match="1 of 1 new rows are unique on age"):
            feed.owner().release(stays(first[:1], "99"), changes=True)
        with pytest.raises(InputError, match="day numbers"):
            feed.owner().release(stays(first[:1]).with_columns(seen=pl.lit("43997")), changes=True)
        feed.owner().release(pl.concat([stays(first), stays(first[:1], "99")]), override=["uniqueness"], reason="Rare")
        released = feed.owner().release(stays(first[1:2], "98"), changes=True)
        assert any("your override for the whole file accepts" in message for message in released.messages)

        feed.amend("--new-secret")
        feed.amend("--new-secret")
        assert dates_after_a_whole_release() == before


def test_a_restore_brings_back_no_retracted_release_and_erases_nothing_by_its_end_date(feed, tmp_path):
    feed.unit.run("backup", tmp_path / "backup")
    feed.owner().retract()
    with idle_unit(tmp_path / "restored", tmp_path / "backup", restoring=["--keep-releases"]) as feed.unit:
        move_invitations(tmp_path, feed.unit.address)
        assert feed.owner().status()["yet_to_release"] == ["a"]
        with patch.object(Mandate, "has_ended", True):
            feed.operate("status")
            assert not feed.stored().closed
            confirm_all(feed)
            feed.operate("status")
        assert feed.stored().closed


def test_a_failure_goes_with_its_epoch_and_a_rollback_takes_no_other_database(feed, tmp_path):
    feed.operate("rerun")
    with patch("linkage_unit.jobs.worker.execute_run", side_effect=InputError("It broke.")):
        link(feed)
    assert "It broke." in feed.operate("status").out
    Unit(feed.unit.folder).epoch(feed.name)
    assert "rerun" not in feed.operate("status").out
    with pytest.raises(InputError, match="another database"):
        Unit(feed.unit.folder).restore(tmp_path / "backup", replace=True, database="postgresql:///other")


def test_study_ids_outlast_the_removal_of_one_of_two_owners(feed, first):
    before = feed.fetch().tables["a"].select("study_id", "ward").sort("ward")
    feed.operate("revoke", "b")
    feed.owners = ["a"]
    feed.amend("--remove", "b")
    assert not list(feed.unit.folder.glob("projects/*/run.*/b.*"))
    feed.run("c", "init", "c")
    feed.amend("--add", feed.folder / "c" / "c.card.json")
    feed.operate("invite", "--out", feed.folder / "invitations")
    feed.run("c", "join", feed.invitation("c"), feed.fingerprint)
    for name in "ac":
        feed.owner(name).submit(first)
        feed.owner(name).release(visits(first))
    link(feed)
    assert feed.fetch().tables["a"].select("study_id", "ward").sort("ward").equals(before)


def test_erasing_waits_for_a_withdrawal_or_closure_and_a_revoked_owner_can_withdraw(feed):
    assert "Nothing was erased" in feed.run("a", "erase", "--yes", status=2).err
    feed.operate("revoke", "a")
    feed.run("a", "withdraw", "--yes")
    assert feed.stored().submission("a") is None
    feed.run("a", "erase", "--yes")
    feed.operate("close", "--erase")
    feed.run("b", "erase", "--yes")


def test_terms_that_approve_an_identifier_are_refused_at_once(feed):
    policy = feed.folder / "policy.toml"
    policy.write_text(policy.read_text().replace('"ward"', '"Last Name"'))
    creation = [*feed.creation, "--policy", policy, "--out", feed.folder / "invitations"]
    assert "'Last Name' identifies people" in feed.unit.run("create", "other", *creation, status=2).err
    assert "'Last Name' identifies people" in feed.operate("amend", "--policy", policy, status=2).err
    with patch("linkage_unit.projects.lifecycle.check_releasable"):
        fingerprint = feed.unit.run("create", "other", *creation, "--get", "fingerprint").out.strip()
    invitation = feed.folder / "invitations" / "other.a.invitation.json"
    assert "identifies people" in feed.run("a", "join", invitation, fingerprint, status=2).err


def test_the_last_complete_result_is_served_until_a_late_owner_releases(feed, everyone, first):
    for name in "ab":
        feed.owner(name).submit(everyone)
    feed.owner().release(visits(everyone[100:]), changes=True)
    link(feed)
    study = feed.fetch()
    assert (study.run, study.is_newest, study.awaited) == (1, False, ("b",))
    assert sorted(study.tables["a"]["ward"]) == wards(first)

    feed.owner("b").release(visits(everyone[100:]), changes=True)
    with patch.object(downloads, "_download_sealed", wraps=downloads._download_sealed) as download:
        assert feed.fetch().is_newest
        assert feed.wards("a") == feed.wards("b") == wards(everyone)
    first_parts = {bytes.fromhex(one.releases["researcher"].digest) for one in feed.stored().submissions}
    assert download.call_count == 2
    assert not first_parts & {call.args[1].release for call in download.call_args_list}


def test_changes_replace_rows_by_their_key_and_are_not_doubled(feed, first):
    second_visit = visits(first[:1], "x").with_columns(visit=pl.lit("2"))
    feed.owner().release(pl.concat([visits(first[:2], "y"), second_visit]), changes=True)
    assert feed.wards() == sorted([*wards(first[2:]), "x0", "y0", "y1"])
    for _ in range(2):
        feed.owner("b").release(second_visit, changes=True)
    assert feed.wards("b") == sorted([*wards(first), "x0"])
    with pytest.raises(InputError, match="not made with the row key"):
        feed.owner("b").release(second_visit, changes=True, row_key="visit")


def test_payload_follows_its_person_and_never_goes_to_whoever_takes_the_id(feed, everyone, first):
    stranger = everyone[100:101].with_columns(id=first["id"][:1])
    moved = first[1:2].with_columns(id=pl.lit("moved"))
    feed.owner().release(visits(first[:2], "x").with_columns(visit=pl.lit("2")), changes=True)
    feed.owner().submit(pl.concat([stranger, moved, first[2:]]))
    feed.owner().release(visits(moved, "y"), changes=True)
    feed.owner("b").submit(everyone[:101])
    feed.owner("b").release(visits(first[:1], "z"), changes=True)
    link(feed)
    tables = feed.fetch().tables
    assert sorted(tables["a"]["ward"]) == sorted([*wards(first[1:]), "x1", "y1"])
    assert tables["a"].filter(pl.col("ward").is_in(["w1", "x1", "y1"]))["study_id"].n_unique() == 1
    assert sorted(tables["b"]["ward"]) == wards(first[1:])

    # Whoever is included later gets the rows of every earlier part.
    feed.owner().submit(pl.concat([stranger, moved, first[2:], first[:1].with_columns(id=pl.lit("back"))]))
    feed.owner().release(visits(moved, "y"), changes=True)
    link(feed)
    assert feed.wards("b") == sorted([*wards(first), "z0"])


def test_a_release_that_would_empty_the_study_stops(feed, first):
    with pytest.raises(InputError, match="take rows from 90 of the 100 people"):
        feed.owner().release(visits(first[:10]))
    other_ids = pl.concat([first[:1], first[1:].with_columns(id="other" + pl.col("id"))])
    with pytest.raises(InputError, match="only 1 of the 100 IDs"):
        feed.owner().release(visits(other_ids), confirm_removals=True)
    feed.owner().release(visits(first[:10]), confirm_removals=True)
    assert feed.wards() == wards(first[:10])


def test_a_withdrawal_applies_to_the_last_result_at_once(tmp_path, first):
    with idle_unit(tmp_path / "unit") as unit:
        feed = start(unit, tmp_path, first, owners="abc")
        feed.owner("b").submit(first[10:])
        link(feed)
        feed.owner("c").withdraw()
        assert list(feed.fetch().tables) == ["a", "b"]
        assert feed.wards() == wards(first[10:])


def test_changes_keep_references_and_delete_a_row_that_leaves_the_filter(tmp_path, first):
    terms = {
        "payload": {"a": ["ward", "mother"]},
        "columns": {"a": {"mother": "person"}},
        "rows": {"a": {"ward": {"prefixes": ["w"]}}},
    }
    with idle_unit(tmp_path / "unit") as unit:
        feed = Feed(unit, tmp_path, schema=FEW_FIELDS, payload=[], studies={"researcher": terms})
        for name in "ab":
            feed.owner(name).submit(first)
        link(feed)
        feed.owner().release(visits(first).with_columns(mother=pl.lit(first["id"][9])), row_key="visit")
        changes = pl.concat([visits(first[:1], "x"), visits(first[1:2], "ww")])
        feed.owner().release(changes.with_columns(mother=pl.lit(first["id"][8])), changes=True, by_hand=tmp_path / "s")
        table = Researcher(tmp_path / "researcher").fetch(sealed=[tmp_path / "s"]).tables["a"]
    ids, mothers = (dict(table.select("ward", column).rows()) for column in ("study_id", "mother"))
    assert sorted(ids) == sorted([*wards(first[2:]), "ww1"])
    assert (mothers["ww1"], mothers["w2"]) == (ids["w8"], ids["w9"])


def test_an_opt_out_by_parcel_confirms_a_restored_unit_too(feed, first, tmp_path):
    def carry_news():
        feed.operate("export", "a", "--out", tmp_path / "news")
        feed.owner().receive(tmp_path / "news")

    carry_news()
    (feed.member("a").folder / "delivery.binpb").write_bytes(b"\xff")
    assert "is damaged" in feed.run("a", "amend", "--offline", tmp_path / "parcel", status=2).err
    carry_news()
    feed.unit.run("backup", tmp_path / "backup")
    with idle_unit(tmp_path / "restored", tmp_path / "backup", restoring=["--keep-releases"]) as feed.unit:
        move_invitations(tmp_path, feed.unit.address)
        said = feed.run("a", "opt-out", feed.listing(first["id"][0]), "--offline", tmp_path / "parcel")
        assert "has not reached the unit" in said.err
        feed.unit.run("import", tmp_path / "parcel")
        assert feed.owner("b").status()["yet_to_confirm"] == []
        assert feed.wards("b") == wards(first[1:])
        carry_news()
        assert feed.owner().status()["opt_outs_unreached"] == []


def test_an_opt_out_reaches_one_project_although_the_unit_of_another_is_away(feed, first, tmp_path):
    with idle_unit(tmp_path / "away") as away:
        fingerprint = away.run("create", "away", *feed.creation, "--address", away.address, "--get", "fingerprint")
        feed.run("a", "join", feed.creation[-1] / "away.a.invitation.json", fingerprint.out.strip())
        Owner(feed.folder / "a", "away").submit(first)
        feed.run("a", "fetch", "--project", feed.name, "--out", tmp_path / "links.csv")
        with patch.object(Owner, "links"):
            refusal = feed.run("a", "fetch", "--project", "away", "--out", tmp_path / "links.csv", status=2).err
        assert f"was written for {feed.name}" in refusal
    assert "NOT reached every unit" in feed.run("a", "opt-out", feed.listing(first["id"][0]), status=3).err
    assert feed.wards("b") == wards(first[1:])
    assert Owner(feed.folder / "a", feed.name).status()["opt_outs_unreached"] == ["away"]


def test_the_page_stops_a_days_file_until_it_is_ticked_as_changes(feed, first, pages, tmp_path):
    visits(first[:1], "x").write_csv(tmp_path / "day.csv")
    tab = pages("owner", feed.folder / "a").go(f"/projects/{feed.name}/release")
    tab.press("Check the payload", file=tmp_path / "day.csv")
    assert "take rows from 99" in tab.press("Seal and release").error
    tab.press("Seal and release", changes="yes")
    assert feed.wards() == sorted([*wards(first[1:]), "x0"])
