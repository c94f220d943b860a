"""Predict the false links between two files from pairs that are known to be non-matches.

Where no owner holds a person twice, two kinds of pair are known non-matches:

- a within-file pair: two records of one file;
- a runner-up: a pair across the files of which one record already has a better partner.

They have the same families and common names as the pairs in doubt. So their rate at a score, times the number of
pairs whose records are both still free at that score, predicts the false links there. An exposure is the number of
pairs out of which some were counted: the denominator of such a rate.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pprl.core.arrays import Floats
from pprl.linkage.classification.histogram import BINS, ScoreHistogram, at_or_above, first_certain_bin, smoothed
from pprl.linkage.scorer import Scorer
from pprl.schemes.filters.unit.calibration.namesakes import Namesakes
from pprl.schemes.filters.unit.calibration.shape import matches_by_shape

_TINY_EXPOSURE = 1e-9
"""Keeps a division defined where nothing was exposed."""

_TOKEN_EXPOSURE = 0.003
"""Distrusted within-file pairs weigh as much as this share of the pairs across the files.

The runners-up then take over as soon as a few records in a thousand are linked. It was set by trial.
"""

# Within-file pairs are unfair if they predict more than this many times the runners-up that were seen, and this many
# standard deviations besides. Both were set by trial.
_TOLERATED_EXCESS = 1.3
_TOLERATED_DEVIATIONS = 3

# The rate among free records is compared with that among all over this many bins to each side, and taken to be the
# same until about this many pairs in a bin say otherwise. Both were set by trial.
_FREE_RATE_REACH = 6
_FREE_RATE_PRIOR_PAIRS = 4


@dataclass(frozen=True)
class NonMatchSample:
    """The best pairs within a file, out of `exposure` pairs that were compared."""

    histogram: ScoreHistogram
    exposure: float
    both_free: Floats = field(default_factory=lambda: np.zeros(BINS))
    """The number of pairs in each bin of which neither record has a better link to the other file."""
    both_free_by_chance: Floats = field(default_factory=lambda: np.zeros(BINS))
    """What `both_free` would be if every record were as likely to be free as any other."""

    def __add__(self, other: "NonMatchSample") -> "NonMatchSample":
        return NonMatchSample(
            self.histogram + other.histogram,
            self.exposure + other.exposure,
            self.both_free + other.both_free,
            self.both_free_by_chance + other.both_free_by_chance,
        )

    def rate_among_free(self) -> Floats:
        """The rate of non-matches among free records, as a multiple of the rate among all.

        Records that resemble many others are the first to be linked.
        """
        seen = smoothed(self.both_free, _FREE_RATE_REACH) + _FREE_RATE_PRIOR_PAIRS
        return seen / (smoothed(self.both_free_by_chance, _FREE_RATE_REACH) + _FREE_RATE_PRIOR_PAIRS)


@dataclass(frozen=True)
class NonMatchEvidence:
    """Both kinds of known non-match, beside the links that they are to judge. Each array has an entry for each bin."""

    links: Floats
    sizes: tuple[int, int]
    """The number of records in each file."""
    free_pairs: Floats
    """The pairs across the files of which neither record has a better link."""
    runners_up: Floats
    """The runners-up, less the undeclared duplicates among them."""
    runners_up_seen: Floats
    """The runners-up as they were counted, undeclared duplicates included."""
    within_file: Floats
    """The within-file pairs, less the undeclared duplicates among them."""
    within_file_exposure: float
    rate_among_free: Floats
    first_certain_bin: int

    @classmethod
    def of(
        cls,
        links: ScoreHistogram,
        runners_up: ScoreHistogram,
        within: NonMatchSample,
        sizes: tuple[int, int],
        scorer: Scorer,
        namesakes: Namesakes,
    ) -> Self:
        linked = better_links(links.counts)
        matches = matches_by_shape(links, scorer)
        free_pairs = (sizes[0] - linked) * (sizes[1] - linked)

        certain = first_certain_bin(scorer)
        equal_pairs = within.histogram.counts[certain:].sum() + runners_up.counts[certain:].sum()
        exposure = within.exposure + sizes[0] * sizes[1] - free_pairs[certain]
        namesake_share = namesakes.share_of(equal_pairs, exposure, max(sizes))
        return cls(
            links=links.counts,
            sizes=sizes,
            free_pairs=free_pairs,
            runners_up=_without_duplicates(runners_up, links, matches, certain, namesake_share),
            runners_up_seen=runners_up.counts,
            within_file=_without_duplicates(within.histogram, links, matches, certain, namesake_share),
            within_file_exposure=max(within.exposure, 1.0),
            rate_among_free=within.rate_among_free(),
            first_certain_bin=certain,
        )

    def false_links(self) -> Floats:
        """The false links to expect in each bin, if both kinds of known non-match are fair examples."""
        return self.rate_among_free * self._false_links(within_file_weight=1.0, most_from_within_files=np.inf)

    def false_links_by_runners_up(self) -> Floats:
        """The false links to expect in each bin, if within-file pairs count only where there are few runners-up."""
        weight = min(1.0, _TOKEN_EXPOSURE * self._all_pairs / self.within_file_exposure)
        # Twins that score where hardly any link does cannot stand for more false links than there are links.
        return self._false_links(within_file_weight=weight, most_from_within_files=self.links)

    def within_file_pairs_are_too_alike(self) -> bool:
        """Whether within-file pairs predict far more runners-up than there are, as when a file is full of twins."""
        rates = self.within_file / self.within_file_exposure
        expected = at_or_above(rates * self._runner_up_exposure)
        seen = at_or_above(self.runners_up_seen)

        # Both counts are taken as Poisson. Removing duplicates can leave a negative rate, and none may be seen.
        variance_of_expected = np.abs(at_or_above(rates * self._runner_up_exposure**2 / self.within_file_exposure))
        deviation = np.sqrt(variance_of_expected + seen + 1)
        too_many = expected > _TOLERATED_EXCESS * seen + _TOLERATED_DEVIATIONS * deviation

        # Lower down, where most records have such a partner, the counts depend on the length of the lists.
        one_partner_each = max(self.sizes) / self._all_pairs
        return bool(np.any(too_many & (at_or_above(rates) < one_partner_each)))

    @property
    def _all_pairs(self) -> float:
        return float(self.sizes[0] * self.sizes[1])

    @property
    def _runner_up_exposure(self) -> Floats:
        """The pairs across the files of which a record has a better link."""
        return self._all_pairs - self.free_pairs

    def _false_links(self, within_file_weight: float, most_from_within_files: Floats | float) -> Floats:
        exposure = self._runner_up_exposure + within_file_weight * self.within_file_exposure + _TINY_EXPOSURE
        per_non_match = self.free_pairs / exposure
        from_within_files = np.minimum(within_file_weight * self.within_file * per_non_match, most_from_within_files)
        false_links: Floats = self.runners_up * per_non_match + from_within_files

        # Seeing no known non-match does not show that there is none, so one is supposed just under the certain bins.
        last_uncertain = self.first_certain_bin - 1
        false_links[last_uncertain] += within_file_weight * per_non_match[last_uncertain]
        return false_links


def better_links(links: Floats) -> Floats:
    """The links that beat a pair in the middle of each bin: those in higher bins, and half of those in its own."""
    return at_or_above(links) - links / 2


def _without_duplicates(
    non_matches: ScoreHistogram, links: ScoreHistogram, matches: Floats, first_certain: int, namesake_share: float
) -> Floats:
    """The counts of supposed non-matches, less the undeclared duplicates among them.

    Duplicates score as the matches do, so the near copies among the non-matches show how many there are.
    """
    duplicates = matches * (1 - namesake_share) * non_matches.near_copies / max(links.near_copies, 1)
    counts = non_matches.counts - duplicates
    counts[first_certain:] = namesake_share * non_matches.counts[first_certain:]
    return counts
