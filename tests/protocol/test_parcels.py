"""An owner takes part by files that someone carries."""

import re

from tests.support.parties import read, run
from tests.support.profiles import LIKE_STANDARD, every_profile


@every_profile(but=LIKE_STANDARD)
def test_an_owner_without_a_network_path_takes_every_step_by_parcel(project, few_people, tmp_path):
    out, back, links = (tmp_path / name for name in ("out.parcel", "back.parcel", "links.csv"))

    def carry():
        project.unit.run("import", out)
        project.operate("export", "a", "--out", back)
        return project.run("a", "receive", back, "--out", links).out

    invitation = next((tmp_path / "a").rglob("invitation.json"))
    invitation.write_text(invitation.read_text().replace(project.unit.address, "127.0.0.1:0"))
    assert "only a proposal" in project.run("a", "submit", few_people[0], "--offline", out, status=3).err
    carry()
    (tmp_path / "early.parcel").write_bytes(out.read_bytes())
    assert "Packed all 100 records" in project.run("a", "submit", few_people[0], "--offline", out).out
    assert "Waiting for b" in carry()
    assert project.rows_at_unit()[0][1][:128] not in out.read_bytes()
    assert "older than" in project.unit.run("import", tmp_path / "early.parcel", status=2).err
    assert "is no delivery" in project.run("a", "receive", out, status=2).err
    assert "not sealed to b" in project.run("b", "receive", back, status=2).err
    project.run("b", "submit", few_people[1])
    project.summary()
    project.run("a", "release", few_people[0], "--offline", out)
    project.run("b", "release", few_people[1])
    assert "Wrote 100 link IDs" in carry()
    project.run("b", "fetch", "--out", tmp_path / "b.csv")
    assert read(links).join(read(tmp_path / "b.csv"), on="link_id").height == project.study()["a"].height > 46

    project.operate("epoch")
    project.run("a", "submit", few_people[0], "--offline", out)
    assert "is in epoch 1" in project.unit.run("import", out, status=3).err
    project.operate("export", "a", "--out", back)
    project.run("a", "receive", back)
    project.run("a", "submit", few_people[0], "--offline", out)
    assert "Waiting for b" in carry()

    (tmp_path / "new.toml").write_text('admit = "all"')
    digest = re.search(r"Amendment: (\S+)", project.operate("amend", "--policy", tmp_path / "new.toml").out)[1]
    carry()
    project.run("a", "amend", digest, "--offline", out)
    assert "waits for b" in carry()
    project.operate("revoke", "a")
    assert "revoked" in run("pprl-unit", "import", out, "--folder", project.unit.folder, status=2).err
