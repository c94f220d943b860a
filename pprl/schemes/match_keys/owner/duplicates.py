"""Who is in one file twice. The owner sees its own values, so it also knows how common each is."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import comb
from typing import Any

import numpy as np

from pprl.core.arrays import Bytes, Flags, Floats, Integers
from pprl.core.columns import ascending, starts_of_runs
from pprl.core.progress import Progress
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.pair_table import PairTable, ScoreTable
from pprl.linkage.pairs import NO_PAIRS, Pairs
from pprl.linkage.pipeline import Linkage, link
from pprl.linkage.settings import Settings
from pprl.schema.pieces import Piece, Rule
from pprl.schema.schema import Field, Kind
from pprl.schemes.match_keys.model.calibration import by_model
from pprl.schemes.match_keys.model.classes import Shared
from pprl.schemes.match_keys.model.graded import GradedPairs
from pprl.schemes.match_keys.model.levels import read_levels
from pprl.schemes.match_keys.model.missed import Missed
from pprl.schemes.match_keys.model.mixture import Structure
from pprl.schemes.match_keys.model.stages import MixtureScorer, TableStages, in_pool, index_of, log_odds_of, score_of
from pprl.schemes.match_keys.model.within_file import Coincidences, Crowd, FileModel, learn_within_file
from pprl.schemes.match_keys.owner.compare import compare_rows
from pprl.schemes.match_keys.owner.rows import MISSING, ClearRows
from pprl.schemes.match_keys.vectors import MOST_SHARED_TAGS, ComparisonTable, Vectors

_MOST_RANDOM_PAIRS = 100_000
"""The most random pairs to draw. Among so many, about 50 have birth dates that are one digit of the year apart."""
_UNSEEN_HOLDERS = 1
"""A value that nobody else has is reckoned to have so many other holders."""
_DEFAULT_BIRTHDAY_RATIO = 10
"""A day of the year with so many times the usual number of births is what a registrar writes for want of one."""
_TESTS_OF_A_BIRTHDAY = (
    (Rule.MONTH_TENS,),
    (Rule.MONTH_UNITS,),
    (Rule.DAY_TENS,),
    (Rule.DAY_UNITS,),
    (Rule.MONTH, Rule.DAY),
)


@dataclass(frozen=True)
class Duplicates:
    leaders: Integers
    """For each person, the lowest number among those who are probably the same individual."""
    linkage: Linkage
    """The linkage of the file with itself."""


@dataclass(frozen=True)
class _Frequencies:
    """How often each value of one field occurs."""

    hashes: Integers
    """The hash of each person's value, or `MISSING`."""
    distinct: Integers
    """The hashes that occur, ascending."""
    holders: Integers
    """How many persons have each of the distinct hashes."""

    @classmethod
    def of(cls, hashes: Integers) -> "_Frequencies":
        in_order = ascending(hashes[hashes != MISSING])
        starts = starts_of_runs(in_order)
        return cls(hashes, in_order[starts], np.diff(starts, append=len(in_order)))

    @classmethod
    def of_trait(cls, trait: Shared, hashes_of_fields: list[Integers]) -> "_Frequencies":
        """The frequencies of something that people can share.

        Relatives are known by all their names together. Anything else goes by its coarsest field, as a town does.
        """
        if trait in (Shared.PARENTS, Shared.SPOUSE):
            return cls.of(np.sum(hashes_of_fields, axis=0))
        of_fields = list(map(cls.of, hashes_of_fields))
        return max(of_fields, key=lambda of_field: of_field.coincidence if len(of_field.holders) else 0)

    @cached_property
    def coincidence(self) -> float:
        """The chance that two random persons who have a value have the same."""
        agreeing_pairs = int((self.holders * (self.holders - 1)).sum()) / 2
        return (agreeing_pairs + 1) / (comb(int(self.holders.sum()), 2) + 1)

    def commonness(self, pairs: Pairs) -> Floats:
        """How common each pair's value is, as a multiple of a random person's.

        Of two values the commoner counts: the rarer may be its misspelling.
        """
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
        hashes: defaultdict[Shared, list[Integers]] = defaultdict(list)
        for field, trait in structure.classes.traits.items():
            if field.kind is not Kind.SEX and trait is not Shared.IDENTITY:
                hashes[trait].append(rows.hashes_of(field)[first_rows])
        frequencies = {trait: _Frequencies.of_trait(trait, of_fields) for trait, of_fields in hashes.items()}
        return cls(rows, first_rows, structure, frequencies)

    def levels(self, pairs: Pairs) -> Bytes:
        vectors = compare_rows(self.rows, Pairs(self.first_rows[pairs.left], self.first_rows[pairs.right]))
        return read_levels(self.structure.scales, self.without_default_birthdays(pairs, vectors))

    def without_default_birthdays(self, pairs: Pairs[Any], vectors: Vectors) -> Vectors:
        """The vectors, in which two dates of different years are not close for both falling on a day like 1 January."""
        for date, has_default in self._default_birthdays.items():
            column = partial(self._test_column, date)
            years = vectors[:, [column(Rule.YEAR_TENS), column(Rule.YEAR_UNITS)]]
            unlike = np.flatnonzero(has_default[pairs.left] & has_default[pairs.right] & ~years.all(axis=1))
            vectors = vectors.copy()
            vectors[np.ix_(unlike, np.array([column(*rules) for rules in _TESTS_OF_A_BIRTHDAY]))] = 0
        return vectors

    def _test_column(self, field: Field, *rules: Rule) -> int:
        return self.rows.layout.test_column(*(Piece(field.name, rule) for rule in rules))

    @cached_property
    def _default_birthdays(self) -> dict[Field, Flags]:
        """For each date field that has any, whether each person was born on a day that far too many were."""
        layout = self.rows.layout
        found = {}
        for date in (field for field in layout.fields if field.kind is Kind.DATE_OF_BIRTH):
            months, days = (
                self.rows.numbers[self.first_rows, layout.pieces.index(Piece(date.name, rule))].astype(np.uint64)
                for rule in (Rule.MONTH, Rule.DAY)
            )
            hashes = np.where((months == MISSING) | (days == MISSING), MISSING, months << 32 | days)
            birthdays = _Frequencies.of(hashes)
            usual = np.median(birthdays.holders) if len(birthdays.holders) else 0
            defaults = birthdays.distinct[birthdays.holders > _DEFAULT_BIRTHDAY_RATIO * usual]
            if len(defaults):
                found[date] = np.isin(hashes, defaults)
        return found

    def coincidences(self) -> Coincidences:
        count = len(self.first_rows)
        rng = np.random.default_rng(0)  # it protects nothing, and the same file must give the same links
        ends = rng.integers(max(count, 1), size=(2, min(_MOST_RANDOM_PAIRS, comb(count, 2))), dtype=np.int32)
        pairs: Pairs = Pairs(ends[0], ends[1])
        everyone = Crowd(count, {trait: of_all.coincidence for trait, of_all in self.frequencies.items()})
        groups = list(map(self._crowd, self._default_birthdays.values()))
        return Coincidences(everyone, groups, self.levels(pairs[pairs.left != pairs.right]))

    def _crowd(self, is_inside: Flags) -> Crowd:
        of_group = {trait: _Frequencies.of(of_all.hashes[is_inside]) for trait, of_all in self.frequencies.items()}
        return Crowd(int(is_inside.sum()), {trait: counted.coincidence for trait, counted in of_group.items()})

    def scores(self, model: FileModel, pairs: Pairs, levels: Bytes) -> Floats:
        log_odds = model.mixture.log_odds(levels)
        weighed = np.flatnonzero(model.is_worth_weighing(log_odds))
        commonness = {trait: self._commonness(trait, pairs[weighed]) for trait in self.frequencies}
        log_odds[weighed] = model.log_odds(levels[weighed], commonness)
        return score_of(log_odds)

    def _commonness(self, trait: Shared, pairs: Pairs) -> Floats:
        """How common each pair's values of this trait are.

        People with a default birthday often come from one community, so their names are counted among them alone.
        """
        of_all = self.frequencies[trait]
        commonness = of_all.commonness(pairs)
        if trait in (Shared.GIVEN_NAME, Shared.SURNAME):
            for has_default in self._default_birthdays.values():
                inside = has_default[pairs.left] & has_default[pairs.right]
                of_group = _Frequencies.of(np.where(has_default, of_all.hashes, MISSING))
                commonness[inside] = of_group.commonness(pairs[inside]) * of_group.coincidence / of_all.coincidence
        return commonness

    def missed(self, graded: GradedPairs, log_odds: Floats, clusters: Integers) -> Missed:
        """The duplicates that were missed.

        Exact copies are paired without a count of their match-keys, and must not pass for barely found.
        """
        digests = self.rows.digests[self.first_rows]
        are_copies = digests[graded.pairs.left] == digests[graded.pairs.right]
        graded = replace(graded, tags=np.where(are_copies, np.uint8(MOST_SHARED_TAGS), graded.tags))
        return Missed.of(graded, log_odds, clusters, owners=np.zeros(len(clusters), np.uint8))


