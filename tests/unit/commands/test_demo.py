import json
import re

import pytest

from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.parties import clusters, read, run


def test_the_demo_shows_one_made_up_person(tmp_path):
    result = run("pprl", "demo", "--out", tmp_path, "--summary", tmp_path / "s.json")
    assert re.search(
        r"(?s)got back L.*saw no filter.*tag (\w{8}).*tag \1.*from owner-b: S.*precision 0\.9\d+, recall 0\.9",
        result.out,
    )
    assert "every party's keys" in result.err
    links, summary = read(tmp_path / "links.csv"), json.loads((tmp_path / "s.json").read_text())
    assert links.columns == ["source", "id", "link_id"]
    assert summary["links"] == links.height - len(clusters(links))
    assert summary["profile"] == "blind"
    assert {"threshold", "estimated_precision", "pairs_compared", "seconds"} < summary.keys()


@pytest.mark.slow
def test_the_demo_ends_although_the_unit_doubts_its_run(tmp_path):
    ours, theirs = write_case(tmp_path, SynthConfig(rows=5000, overlap=0.0004))
    result = run("pprl", "demo", ours, theirs, "--out", tmp_path / "demo", "--summary", tmp_path / "s.json")
    assert json.loads((tmp_path / "s.json").read_text())["doubts"]
    assert "pprl-unit publish demo" in result.out
    assert read(tmp_path / "demo" / "links.csv").height == 10_000


def test_the_demo_erases_only_what_a_demo_made(tmp_path, people):
    (tmp_path / "unit").mkdir()
    assert "no demo made" in run("pprl", "demo", *people, "--out", tmp_path, status=2).err
    assert "No such file" in run("pprl", "demo", tmp_path / "absent.csv", "--out", tmp_path / "new", status=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["unit"]
