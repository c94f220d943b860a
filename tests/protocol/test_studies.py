"""One linkage serves several studies. A payload value names its column and its person, and so is a planted marker."""

import shutil

import polars as pl
import pytest
import tomli_w

from pprl.agreement.manifest import Manifest, Policy
from pprl.agreement.sealing.sealed import read_cells
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import DeniedError, InputError, NotFoundError
from pprl.core.progress import Progress
from researcher.study import fetch_study
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import FEW_FIELDS, Project, fixed_keys, read, snapshot

PEOPLE = {"a": range(40), "b": [*range(30), *range(40, 50)]}
COLUMNS = ["diagnosis", "pulse"]
FIRST = {"payload": {"a": ["diagnosis"], "b": ["diagnosis"]}}
HEART = {"admit": "cohort", "cohort": "a", "payload": {"a": ["pulse"]}}


class Branch(Project):
    researchers = frozenset({"researcher", "heart", "former"})

    def file(self, owner):
        return self.folder / f"{owner}.csv"

    def propose(self, *options, status=0, **studies):
        if studies:
            (self.folder / "amended.toml").write_text(tomli_w.dumps({"studies": studies}))
            options = (*options, "--policy", self.folder / "amended.toml")
        return self.operate("amend", *options, "--get", "fingerprint", status=status)

    def amend(self, *options, **studies):
        digest = self.propose(*options, **studies).out.strip()
        return "".join(self.run(owner, "amend", digest).out for owner in self.owners)

    def add_heart(self, **others):
        shutil.rmtree(self.folder / "heart", ignore_errors=True)
        self.run("heart", "init", "heart")
        shown = self.amend("--add", self.folder / "heart" / "heart.card.json", heart=HEART, **others)
        self.operate("invite", "--out", self.folder / "invitations")
        self.run("heart", "join", self.invitation("heart"), self.fingerprint)
        return shown

    def release_all(self):
        self.release([self.file(owner) for owner in self.owners])

    def fetch(self, study):
        member = self.member(study)
        return fetch_study(member.up_to_date(member.status()), [], Progress())

    def ids(self, study):
        """The study ID of each of a's people."""
        table = self.fetch(study).tables["a"]
        return dict(zip(table[:, 2].str.extract(r"(\d+)").cast(int), table["study_id"], strict=True))


@pytest.fixture(scope="module")
def original(tmp_path_factory, people):
    """A project whose one study was fetched, and which then took on a second."""
    folder = tmp_path_factory.mktemp("studies")
    table = read(people[0]).unique("street", maintain_order=True).drop_nulls()
    with idle_unit(folder / "unit") as unit, fixed_keys():
        project = Branch(unit, folder, schema=FEW_FIELDS)
        for owner, numbers in PEOPLE.items():
            marked = {name: pl.Series([f"{name}-{number}" for number in numbers]) for name in ["id", *COLUMNS]}
            table[list(numbers)].with_columns(**marked).write_csv(project.file(owner))
        project.submit([project.file(owner) for owner in PEOPLE])
        project.release_all()
        link(project)
        assert not project.stored().manifest.policy.studies
        project.first_ids = project.ids("researcher")
        project.shown = project.add_heart(researcher=FIRST)
        project.run("a", "release", project.file("a"), "--study", "heart")
        return project


@pytest.fixture
def branch(original, tmp_path):
    with copy_of(original, tmp_path) as project, fixed_keys():
        yield project


def test_an_added_study_needs_no_run_and_the_first_keeps_its_ids_and_releases(branch):
    assert len(branch.stored().runs) == 1
    assert branch.ids("researcher") == branch.first_ids
    assert set(branch.first_ids) == set(range(30))
    assert set(branch.ids("heart")) == set(PEOPLE["a"])
    assert "+   To heart, a releases pulse." in branch.shown
    assert "+   To heart, b releases nothing." in branch.shown
    assert "release to heart under the new terms" in branch.shown
    assert "What you have released stays good" in branch.shown
    assert "Check with heart directly" in branch.shown
    assert "heart gets the owners' secret" not in branch.shown


def test_no_study_gets_the_columns_ids_or_keys_of_another(branch):
    markers = {}
    for study, column in (("researcher", "diagnosis"), ("heart", "pulse")):
        branch.run(study, "fetch", "--out", branch.folder / study / "tables")
        markers[study] = [f"{column}-".encode(), *(study_id.encode() for study_id in branch.ids(study).values())]
    for study in markers:
        held = b"".join(snapshot(branch.folder / study).values())
        for whose, planted in markers.items():
            assert {marker in held for marker in planted} == {whose == study}
    assert list(branch.fetch("heart").tables) == ["a"]
    assert branch.fetch("heart").tables["a"]["link_probability"].count() == 0  # it would show whom b holds
    assert branch.fetch("researcher").tables["a"]["link_probability"].null_count() == 0

    heart = branch.member("heart")
    submission = branch.stored().submission("a")
    others = bytes.fromhex(submission.releases["researcher"].digest)
    with pytest.raises(NotFoundError):
        heart.call(lambda unit: list(unit.FetchKeys(wire.FetchKeysRequest(run=1, release=others))))
    with pytest.raises(NotFoundError):
        heart.call(lambda unit: list(unit.FetchSealed(wire.FetchSealedRequest(run=1, release=others))))
    sealed = branch.unit.store.released(submission, "researcher", "sealed")
    with pytest.raises(InputError):
        read_cells(sealed, heart.manifest.owner_cards[0], heart.identity, heart.fingerprint)


