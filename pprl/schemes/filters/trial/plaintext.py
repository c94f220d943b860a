"""A baseline in the clear, for trial runs: the filters' candidate pairs, scored on the values under Fellegi-Sunter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from pprl.core.arrays import Integers, spans
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import Scorer
from pprl.linkage.settings import Settings
from pprl.schema.schema import SWAPPABLE, Kind
from pprl.schemes.filters.trial.string_measures import MEASURES, Measure, edit_distance
from pprl.schemes.filters.unit.scoring.fellegi_sunter import FellegiSunter
from pprl.schemes.filters.unit.scoring.field_agreement import EQUAL, LEVELS, MISSING, STEP, SWAP_MARGIN, FieldComparison
from pprl.schemes.filters.unit.scoring.similarity import ScoringInput

_NO_VALUE = -1
_STRANGER_PAIRS = 1000
_HIGHEST_STRANGER_SIMILARITY = 0.9
"""A cap on the similarity of strangers, so that some scale is left between them and equal values."""
_MEASURED_AT_ONCE = 1 << 15
"""The pairs of values in one batch, which is bounded since the measures on words hold every pair of words."""


@dataclass(frozen=True)
class PlaintextBaseline:
    """Chooses the scorer, in place of the matcher's own choice."""

    measure: str
    values: Sequence[pl.DataFrame]
    """Each source's clean values, in the order of its filters."""

    def __call__(self, records: ScoringInput, settings: Settings) -> Scorer:
        pool = records.pool
        frame = pl.concat(
            self.values[source.number][pool.sources[source.number].rows.rows_of(source.rows)]
            for source in pool.index.slices
        )
        kinds = [field.kind for field in records.schema.fields]
        name_fields = [place for place, kind in enumerate(kinds) if kind in SWAPPABLE][:2]
        fields = []
        for place, kind in enumerate(kinds):
            # The two names share one list of values, so that they can be compared crosswise.
            sharing = name_fields if place in name_fields else [place]
            known = pl.concat(frame[:, column].alias("") for column in sharing).drop_nulls().unique().sort()
            measure = edit_distance if kind is Kind.SEX else MEASURES[self.measure]
            fields.append(_GradedField.of(frame[:, place], known, measure))

        def value_numbers() -> list[Integers]:
            return [(field.codes - _NO_VALUE).astype(np.uint64) for field in fields]

        comparison = FieldComparison(kinds, partial(_levels, fields, name_fields), value_numbers)
        scorer = FellegiSunter.learn(comparison, records.one_row_per_person(), records.candidates, records.compared)
        scorer.name = f"Fellegi-Sunter score on {self.measure} in the clear"
        return scorer


@dataclass(frozen=True)
class _GradedField:
    """Levels of agreement, in even steps from equal values down to the similarity of strangers."""

    codes: Integers
    """For each record, the place of its value among the known ones, or `_NO_VALUE`."""
    measure: Measure
    stranger_similarity: float

    @classmethod
    def of(cls, values: pl.Series, known: pl.Series, make_measure: Callable[[pl.Series], Measure]) -> "_GradedField":
        if known.is_empty():
            known = pl.Series(["-"])
        codes = values.replace_strict(known, np.arange(len(known)), default=_NO_VALUE, return_dtype=pl.Int32)
        measure = make_measure(known)
        one, other = np.random.default_rng(0).integers(len(known), size=(2, _STRANGER_PAIRS))
        differ = one != other
        mean = float(np.sum(measure(one, other) * differ) / max(1, np.sum(differ)))
        return cls(codes.to_numpy(), measure, min(_HIGHEST_STRANGER_SIMILARITY, mean))

    def levels(self, one: Integers, other: Integers) -> Integers:
        """The level of agreement of the values with these codes. Each distinct pair of values is measured once."""
        levels = np.where((one == _NO_VALUE) | (other == _NO_VALUE), MISSING, EQUAL).astype(np.uint8)
        differing = (levels == EQUAL) & (one != other)
        value_pairs: Pairs = Pairs(one, other)[differing]
        _, firsts, distinct_of_pair = np.unique(value_pairs.codes(), return_index=True, return_inverse=True)
        distinct = value_pairs[firsts]
        similarities = np.empty(len(distinct))
        for span in spans(len(distinct), _MEASURED_AT_ONCE):
            similarities[span] = self.measure(distinct.left[span], distinct.right[span])
        distances = (1 - similarities) / (1 - self.stranger_similarity)
        levels[differing] = np.minimum(LEVELS - 1, EQUAL + 1 + distances / STEP)[distinct_of_pair]
        return levels


def _levels(fields: list[_GradedField], name_fields: list[int], pairs: Pairs) -> Integers:
    """The levels of agreement, with a row for each pair and a column for each field. Swapped names are nearly equal."""
    levels = np.column_stack([field.levels(field.codes[pairs.left], field.codes[pairs.right]) for field in fields])
    if len(name_fields) == 2:
        given, surname = (fields[place] for place in name_fields)
        crosswise = np.column_stack(
            [
                given.levels(given.codes[pairs.left], surname.codes[pairs.right]),
                given.levels(surname.codes[pairs.left], given.codes[pairs.right]),
            ]
        )
        agree_better = crosswise.sum(axis=1) + SWAP_MARGIN < levels[:, name_fields].sum(axis=1)
        swapped = (crosswise != MISSING).all(axis=1) & agree_better
        levels[np.ix_(swapped, name_fields)] = crosswise[swapped].clip(EQUAL + 1)
    return levels
