"""From clusters to what the parties may have: link IDs, study IDs and admission."""

import secrets
from collections.abc import Iterator, Mapping

import numpy as np

from linkage_unit.results import RESULT
from pprl.arrays import Flags
from pprl.matching.calibration import one_to_one
from pprl.matching.linker import Assignment
from pprl.matching.pairs import Pairs
from pprl.options import Admission
from pprl.protocol.manifest import Policy
from pprl.protocol.sizes import ID_BYTES


def outcome(
    assignments: dict[str, Assignment],
    handles: Mapping[str, np.ndarray],
    earlier: dict[str, np.ndarray],
    policy: Policy,
) -> Iterator[tuple[str, np.ndarray]]:
    """Each owner's results. `earlier` holds those of the last published run, whose study IDs persist."""
    size = sum(map(len, handles.values()))
    link_ids, study_ids = _random_ids(size), _random_ids(size)
    if earlier:
        _inherit(study_ids, assignments, handles, earlier)
    admitted = _admitted(assignments, size, policy)
    for owner, assignment in assignments.items():
        results, clusters = np.empty(len(assignment.clusters), RESULT), assignment.clusters
        results["handle"], results["cluster"] = handles[owner], clusters
        results["link_id"], results["study_id"] = link_ids[clusters], study_ids[clusters]
        results["probability"], results["dice"] = assignment.probabilities, assignment.dice
        results["admitted"] = admitted[clusters]
        yield owner, results


def _random_ids(count: int) -> np.ndarray:
    return np.frombuffer(secrets.token_bytes(count * ID_BYTES), f"S{ID_BYTES}").copy()


def _admitted(assignments: dict[str, Assignment], size: int, policy: Policy) -> Flags:
    counted = [policy.cohort] if policy.cohort else list(assignments)
    holders = np.zeros(size, np.uint8)
    for owner in counted:
        holders[assignments[owner].clusters] += 1  # once for each cluster, however often the owner holds it
    needed = {Admission.LINKED: 2, Admission.LINKED_TO_ALL: len(counted), Admission.COHORT: 1, Admission.ALL: 0}
    return holders >= needed[policy.admit]


def _inherit(
    study_ids: np.ndarray,
    assignments: dict[str, Assignment],
    handles: Mapping[str, np.ndarray],
    earlier: dict[str, np.ndarray],
) -> None:
    """Old and new clusters pair up, those that share most records first, and each pair keeps its study ID."""
    new, old, ids = [], [], []
    for owner, before in earlier.items():
        places = np.searchsorted(before["handle"], handles[owner]).clip(max=len(before) - 1)
        kept = before["handle"][places] == handles[owner]
        new.append(assignments[owner].clusters[kept])
        old.append(before["cluster"][places[kept]] + np.int32(len(study_ids)))
        ids.append(before["study_id"][places[kept]])
    pairs = Pairs(np.concatenate(new), np.concatenate(old))
    _, first, shared = np.unique(pairs.codes(), return_index=True, return_counts=True)
    first = first[np.argsort(-shared, kind="stable")]
    heirs = first[one_to_one(pairs[first])]
    study_ids[pairs.left[heirs]] = np.concatenate(ids)[heirs]
