"""Link under the blind profile, in full or as an update."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pprl.core.arrays import Flags, Floats, one_blas_thread
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.linkage.accounting import with_clusters
from pprl.linkage.classification.thresholds import PairClassifier
from pprl.linkage.clustering.constraints import NO_CONSTRAINTS, LinkConstraints
from pprl.linkage.clustering.result import Clustering, cluster_records
from pprl.linkage.clustering.review import Agreement
from pprl.linkage.index import RecordIndex, check_linkable
from pprl.linkage.numbering import InSources
from pprl.linkage.pair_table import PairTable, ScoreTable
from pprl.linkage.pairs import Pairs
from pprl.linkage.pipeline import link
from pprl.linkage.resources import LOCAL, Resources
from pprl.linkage.settings import Settings
from pprl.linkage.updates.checkpoint import Checkpoint, EarlierRun, Update
from pprl.linkage.updates.drift import had_enough_data, is_small_enough_to_relearn, unless_drifted
from pprl.linkage.updates.patching import Patch, changed_records, reclustered
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.model.calibration import KnownNonMatches
from pprl.schemes.match_keys.model.graded import GradedPairs
from pprl.schemes.match_keys.model.learning import learn_across_files
from pprl.schemes.match_keys.model.levels import level_scales, read_levels
from pprl.schemes.match_keys.model.missed import Missed
from pprl.schemes.match_keys.model.mixture import Mixture, Structure
from pprl.schemes.match_keys.model.rarity import Rarity
from pprl.schemes.match_keys.model.relatives import unlike_share
from pprl.schemes.match_keys.model.stages import HandleScores, MixtureScorer, TableStages, in_pool, index_of, score_of
from pprl.schemes.match_keys.vectors import ComparisonTable, NonMatches

_DIGITS = 4


@dataclass(frozen=True)
class BlindSource:
    name: str
    persons: int
    """The number of the owner's handles, dummy records included."""
    duplicates: bool
    non_matches: NonMatches


@dataclass(frozen=True)
class BlindJob:
    sources: Sequence[BlindSource]
    layout: BlindLayout
    settings: Settings
    progress: Progress
    compare: Callable[[Flags | None], ComparisonTable]
    """A function that compares all candidate pairs or, given a flag for each person, those with a flagged one."""
    resources: Resources = LOCAL
    constraints: LinkConstraints[InSources] = NO_CONSTRAINTS

    @cached_property
    def structure(self) -> Structure:
        return Structure.of(self.layout)

    @property
    def sizes(self) -> list[int]:
        return [source.persons for source in self.sources]

    def index(self, sizes: Sequence[int]) -> RecordIndex:
        return index_of([source.name for source in self.sources], [source.duplicates for source in self.sources], sizes)

    def graded(self, changed: Flags | None) -> GradedPairs:
        table = self.compare(changed)
        with self.progress.stage("rescore"):
            return GradedPairs.of(table, self.layout, self.structure.scales)


def link_or_update_blind(job: BlindJob, earlier: EarlierRun | None, *, full: bool) -> Checkpoint:
    """Link the job, as an update where the earlier run allows it. With `full`, every entry is joined regardless."""
    check_linkable(job.sizes)
    if earlier and "tags" not in earlier.checkpoint.cache:  # such a stored run has other classes too
        earlier = None
    earlier, drift = unless_drifted(earlier, job.sizes)
    if earlier and not full:
        engine = _update_from_cached_pairs
        if had_enough_data(earlier.checkpoint.linkage) and not is_small_enough_to_relearn(job.sizes):
            engine = _update_under_frozen_model
        update = engine(job, earlier).of_changes(earlier.changes)
    else:
        graded = job.graded(None)
        update = _link_graded(job, graded, len(graded))
        drift[:] = 0
    return Checkpoint(update.linkage, drift, job.constraints.records(), update.cache)


def agreement_of_vectors(layout: BlindLayout, checkpoint: Checkpoint, pairs: Pairs[InSources]) -> Agreement:
    """How well each field of these pairs agrees, for clerical review. The pairs must be candidates of that run."""
    graded = GradedPairs.from_arrays(checkpoint.cache)
    is_listed = np.zeros(len(checkpoint.linkage.clustering.clusters), np.bool_)
    is_listed[pairs.records()] = True
    graded = graded[is_listed[graded.pairs.left]]
    graded = graded[PairTable.of(in_pool(graded)).rows_of(Pairs(pairs.left, pairs.right))]
    fields = {
        scale.field.name: [scale.words[level] for level in levels]
        for scale, levels in zip(level_scales(layout), graded.levels.T, strict=True)
    }
    return Agreement(graded.dice, fields)


