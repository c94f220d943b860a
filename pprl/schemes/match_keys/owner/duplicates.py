"""Who is in one file twice. The owner sees its own values, so it also knows how common each is."""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from pprl.core.arrays import Bytes, Floats, Integers
from pprl.core.progress import Progress
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.pair_table import PairTable, ScoreTable
from pprl.linkage.pairs import NO_PAIRS, Pairs
from pprl.linkage.pipeline import Linkage, link
from pprl.linkage.settings import Settings
from pprl.schema.schema import Kind
from pprl.schemes.match_keys.model.calibration import by_model
from pprl.schemes.match_keys.model.classes import Shared
from pprl.schemes.match_keys.model.graded import GradedPairs
from pprl.schemes.match_keys.model.levels import read_levels
from pprl.schemes.match_keys.model.mixture import Structure
from pprl.schemes.match_keys.model.stages import MixtureScorer, TableStages, index_of, score_of
from pprl.schemes.match_keys.model.within_file import Coincidences, FileModel, learn_within_file
from pprl.schemes.match_keys.owner.compare import compare_rows
from pprl.schemes.match_keys.owner.rows import MISSING, ClearRows
from pprl.schemes.match_keys.vectors import ComparisonTable

_MOST_RANDOM_PAIRS = 100_000
"""Among so many, about 50 have birth dates that are one digit of the year apart."""
_UNSEEN_HOLDERS = 1
"""A value that nobody else has is reckoned to have so many other holders."""


@dataclass(frozen=True)
class Duplicates:
    leaders: Integers
    """For each person, the lowest number among those who are probably the same individual."""
    linkage: Linkage
    """Of the file with itself."""


@dataclass(frozen=True)
class _Frequencies:
    """Of the values of one field."""

    hashes: Integers
    """For each person, or `MISSING`."""
    distinct: Integers
    """The hashes that occur, ascending."""
    holders: Integers
    """How many persons have each of those."""

    @classmethod
    def of(cls, hashes: Integers) -> "_Frequencies":
        return cls(hashes, *np.unique(hashes[hashes != MISSING], return_counts=True))

    @cached_property
    def coincidence(self) -> float:
        """The chance that two random persons who have a value have the same."""
        agreeing_pairs = int((self.holders * (self.holders - 1)).sum()) / 2
        return (agreeing_pairs + 1) / (comb(int(self.holders.sum()), 2) + 1)

    def commonness(self, pairs: Pairs) -> Floats:
        """Against a random person's value. Of two values the commoner counts: the rarer may be its misspelling."""
        hashes = self.hashes[np.array([pairs.left, pairs.right])]
        is_compared = (hashes != MISSING).all(axis=0)
        holders = self.holders[np.searchsorted(self.distinct, hashes[:, is_compared])].max(axis=0)
        others = np.maximum(holders - 2, _UNSEEN_HOLDERS)
        commonness = np.ones(len(pairs))
        commonness[is_compared] = others / self.holders.sum() / self.coincidence
        return commonness


@dataclass(frozen=True)
class _File:
    rows: ClearRows
    first_rows: Integers
    """One row of each person, which stands for it wherever it is no candidate."""
    structure: Structure
    frequencies: dict[Shared, _Frequencies]

    @classmethod
    def of(cls, rows: ClearRows, persons: Integers) -> "_File":
        first_rows = np.empty(int(persons.max(initial=-1)) + 1, np.int32)
        first_rows[persons[::-1]] = np.arange(len(persons), dtype=np.int32)[::-1]
        structure = Structure.of(rows.layout)
        frequencies: dict[Shared, _Frequencies] = {}
        for field, trait in structure.classes.traits.items():
            if field.kind is Kind.SEX or trait is Shared.IDENTITY:
                continue
            of_field = _Frequencies.of(rows.hashes_of(field)[first_rows])
            if trait not in frequencies or of_field.coincidence > frequencies[trait].coincidence:
                frequencies[trait] = of_field  # a town is its coarsest field
        return cls(rows, first_rows, structure, frequencies)

    def levels(self, pairs: Pairs) -> Bytes:
        vectors = compare_rows(self.rows, Pairs(self.first_rows[pairs.left], self.first_rows[pairs.right]))
        return read_levels(self.structure.scales, vectors)

    def coincidences(self) -> Coincidences:
        count = len(self.first_rows)
        rng = np.random.default_rng(0)  # it protects nothing, and the same file must give the same links
        ends = rng.integers(max(count, 1), size=(2, min(_MOST_RANDOM_PAIRS, comb(count, 2))), dtype=np.int32)
        pairs: Pairs = Pairs(ends[0], ends[1])
        of_traits = {trait: frequencies.coincidence for trait, frequencies in self.frequencies.items()}
        return Coincidences(count, of_traits, self.levels(pairs[pairs.left != pairs.right]))

    def scores(self, model: FileModel, pairs: Pairs, levels: Bytes) -> Floats:
        log_odds = model.mixture.log_odds(levels)
        weighed = np.flatnonzero(model.is_worth_weighing(log_odds))
        commonness = {trait: frequencies.commonness(pairs[weighed]) for trait, frequencies in self.frequencies.items()}
        log_odds[weighed] = model.log_odds(levels[weighed], commonness)
        return score_of(log_odds)


def find_duplicates(
    rows: ClearRows,
    persons: Integers,
    candidates: ComparisonTable,
    settings: Settings,
    apart: Pairs[InSources] = NO_PAIRS,
    *,
    keep_candidates: bool = False,
) -> Duplicates:
    """The persons in each pair of `apart` are known to be two."""
    file = _File.of(rows, persons)
    graded = GradedPairs.of(candidates, rows.layout, file.structure.scales)

    def learn(table: PairTable) -> MixtureScorer:
        model = learn_within_file(file.structure, graded.levels, file.coincidences())
        candidate_pairs = Pairs(graded.pairs.left, graded.pairs.right)  # one file is its own pool
        of_candidates = ScoreTable(table, file.scores(model, candidate_pairs, graded.levels))

        def score(pairs: Pairs) -> Floats:
            """Two clusters are judged by all their members, so that a record with few fields joins no strangers."""
            scores = of_candidates(pairs)
            is_new = np.isnan(scores)
            scores[is_new] = file.scores(model, pairs[is_new], file.levels(pairs[is_new]))
            return scores

        return MixtureScorer(model.mixture, score)

    count = len(file.first_rows)
    stages = TableStages(index_of(["the file"], [True], [count]), graded, learn, by_model).stages()
    only_precision = Settings(precision=settings.precision)
    constraints = LinkConstraints(forbidden=apart)
    linkage = link(stages, only_precision, Progress(), constraints, keep_candidates=keep_candidates)
    lowest = np.full(count, count, np.int32)
    np.minimum.at(lowest, linkage.clustering.clusters, np.arange(count, dtype=np.int32))
    return Duplicates(lowest[linkage.clustering.clusters], linkage)
