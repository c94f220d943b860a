"""Labels as constraints on a trial run, under the blind profile as under whole filters."""

import numpy as np
import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.evaluation.labels import numbered, pairs_in
from pprl.evaluation.metrics import evaluate_links, read_truth
from pprl.evaluation.review.learning import better_threshold, clashes
from pprl.evaluation.review.picking import pick_pairs
from pprl.evaluation.review.rated import PAIR, is_linked, with_ratings
from pprl.evaluation.review.run import ReviewedRun, TrialJob
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.pairs import Pairs
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from pprl.schemes.owner.load import load_extracts
from pprl.synthetic.generate import SynthConfig, write_case


@pytest.fixture(scope="module")
def dirty(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("dirty"), SynthConfig(rows=600, noise=4))


def first_run(files, profile, *, duplicates=False):
    tables = [(read_table(path, ColumnMapping()), ColumnMapping()) for path in files]
    extracts = load_extracts(tables, None, profile, lambda _: None)
    job = TrialJob({path.stem: extract for path, extract in zip(files, extracts, strict=True)}, duplicates, seed=1)
    return ReviewedRun.without_labels(job, Progress())


@pytest.fixture(scope="module")
def blind(dirty):
    return first_run(dirty, Profile.BLIND)


def labels_on(run, *rows):
    """Each row is two records' numbers and the answer."""
    pairs = pl.DataFrame(rows, {"left": pl.Int32, "right": pl.Int32, "match": pl.Boolean}, orient="row")
    return run.first.named(pairs_in(pairs)).hstack(pairs).with_columns(picked=True)


def contradicted(labels, trial):
    return labels.filter(is_linked(trial) != pl.col("match")).height


@pytest.mark.parametrize("profile", [Profile.BLIND, Profile.STANDARD])
@pytest.mark.parametrize("duplicates", [False, True])
def test_true_labels_are_all_met_and_the_links_get_better(dirty, profile, duplicates):
    run = first_run(dirty[::-1], profile, duplicates=duplicates)
    truth = read_truth(read_table(dirty[0].with_name("truth.csv"), ColumnMapping()))
    entities = {(source, id_): entity for source, id_, entity in truth.select("source", "id", "entity").iter_rows()}
    seen = run.rated.select(PAIR).clear()
    for _ in range(5):
        seen = pl.concat([seen, pick_pairs(run.trial, run.rated, seen, 10).select(PAIR)])
    named = run.trial.named(pairs_in(seen))
    answers = pl.Series([entities[ends[:2]] == entities[ends[2:]] for ends in named.iter_rows()])
    labels = numbered(named.with_columns(match=answers, picked=True), run.trial)

    again = run.again(labels, None, Progress())

    assert seen.n_unique() == 50
    assert contradicted(labels, run.trial) > contradicted(labels, again.trial) == 0
    assert evaluate_links(again.trial.links(), truth)["f1"] > evaluate_links(run.trial.links(), truth)["f1"]
    assert again.changes.added - again.changes.removed == again.summary.links - run.summary.links
    assert again.changes.pairs.height >= contradicted(labels, run.trial)


def test_without_its_labels_a_run_is_as_at_first(blind):
    labels = labels_on(blind, (0, 600, True))
    forced = blind.again(labels, None, Progress())
    undone = forced.again(labels.clear(), None, Progress())
    assert forced.changes.added == undone.changes.removed == 1
    assert undone.trial.links().equals(blind.trial.links())


def test_a_linked_pair_is_rated_as_the_links_say(blind):
    links = blind.rated.filter(is_linked(blind.trial))
    of_records = blind.trial.linkage.clustering.probabilities[links["left"].to_numpy()]
    assert links.height == blind.summary.links
    assert links["probability"].to_numpy() == pytest.approx(of_records, abs=1e-6)


def test_labels_part_copies_that_their_owner_would_send_under_one_handle(dirty, tmp_path):
    for path in dirty:
        rows = pl.read_csv(path, infer_schema=False).head(100)
        person = pl.read_csv(dirty[0], infer_schema=False).drop_nulls().tail(1).select(rows.columns)
        copies = [person.with_columns(pl.lit(f"!{number}").alias(rows.columns[0])) for number in range(2)]
        pl.concat([*copies, rows]).write_csv(tmp_path / path.name)
    run = first_run([tmp_path / path.name for path in dirty], Profile.BLIND, duplicates=True)
    assert len(set(run.trial.linkage.clustering.clusters[[0, 1, 102, 103]])) == 1

    for rows in ([(0, 1, False)], [(0, 102, False), (1, 103, True)], [(5, 6, True)]):
        labels = labels_on(run, *rows)
        assert contradicted(labels, run.again(labels, None, Progress()).trial) == 0


def test_only_merges_that_could_defy_a_constraint_are_parted():
    constraints = LinkConstraints(
        Pairs(np.array([1, 4]), np.array([3, 5])), forbidden=Pairs(np.array([0]), np.array([2]))
    )
    to_part = constraints.defied_by(np.array([0, 0, 1, 1, 2, 2]))
    assert (to_part.left.tolist(), to_part.right.tolist()) == ([0, 2], [1, 3])


def test_labels_that_cannot_all_hold_are_named_and_refused(blind):
    labels = labels_on(blind, (0, 600, True), (0, 601, True), (1, 602, True), (602, 1, False), (0, 603, False))
    reasons = clashes(labels, blind.first).fill_null("").to_list()
    assert ["twice" in reason for reason in reasons] == [True, True, False, False, False]
    assert ["one person and two" in reason for reason in reasons] == [False, False, True, True, False]
    with pytest.raises(InputError, match="4 labels cannot all hold"):
        blind.again(labels, None, Progress())


@pytest.mark.parametrize(("wrong", "moves"), [(5, False), (6, True)])
def test_the_threshold_moves_only_on_clear_evidence_and_no_further(blind, wrong, moves):
    weakest = blind.rated.filter(is_linked(blind.trial)).sort("score").head(wrong)
    labels = labels_on(blind, *((left, right, False) for left, right in weakest.select(PAIR).iter_rows()))
    move = better_threshold(with_ratings(labels, blind.rated), blind.first)
    assert bool(move) is moves
    if move:
        assert move.cut == pytest.approx(weakest["score"].max(), abs=1e-4)
        assert blind.again(labels, None, Progress()).summary.threshold == move.cut
        assert blind.again(labels.with_columns(picked=False), None, Progress()).move is None