def _link_graded(job: BlindJob, graded: GradedPairs, compared: int) -> Update:
    known = KnownNonMatches([source.non_matches for source in job.sources], job.sizes)
    known_levels = read_levels(job.structure.scales, known.vectors())

    structure = job.structure
    with job.progress.stage("rescore"), one_blas_thread():
        mixture, unforeseen = learn_across_files(structure, graded.levels, known_levels, known.in_all)
        log_odds = mixture.log_odds(graded.levels)
        rarity = Rarity.learn(structure, graded, log_odds)
        scores = score_of(rarity.weighed(structure, graded, log_odds))

    index = job.index(job.sizes)

    def scorer(table: PairTable) -> MixtureScorer:
        return MixtureScorer(mixture, HandleScores(index, ScoreTable(table, scores)), rarity.to_arrays())

    stages = TableStages(index, graded, scorer, known.calibrate).stages()
    linkage = link(stages, job.settings, job.progress, job.constraints, keep_candidates=job.resources.candidates)

    clusters = linkage.clustering.clusters
    links = graded[clusters[graded.pairs.left] == clusters[graded.pairs.right]]
    figures = {
        "profile": Profile.BLIND,
        "pairs_compared": compared,
        "unlike_share": round(unlike_share(structure, links.levels, unforeseen), _DIGITS),
        **Missed.of(graded, log_odds, clusters, index.owners, known.keyless_share(structure.scales)).in_summary(),
    }
    summary = with_clusters(linkage.summary.model_copy(update=figures), linkage.clustering, job.settings)
    return Update(replace(linkage, summary=summary), graded.to_arrays())


def _update_from_cached_pairs(job: BlindJob, earlier: EarlierRun) -> Update:
    """Update by joining only the changed persons, and doing all else afresh.

    It gives exactly the links of a full run.
    """
    new = job.graded(changed_records(earlier.unchanged, sum(job.sizes)))
    kept = GradedPairs.from_arrays(earlier.checkpoint.cache).reindex(earlier.unchanged)
    return _link_graded(job, kept.followed_by(new).in_order(), len(new))


def _update_under_frozen_model(job: BlindJob, earlier: EarlierRun) -> Update:
    """Update under the earlier run's model and thresholds, and keep the clusters that no changed person can reach."""
    before = earlier.checkpoint.linkage
    mixture = Mixture(job.structure, before.model["chances"], before.model["weights"])
    rarity = Rarity.from_arrays(before.model)
    changed = changed_records(earlier.unchanged, sum(job.sizes))
    new = job.graded(changed)

    def scores(pairs: GradedPairs) -> Floats:
        return score_of(rarity.weighed(job.structure, pairs, mixture.log_odds(pairs.levels)))

    def cluster(patch: Patch, edges: Pairs[InSources]) -> Clustering:
        inside = graded.reindex(patch.from_whole())
        table = PairTable.of(in_pool(inside))
        sizes = np.diff(np.searchsorted(patch.records, np.cumsum([0, *job.sizes])))
        index = job.index(sizes.tolist())
        return cluster_records(
            index,
            edges.reindex(patch.from_whole()).reindex(index.from_sources()),
            HandleScores(index, ScoreTable(table, scores(inside))),
            ScoreTable(table, inside.dice),
            PairClassifier.of(index, before.rules),
            job.constraints.reindex(patch.from_whole()),
            job.settings.methods.for_stage("clustering"),
        )

    with job.progress.stage("cluster"):
        graded = GradedPairs.from_arrays(earlier.checkpoint.cache).reindex(earlier.unchanged).followed_by(new)
        classifier = PairClassifier.of(job.index(job.sizes), before.rules)
        new_edges = new.pairs[classifier.may_be_match(in_pool(new), scores(new))]
        clustering = reclustered(earlier, changed, new_edges, job.constraints, cluster)
        owners = tuple(
            owner.model_copy(update={"records": size})
            for owner, size in zip(before.summary.owners, job.sizes, strict=True)
        )
        summary = before.summary.model_copy(update={"owners": owners, "pairs_compared": len(new), "kept_cut": True})
        summary = with_clusters(summary, clustering, job.settings)
    return Update(replace(before, clustering=clustering, summary=summary), graded.to_arrays())
