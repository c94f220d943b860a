"""Choose the scorer that a linkage of filters uses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from pprl.core.arrays import Floats
from pprl.linkage.methods.registry import methods_of
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import Scorer
from pprl.linkage.settings import Settings
from pprl.schema.schema import Schema
from pprl.schemes.filters.unit.pool import FilterPool
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.scoring.similarity import ScoringInput, default_similarity

ChooseScorer: TypeAlias = Callable[[ScoringInput, Settings], Scorer]


def choose_scorer(records: ScoringInput, settings: Settings) -> Scorer:
    """The chosen similarity, plain Dice under a given threshold, or else the schema's default."""
    if settings.on_plain_dice:
        similarity = methods_of("similarity")["dice"]
    else:
        similarity = settings.methods.similarity or default_similarity(records.schema)
    scorer: Scorer = similarity(records)
    return scorer


@dataclass(frozen=True)
class BestRows:
    """Scores two records as the best two of their filters score."""

    pool: FilterPool
    of_rows: Scorer

    @property
    def name(self) -> str:
        return self.of_rows.name

    @property
    def certain_score(self) -> float:
        return self.of_rows.certain_score

    @property
    def fallback_threshold(self) -> float:
        return self.of_rows.fallback_threshold

    @property
    def own_probabilities(self) -> Callable[[Floats], Floats] | None:
        return self.of_rows.own_probabilities

    def __call__(self, pairs: Pairs) -> Floats:
        return self.of_rows(self.pool.best_rows(pairs, self.of_rows))


def dice_of_records(pool: FilterPool) -> Scorer:
    return BestRows(pool, Dice(pool.filters))


@dataclass(frozen=True)
class FilterComparator:
    """Compares any two records by their filters."""

    pool: FilterPool
    schema: Schema
    settings: Settings
    choose: ChooseScorer = choose_scorer

    def learn_scorer(self, candidates: Pairs, compared: int) -> Scorer:
        rows = self.pool.best_rows(candidates, Dice(self.pool.filters))
        return BestRows(self.pool, self.choose(ScoringInput(self.pool, self.schema, rows, compared), self.settings))

    def dice(self, pairs: Pairs) -> Floats:
        return dice_of_records(self.pool)(pairs)
