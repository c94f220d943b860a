"""Every method as the only change, the commands around them, and learning from labels."""

import json
import re
import tomllib
from unittest.mock import patch

import polars as pl
import pytest

import pprl
from pprl.agreement.manifest import Policy
from pprl.core.options import Profile
from pprl.evaluation.labelled import LabelledCase
from pprl.linkage.methods.registry import Method, catalogue
from pprl.records.extract import Extract
from pprl.records.io.formats import from_frame
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.proposal import propose_schema
from pprl.schema.schema import Schema
from pprl.schemes.filters.trial.string_measures import MEASURES
from pprl.synthetic.generate import SynthConfig, generate, write_case
from pprl.trial.choices import Choices
from tests.support.parties import Project, read, run
from tests.support.remembering import remembering

EVERY = [
    (method.stage, method.name)
    for known in catalogue().values()
    for method in known.values()
    if "labels" not in method.traits
]
EVERY += [("plaintext", name) for name in MEASURES] + [("blocking", "sorted-neighbourhood:adaptive=0.75")]


def labelled(**recipe):
    frames, truth = generate(SynthConfig(rows=400, **recipe))
    tables = {name: from_frame(name, frame) for name, frame in frames.items()}
    schema = propose_schema([(table, ColumnMapping()) for table in tables.values()]).model_copy(
        update={"filter_bits": 512, "profile": Profile.STANDARD}
    )
    halved = tuple(field.model_copy(update={"bits": field.bits // 2}) for field in schema.fields)
    schema = schema.model_copy(update={"fields": halved})  # short filters whiten quickly
    return LabelledCase(
        {name: Extract.of(table, schema, ColumnMapping()) for name, table in tables.items()}, truth, False
    )


@pytest.fixture(autouse=True)
def same_filters_for_every_method():
    with remembering():
        yield


@pytest.fixture(scope="module")
def case():
    return labelled()


SCORE_NAMES = {
    "dice": "Dice",
    "jaccard": "Jaccard similarity",
    "cosine": "cosine",
    "hamming": "Hamming similarity",
    "whitened-cosine": "whitened cosine",
}


@pytest.mark.parametrize(("stage", "name"), EVERY)
def test_each_method_alone_is_the_one_that_runs_and_links_well(case, stage, name):
    called = set()
    call = Method.__call__

    def noting(method, *arguments):
        called.add((method.stage, method.name))
        return call(method, *arguments)

    with patch.object(Method, "__call__", noting):
        trial, measures = case.link(Choices.of({stage: name}), 1)
    summary = trial.linkage.summary
    assert measures["f1"] >= 0.88
    if stage in ("blocking", "sizing", "weighting", "pruning"):
        assert name.partition(":")[0] in summary.relations[0].blocking
    elif stage == "plaintext":
        assert f"{name} in the clear" in summary.score
    else:
        assert {called_name for called_stage, called_name in called if called_stage == stage} == {name}
    if stage == "similarity":
        assert summary.score == SCORE_NAMES[name]


@pytest.mark.parametrize(
    "use",
    [
        {"blocking": "canopy", "sizing": "purging+filtering+split-merge", "clustering": "centre"},
        {"blocking": "faiss-flat", "weighting": "arcs", "pruning": "cep"},
        {"blocking": "standard-keys", "pruning": "reciprocal-cnp"},
    ],
)
@pytest.mark.parametrize("recipe", [{"owners": 1, "duplicates": 0.4}, {"owners": 3}])
def test_methods_together_within_one_file_and_among_three(use, recipe):
    assert labelled(**recipe).link(Choices.of(use), 1)[1]["f1"] >= 0.75


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["blocking=canopi"], "choose from exhaustive"),
        (["block=canopy"], "no stage 'block'"),
        (["canopy"], "STAGE=NAME"),
        (["blocking=canopy:lose=1"], "takes loose, tight, largest"),
        (["blocking=canopy:loose=2"], "must be at most 1"),
        (["blocking=exhaustive", "pruning=wep"], "every pair would weigh the same"),
        (["weighting=learned"], "needs a meta-blocking model"),
        (["plaintext=jaro-winkler", "similarity=dice"], "takes no similarity"),
        (["blocking=standard-keys:fields=shoe"], "the schema lacks"),
        (["clustering=stable-marriage"], "cannot link duplicates"),
    ],
)
def test_an_impossible_choice_is_refused_with_the_reason(people, tmp_path, options, cause):
    assert (
        cause
        in run(
            "pprl", "link", people[0], "--out", tmp_path / "l.csv", *(f"--use={choice}" for choice in options), status=2
        ).err
    )


