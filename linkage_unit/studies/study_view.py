"""A published run as one study may see it.

A run stores one lasting ID for each cluster. A study gets that ID under AES with a key of its own, so the IDs of two
studies are unrelated, and a study that is added later needs no run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from linkage_unit.runs.checkpoint import load_config, load_possible_matches
from linkage_unit.runs.inclusion import changes_label, ever_included, included_clusters, is_founding
from linkage_unit.runs.results import Results
from linkage_unit.storage.models import Project, Run
from linkage_unit.storage.store import Store
from linkage_unit.studies.possible_matches import clusters_with_possible_match
from pprl.agreement.invitation import terms_digest
from pprl.agreement.manifest import Manifest
from pprl.agreement.quality import Quality, in_bands, means_of_bands
from pprl.agreement.studies.continuity import began_at
from pprl.agreement.studies.study import Study
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Flags, Floats, Integers
from pprl.core.handles import STUDY_ID, StudyIds
from pprl.core.options import Inclusion
from pprl.linkage.identifiers import CHANGE


@lru_cache(maxsize=64)
def quality_of(results: Results) -> Quality:
    """The figures for a researcher. They are kept, since a run's results never change and pages ask every second."""
    probabilities = np.concatenate([results.of(owner)["probability"] for owner in load_config(results).owners])
    return Quality.of(results.summary(), means_of_bands(probabilities))


@dataclass(frozen=True)
class StudyView:
    name: str
    run: Run
    results: Results
    manifests: Sequence[Manifest]
    _key: bytes | None = field(repr=False)
    """None for a founding study, whose researcher may already hold the stored IDs."""

    @classmethod
    def of(cls, store: Store, project: Project, run: Run, name: str) -> "StudyView":
        manifests = project.manifests
        key = None
        if not is_founding(name, manifests):
            amendments = project.history.in_force[: began_at(name, manifests)]
            key = store.authority.study_key(terms_digest(bytes.fromhex(project.fingerprint), amendments), name)
        return cls(name, run, Results(store.results(run)), manifests, key)

    @property
    def study(self) -> Study:
        return self.manifests[-1].studies[self.name]

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        """Each owner's rows of `RESULT`, included or not."""
        return {owner: self.results.of(owner) for owner in load_config(self.results).owners}

    def included(self, rows: np.ndarray) -> Flags:
        """Which of these rows of `RESULT` the study includes."""
        clusters: Integers = rows["cluster"]
        return self._included_clusters[clusters]

    def study_ids(self, rows: np.ndarray) -> StudyIds:
        """This study's ID for each of these rows of `RESULT`."""
        return self._as_study_ids(rows["study_id"])

    def probabilities(self, rows: np.ndarray) -> Floats:
        """The band of each of these rows of `RESULT`, or NaN if it would show a match outside the study."""
        probabilities = in_bands(rows["probability"])
        inside = {*self.manifests[-1].contributors(self.name), self.study.cohort}
        includes_only_linked = self.study.admit in (Inclusion.LINKED, Inclusion.LINKED_TO_ALL)
        if includes_only_linked or inside.issuperset(self.rows):
            return probabilities
        clusters = np.concatenate([clusters for owner, clusters in self._clusters.items() if owner in inside])
        is_linked_inside = np.bincount(clusters)[rows["cluster"]] > 1
        return np.where(is_linked_inside, probabilities, np.float32("nan"))

    def possible_matches(self, owner: str) -> Flags | None:
        """For each of the owner's rows, whether its person has one. None unless the study's terms allow that flag."""
        if not self.study.flags_records_of(owner):
            return None
        contributors = self.manifests[-1].contributors(self.name)
        flagged = clusters_with_possible_match(self._clusters, load_possible_matches(self.results), owner, contributors)
        return flagged[self._clusters[owner]]

    def changes(self) -> np.ndarray:
        """Rows of `CHANGE` since the study began, in an order that says nothing of another study's."""
        changes = np.concatenate([self._changes_by_runs(), self._changes_by_amendments()])
        changes["old"] = self._as_study_ids(changes["old"])
        has_successor = changes["kind"] != wire.CHANGE_LEFT
        changes["new"][has_successor] = self._as_study_ids(changes["new"][has_successor])
        return changes[np.lexsort([changes["new"], changes["old"], changes["run"]])]

    def _changes_by_runs(self) -> np.ndarray:
        if began_at(self.name, self.manifests) > self.run.amendments:
            return np.empty(0, CHANGE)
        return self.results.changes(changes_label(self.name, self.manifests))

    def _changes_by_amendments(self) -> np.ndarray:
        """Who has left because the study's terms were narrowed after the run."""
        if self.run.amendments == len(self.manifests) - 1:
            return np.empty(0, CHANGE)
        has_left = ever_included(self.name, self.manifests, self.run.amendments, self._clusters)
        has_left &= ~self._included_clusters
        ids = np.unique(np.concatenate([rows["study_id"][has_left[rows["cluster"]]] for rows in self.rows.values()]))
        changes = np.zeros(len(ids), CHANGE)
        changes["run"] = self.run.number
        changes["old"] = ids
        changes["kind"] = wire.CHANGE_LEFT
        return changes

    @property
    def _clusters(self) -> dict[str, Integers]:
        return {owner: rows["cluster"] for owner, rows in self.rows.items()}

    @cached_property
    def _included_clusters(self) -> Flags:
        return included_clusters(self.study, self._clusters, len(self.manifests[-1].remaining_owners))

    def _as_study_ids(self, stored: np.ndarray) -> StudyIds:
        if self._key is None:
            return StudyIds(stored)
        cipher = Cipher(algorithms.AES256(self._key), modes.ECB()).encryptor()  # noqa: S305 (equal IDs must stay equal)
        return StudyIds(np.frombuffer(cipher.update(stored.tobytes()), STUDY_ID))
