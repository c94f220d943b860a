"""What a linkage says about itself. It holds counts and estimates, and nothing about any one record."""

from typing import ClassVar, TypeAlias

from pydantic import Field

from pprl.core.documents import Document, Part
from pprl.core.options import Profile
from pprl.linkage.judging.validation import Validation

BY_MATCH_KEYS = "unique match-keys"
"""The name of the blocking under which only candidates can be compared, so no sample can measure what it misses."""

Interval: TypeAlias = tuple[float, float]
"""The lowest and the highest value that is plausible."""


class OwnerSummary(Part):
    name: str
    records: int
    empty: int
    """Records with no usable field, which match nothing."""
    linked: int = 0
    declared_duplicates: bool
    undeclared_duplicates: int
    """An estimate of the records that repeat another in this file, where that was not declared."""


class RelationSummary(Part):
    """The linkage of two files, or of one file with itself."""

    owners: tuple[str, str]
    links: int = 0
    people: int | None = None
    """The clusters that hold records of both owners, or within one file more than one record."""
    probability_if_alike: float | None = None
    """The chance of a match among the pairs that agree almost wholly, if there are enough of those to say."""
    threshold: float
    basis: str
    blocking: str
    tables: int
    bits_per_table: int
    pairs_compared: int
    estimated_pairs_completeness: float | None


class Overlap(Part):
    owners: tuple[str, ...]
    clusters: int


class Summary(Document):
    noun: ClassVar[str] = "run summary"
    current_version: ClassVar[int] = 3

    profile: Profile | None = None
    """The run's profile, or None in a summary that was stored before summaries named it."""
    links: int = 0
    """Pairs of records that share a cluster."""
    possible_links: int = 0
    score: str
    threshold: float = 1
    probability: float | None = None
    """The cut: the probability of a match at the threshold. None in a stored summary that lacks it."""
    reason: str
    estimated_precision: float | None = None
    """The estimated precision.

    It, the recall and both intervals are None where there are no links, or there are doubts.
    """
    precision_interval: Interval | None = None
    estimated_recall: float | None = None
    """The estimated recall, or None unless the matches that blocking lost could be estimated too."""
    recall_interval: Interval | None = None
    estimated_missed_links: int
    """The matches among the candidates that were not linked, and those lost by blocking if they are estimated."""
    estimated_lost_by_blocking: int | None = None
    unlike_share: float | None = None
    """The share with another given name or birth date, among the pairs that otherwise look like one person."""
    doubts: tuple[str, ...] = ()
    """Why the estimates cannot be trusted. A run with any waits for the operator."""
    pairs_compared: int
    changed_records: int | None = None
    """The number of records that an update added, changed or removed, or None in a full run."""
    kept_cut: bool = False
    """Whether the score, the thresholds and the histogram are an earlier run's."""
    seconds: dict[str, float] = Field(default_factory=dict)
    owners: tuple[OwnerSummary, ...]
    relations: tuple[RelationSummary, ...]
    cluster_sizes: dict[int, int] = Field(default_factory=dict)
    overlap: tuple[Overlap, ...] = ()
    """The commonest sets of owners that hold a cluster."""
    histogram: tuple[int, ...]
    """Candidate links in equal bins of score from 0 to 1."""
    estimated_false: tuple[float, ...]
    warnings: tuple[str, ...] = ()
    validation: Validation | None = None
    """What the schema's validation identifier says of the links."""

    @property
    def people_linked(self) -> int:
        """The clusters of more than one record."""
        return sum(count for size, count in self.cluster_sizes.items() if size > 1)
