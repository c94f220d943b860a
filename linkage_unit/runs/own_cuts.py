"""The people of a study that has a cut of its own, and their study IDs.

Its clusters are not the project's, so it cannot share the project's stored IDs. Each run stores that study's own, and
passes them on by the same rules. Until a run has done so, they follow from the published run's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from linkage_unit.runs.checkpoint import load_config
from linkage_unit.runs.cuts import at_cut, load_linkage
from linkage_unit.runs.inclusion import changes_label, ever_included, included_clusters
from linkage_unit.runs.published import Inheritance
from linkage_unit.runs.records import RunRecords
from linkage_unit.runs.results import AT_OWN_CUT, Results
from pprl.agreement.identity import sha256
from pprl.agreement.manifest import Manifest
from pprl.agreement.studies.continuity import ids_began_at, keeps_linkage
from pprl.core.arrays import Integers
from pprl.core.handles import STUDY_ID, StudyIds
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.identifiers import PublishedRun, StudyScope, assign_ids


def with_own_cut(
    rows: Mapping[str, np.ndarray], results: Results, label: str, probability: float
) -> dict[str, np.ndarray]:
    """A copy of each owner's rows of `RESULT`, with the clusters, IDs and probabilities of one study."""
    copies = {owner: held.copy() for owner, held in rows.items()}
    for owner, own in _rows_at_own_cut(results, label, probability, list(rows)).items():
        for column in AT_OWN_CUT.names or ():
            copies[owner][column] = own[column]
    return copies


def _rows_at_own_cut(results: Results, label: str, probability: float, owners: Sequence[str]) -> dict[str, np.ndarray]:
    """These owners' rows of `AT_OWN_CUT`, for the study with this `changes_label`."""
    if results.has_own_cut(owners[0], label):
        return {owner: results.own_cut(owner, label) for owner in owners}
    # The study came after the run. A link ID gives a key that is the same at every fetch, and another in every run.
    stored = {owner: results.of(owner) for owner in load_config(results).owners}
    clustering = at_cut(load_linkage(results), probability)
    key = sha256(b"pprl/3 own cut" + stored[min(stored)]["link_id"][0].tobytes() + label.encode())
    blocks = np.column_stack([clustering.clusters.astype("<i8"), np.zeros(len(clustering.clusters), "<i8")])
    cipher = Cipher(algorithms.AES256(key), modes.ECB()).encryptor()  # noqa: S305 (equal clusters must get equal IDs)
    rows = _rows(clustering, StudyIds(np.frombuffer(cipher.update(blocks.tobytes()), STUDY_ID)))
    parts = dict(zip(stored, np.split(rows, np.cumsum(list(map(len, stored.values())))[:-1]), strict=True))
    return {owner: parts[owner] for owner in owners}


def published_at_own_cut(
    name: str, manifests: Sequence[Manifest], made_under: int, results: Results, inherited: Inheritance
) -> Inheritance:
    """What this study inherits, in place of the project's clusters and IDs. `results` are the published run's."""
    published = inherited.published
    probability = manifests[-1].studies[name].probability
    if published is None or probability is None:
        return Inheritance()
    owners = list(published.spans)
    rows = np.concatenate(list(_rows_at_own_cut(results, changes_label(name, manifests), probability, owners).values()))
    # Some owners' results may be gone, so each cluster is named afresh after its first record.
    _, first_records, cluster_of_record = np.unique(rows["cluster"], return_index=True, return_inverse=True)
    clusters = first_records[cluster_of_record].astype(np.int32)
    earlier = PublishedRun(clusters, StudyIds(rows["study_id"]), published.same_people, published.spans)
    included = ever_included(name, manifests, made_under, _by_owner(clusters, published.spans))
    return replace(inherited, published=earlier, included={name: included})


def could_fetch(name: str, manifests: Sequence[Manifest], made_under: int) -> bool:
    """Whether the study may hold IDs of a run that was made under the manifest at this place."""
    began = ids_began_at(name, manifests)
    return all(keeps_linkage(manifests[made_under], later) for later in manifests[made_under : began + 1])


def save_own_cut(
    results: Results,
    name: str,
    manifests: Sequence[Manifest],
    clustering: Clustering,
    records: RunRecords,
    inherited: Inheritance,
) -> np.ndarray:
    """Give out and store the study's IDs for its `clustering`. Returns its changes, as `IdAssignment` has them."""
    manifest = manifests[-1]
    by_owner = _by_owner(clustering.clusters, records.spans)
    today = included_clusters(manifest.studies[name], by_owner, len(manifest.remaining_owners))
    scope = StudyScope(inherited.included.get(name, np.empty(0, np.bool_)), today)
    ids = assign_ids(clustering.clusters, inherited.published, {name: scope})
    rows = _rows(clustering, ids.study_ids(clustering.clusters))
    for owner, span in records.spans.items():
        results.save_own_cut(owner, changes_label(name, manifests), rows[span])
    return ids.changes[name]


def _rows(clustering: Clustering, study_ids: StudyIds) -> np.ndarray:
    rows = np.empty(len(study_ids), AT_OWN_CUT)
    rows["study_id"] = study_ids
    rows["cluster"] = clustering.clusters
    rows["probability"] = clustering.probabilities
    return rows


def _by_owner(clusters: Integers, spans: Mapping[str, slice]) -> dict[str, Integers]:
    return {owner: clusters[span] for owner, span in spans.items()}
