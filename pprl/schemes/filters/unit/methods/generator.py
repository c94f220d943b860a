"""Generate the candidate pairs of two files from their filters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pprl.core.progress import Progress
from pprl.linkage.index import SourcePair
from pprl.linkage.pairs import Pairs
from pprl.linkage.settings import Settings
from pprl.linkage.stages import Candidates, LikelyMatches, SearchPlan
from pprl.schemes.filters.unit.methods.blocks import BlockingInput
from pprl.schemes.filters.unit.methods.candidates import best_partners, from_blocks
from pprl.schemes.filters.unit.methods.kernel_search import KernelSearch
from pprl.schemes.filters.unit.methods.pilot import ENOUGH_MATCHES, FLOOR_MARGIN, PilotStudy
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.search.limits import ALWAYS_EXHAUSTIVE


@dataclass(frozen=True)
class FilterCandidateGenerator:
    search: KernelSearch
    length: int
    """The length of a filter, in bits."""
    settings: Settings
    earlier_plans: Mapping[frozenset[int], SearchPlan]
    """How an earlier run searched each two sources, by their positions."""
    progress: Progress

    def first_pass(self, files: SourcePair) -> Candidates:
        if self._compares_every_pair(files):
            with self.progress.stage("search") as advance:
                return self.search.whole(files, advance=advance)
        with self.progress.stage("sample"):
            sample = self.search.sample(files)
        # A blocker that was asked for does the search, even where the sample has covered every record.
        if sample.queries < files.left.size or (self.settings.methods.blocking and files.all_pairs):
            return replace(sample, second_pass=partial(self._second_pass, sample))
        return sample

    def _second_pass(self, pilot: Candidates, matches: LikelyMatches) -> Candidates:
        if self.settings.methods.searches_in_kernel:
            candidates = self._search_in_kernel(pilot.files, matches)
            if candidates.plan.tables is None:
                return candidates
        else:
            candidates = self._search_in_blocks(pilot.files)
        return replace(candidates, completeness=_completeness(candidates.pairs, pilot, matches))

    def _compares_every_pair(self, files: SourcePair) -> bool:
        methods = self.settings.methods
        if methods.blocking:
            return methods.compares_every_pair
        return self.search.pool.row_pairs(files) <= ALWAYS_EXHAUSTIVE or self.settings.completeness == 1

    def _search_in_kernel(self, files: SourcePair, matches: LikelyMatches) -> Candidates:
        with self.progress.stage("search") as advance:
            records = replace(blocking_input(self.search, files, self.length), pilot=self._study(files, matches))
            plan: SearchPlan = self.settings.methods.for_stage("blocking")(records)
            return self.search.whole(files, plan, advance)

    def _search_in_blocks(self, files: SourcePair) -> Candidates:
        methods = self.settings.methods
        with self.progress.stage("blocking") as advance:
            records = blocking_input(self.search, files, self.length)
            pairs, compared = best_partners(records, methods, self.search.partners_listed(files), advance)
        pool = self.search.pool
        in_pool = pool.records_of(pairs.reindex(from_blocks(pool, files)))
        return Candidates(files, in_pool, compared, files.left.size, methods.blocking_names, has_runners_up=False)

    def _study(self, files: SourcePair, matches: LikelyMatches) -> PilotStudy:
        pool = self.search.pool
        dice = Dice(pool.filters)
        rows = pool.best_rows(matches.pairs, dice)
        floor = 0.0
        if self.settings.threshold and self.settings.on_plain_dice:
            floor = max(0, self.settings.threshold - FLOOR_MARGIN)
        return PilotStudy(
            differences=pool.filters[rows.left] ^ pool.filters[rows.right],
            dice=dice(rows),
            weights=matches.weights,
            completeness=self.settings.completeness,
            all_pairs=pool.row_pairs(files),
            floor=floor,
            earlier=self.earlier_plans.get(frozenset(files.sources)),
        )


def blocking_input(search: KernelSearch, files: SourcePair, length: int) -> BlockingInput:
    pool = search.pool
    left = pool.searchable(files.left)
    keys = pool.blocking_keys(files.left)
    if files.within_file:
        return BlockingInput(left, left, keys, length, search.engine)
    right_keys = pool.blocking_keys(files.right)
    if keys is not None and right_keys is not None:
        keys = np.vstack([keys, right_keys])
    return BlockingInput(left, pool.searchable(files.right), keys, length, search.engine)


def _completeness(pairs: Pairs, pilot: Candidates, matches: LikelyMatches) -> float | None:
    """The share of the pilot's matches that are among these pairs."""
    if len(matches.pairs) < ENOUGH_MATCHES:
        return None
    of_sampled_records = pairs[pairs.left < pilot.files.left.start + pilot.queries]
    wanted = matches.pairs.ordered() if pilot.files.within_file else matches.pairs
    found = np.isin(wanted.codes(), of_sampled_records.codes())
    return float(np.average(found, weights=matches.weights))