def test_the_list_of_methods_is_whole_and_names_sources():
    names = json.loads(run("pprl", "methods", "--json").out)
    assert [len(names[stage]) for stage in ("blocking", "weighting", "pruning", "similarity", "clustering")] == [
        11,
        15,
        7,
        5,
        8,
    ]
    assert "Source: Gale and Shapley (1962)" in run("pprl", "methods").out


def test_blocking_keys_through_the_protocol(unit, tmp_path, people):
    use = {"blocking": "phonetic-keys", "pruning": "wnp", "clustering": "optimal-assignment"}
    project = Project(unit, tmp_path, profile=Profile.STANDARD, matching={"use": use})
    assert "phonetic blocking keys. These LEAK MORE" in project.said["a"]
    project.submit(people)
    assert 880 < project.links()["link_id"].n_unique() < 930
    assert project.summary().relations[0].blocking == "phonetic-keys, js, wnp"
    (tmp_path / "new.toml").write_text("")
    proposal = project.operate("amend", "--policy", tmp_path / "new.toml").out
    assert "The records are encoded anew" in proposal
    for owner in project.owners:
        project.run(owner, "amend", re.search(r"Amendment: (\S+)", proposal)[1])
    assert project.stored().submissions == []  # and with them the blocking keys


def test_compare_and_tune_on_a_file_without_labels(people, tmp_path):
    pipelines = ["--pipeline", "blocking=canopy similarity=jaccard", "--pipeline", "blocking=standard-keys:fields=<b>"]
    said = run(
        "pprl", "compare", people[0], *pipelines, "--out", tmp_path / "t.csv", "--report", tmp_path / "r.html"
    ).out
    default, canopy, refused = pl.read_csv(tmp_path / "t.csv").to_dicts()
    assert default["f1"] > 0.9
    assert default["reduction_ratio"] == 0 < canopy["reduction_ratio"]
    assert default["pairs_quality"] == pytest.approx(default["pairs_completeness"] * 200 / 400**2)
    assert refused["note"] in said
    assert "fields=&lt;b&gt;" in (tmp_path / "r.html").read_text()
    fields = [{"name": "sex", "kind": "sex", "bits": 120}, {"name": "surname", "kind": "surname", "bits": 20}]
    fields.append({"name": "date_of_birth", "kind": "date_of_birth", "bits": 30})
    (tmp_path / "poor.toml").write_text(Schema(filter_bits=256, fields=fields).to_toml())
    assert "F1 rose" in run("pprl", "tune", people[0], "--schema", tmp_path / "poor.toml", "--out", tmp_path).out
    assert Schema.load_toml(tmp_path / "schema.toml").fields[0].bits < 120
    assert Schema.load_toml(tmp_path / "schema.toml").profile is None  # nobody named one
    assert Policy.load_toml(tmp_path / "policy.toml").owners == {}


def test_learning_from_fifty_suggested_pairs(tmp_path):
    files, labels = write_case(tmp_path, SynthConfig(rows=1500, noise=3)), []
    truth = read(tmp_path / "truth.csv")
    entity = dict(truth.select("id", "entity").rows())
    for total in (26, 52):
        run("pprl", "suggest", *files, "--budget", 26, "--out", tmp_path / "ask.csv", *labels)
        asked = read(tmp_path / "ask.csv")
        assert asked.n_unique(["id", "other_id"]) == total
        same = pl.col("id").replace(entity) == pl.col("other_id").replace(entity)
        asked.with_columns(match=pl.when(same).then(pl.lit("Yes")).otherwise(pl.lit("no"))).write_csv(
            tmp_path / "labels.csv"
        )
        labels = ["--labels", tmp_path / "labels.csv"]
    for purpose in ("classifier", "meta-blocking"):
        run("pprl", "learn", *files, *labels, "--purpose", purpose, "--out", model := tmp_path / "model.toml")
        linkage = pprl.link({path.stem: read(path) for path in files}, model=model, seed=2)
        assert pprl.evaluate(linkage.links, truth)["f1"] >= 0.9
        relation = linkage.summary["relations"][0]
        assert relation["basis"] == "labels" if purpose == "classifier" else "learned" in relation["blocking"]
        assert Policy(matching={"model": tomllib.loads(model.read_text())}).matching.model.purpose == purpose
