"""The whole matcher: filters in, clusters out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pprl.arrays import Flags, Floats, Integers
from pprl.encoding.schema import Kind, Schema
from pprl.matching.accounting import summarise
from pprl.matching.calibration import Calibration, Decoys
from pprl.matching.clustering import Clusters, cluster
from pprl.matching.decision import POSSIBLE, Decision, Evidence
from pprl.matching.engine import search_here
from pprl.matching.fellegi_sunter import FellegiSunter
from pprl.matching.means import LOCAL, Means, check_memory, engine_for
from pprl.matching.pairs import Dice, Pairs, Scorer
from pprl.matching.pool import Holding, Pool, Source
from pprl.matching.relations import ALWAYS_EXHAUSTIVE, Relation, Search, ranked
from pprl.matching.settings import Settings
from pprl.matching.summary import Summary
from pprl.matching.whitening import WhitenedCosine
from pprl.options import Profile
from pprl.progress import Progress

_PROBABLY_ONE_PERSON = 0.8


@dataclass(frozen=True)
class Assignment:
    """One owner's records, in the order in which they were given. Values are NaN for a record that stands alone."""

    clusters: Integers
    probabilities: Floats
    dice: Floats


@dataclass(frozen=True)
class Linkage:
    assignments: list[Assignment]
    summary: Summary
    candidates: Pairs
    """Records are numbered through the sources as given. Empty unless asked for."""
    possible: Pairs
    """The possible matches, numbered in the same way."""
    possible_probabilities: Floats


def link(
    sources: Sequence[Source], schema: Schema, settings: Settings, progress: Progress, means: Means = LOCAL
) -> Linkage:
    check_memory(sources, means)
    with progress.stage("prepare"):
        pool = Pool.of(sources)
    with engine_for(means) as engine:
        twos = [sorted(two, key=lambda holding: holding.size) for two in combinations(pool.holdings, 2)]
        twos += [[holding, holding] for holding in pool.holdings if holding.source.duplicates]
        relations = [Relation(pool, left, right, engine) for left, right in twos]
        searcher = _Searcher(pool, relations, schema, settings, progress)
        evidence = [searcher.evidence(relation, keep_all=means.candidates) for relation in relations]
    with progress.stage("cluster"):
        decision = Decision(pool, evidence, settings)
        clusters = _cluster(pool, evidence, decision, searcher.scorer)
        possible, chances = _possible(evidence, clusters, pool)
        dice = np.where(np.isnan(clusters.probabilities), np.nan, Dice(pool.filters)(clusters.merges))
        columns = (pool.by_source(values) for values in (clusters.labels, clusters.probabilities, dice))
        assignments = [Assignment(*own) for own in zip(*columns, strict=True)]
        numbers = np.empty(len(pool.owners), np.int32)
        numbers[np.concatenate(pool.by_source(np.arange(len(numbers), dtype=np.int32)))] = np.arange(len(numbers))
    compared = searcher.sampling_cost + sum(part.search.compared for part in evidence)
    summary = summarise(
        pool, evidence, decision, clusters, searcher.scorer, searcher.duplicates(), len(possible), compared, progress
    )
    found = Pairs.joined([part.search.pairs for part in evidence])[: None if means.candidates else 0]
    found, possible = (Pairs(numbers[pairs.left], numbers[pairs.right]) for pairs in (found, possible))
    return Linkage(assignments, summary, found, possible, chances)


