"""A trial run by someone who may see every file: the protocol's encoder and matcher, under a throwaway key."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pprl.arrays import Integers
from pprl.encoding.extract import Extract
from pprl.encoding.keys import Keys
from pprl.matching.linker import Linkage, link
from pprl.matching.pairs import Pairs
from pprl.matching.pool import Source
from pprl.matching.settings import Settings
from pprl.progress import Progress


@dataclass(frozen=True)
class Trial:
    records: pl.DataFrame
    """`source` and `id` of every record, in the order given."""
    places: Integers
    """Each record's number in the linkage."""
    linkage: Linkage

    def links(self) -> pl.DataFrame:
        def gathered(name: str) -> np.ndarray:
            return np.concatenate([getattr(own, name) for own in self.linkage.assignments])[self.places]

        return self.records.with_columns(
            link_id=pl.Series(gathered("clusters")),
            link_probability=_rounded(gathered("probabilities")),
            dice=_rounded(gathered("dice")),
        )

    def named(self, pairs: Pairs) -> pl.DataFrame:
        rows = np.argsort(self.places)
        one, other = (self.records[rows[side]] for side in (pairs.left, pairs.right))
        return one.hstack(other.select(pl.all().name.prefix("other_")))

    def possible(self) -> pl.DataFrame:
        pairs = self.named(self.linkage.possible).with_columns(
            probability=_rounded(self.linkage.possible_probabilities)
        )
        return pairs.sort("probability", descending=True, maintain_order=True)


def _rounded(values: np.ndarray) -> pl.Series:
    return pl.Series(values.astype(float).round(4), nan_to_null=True)


def run_trial(
    extracts: dict[str, Extract],
    settings: Settings,
    progress: Progress,
    *,
    duplicates: bool,
    seed: int | None,
    candidates: bool = False,
) -> Trial:
    keys, sources = Keys.throwaway(seed), []
    places: list[Integers] = []
    for name, extract in extracts.items():
        with progress.stage("encode") as advance:
            # Ties between equal filters go by ID, so that the order of the rows does not matter.
            ranks = np.empty(len(extract.ids), np.int64)
            ranks[extract.ids.arg_sort().to_numpy()] = np.arange(len(ranks))
            places.append(ranks + sum(map(len, places)))
            sources.append(Source(name, extract.encode(keys, ranks, advance), duplicates or len(extracts) == 1))
    schema = next(iter(extracts.values())).schema
    records = pl.concat(
        extract.ids.to_frame("id").select(source=pl.lit(name), id="id") for name, extract in extracts.items()
    )
    return Trial(records, np.concatenate(places), link(sources, schema, settings, progress, candidates=candidates))
