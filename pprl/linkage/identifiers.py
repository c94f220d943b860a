"""From clusters to what the parties may have: link IDs, study IDs, and the changes of those.

Link IDs are drawn afresh in every run, since an ID that stayed while others changed would show an owner a match.
A study ID passes from a cluster of the last published run to its heir, and researchers are told of the rest.
The IDs here are those that the unit stores. It makes each study's own from them.
"""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from pprl.core.arrays import Flags, Floats, Integers
from pprl.core.handles import LINK_ID, STUDY_ID, LinkIds, StudyIds
from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.numbering import ABSENT, InSources
from pprl.linkage.pairs import Pairs

_KEY_BYTES = 32

CHANGE = np.dtype([("run", "<u8"), ("old", STUDY_ID), ("new", STUDY_ID), ("kind", "u1")])
"""What became of a study ID."""


class Change(IntEnum):
    """The kinds of change. The numbers are stored, and are those of the wire's `Change`."""

    MERGED = 1
    SPLIT = 2
    LEFT = 3


@dataclass(frozen=True)
class PublishedRun:
    """The last published run, with an element for each of its records. A cluster goes by one of its records."""

    clusters: Integers
    study_ids: StudyIds
    same_people: Pairs[InSources]
    """Pairs of a record of that run, on the left, and a present record that stands for the same person."""
    spans: Mapping[str, slice]
    """The numbers of each owner's records."""


@dataclass(frozen=True)
class StudyScope:
    """The clusters that one study includes."""

    before: Flags
    """Whether the study included each cluster of the last published run."""
    today: Flags


@dataclass(frozen=True)
class _StudyIdSource:
    """Gives a cluster the study ID that it inherits, or else a fresh one."""

    predecessors: Integers
    """For each of today's clusters, the earlier one whose ID it inherits, or `ABSENT`."""
    earlier_ids: StudyIds
    key: bytes = field(default_factory=lambda: secrets.token_bytes(_KEY_BYTES), repr=False)

    def of(self, clusters: Integers) -> StudyIds:
        ids = np.frombuffer(_encrypted(self.key, clusters), STUDY_ID)
        if len(self.earlier_ids):
            predecessors = self.predecessors[clusters]
            ids = np.where(predecessors == ABSENT, ids, self.earlier_ids.take(predecessors))
        return StudyIds(ids)


@dataclass(frozen=True)
class IdAssignment:
    """The IDs of one run's clusters. They are made on request, so that a large run never holds them all."""

    included: Flags
    """For each cluster, whether any study includes it."""
    changes: dict[str, np.ndarray]
    """What became of the study IDs that each study's researcher could see, as rows of `CHANGE` without the run."""
    _study_ids: _StudyIdSource
    _link_key: bytes = field(default_factory=lambda: secrets.token_bytes(_KEY_BYTES), repr=False)

    def link_ids(self, clusters: Integers) -> LinkIds:
        return LinkIds(np.frombuffer(_encrypted(self._link_key, clusters), LINK_ID))

    def study_ids(self, clusters: Integers) -> StudyIds:
        return self._study_ids.of(clusters)


def assign_ids(clusters: Integers, earlier: PublishedRun | None, scopes: Mapping[str, StudyScope]) -> IdAssignment:
    """Give a run's clusters their IDs. `clusters` has an element for each record, and `scopes` one for each study."""
    included = np.zeros(len(clusters), np.bool_)
    for scope in scopes.values():
        included |= scope.today
    predecessors = np.full(len(clusters), ABSENT, np.int32)
    if earlier is None:
        study_ids = _StudyIdSource(predecessors, StudyIds(np.empty(0, STUDY_ID)))
        return IdAssignment(included, {name: np.empty(0, CHANGE) for name in scopes}, study_ids)

    succession = _succession(earlier, clusters, scopes.values())
    with_heir = np.flatnonzero(succession.heirs != ABSENT)
    predecessors[succession.heirs[with_heir]] = with_heir
    study_ids = _StudyIdSource(predecessors, earlier.study_ids)
    changes = {name: _changes(earlier, succession, scope, study_ids) for name, scope in scopes.items()}
    return IdAssignment(included, changes, study_ids)


def one_record_each(clusters: Integers, probabilities: Floats, first_unused: int) -> Integers:
    """One owner's clusters, with all but the likeliest of its records in each moved to a number of their own.

    Some methods put two records of an owner without duplicates together. A shared link ID would show that they matched.
    """
    crowded = np.flatnonzero(np.bincount(clusters)[clusters] > 1)
    if not len(crowded):
        return clusters
    crowded = crowded[np.lexsort([-probabilities[crowded], clusters[crowded]])]
    runners_up = crowded[1:][clusters[crowded[1:]] == clusters[crowded[:-1]]]
    separated = clusters.astype(np.int64)
    separated[runners_up] = first_unused + runners_up
    return separated


