"""The privacy audit, on filters of each profile."""

import json

import pytest

from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.parties import read, run


@pytest.mark.slow
def test_the_attacks_break_plain_filters_and_not_hardened_ones(tmp_path):
    (file,) = write_case(tmp_path, SynthConfig(rows=450, owners=1))
    found = {}
    for profile in ("standard", "fields", "hardened"):
        options = "--profile", profile, "--seed", 1, "--sample", 400, "--report", tmp_path / "r.html"
        assert "sample of 400 of 450" in run("pprl", "audit", file, *options, "--summary", tmp_path / "s.json").out
        found[profile] = json.loads((tmp_path / "s.json").read_text())
        assert found[profile]["with_secret"] > 0.99
    assert min(found["standard"]["reidentified"][name] for name in ("graph_alignment", "graph_soft")) > 0.8
    assert found["standard"]["reidentified"]["pattern_mining"] > 0.1
    assert found["fields"]["reidentified"]["frequency_fields"] > 0.3
    assert max(found["hardened"]["reidentified"].values()) < 0.05
    page = (tmp_path / "r.html").read_text()
    assert "no proof of safety" in page
    assert not any(name in page for name in read(file)["surname"].drop_nulls() if len(name) > 4)
    run(
        "pprl",
        "audit",
        file,
        "--profile",
        "standard",
        "--sample",
        100,
        "--seed",
        1,
        "--overlap",
        0.5,
        "--errors",
        0.1,
        "--summary",
        tmp_path / "s.json",
    )
    assert 0.4 < json.loads((tmp_path / "s.json").read_text())["with_secret"] <= 0.5
