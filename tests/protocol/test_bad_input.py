"""Each fault gives one message that names its cause, and changes nothing."""

import pytest

from owner_agent.transport import open_transport
from pprl.agreement.identity import sha256
from pprl.agreement.transfer.constants import submission_digest
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import InputError
from tests.support.parties import SCHEMA, Project, run, snapshot

HEADER = "id,given_name,surname,date_of_birth,sex,street,postcode,city\n"
ROW = ",Secretname,Secretname,1980-03-25,F,1 High St,1234,Town\n"


@pytest.fixture(scope="module")
def joined(unit, tmp_path_factory):
    return Project(unit, tmp_path_factory.mktemp("joined"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("", "is empty"),
        (HEADER, "no rows"),
        (HEADER.replace("surname", "other") + "secretid" + ROW, "no column holds the field 'surname'"),
        (HEADER.replace("id,", "x,") + "secretid" + ROW, "no ID column"),
        (HEADER + ("secretid" + ROW) * 2, "same ID in rows 2, 3"),
        (HEADER + "secretid" + ROW + ROW, "is empty in row 3"),
        (HEADER + "secretid,x" + ROW, "row 2 has more cells"),
        (HEADER + 'secretid,"Secret"name' + ROW[11:], "line 2 has a stray quotation mark"),
    ],
)
def test_a_bad_file_is_refused_without_quoting_it_or_changing_anything(joined, tmp_path, content, cause):
    path = tmp_path / "in.csv"
    before = snapshot(joined.folder)
    if content is not None:
        path.write_text(content)
    link_arguments = ["link", path, "--out", tmp_path / "out.csv", "--schema", joined.folder / "schema.toml"]
    for result in (joined.run("a", "submit", path, status=2), run("pprl", *link_arguments, status=2)):
        assert cause in result.err
        assert result.err.count("Error") == 1
        assert "secret" not in result.err.lower()
    assert snapshot(joined.folder) == before
    assert not (tmp_path / "out.csv").exists()
    assert (joined.stored().deal, joined.stored().submissions) == (None, [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"filters": bytes(254)}, "wrong length"),
        ({"filters": bytes(127) + b"\x80" + bytes(128)}, "wrong length"),
        ({"filter_bits": 512}, "have 512 bits"),
        ({"handles": bytes(32)}, "distinct and in ascending order"),
        ({"handles": bytes(31)}, "wrong length"),
        ({"records": 3}, "another number"),
        ({"records": 1}, "another number"),
        ({"tag": b"x"}, "tag differs"),
        ({"digest": bytes(32)}, "digest"),
    ],
)
def test_a_bad_upload_is_refused_and_leaves_nothing_at_the_unit(unit, tmp_path, change, cause):
    project = Project(unit, tmp_path, schema=SCHEMA.model_copy(update={"filter_bits": 1000}))
    handles = change.get("handles", bytes(31) + b"\1")
    filters = change.get("filters", bytes(256))
    digest = submission_digest(sha256(handles), sha256(filters))
    sound = {"records": 2, "filter_bits": 1000, "digest": digest, "tag": project.keys()[1].tag}
    header = wire.SubmissionHeader(**{name: change.get(name, value) for name, value in sound.items()})
    with pytest.raises(InputError, match=cause):
        open_transport(project.member("a")).send(header, Content(handles, filters), lambda done: None)
    assert not project.stored().submissions
    assert not snapshot(unit.store.project_folder(project.stored().fingerprint))


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ('admit = "everyone"\nowners_lern = 1', "unknown setting"),
        ('admit = "cohort"', "go together"),
        ("[owners.z]", "'z', who has no owner's card"),
        ('[owners.a]\npayload = ["Surname"]', "identifies people"),
        ('[owners.a]\npayload = ["study_id"]', "two columns"),
        ("version = 99", "upgrade"),
        ("admit =", "not valid TOML"),
    ],
)
def test_a_bad_policy_creates_no_project(joined, tmp_path, policy, cause):
    (tmp_path / "policy.toml").write_text(policy)
    result = joined.unit.run("create", "refused", *joined.creation, "--policy", tmp_path / "policy.toml", status=2)
    assert cause in result.err
    assert "no project 'refused'" in joined.unit.run("status", "refused", status=2).err


def test_a_wrong_project_or_folder_is_refused_with_its_cause(joined, tmp_path):
    unit = joined.unit
    card = joined.creation[0]
    (tmp_path / "twin.json").write_text(card.read_text().replace('"name": "a"', '"name": "twin"'))
    assert "a key appears twice" in unit.run("create", "x", tmp_path / "twin.json", *joined.creation, status=2).err
    assert "already has a project" in unit.run("create", joined.name, *joined.creation, status=2).err
    assert "an address looks like" in unit.run("create", "x", *joined.creation, "--address", "nowhere", status=2).err
    assert "no project 'x'" in unit.run("publish", "x", status=2).err
    assert "already holds a unit" in unit.run("init", status=2).err
    assert "already serves" in unit.run("serve", "--listen", "127.0.0.1:0", status=2).err
    assert "already holds a party's keys" in joined.run("a", "init", "again", status=2).err
    assert "no project 'x' here" in joined.run("a", "status", "--project", "x", status=2).err
    assert "holds no keys" in run("pprl-owner", "status", "--folder", tmp_path, status=2).err
    assert "letters, digits" in run("pprl-owner", "init", "../up", "--folder", tmp_path, status=2).err


def test_an_output_never_replaces_an_input(people):
    assert "would replace" in run("pprl", "link", *people, "--out", people[0], status=2).err


def test_an_unforeseen_error_does_not_quote_the_data(people, tmp_path, monkeypatch):
    def fail(*_):
        raise ValueError("".join(["Secret", "name"]))

    monkeypatch.setattr("pprl.records.io.reading.read_table", fail)
    message = run("pprl", "link", *people, "--out", tmp_path / "out.csv", status=1).err
    assert "ValueError" in message
    assert "Secretname" not in message
