"""The owners sign new terms."""

import re


def test_an_amendment_adds_an_owner_and_changes_the_policy(project, people, tmp_path):
    study = project.complete(people)
    project.run("c", "init", "c")
    (tmp_path / "new.toml").write_text("".join(f'[owners.{owner}]\npayload = ["days_in_care"]\n' for owner in "abc"))
    project.operate("amend", "--add", tmp_path / "c" / "c.card.json", "--policy", tmp_path / "new.toml")
    shown = project.run("a", "amend").out
    assert "+   To researcher, c releases days_in_care" in shown
    assert re.search(r"digest is ([\w-]+)", shown)[1] in project.said["c"]
    digest = re.search(r"Amendment: (\S+)", shown)[1]
    assert "nothing was signed" in project.run("a", "amend", "0" * 64, status=2).err
    project.run("a", "amend", digest)
    assert "waits for b" in project.run("researcher", "status").out
    assert project.stored().manifest.owners == ["a", "b"]
    project.run("b", "amend", digest)
    assert "Waiting for c" in project.run("a", "fetch", status=3).err

    old = project.invitation("a").read_text()
    project.operate("invite", "--out", tmp_path / "invitations")
    signed = project.invitation("c").read_text()
    (tmp_path / "forged.json").write_text(
        signed.replace('\\"linked\\"', '\\"all\\"').replace('\\"all\\"', '\\"linked\\"', 1)
    )
    assert "did not sign" in project.run("c", "join", tmp_path / "forged.json", project.fingerprint, status=2).err
    (tmp_path / "old.json").write_text(old)
    assert "lacks amendments" in project.run("a", "join", tmp_path / "old.json", project.fingerprint, status=2).err
    project.run("c", "join", project.invitation("c"), project.fingerprint)
    project.owners.append("c")
    assert project.keys("c")[0] == project.keys("a")[0]
    project.run("c", "submit", people[2])
    assert "Waiting for a, b, c to run `pprl-owner release`" in (project.summary() and project.run("c", "status").out)
    project.release(people)
    later = project.study()
    assert later["c"].columns[2:] == later["a"].columns[2:] == ["days_in_care"]
    assert len(set(study["a"]["study_id"]) & set(later["c"]["study_id"])) > 280
