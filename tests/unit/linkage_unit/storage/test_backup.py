from tests.support.parties import Project, QuickUnit, run


def test_a_backup_rolls_a_serving_unit_back_and_moves_it_unless_damaged(tmp_path, few_people):
    with QuickUnit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path)
        study = project.complete(few_people)
        links = project.links()
        unit.run("backup", tmp_path / "backup")
        assert "not empty" in unit.run("backup", tmp_path / "backup", status=2).err
        later = Project(unit, tmp_path / "later")
        project.operate("rerun")
        assert not project.links().equals(links)
        project.operate("revoke", "b")
        assert "already holds a unit" in unit.run("restore", tmp_path / "backup", status=2).err
        unit.run("restore", tmp_path / "backup", "--replace")
        assert "revoked" in project.run("b", "status", status=2).err
        project.operate("revoke", "b", "--undo")
        assert project.links().equals(links)
        assert "Waiting for a, b" in later.run("a", "status").out
        assert "rerun" in unit.run("audit").out
        project.operate("rerun")
        assert [linkage.number for linkage in project.stored().runs] == [1, 3]

    moved = QuickUnit(tmp_path / "moved", tmp_path / "backup", restoring=["--keep-releases"])
    moved.address = unit.address
    project.unit = moved
    with moved:
        assert project.links().equals(links)
        project.operate("rerun")
        assert project.study()["a"].equals(study["a"])
        moved.run("audit", "--verify")

    next((tmp_path / "backup").rglob("*.entries")).write_bytes(b"damaged")
    refusal = run("pprl-unit", "restore", tmp_path / "backup", "--folder", tmp_path / "x", status=2)
    assert ".entries is damaged" in refusal.err
