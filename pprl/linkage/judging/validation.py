"""Judge a run's links by a validation identifier, which the matcher never saw."""

import numpy as np

from pprl.core.arrays import Integers
from pprl.core.documents import Part
from pprl.linkage.judging.shares import MeasuredShare

NO_TAG = 0
"""The tag of a record with no usable identifier."""


class Validation(Part):
    """How the links agree with the identifier. Every count is of the records that have a usable one."""

    field: str
    records: int
    links: int
    matches: int
    """The pairs with equal identifiers, whether or not they were ever compared."""
    true_links: int
    precision: MeasuredShare | None
    """The measured precision, or None if no two of these records are linked."""
    recall: MeasuredShare | None
    """The measured recall, or None if no two of these records have equal identifiers."""

    @classmethod
    def of(cls, field: str, clusters: Integers, tags: Integers) -> "Validation":
        """Judge the clusters.

        Both arrays have an element for each record, and equal tags stand for equal identifiers.
        """
        is_tagged = tags != NO_TAG
        records = int(np.count_nonzero(is_tagged))
        clusters = clusters[is_tagged].astype(np.int64)
        identifiers = np.unique(tags[is_tagged], return_inverse=True)[1]
        links = _count_equal_pairs(clusters)
        matches = _count_equal_pairs(identifiers)
        true_links = _count_equal_pairs(clusters * records + identifiers)
        return cls(
            field=field,
            records=records,
            links=links,
            matches=matches,
            true_links=true_links,
            precision=MeasuredShare.of(true_links / links, links) if links else None,
            recall=MeasuredShare.of(true_links / matches, matches) if matches else None,
        )

    def describe(self) -> str:
        sentences = [f"{self.records:,} records have a usable {self.field}, which was not linked on."]
        if self.precision:
            sentences.append(
                f"It is equal in {self.true_links:,} of the {self.links:,} links between them, "
                f"which is a measured precision of {self.precision}."
            )
        else:
            sentences.append("No two of them are linked, so precision cannot be measured.")
        if self.recall:
            sentences.append(
                f"Of the {self.matches:,} pairs in which it is equal, {self.true_links:,} are linked, "
                f"which is a measured recall of {self.recall}."
            )
        else:
            sentences.append("No two of them have an equal one, so recall cannot be measured.")
        return " ".join(sentences)


def _count_equal_pairs(values: Integers) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
