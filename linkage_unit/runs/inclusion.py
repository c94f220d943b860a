"""Whom a study includes, under its present terms and under those that it had before."""

from collections.abc import Mapping, Sequence

import numpy as np

from pprl.agreement.manifest import Manifest
from pprl.agreement.studies.continuity import ids_began_at, keeps_linkage
from pprl.agreement.studies.study import Study
from pprl.core.arrays import Flags, Integers
from pprl.core.options import Inclusion


def included_clusters(study: Study, clusters: Mapping[str, Integers], owner_count: int) -> Flags:
    """Whether the study includes each cluster.

    `clusters` has the cluster of each record, by owner. A cluster goes by the number of one of its records.

    `owner_count` is the number of owners in the terms. One who has withdrawn counts until an amendment records that,
    so that a study of people whom all hold does not grow without anyone's signature.
    """
    holders = np.zeros(sum(map(len, clusters.values())), np.uint8)
    for owner, clusters_held in clusters.items():
        if study.cohort in (None, owner):
            # NumPy adds once for each distinct index, so an owner counts once however often it holds a person.
            holders[clusters_held] += 1
    needed = {
        Inclusion.LINKED: 2,
        Inclusion.LINKED_TO_ALL: owner_count,
        Inclusion.COHORT: 1,
        Inclusion.ALL: 1,
    }
    included = holders >= needed[study.admit]
    if study.recipient:
        included &= np.isin(np.arange(len(holders)), clusters.get(study.recipient, []))
    return included


def ever_included(name: str, manifests: Sequence[Manifest], made_under: int, clusters: Mapping[str, Integers]) -> Flags:
    """The clusters of a run that the study could fetch at any time. `made_under` is the run's place in `manifests`.

    A run is served under its own terms, and under each later amendment that changes only studies.
    """
    included = np.zeros(sum(map(len, clusters.values())), np.bool_)
    for place in range(made_under, len(manifests)):
        manifest = manifests[place]
        if not keeps_linkage(manifests[made_under], manifest):
            break
        if place >= ids_began_at(name, manifests) and not manifest.studies[name].counts_only:
            included |= included_clusters(manifest.studies[name], clusters, len(manifest.remaining_owners))
    return included


def is_founding(name: str, manifests: Sequence[Manifest]) -> bool:
    """Whether this is the study of a project that was created without `[studies]`. It gets the stored IDs."""
    return ids_began_at(name, manifests) == 0 and not manifests[0].policy.studies


def changes_label(name: str, manifests: Sequence[Manifest]) -> str:
    """What a run's folder calls this study's list of changes."""
    return "" if is_founding(name, manifests) else f"{ids_began_at(name, manifests)}.{name}"
