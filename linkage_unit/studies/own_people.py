"""The people of a study whose recipient is an owner. Each goes by one of that owner's records, and has no study ID."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkage_unit.studies.study_view import StudyView
from pprl.core.arrays import Integers
from pprl.core.errors import InputError
from pprl.core.handles import ABSENT, STUDY_ID, StudyIds


@dataclass(frozen=True, repr=False)
class OwnPeople:
    view: StudyView
    _of_group: Integers
    """The lowest place of the recipient's records in each group of the run, or `ABSENT` if the group is not served."""

    @classmethod
    def of(
        cls, view: StudyView, recipient: str, contributors: Sequence[str], declined: Sequence[int] = ()
    ) -> "OwnPeople":
        """Find the recipient's people whom one of the `contributors` holds, so that no other match shows."""
        groups = view.groups_of_records(recipient)
        if max(declined, default=ABSENT) >= len(groups):
            raise InputError("The request declines a record that the submission does not have. Fetch again.")
        is_served = view.includes_records(recipient) & ~np.isin(groups, groups[list(declined)])
        is_shared = np.zeros(len(groups), np.bool_)
        for owner in contributors:
            is_shared |= np.isin(groups, view.groups_of_records(owner))
        places = np.flatnonzero(is_served & is_shared)[::-1]  # backwards, so that the lowest is written last
        of_group = np.full(sum(map(len, view.rows.values())), ABSENT, np.int32)
        of_group[groups[places]] = places
        return cls(view, of_group)

    def of_records(self, owner: str) -> Integers:
        """The recipient's place that stands for the person of each of an owner's present records, or `ABSENT`."""
        groups = self.view.groups_of_records(owner)
        return np.where(groups == ABSENT, ABSENT, self._of_group[groups])


def as_labels(people: Integers) -> StudyIds:
    """The recipient's places at the width of study IDs, for which they stand in on the wire."""
    words = np.zeros((len(people), STUDY_ID.itemsize // 8), ">u8")
    words[:, 0] = people
    return StudyIds(words.view(STUDY_ID).ravel())