class _Searcher:
    """Looks at every relation once, learns a scorer from that, and then finishes each relation in turn."""

    def __init__(
        self, pool: Pool, relations: list[Relation], schema: Schema, settings: Settings, progress: Progress
    ) -> None:
        self._pool, self._length, self._settings, self._progress = pool, schema.length, settings, progress
        self._first: dict[int, Search] = {}
        for relation in relations:
            whole = relation.all_pairs <= ALWAYS_EXHAUSTIVE or settings.completeness == 1
            with progress.stage("search" if whole else "sample") as advance:
                self._first[id(relation)] = relation.search_all(advance=advance) if whole else relation.search_sample()
        with progress.stage("sample"):
            self._within = {
                holding.number: Relation(pool, holding, holding, relations[0].engine).search_sample()
                for holding in pool.holdings
                if not holding.source.duplicates
            }
        self.sampling_cost = sum(search.compared for search in self._within.values())
        with progress.stage("rescore"):
            self.scorer = self._learn_scorer(schema)

    def _learn_scorer(self, schema: Schema) -> Scorer:
        dice = Dice(self._pool.filters)
        if self._settings.threshold:
            return dice
        pairs = Pairs.joined([search.pairs for search in self._first.values()])
        alike = pairs[dice(pairs) >= _PROBABLY_ONE_PERSON]
        repeats = np.maximum(alike.left, alike.right)
        # A few levels of agreement cannot rank long texts, so those are compared as under the standard profile.
        if schema.profile is Profile.FIELDS and sum(field.kind is not Kind.TEXT for field in schema.fields) > 2:
            compared = sum(search.compared for search in self._first.values())
            return FellegiSunter(self._pool.filters, schema, repeats, pairs, compared)
        return WhitenedCosine(self._pool.filters, self._length, repeats)

    def evidence(self, relation: Relation, *, keep_all: bool) -> Evidence:
        search = self._first.pop(id(relation))
        if search.queries < relation.left.size:
            self.sampling_cost += search.compared
            calibration = self._calibrate(relation, search)[2]
            with self._progress.stage("search") as advance:
                search = relation.search_rest(search, calibration, self.scorer, self._length, self._settings, advance)
        pairs, scores, calibration = self._calibrate(relation, search)
        return Evidence.of(relation, search, pairs, scores, calibration, self._settings, keep_all=keep_all)

    def duplicates(self) -> dict[int, int]:
        """For each owner who declared none, about how many records repeat another."""
        estimates = {}
        for holding in self._pool.holdings:
            if search := self._within.get(holding.number):
                sure = search.pairs[self.scorer(search.pairs) >= self.scorer.sure]
                repeats: float = len(np.unique(sure.right))
                if search.queries < holding.size:  # a sample finds a pair from either of its records
                    repeats = len(np.unique(sure.left)) / 2 * holding.size / search.queries
                estimates[holding.number] = round(repeats) + holding.copies.shape[1]
        return estimates

    def _calibrate(self, relation: Relation, search: Search) -> tuple[Pairs, Floats, Calibration]:
        with self._progress.stage("rescore"):
            pairs, scores = ranked(search.pairs, self.scorer)
        with self._progress.stage("threshold"):
            decoys = None
            if relation.one_to_one:
                decoys = self._decoys(relation.left, search) + self._decoys(relation.right, search)
            return pairs, scores, relation.calibrate(pairs, scores, search.queries, decoys, self.scorer)

    def _decoys(self, holding: Holding, search: Search) -> Decoys:
        return Relation(self._pool, holding, holding, search_here).decoys(
            self._within[holding.number], self.scorer, search
        )


def _exclusive(pool: Pool) -> Integers:
    bits = [0 if holding.source.duplicates else 1 << place for place, holding in enumerate(pool.holdings)]
    return np.array(bits, np.uint64)[pool.owners]


def _cluster(pool: Pool, evidence: list[Evidence], decision: Decision, scorer: Scorer) -> Clusters:
    copies = [Pairs(*holding.copies) for holding in pool.holdings if holding.source.duplicates]
    seeds = Pairs.joined([part.pairs for part in evidence] + copies)
    return cluster(seeds, _exclusive(pool), scorer, decision.judge)


def _possible(evidence: list[Evidence], clusters: Clusters, pool: Pool) -> tuple[Pairs, Floats]:
    """The pairs in doubt: not linked, likely enough to be worth a look, and not ruled out by a better link."""
    labels, held = clusters.labels, np.zeros(len(pool.owners), np.uint64)
    np.bitwise_or.at(held, labels, _exclusive(pool))
    pairs, chances = [], []
    for part in evidence:
        left, right = labels[part.pairs.left], labels[part.pairs.right]
        chance = part.calibration.probability(part.scores)
        doubtful: Flags = (left != right) & (held[left] & held[right] == 0) & (chance >= POSSIBLE)
        pairs.append(part.pairs[doubtful])
        chances.append(chance[doubtful])
    return Pairs.joined(pairs), np.concatenate(chances)
