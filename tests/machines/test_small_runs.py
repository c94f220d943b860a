"""Small jobs on a busy machine, and many small files."""

from threadpoolctl import threadpool_info, threadpool_limits

import pprl
from pprl.linkage import pipeline
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.parties import read, run


def test_the_matcher_keeps_to_one_blas_thread(few_people, monkeypatch):
    def fewest_threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    seen = []
    decide = pipeline.decide
    monkeypatch.setattr(pipeline, "decide", lambda *given: seen.append(fewest_threads()) or decide(*given))
    with threadpool_limits(2, "blas"):
        pprl.link({path.stem: read(path) for path in few_people}, profile="standard")
        assert (seen, fewest_threads()) == ([1], 2)


def test_small_files_that_are_enough_together_get_an_estimate(tmp_path):
    files = write_case(tmp_path, SynthConfig(rows=150, owners=4))
    for linked, is_too_little in ((files[:3], True), (files, False)):
        said = run("pprl", "link", *linked, "--profile", "standard", "--seed", 1, "--out", tmp_path / "links.csv")
        assert ("too little data" in said.out + said.err) == is_too_little
    assert pprl.evaluate(read(tmp_path / "links.csv"), read(tmp_path / "truth.csv"))["f1"] > 0.97