def test_a_file_serves_the_studies_that_it_has_columns_for(branch):
    before = branch.stored().submission("a").releases
    partial = branch.folder / "partial.csv"
    read(branch.file("a")).select("id", "pulse").write_csv(partial)
    assert "Nothing was released to researcher" in branch.run("a", "release", partial).out
    after = branch.stored().submission("a").releases
    assert (after["researcher"] == before["researcher"], after["heart"] == before["heart"]) == (True, False)

    assert "no column 'diagnosis'" in branch.run("a", "release", partial, "--study", "researcher", status=2).err
    assert "no study 'heart'" in branch.run("b", "release", branch.file("b"), "--study", "heart", status=2).err
    by_hand = branch.run("a", "release", branch.file("a"), "--by-hand", branch.folder / "a.sealed", status=2)
    assert "for one study" in by_hand.err


def test_an_opt_out_leaves_every_study_and_one_parcel_serves_them_all(branch):
    before = {study: branch.ids(study) for study in ("researcher", "heart")}
    (branch.folder / "list.txt").write_text("id-7\n")
    branch.run("a", "release", branch.file("a"), "--study", "heart", "--opt-out", branch.folder / "list.txt")
    link(branch)
    assert "Nobody is awaited" in branch.run("a", "status").out

    branch.run("a", "release", branch.file("a"), "--offline", branch.folder / "a.parcel")
    branch.unit.run("import", branch.folder / "a.parcel")
    for study, ids in before.items():
        left = ids.pop(7)
        assert branch.fetch(study).changes.select("change", "old_study_id").rows() == [("left", left)]
        assert branch.ids(study) == ids


def test_narrower_terms_show_who_left_and_a_rollback_keeps_them(branch):
    before = branch.ids("heart")
    branch.unit.run("backup", branch.folder / "backup")
    branch.amend(researcher=FIRST, heart={"payload": HEART["payload"]})
    branch.unit.run("restore", branch.folder / "backup", "--replace")
    assert not list(branch.unit.folder.rglob("*.keys"))
    branch.release_all()
    for _ in ("as the amendment left it", "after another run"):
        left = set(branch.fetch("heart").changes["old_study_id"])
        assert left >= {before[number] for number in range(30, 40)}
        assert branch.ids("heart") == {number: before[number] for number in range(30)}
        branch.operate("rerun")
        link(branch)


def test_a_new_researcher_takes_over_the_ids_and_the_old_one_gets_nothing(branch):
    before = branch.ids("heart")
    runs = len(branch.stored().runs)
    (branch.folder / "heart").rename(branch.folder / "former")
    branch.run("heart", "init", "heart")
    branch.amend("--replace", branch.folder / "heart" / "heart.card.json")
    branch.operate("invite", "--out", branch.folder / "invitations")
    branch.run("heart", "join", branch.invitation("heart"), branch.fingerprint)
    assert "Waiting for a to run" in branch.run("heart", "fetch", status=3).err
    branch.run("a", "release", branch.file("a"), "--study", "heart")
    assert branch.ids("heart") == before
    assert len(branch.stored().runs) == runs
    assert branch.ids("researcher")
    with pytest.raises(DeniedError, match="replaced this card"):
        branch.member("former").call(lambda unit: unit.GetStudy(wire.GetStudyRequest()))


def test_a_study_that_is_ended_and_added_again_is_another(branch):
    before = branch.ids("heart")
    assert "--end heart" in branch.propose(researcher=FIRST, status=2).err
    branch.amend("--end", "heart")
    assert "has ended the study heart" in branch.run("heart", "status", status=(1, 2)).err
    assert len(list(branch.unit.folder.rglob("*.keys"))) == len(PEOPLE)  # those of the first study
    branch.add_heart(researcher=FIRST)
    branch.run("a", "release", branch.file("a"))
    assert set(branch.ids("heart").values()).isdisjoint(before.values())


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"studies": {"researcher": FIRST, "heart": HEART}, "admit": "all"}, "belong under"),
        ({"studies": {"researcher": FIRST, "heart": HEART, "lung": HEART}}, "'lung' has no researcher's card"),
        ({"studies": {"researcher": FIRST}}, "'heart' has no"),
        ({"studies": {"researcher": FIRST, "heart": {}}}, "lists no owner"),
        ({"studies": {"researcher": FIRST, "heart": {"payload": {"z": []}}}}, "no owner's card"),
        ({}, "each needs"),
    ],
)
def test_terms_that_leave_a_doubt_are_refused(original, policy, cause):
    with pytest.raises(InputError, match=cause):
        Manifest.checked(dict(original.stored().manifest) | {"policy": Policy.checked(policy, "Policy")}, "Manifest")