def _encrypted(key: bytes, clusters: Integers) -> bytes:
    """A fresh ID for each cluster: its number under AES, with an AES key that is drawn for this run and never kept."""
    blocks = np.zeros((len(clusters), 2), np.int64)
    blocks[:, 0] = clusters
    cipher = Cipher(algorithms.AES256(key), modes.ECB()).encryptor()  # noqa: S305 (equal clusters must get equal IDs)
    return cipher.update(blocks.tobytes())


@dataclass(frozen=True)
class _Moves:
    """People who went from an earlier cluster to one of today's."""

    old: Integers
    new: Integers

    def __getitem__(self, which: Flags | Integers) -> "_Moves":
        return _Moves(self.old[which], self.new[which])


@dataclass(frozen=True)
class _Succession:
    heirs: Integers
    """For each earlier cluster, the one of today's that keeps its study ID, or `ABSENT`."""
    other_moves: _Moves
    """Every other pair of clusters that share a record, once."""


def _succession(earlier: PublishedRun, clusters: Integers, scopes: Collection[StudyScope]) -> _Succession:
    """Pair up old and new clusters one to one."""
    moves = _Moves(earlier.clusters[earlier.same_people.left], clusters[earlier.same_people.right])

    # Nearly all clusters have neither split nor merged. For them, any of their records shows the heir.
    heirs = np.full(len(earlier.clusters), ABSENT, np.int32)
    heirs[moves.old] = moves.new
    origins = np.full(len(clusters), ABSENT, np.int32)
    origins[moves.new] = moves.old

    has_split = np.zeros(len(heirs), np.bool_)
    went_elsewhere = heirs[moves.old] != moves.new
    has_split[moves.old[went_elsewhere]] = True
    has_merged = np.zeros(len(origins), np.bool_)
    came_from_elsewhere = origins[moves.new] != moves.old
    has_merged[moves.new[came_from_elsewhere]] = True

    claims = _ranked_claims(moves[has_split[moves.old] | has_merged[moves.new]], earlier, scopes)
    # Today's clusters are numbered after the earlier ones, so that the two kinds cannot be confused.
    granted = one_to_one(Pairs(claims.old, claims.new + np.int32(len(heirs))))
    heirs[claims.old] = ABSENT
    heirs[claims.old[granted]] = claims.new[granted]
    return _Succession(heirs, claims[~granted])


def _ranked_claims(moves: _Moves, earlier: PublishedRun, scopes: Collection[StudyScope]) -> _Moves:
    """Each pair of clusters once, with the strongest claim to a study ID first."""
    _, first_moves, shared_records = np.unique(
        Pairs(moves.old, moves.new).codes(), return_index=True, return_counts=True
    )
    claims = moves[first_moves]
    keeping, having_seen, going_to_see = np.zeros((3, len(claims.old)), np.int32)
    for scope in scopes:
        keeping += scope.before[claims.old] & scope.today[claims.new]
        having_seen += scope.before[claims.old]
        going_to_see += scope.today[claims.new]
    criteria: list[np.ndarray] = [
        -keeping,  # As many studies as possible should keep the ID.
        -having_seen,  # Then an ID that researchers have seen matters most,
        -going_to_see,  # and should go to a cluster that they will see,
        -shared_records,  # which holds most of its records.
        earlier.study_ids[claims.old],  # Ties go by the ID, which is random.
    ]
    return claims[np.lexsort(criteria[::-1])]


def _changes(
    earlier: PublishedRun, succession: _Succession, scope: StudyScope, study_ids: _StudyIdSource
) -> np.ndarray:
    """The splits, merges and departures among the study IDs that one researcher could see."""
    lives_on = (succession.heirs != ABSENT) & scope.today[succession.heirs]

    moves = succession.other_moves
    moves = moves[scope.before[moves.old] & scope.today[moves.new]]
    moved = np.zeros(len(moves.old), CHANGE)
    moved["old"] = earlier.study_ids[moves.old]
    moved["new"] = study_ids.of(moves.new)
    moved["kind"] = np.where(lives_on[moves.old], Change.SPLIT, Change.MERGED)

    names_a_cluster = earlier.clusters == np.arange(len(earlier.clusters))
    has_left = names_a_cluster & scope.before & ~lives_on
    has_left[moves.old] = False
    left = np.zeros(np.count_nonzero(has_left), CHANGE)
    left["old"] = earlier.study_ids[has_left]
    left["kind"] = Change.LEFT

    changes = np.concatenate([moved, left])
    return changes[np.argsort(changes["old"], kind="stable")]  # the order of handles must stay with the unit