def find_duplicates(
    rows: ClearRows,
    persons: Integers,
    candidates: ComparisonTable,
    settings: Settings,
    apart: Pairs[InSources] = NO_PAIRS,
    *,
    keep_candidates: bool = False,
) -> Duplicates:
    """Link the file with itself. The persons in each pair of `apart` are known to be different people."""
    file = _File.of(rows, persons)
    candidates = replace(candidates, vectors=file.without_default_birthdays(candidates.pairs, candidates.vectors))
    graded = GradedPairs.of(candidates, rows.layout, file.structure.scales)

    model = learn_within_file(file.structure, graded.levels, file.coincidences())
    scores_of_candidates = file.scores(model, in_pool(graded), graded.levels)  # one file is its own pool

    def learn(table: PairTable) -> MixtureScorer:
        of_candidates = ScoreTable(table, scores_of_candidates)

        def score(pairs: Pairs) -> Floats:
            """Score any pair.

            Two clusters are judged by all their members, so that a record with few fields joins no strangers.
            """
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
    missed = file.missed(graded, log_odds_of(scores_of_candidates), linkage.clustering.clusters)
    linkage = replace(linkage, summary=linkage.summary.model_copy(update=missed.in_summary()))
    lowest = np.full(count, count, np.int32)
    np.minimum.at(lowest, linkage.clustering.clusters, np.arange(count, dtype=np.int32))
    return Duplicates(lowest[linkage.clustering.clusters], linkage)
