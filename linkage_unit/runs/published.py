"""What a run takes over from the last published one: its study IDs, and their changes so far."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from linkage_unit.runs.checkpoint import load_config
from linkage_unit.runs.failures import loss_of_study_ids
from linkage_unit.runs.following import people_since_run
from linkage_unit.runs.inclusion import changes_label, ever_included
from linkage_unit.runs.records import EarlierRecords, RunRecords
from linkage_unit.runs.results import Results
from linkage_unit.storage import blobs
from linkage_unit.storage.models import Project, Run, Submission
from linkage_unit.storage.store import Store
from pprl.agreement.manifest import Manifest
from pprl.agreement.studies.continuity import ids_began_at
from pprl.agreement.studies.study import Study
from pprl.agreement.transfer.listing import SamePeople
from pprl.core.arrays import Flags, Integers
from pprl.core.errors import DamagedError, PprlError
from pprl.core.handles import StudyIds
from pprl.core.options import Inclusion
from pprl.linkage.identifiers import PublishedRun

_LOSS = (
    "The last published results were damaged, so some people may have new study IDs, and the list of changes may be "
    "incomplete. Tell the researchers."
)


@dataclass(frozen=True)
class Inheritance:
    published: PublishedRun | None = None
    included: dict[str, Flags] = field(default_factory=dict)
    """The published clusters that each study could fetch."""
    changes: dict[str, np.ndarray] = field(default_factory=dict)
    """Each study's rows of `CHANGE` since it began. A study that began after the published run has no entry."""
    warnings: tuple[str, ...] = ()


def inheritance(
    store: Store, project: Project, run: Run, today: RunRecords, read: Callable[[Results], EarlierRecords]
) -> Inheritance:
    """Read what this run takes over from the last published one.

    A full run makes do with the sound files, but loses a study ID only if the operator has accepted that.
    """
    published = project.last_published
    if published is None:
        return Inheritance()
    results = Results(store.results(published))
    past = _Past(project.manifests[: run.amendments + 1], published.amendments)
    if not published.finished:  # it has only the records of the owner who remained when the others had left
        return replace(_salvage(store, results, project, past, today), warnings=())
    try:
        earlier = read(results)
        changes = {name: results.changes(label) for name, label in past.changes_labels.items()}
        people = {one.owner: people_since_run(store, project, results, one) for one in _still_there(project, earlier)}
        return _inherit(earlier, earlier.column("cluster"), people, past, changes)
    except DamagedError as damage:
        if not run.full:
            raise
        salvaged = _salvage(store, results, project, past, today)
        if salvaged.warnings and not run.accepts_loss:
            raise PprlError(str(damage) + loss_of_study_ids(project)) from None
        return salvaged


@dataclass(frozen=True)
class _Past:
    manifests: list[Manifest]
    """The project's manifests, up to that of the run which is being made."""
    published_under: int
    """The place in `manifests` of the terms under which the published run was made."""

    @property
    def changes_labels(self) -> dict[str, str]:
        """The `changes_label` of each present study for which the published run has a list of changes."""
        studies = [
            name for name in self.manifests[-1].studies if ids_began_at(name, self.manifests) <= self.published_under
        ]
        return {name: changes_label(name, self.manifests) for name in studies}


def _still_there(project: Project, earlier: EarlierRecords) -> list[Submission]:
    return [submission for submission in project.submissions if submission.owner in earlier.results]


def _salvage(store: Store, results: Results, project: Project, past: _Past, today: RunRecords) -> Inheritance:
    try:
        owners = load_config(results).owners
    except DamagedError:
        owners = project.manifest.owners
    sound = [owner for owner in owners if blobs.is_sound(results.path_of(owner))]
    is_whole = _others_hold_every_study_id(set(owners) - set(sound), project) and bool(sound)
    changes = {}
    for name, label in past.changes_labels.items():
        try:
            changes[name] = results.changes(label)
        except DamagedError:
            is_whole = False

    salvaged = Inheritance(changes=changes)
    if sound:
        earlier = EarlierRecords.of_owners(results, sound, today)
        _, first_records, cluster_of_record = np.unique(
            earlier.column("cluster"), return_index=True, return_inverse=True
        )
        people = {}
        for submission in _still_there(project, earlier):
            try:
                people[submission.owner] = people_since_run(store, project, results, submission)
            except DamagedError:  # nobody can tell which of this owner's handles are still the same people
                is_whole &= _others_hold_every_study_id({submission.owner, *set(owners) - set(sound)}, project)
        is_whole &= bool(people)
        salvaged = _inherit(earlier, first_records[cluster_of_record].astype(np.int32), people, past, changes)
    # With an owner's results gone, only a run for one study still shows whom that study included.
    if len(sound) < len(owners) and len(past.manifests[past.published_under].studies) > 1:
        is_whole = False
    return salvaged if is_whole else replace(salvaged, warnings=(_LOSS,))


def _others_hold_every_study_id(damaged: set[str], project: Project) -> bool:
    """Whether each person in the study has a record of an owner whose results are sound, under all terms so far."""

    def holds_under(study: Study) -> bool:
        return {
            Inclusion.LINKED: len(damaged) <= 1,
            Inclusion.LINKED_TO_ALL: len(damaged) <= 1,
            Inclusion.COHORT: study.cohort not in damaged,
            Inclusion.ALL: not damaged,
        }[study.admit]

    return all(holds_under(study) for manifest in project.manifests for study in manifest.studies.values())


def _inherit(
    earlier: EarlierRecords,
    clusters: Integers,
    people: dict[str, SamePeople],
    past: _Past,
    changes: dict[str, np.ndarray],
) -> Inheritance:
    published = PublishedRun(clusters, StudyIds(earlier.column("study_id")), earlier.same_people(people), earlier.spans)
    by_owner = {owner: clusters[span] for owner, span in earlier.spans.items()}
    included = {
        name: ever_included(name, past.manifests, past.published_under, by_owner) for name in past.manifests[-1].studies
    }
    if len(past.manifests[past.published_under].studies) == 1:
        for name in past.changes_labels:
            included[name] |= earlier.column("admitted")  # it holds even if an owner's results are damaged
    return Inheritance(published, included, changes)
