"""Find the members of a study's cohort who have a possible match that was not linked."""

from collections.abc import Collection, Mapping

import numpy as np

from pprl.core.arrays import Flags, Integers
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs


def clusters_with_possible_match(
    clusters_of_owners: Mapping[str, Integers], possible: Pairs[InSources], cohort: str, contributors: Collection[str]
) -> Flags:
    """Whether each cluster has a record of the cohort's owner that may match one of another owner in the study.

    An owner who releases nothing to the study does not count, since the flag would hint at whom it holds.
    """
    clusters = np.concatenate(list(clusters_of_owners.values()))
    sizes = [len(of_owner) for of_owner in clusters_of_owners.values()]
    is_of_cohort = np.repeat([owner == cohort for owner in clusters_of_owners], sizes)
    is_of_another = np.repeat([owner != cohort and owner in contributors for owner in clusters_of_owners], sizes)
    flagged = np.zeros(len(clusters), np.bool_)
    for member, other in ((possible.left, possible.right), (possible.right, possible.left)):
        flagged[clusters[member[is_of_cohort[member] & is_of_another[other]]]] = True
    return flagged
