"""The limit on the memory of a run."""

from pprl.linkage.resources import Resources
from tests.support.parties import SCHEMA, Project, Unit, run


def test_a_job_that_cannot_fit_is_refused_at_the_start(tmp_path, people):
    refusal = run("pprl", "link", *people, "--out", tmp_path / "links.csv", "--memory", 0.1, status=2).err
    assert "needs about 0.5 GiB" in refusal
    with Unit(tmp_path / "unit", resources=Resources(memory_gib=0.1)) as unit:
        project = Project(unit, tmp_path, schema=SCHEMA)
        project.submit(people)
        assert "The run failed" in project.run("a", "fetch", "--wait", status=2).err
        assert "needs about 0.5 GiB" in unit.run("status").out
