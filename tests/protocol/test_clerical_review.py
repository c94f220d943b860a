"""The operator forces and forbids links, and later runs honour that."""

import re

import numpy as np
import polars as pl

from linkage_unit.runs.results import Results
from linkage_unit.runs.review import queue
from owner_agent import ledger
from pprl.core.options import Profile
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.parties import SCHEMA, Project, fixed_keys, read, save


def test_decisions_are_honoured_audited_and_reach_the_researcher_as_changes(unit, tmp_path):
    tables = generate(SynthConfig(rows=1500, noise=4))[0]
    files = save(tmp_path, tables)
    project = Project(unit, tmp_path, schema=SCHEMA.under(Profile.FIELDS), admit="all", publish="after-review")
    with fixed_keys():
        project.submit(files)
    automatic = project.summary().links
    project.operate("rerun", "--cut", 0.8)  # which leaves many pairs to review
    links = project.summary().links
    project.operate("publish")
    project.release(files)
    project.study()
    listed = project.operate("review").out
    one, other = re.search(
        r"^(a:\w{12}) (b:\w{12}) probability [01]\.\d\d, Dice .*surname \w+", listed, re.MULTILINE
    ).groups()
    rival = next(doubt for doubt in queue(unit.store, project.name)[1] if not doubt.other.startswith(other))

    def id_of(record):
        member = project.member("a")
        rows = ledger.load(member, ledger.latest_digest(member))
        return rows.filter(np.strings.startswith(ledger.handles_of(rows), bytes.fromhex(record[2:])))["id"].item()

    def rerun(*options):
        project.operate("rerun", *options)
        return project.summary().links

    def together():
        results, found = Results(unit.store.results(project.stored().runs[-1])), []
        for owner, handle in (one.split(":"), other.split(":")):
            rows = results.of(owner)
            found += rows["cluster"][np.strings.startswith(rows["handle"], bytes.fromhex(handle))].tolist()
        return found[0] == found[1]

    number = re.search(r"decision (\d+)", project.operate("force", one, other, "--reason", "by phone").out)[1]
    assert f"contradicts decision {number}" in project.operate("forbid", other, one, status=2).err
    assert "holds nobody twice" in project.operate("force", one, rival.other, status=2).err
    assert "names no one record" in project.operate("force", one, "b:00000000000", status=2).err
    assert rerun("--full") == rerun() == links + 1
    project.operate("publish")
    project.study()
    assert read(tmp_path / "researcher/study/study_id.changes.csv")["change"].to_list() == ["merged"]

    project.operate("undo", number)
    lowered = rerun("--cut", 0.3)
    assert lowered > links + 1
    assert together()
    forbidding = re.search(r"decision (\d+)", project.operate("forbid", one, other).out)[1]
    assert "Decisions were made after" in project.operate("publish", status=2).err
    for options in ([], ["--full"]):
        assert rerun(*options) >= lowered - 1
        assert not together()
    project.operate("undo", forbidding)
    assert rerun("--cut", 0) == automatic
    assert rerun("--cut", 0.8) == links
    project.operate("publish")
    project.study()
    assert read(tmp_path / "researcher/study/study_id.changes.csv")["change"].to_list() == ["merged", "split"]
    log = project.operate("audit").out
    assert f"force decision {number}: by phone" in log
    assert one[2:] not in log

    project.operate("forbid", one, other)
    with fixed_keys():
        project.submit(save(tmp_path, {"a": tables["a"].filter(pl.col("id") != id_of(one))}))
    assert "has lapsed" in project.operate("status").out
