"""Each fault gives one message that names its cause, and changes nothing."""

import pytest

from tests.support.parties import Project, run, snapshot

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
    assert (
        "a public key appears twice" in unit.run("create", "x", tmp_path / "twin.json", *joined.creation, status=2).err
    )
    assert "already has a project" in unit.run("create", joined.name, *joined.creation, status=2).err
    assert "an address looks like" in unit.run("create", "x", *joined.creation, "--address", "nowhere", status=2).err
    assert "no project 'x'" in unit.run("publish", "x", status=2).err
    assert "already holds a unit" in unit.run("init", status=2).err
    assert "already serves" in unit.run("serve", "--listen", "127.0.0.1:0", status=2).err
    assert "already holds a party's private keys" in joined.run("a", "init", "again", status=2).err
    assert "no project 'x' here" in joined.run("a", "status", "--project", "x", status=2).err
    assert "holds no private keys" in run("pprl-owner", "status", "--folder", tmp_path, status=2).err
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
