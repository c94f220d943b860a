"""What one run leaves for the next."""

from dataclasses import dataclass, field, replace

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.numbering import InSources, Renumbering
from pprl.linkage.pipeline import Linkage


@dataclass(frozen=True)
class Checkpoint:
    linkage: Linkage
    drift: Integers
    """For each owner, the records that have changed since the last fresh start."""
    constrained: Integers
    """The records of the review decisions that the run honoured."""
    cache: dict[str, np.ndarray]
    """What the scheme keeps, such as candidate pairs that an update need not compare again."""


@dataclass(frozen=True)
class EarlierRun:
    """The last run under the same settings, and what has changed since."""

    checkpoint: Checkpoint
    unchanged: Renumbering[InSources, InSources]
    """The renumbering from that run's records to today's. A record that has changed or gone is absent."""
    changes: Integers
    """For each owner, how many records were added, changed or removed."""


@dataclass(frozen=True)
class Update:
    linkage: Linkage
    cache: dict[str, np.ndarray] = field(default_factory=dict)

    def of_changes(self, changes: Integers) -> "Update":
        """This update, with a summary that says how many records had changed."""
        summary = self.linkage.summary.model_copy(update={"changed_records": int(changes.sum())})
        return replace(self, linkage=replace(self.linkage, summary=summary))
