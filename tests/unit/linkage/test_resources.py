"""The limit on the memory of a run."""

import re

from pprl.linkage.resources import Resources
from tests.support.parties import Project, QuickUnit, run
from tests.support.profiles import LIKE_STANDARD, every_profile


@every_profile(but=LIKE_STANDARD)
def test_a_job_that_cannot_fit_is_refused_at_the_start(tmp_path, few_people, profile):
    refusal = run(
        "pprl", "link", *few_people, "--out", tmp_path / "links.csv", "--profile", profile, "--memory", 0.1, status=2
    ).err
    assert "needs about 0.5" in refusal
    with QuickUnit(tmp_path / "unit", resources=Resources(memory_gib=0.1)) as unit:
        project = Project(unit, tmp_path, profile=profile)
        project.submit(few_people)
        assert "The run failed" in project.run("a", "fetch", "--wait", status=2).err
        assert re.search(r"needs about 0\.\d\d GiB", unit.run("status").out)
