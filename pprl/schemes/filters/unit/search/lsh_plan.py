"""Choose the tables of Hamming LSH: which bits, how many to a key, and how many tables.

Longer keys bring fewer non-matches together, but need more tables to keep the matches. Both effects are estimated
from samples, and the cheapest length wins. A constant here that gives no other reason was set by trial.
"""

import math
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Filters, Floats, Integers, unpack
from pprl.schemes.filters.unit.search.lsh_tables import LARGEST_BUCKET, LshTables, first_meeting

MAX_TABLES = 3000
_MIN_TABLES = 16
"""The fewest tables, even if fewer keep the sample's matches. The files hold harder ones than a sample shows."""
_SHORTEST_KEY = 8
_LONGEST_KEY = 24
"""The longest key of a table, in bits. Sorting takes a counter for every possible key, which makes 64 MiB here."""
_TABLE_COUNTS_TRIED = 120
"""While key lengths are compared, the number of tables is estimated on a geometric scale of this many steps."""

_RANDOM_PAIRS = 4000
"""The sample that stands for the non-matches."""
_OVERSIZED_AGREEMENT = 0.82
"""Random pairs that agree on more of the bits than this are taken to come from an oversized bucket."""
_CHANCE_MATCHES = 2
"""The number of such close pairs that are put down to chance, since a random pair can be a match."""
_TRUSTED_QUANTILE = 0.995
"""The closest of the other random pairs are too few to sample well, and count as if they stood at this quantile."""

# What a table costs for each record, in pairs that the kernel compares in the same time.
_COST_TO_SORT = 5
_COST_TO_FETCH = 25


@dataclass(frozen=True)
class _CostModel:
    left_size: int
    right_size: int
    agreement: Floats
    """For each random pair, the share of the usable bits on which it agrees."""

    def of_table(self, key_bits: int) -> float:
        """The cost of one table, in pairs that an exhaustive search would compare in the same time."""
        oversized = self.agreement > _OVERSIZED_AGREEMENT
        pairs = self._pairs_by_chance(np.where(oversized, 0, self.agreement), key_bits)
        pairs += self._pairs_in_slices(oversized.mean())
        # Every record is sorted, but its filter is fetched only if it meets another.
        sizes = self.left_size, self.right_size
        return pairs + sum(size * _COST_TO_SORT + min(size, pairs) * _COST_TO_FETCH for size in sizes)

    def _pairs_by_chance(self, agreement: Floats, key_bits: int) -> float:
        capped = np.minimum(agreement, np.quantile(agreement, _TRUSTED_QUANTILE))
        return self.left_size * self.right_size * float(np.mean(capped**key_bits))

    def _pairs_in_slices(self, share_of_pairs: float) -> float:
        """The pairs compared in oversized buckets, where each record meets one slice of its bucket."""
        share_of_records = float(np.sqrt(max(0, share_of_pairs - _CHANCE_MATCHES / len(self.agreement))))
        smaller, larger = sorted((self.left_size, self.right_size))
        return share_of_records * larger * min(LARGEST_BUCKET, share_of_records * smaller)


def plan_tables(
    left: Filters, right: Filters, length: int, differences: Filters, weights: Floats, completeness: float
) -> LshTables | None:
    """The cheapest tables that keep the share `completeness` of some sample matches, or None if no tables can.

    The matches come as `differences`, the XOR of their filters, each weighted by its probability.
    """
    random_differences = _random_differences(left, right)
    usable = _telling_positions(random_differences, length)
    match_agreement = _agreement(differences, length, usable)
    costs = _CostModel(len(left), len(right), _agreement(random_differences, length, usable))

    def estimated_cost(key_bits: int) -> float:
        return _estimate_tables(match_agreement**key_bits, weights, completeness) * costs.of_table(key_bits)

    key_lengths = range(min(_SHORTEST_KEY, len(usable)), min(_LONGEST_KEY, len(usable)) + 1)
    key_bits = min(key_lengths, key=estimated_cost)
    positions = _draw_positions(usable, key_bits)
    tables = max(_count_tables(positions, differences, weights, completeness), _MIN_TABLES)
    if tables > MAX_TABLES:
        return None
    return LshTables(positions[:tables], tables * costs.of_table(key_bits))


def _random_differences(left: Filters, right: Filters) -> Filters:
    """The XOR of unrelated filters. One side is reversed, or a file that meets itself would pair each with itself."""
    count = min(len(left), len(right), _RANDOM_PAIRS)
    return left[:count] ^ right[:count][::-1]


def _telling_positions(random_differences: Filters, length: int) -> Integers:
    """The half of the varying bit positions in which unrelated records differ most often."""
    differing = unpack(random_differences, length).mean(axis=0)
    varying = differing[differing > 0] if differing.any() else differing
    return np.flatnonzero(differing >= np.median(varying))


def _agreement(differences: Filters, length: int, positions: Integers) -> Floats:
    """For each pair, the share of these positions at which its filters agree."""
    return np.asarray(1 - unpack(differences, length)[:, positions].mean(axis=1))


def _estimate_tables(meeting_chances: Floats, weights: Floats, completeness: float) -> float:
    """How many independent tables keep enough matches, given each one's chance to meet in a table. May be infinite."""
    counts = np.geomspace(1, MAX_TABLES, _TABLE_COUNTS_TRIED)
    missed = (1 - meeting_chances) ** counts[:, None] @ weights
    enough = missed <= (1 - completeness) * weights.sum()
    return float(counts[enough].min(initial=np.inf))


def _draw_positions(usable: Integers, key_bits: int) -> Integers:
    """The positions of `MAX_TABLES` tables, the same in every run.

    Each shuffle of the usable bits is cut into several tables. These share no bit, so they miss different pairs.
    """
    rng = np.random.default_rng(0)
    tables_per_shuffle = len(usable) // key_bits
    shuffles = math.ceil(MAX_TABLES / tables_per_shuffle)
    drawn = [rng.permutation(usable)[: tables_per_shuffle * key_bits] for _ in range(shuffles)]
    return np.concatenate(drawn).reshape(-1, key_bits)[:MAX_TABLES].astype(np.int32)


def _count_tables(positions: Integers, differences: Filters, weights: Floats, completeness: float) -> int:
    """How many of these very tables keep enough matches: one more than there are, if all of them do not."""
    first_met = np.bincount(first_meeting(differences, positions), weights, MAX_TABLES + 1)
    kept = np.cumsum(first_met)[:MAX_TABLES]
    return int(np.searchsorted(kept, completeness * weights.sum())) + 1
