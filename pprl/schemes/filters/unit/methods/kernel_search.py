"""Run the kernel on two files of a pool."""

from dataclasses import dataclass

from pprl.linkage.index import SourcePair
from pprl.linkage.pairs import Pairs
from pprl.linkage.stages import EVERY_PAIR, Candidates, SearchPlan
from pprl.schemes.filters.unit.pool import FilterPool
from pprl.schemes.filters.unit.search.engine import Advance, Engine, SearchTask
from pprl.schemes.filters.unit.search.limits import LONGER_LISTS, PARTNERS, PARTNERS_IN_LSH, PARTNERS_WITH_DUPLICATES
from pprl.schemes.filters.unit.search.listed_pairs import listed_pairs
from pprl.schemes.filters.unit.search.lsh_tables import LshTables

_FEWEST_SAMPLED_RECORDS = 4000
"""The smallest sample. Where one record in forty has a match, it shows the hundred matches that planning needs."""
_SAMPLED_PAIRS = 400_000_000
"""The pairs that a sample may cost: a fraction of a second's work, which buys a larger sample against a small file."""


def _unwatched(done: float) -> None:
    """Ignore the progress of a search that is too short to show it."""


@dataclass(frozen=True)
class KernelSearch:
    pool: FilterPool
    engine: Engine

    def partners_listed(self, files: SourcePair, plan: SearchPlan = EVERY_PAIR) -> int:
        if not files.one_to_one:
            return PARTNERS_WITH_DUPLICATES
        partners = PARTNERS if plan.tables is None else PARTNERS_IN_LSH
        return LONGER_LISTS * partners if self.pool.has_several_rows(files) else partners

    def whole(self, files: SourcePair, plan: SearchPlan = EVERY_PAIR, advance: Advance = _unwatched) -> Candidates:
        """The best partners of every record of both files."""
        left = self.pool.searchable(files.left)
        right = self.pool.searchable(files.right)
        partners = self.partners_listed(files, plan)
        task = SearchTask(
            left,
            None if files.within_file else right,
            keeps=(partners, partners),
            floor=plan.floor,
            plan=None if plan.tables is None else LshTables(plan.tables).with_oversized_buckets(left, right),
        )
        pairs, compared = self._run(files, task, advance)
        if plan.tables is not None:
            return Candidates(files, pairs, compared, files.left.size, "hamming-lsh", plan=plan)
        return Candidates(files, pairs, files.all_pairs, files.left.size, "exhaustive", plan=plan)

    def sample(self, files: SourcePair) -> Candidates:
        """An exhaustive search for some of the left file's records, or for all where that costs little more."""
        right = self.pool.searchable(files.right)
        queries = max(_FEWEST_SAMPLED_RECORDS, _SAMPLED_PAIRS // max(len(right), 1))
        if files.all_pairs <= queries * files.right.size:
            return self.whole(files)
        partners = LONGER_LISTS * PARTNERS if self.pool.has_several_rows(files) else PARTNERS
        if files.within_file:  # each record also finds itself
            partners += 1
        task = SearchTask(self.pool.searchable(files.left, queries), right, keeps=(partners, 0))
        pairs, _ = self._run(files, task, _unwatched)
        others = pairs[pairs.left != pairs.right]
        return Candidates(files, others, queries * files.right.size, queries, "exhaustive")

    def _run(self, files: SourcePair, task: SearchTask, advance: Advance) -> tuple[Pairs, int]:
        """The pairs of records that were found, and how many pairs of filters were compared."""
        neighbours = self.engine(task, advance)
        left_start = self.pool.searchable_rows(files.left).start
        right_start = self.pool.searchable_rows(files.right).start
        rows: Pairs = listed_pairs(neighbours.left, left_start, neighbours.right, right_start)
        return self.pool.records_of(rows), neighbours.compared
