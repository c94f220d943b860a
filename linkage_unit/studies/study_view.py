"""A published run as one study may see it.

A run stores one lasting ID for each cluster. A study gets that ID under AES with a key of its own, so the IDs of two
studies are unrelated, and a study that is added later needs no run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from linkage_unit.runs.checkpoint import load_config, load_edges, load_possible_matches
from linkage_unit.runs.cuts import at_cut, load_linkage, summary_at
from linkage_unit.runs.inclusion import changes_label, ever_included, included_clusters, is_founding
from linkage_unit.runs.lifecycle import has_present_records
from linkage_unit.runs.own_cuts import with_own_cut
from linkage_unit.runs.results import Results
from linkage_unit.storage.models import Project, Run
from linkage_unit.storage.store import Store
from linkage_unit.studies.possible_matches import clusters_with_possible_match
from linkage_unit.studies.remaining import remaining_groups, rows_in_run
from pprl.agreement.invitation import terms_digest
from pprl.agreement.manifest import Manifest
from pprl.agreement.quality import Quality, in_bands, means_of_bands
from pprl.agreement.studies.continuity import ids_began_at
from pprl.agreement.studies.overlap import OverlapCounts
from pprl.agreement.studies.study import Study
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Flags, Floats, Integers, in_parallel
from pprl.core.handles import ABSENT, STUDY_ID, StudyIds
from pprl.core.options import Inclusion
from pprl.linkage.identifiers import CHANGE


@lru_cache(maxsize=64)
def quality_of(results: Results, own_cut: float | None) -> Quality:
    """The figures for a researcher. They are kept, since a run's results never change and pages ask every second."""
    if own_cut:
        linkage = load_linkage(results)
        clustering = at_cut(linkage, own_cut)
        return Quality.of(summary_at(linkage, clustering), means_of_bands(clustering.probabilities))
    probabilities = np.concatenate([results.of(owner)["probability"] for owner in load_config(results).owners])
    return Quality.of(results.summary(), means_of_bands(probabilities))


