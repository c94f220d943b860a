"""From clusters to what the parties may have: link IDs, study IDs and admission."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from linkage_unit.results import CHANGE, ID, RESULT
from pprl.arrays import Flags, Integers
from pprl.matching.calibration import one_to_one
from pprl.matching.grouping import Grouping
from pprl.matching.pairs import Pairs
from pprl.options import Admission
from pprl.protocol.manifest import Policy
from pprl.protocol.wire import linkage_pb2 as wire


@dataclass(frozen=True)
class Published:
    """The last published run, through all its records."""

    clusters: Integers
    study_ids: np.ndarray
    admitted: Flags
    numbers: Integers
    """Each record's number in the new run, or -1 if it has gone."""


def outcome(
    grouping: Grouping, places: Mapping[str, slice], earlier: Published | None, policy: Policy
) -> tuple[np.ndarray, np.ndarray]:
    """The results of all records, but for handles and marks, and the changes of study ID."""
    clusters, admitted = grouping.clusters, _admitted(grouping.clusters, places, policy)
    link_ids, study_ids = _random_ids(len(clusters)), _random_ids(len(clusters))
    changes = _inherit(study_ids, clusters, admitted, earlier) if earlier else np.empty(0, CHANGE)
    results = np.empty(len(clusters), RESULT)
    results["cluster"], results["admitted"] = clusters, admitted[clusters]
    results["link_id"], results["study_id"] = link_ids.take(clusters), study_ids.take(clusters)
    results["probability"], results["dice"] = grouping.probabilities, grouping.dice
    return results, changes


def _random_ids(count: int) -> np.ndarray:
    """AES in counter mode under a fresh key, which is many times as quick as asking the system for it all."""
    stream = Cipher(algorithms.AES256(secrets.token_bytes(32)), modes.CTR(bytes(16))).encryptor()
    ids = np.empty(count + 1, ID)
    stream.update_into(bytes(count * ID.itemsize), ids.view(np.uint8).data)
    return ids[:count]


def _admitted(clusters: Integers, places: Mapping[str, slice], policy: Policy) -> Flags:
    counted = [policy.cohort] if policy.cohort else list(places)
    holders = np.zeros(len(clusters), np.uint8)
    for owner in counted:
        holders[clusters[places[owner]]] += 1  # once for each cluster, however often the owner holds it
    needed = {Admission.LINKED: 2, Admission.LINKED_TO_ALL: len(counted), Admission.COHORT: 1, Admission.ALL: 0}
    return holders >= needed[policy.admit]


def _inherit(study_ids: np.ndarray, clusters: Integers, admitted: Flags, earlier: Published) -> np.ndarray:
    """Old and new clusters pair up, and each pair keeps its study ID. Returns the changes that the researcher sees.

    Pairs that the researcher can see on both sides come first, then those that share most records.
    """
    stayed = np.flatnonzero(earlier.numbers >= 0)
    moves = Pairs(earlier.clusters[stayed], clusters[earlier.numbers[stayed]])
    heir, source = np.full(len(earlier.clusters), -1, np.int32), np.full(len(clusters), -1, np.int32)
    heir[moves.left], source[moves.right] = moves.right, moves.left
    # Nearly all clusters have neither merged nor split, and need no ranking.
    split, merged = np.zeros(len(heir), np.bool_), np.zeros(len(source), np.bool_)
    split[moves.left[heir[moves.left] != moves.right]] = merged[moves.right[source[moves.right] != moves.left]] = True
    tangled = moves[split[moves.left] | merged[moves.right]]
    _, first, shared = np.unique(tangled.codes(), return_index=True, return_counts=True)
    tangled = tangled[first]
    ranking = earlier.study_ids[tangled.left], -shared, ~admitted[tangled.right], ~earlier.admitted[tangled.left]
    tangled = tangled[np.lexsort(ranking)]
    wins = one_to_one(Pairs(tangled.left, tangled.right + np.int32(len(heir))))
    heir[tangled.left] = -1
    heir[tangled.left[wins]] = tangled.right[wins]
    old = np.flatnonzero(heir >= 0)
    study_ids[heir[old]] = earlier.study_ids[old]

    moved = tangled[~wins & earlier.admitted[tangled.left] & admitted[tangled.right]]
    left = earlier.admitted & (earlier.clusters == np.arange(len(heir))) & ((heir < 0) | ~admitted[heir])
    left[moved.left] = False
    changes = np.zeros(len(moved) + np.count_nonzero(left), CHANGE)
    changes["old"], changes["kind"] = np.r_[earlier.study_ids[moved.left], earlier.study_ids[left]], wire.CHANGE_LEFT
    changes["new"][: len(moved)] = study_ids[moved.right]
    lives_on = (heir[moved.left] >= 0) & admitted[heir[moved.left]]
    changes["kind"][: len(moved)] = np.where(lives_on, wire.CHANGE_SPLIT, wire.CHANGE_MERGED)
    return changes[np.argsort(changes["old"], kind="stable")]  # the order of handles stays here