@dataclass(frozen=True)
class StudyView:
    name: str
    run: Run
    results: Results
    manifests: Sequence[Manifest]
    rows: dict[str, np.ndarray]
    """Each owner's rows of `RESULT`, included or not, at the study's own cut if it has one."""
    places: dict[str, Integers]
    """The place in `rows` of each present record's person, or `ABSENT`, for each owner who remains."""
    _key: bytes | None = field(repr=False)
    """The AES key that makes this study's IDs. A founding study has none, since it may already hold the stored IDs."""

    @classmethod
    def of(cls, store: Store, project: Project, run: Run, name: str) -> "StudyView":
        manifests = project.manifests
        key = None
        if not is_founding(name, manifests):
            amendments = project.history.in_force[: ids_began_at(name, manifests)]
            key = store.authority.study_key(terms_digest(bytes.fromhex(project.fingerprint), amendments), name)
        results = Results(store.results(run))
        owners = load_config(results).owners
        rows = dict(zip(owners, in_parallel(results.of, owners), strict=True))
        if own_cut := manifests[-1].studies[name].probability:
            rows = with_own_cut(rows, results, changes_label(name, manifests), own_cut)
        is_present = has_present_records(project, run)
        places = {
            one.owner: np.arange(one.records)
            if is_present
            else rows_in_run(store, project, results, one, rows[one.owner])
            for one in project.submissions
        }
        return cls(name, run, results, manifests, rows, places, key)

    @property
    def study(self) -> Study:
        return self.manifests[-1].studies[self.name]

    def includes_records(self, owner: str) -> Flags:
        """Whether the study includes each of the owner's present records. It includes none that came after the run."""
        places = self.places[owner]
        return np.asarray((places != ABSENT) & self._included_groups[self._groups[owner][places]])

    def groups_of_records(self, owner: str) -> Integers:
        """The group number of each of the owner's present records, which one person's records share, or `ABSENT`."""
        places = self.places[owner]
        return np.where(places == ABSENT, ABSENT, self._groups[owner][places])

    def study_ids(self, stored: np.ndarray) -> StudyIds:
        """This study's ID for each of the run's stored ones."""
        if self._key is None:
            return StudyIds(stored)
        cipher = Cipher(algorithms.AES256(self._key), modes.ECB()).encryptor()  # noqa: S305 (equal IDs must stay equal)
        return StudyIds(np.frombuffer(cipher.update(stored.tobytes()), STUDY_ID))

    def probabilities(self, owner: str) -> Floats:
        """Each row's band of probability, or NaN if it would show a match outside the study or one that is gone."""
        probabilities = in_bands(self.rows[owner]["probability"])
        if self.study.admit in (Inclusion.LINKED, Inclusion.LINKED_TO_ALL):
            return probabilities
        inside = {*self.manifests[-1].contributors(self.name), self.study.cohort}
        groups = np.concatenate([groups for holder, groups in self._groups.items() if holder in inside])
        is_linked_inside = np.bincount(groups)[self._groups[owner]] > 1
        return np.where(is_linked_inside, probabilities, np.float32("nan"))

    def possible_matches(self, owner: str) -> Flags | None:
        """Whether each of the owner's rows has a possible match, or None unless the terms allow that flag."""
        if not self.study.flags_records_of(owner):
            return None
        contributors = self.manifests[-1].contributors(self.name)
        own_cut = self.study.probability
        possible = (
            at_cut(load_linkage(self.results), own_cut).possible if own_cut else load_possible_matches(self.results)
        )
        remains = np.concatenate(
            [self._is_there.get(name, np.zeros(len(rows), np.bool_)) for name, rows in self.rows.items()]
        )
        possible = possible[remains[possible.left] & remains[possible.right]]
        return clusters_with_possible_match(self._groups, possible, owner, contributors)[self._groups[owner]]

    def counts(self) -> OverlapCounts:
        """The counts of people whom the owners share, without the records that have gone since the run."""
        groups = {owner: self._groups[owner][is_there] for owner, is_there in self._is_there.items()}
        return OverlapCounts.of(groups, self._included_groups)

    def changes(self) -> np.ndarray:
        """The rows of `CHANGE` since the study began, in an order that says nothing of another study's."""
        if self.study.counts_only:
            return np.empty(0, CHANGE)
        changes = np.concatenate([self._changes_by_runs(), self._changes_by_amendments()])
        changes["old"] = self.study_ids(changes["old"])
        has_successor = changes["kind"] != wire.CHANGE_LEFT
        changes["new"][has_successor] = self.study_ids(changes["new"][has_successor])
        return changes[np.lexsort([changes["new"], changes["old"], changes["run"]])]

    def _changes_by_runs(self) -> np.ndarray:
        if ids_began_at(self.name, self.manifests) > self.run.amendments:
            return np.empty(0, CHANGE)
        return self.results.changes(changes_label(self.name, self.manifests))

    def _changes_by_amendments(self) -> np.ndarray:
        """The rows of `CHANGE` for the people who have left because the study's terms were narrowed after the run."""
        if self.run.amendments == len(self.manifests) - 1:
            return np.empty(0, CHANGE)
        has_left = ever_included(self.name, self.manifests, self.run.amendments, self._clusters)
        has_left &= ~self._included_among(self._clusters)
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
    def _is_there(self) -> dict[str, Flags]:
        is_there = {owner: np.zeros(len(self.rows[owner]), np.bool_) for owner in self.places}
        for owner, places in self.places.items():
            is_there[owner][places[places != ABSENT]] = True
        return is_there

    @cached_property
    def _groups(self) -> dict[str, Integers]:
        """Each owner's clusters, without the links that rested on records which have gone since the run."""
        groups = remaining_groups(self._clusters, self._is_there, partial(load_edges, self.results))
        ends = np.cumsum([len(rows) for rows in self.rows.values()])
        return dict(zip(self.rows, np.split(groups, ends[:-1]), strict=True))

    @cached_property
    def _included_groups(self) -> Flags:
        return self._included_among(self._groups)

    def _included_among(self, clusters: dict[str, Integers]) -> Flags:
        return included_clusters(self.study, clusters, len(self.manifests[-1].remaining_owners))
