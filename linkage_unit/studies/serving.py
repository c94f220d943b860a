"""What a study is served: the listing, and the payload keys of the included records to each release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.results import Results
from linkage_unit.storage import blobs
from linkage_unit.storage.holders import keys_to_part, load_holders
from linkage_unit.storage.models import Part, Project, Run, Submission
from linkage_unit.storage.store import Store
from linkage_unit.studies.own_people import OwnPeople, as_labels
from linkage_unit.studies.study_view import StudyView, quality_of
from pprl.agreement.identity import framed, sha256
from pprl.agreement.status import waiting_for_releases
from pprl.agreement.transfer.constants import KEY_BYTES, chunks
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Integers
from pprl.core.errors import InputError, NotFoundError, NotReadyError
from pprl.core.handles import ABSENT, ID_BYTES, StudyIds

_KEY_ENTRY_BYTES = ID_BYTES + KEY_BYTES + 4 + 2
"""A record takes a study ID, a payload key, a probability as a 32-bit float, and two flags."""
_OWN_RECORD_BYTES = ID_BYTES + 5
"""A recipient's record takes a label, and a place of up to five bytes."""


def served_run(project: Project, study: str, requested: int | None = None) -> Run:
    run = runs.complete_run(project, study)
    if run is None:
        raise NotReadyError(waiting_for_releases(runs.status(project, study)))
    if requested not in (None, run.number):
        raise NotFoundError("That run is not the present one. Fetch again.")
    return run


def listing(store: Store, project: Project, study: str) -> wire.GetStudyResponse:
    run = served_run(project, study)
    terms = project.manifest.studies[study]
    status = runs.status(project, study)
    releases = {owner: release for owner, release in project.releases_to(study).items() if release}
    state = [str(run.results), str(releases), *(submission.digest for submission in project.submissions)]
    state.append(str(project.last_published and project.last_published.results))
    return wire.GetStudyResponse(
        run=run.number,
        quality=quality_of(Results(store.results(run)), terms.probability).to_json(),
        counts=StudyView.of(store, project, run, study).counts().to_json() if terms.counts_only else b"",
        releases=[
            wire.ReleaseListing(
                owner=owner,
                digest=bytes.fromhex(release.digest),
                by_hand=release.by_hand,
                further_parts=[
                    wire.PartListing(digest=bytes.fromhex(part.digest), by_hand=part.by_hand)
                    for part in release.served_with(run.number)
                ],
            )
            for owner, release in releases.items()
        ],
        linked_on=datetime.fromisoformat(run.linked_at).date().isoformat() if run.linked_at else "",
        edition=sha256(framed(status.terms, *(fact.encode() for fact in state))),
        is_earlier=status.serves_earlier_result,
        awaited=status.yet_to_release,
    )


def own_records(store: Store, project: Project, study: str, run: int) -> Iterator[wire.FetchOwnRecordsResponse]:
    """The recipient's records of the people whom it is served."""
    view = StudyView.of(store, project, served_run(project, study, run), study)
    (submission,) = (one for one in project.submissions if one.owner == view.study.recipient)
    people = OwnPeople.of(view, submission.owner, list(project.releases_to(study))).of_records(submission.owner)
    places = np.flatnonzero(people != ABSENT)
    digest = bytes.fromhex(submission.digest)
    return (
        wire.FetchOwnRecordsResponse(
            submission=digest, places=places[span].tolist(), people=as_labels(people[places[span]]).tobytes()
        )
        for span in chunks(len(places), _OWN_RECORD_BYTES)
    )


def requested_part(project: Project, study: str, run: int, digest: bytes) -> tuple[Submission, Part]:
    """The part with this digest and its submission, if that part and the run are served to this study now."""
    served_run(project, study, run)
    served = project.releases_to(study)
    for submission in project.submissions:
        release = served.get(submission.owner)
        for part in release.parts if release else ():
            if part.digest == digest.hex():
                return submission, part
    raise NotFoundError("That release is not the present one. Fetch again.")


@dataclass(frozen=True, repr=False)
class IncludedKeys:
    """The holders of one owner's release whom the study includes, in the order in which the researcher gets them."""

    store: Store
    view: StudyView
    submission: Submission
    holders: np.ndarray
    rows: Integers
    """The place of each holder among the owner's rows of the run."""
    study_ids: StudyIds

    @classmethod
    def of(
        cls, store: Store, project: Project, study: str, submission: Submission, declined: Sequence[int] = ()
    ) -> "IncludedKeys":
        view = StudyView.of(store, project, served_run(project, study), study)
        owner = submission.owner
        holders = load_holders(store, submission, study)
        rows = view.places[owner][holders["record"]]
        is_included = view.includes_records(owner)
        if project.last_published and project.last_published is not view.run:
            # Whoever a later run has left out must get no new rows through an earlier one.
            is_included &= StudyView.of(store, project, project.last_published, study).includes_records(owner)
        if view.study.recipient:
            people = OwnPeople.of(view, view.study.recipient, [owner], declined).of_records(owner)
            included = np.flatnonzero((is_included & (people != ABSENT))[holders["record"]])
            study_ids = as_labels(people[holders["record"][included]])
        else:
            included = np.flatnonzero(is_included[holders["record"]])
            study_ids = view.study_ids(view.rows[owner]["study_id"][rows[included]])
        # Sorted by study ID, so that the researcher does not learn the order of the handles. Records that share one
        # go by their keys, which are random, so that two studies do not get them in the same order.
        order = _order_of(study_ids, holders["key"][included])
        included = included[order]
        return cls(store, view, submission, holders.take(included), rows[included], StudyIds(study_ids[order]))

    def to_first_part(self) -> Iterator[wire.FetchKeysResponse]:
        probabilities = self.view.probabilities(self.submission.owner)
        flags = self.view.possible_matches(self.submission.owner)
        for span in chunks(len(self.rows), _KEY_ENTRY_BYTES):
            yield wire.FetchKeysResponse(
                study_ids=self.study_ids[span].tobytes(),
                keys=self.holders["key"][span].tobytes(),
                probabilities=probabilities[self.rows[span]].tobytes(),
                possible_matches=b"" if flags is None else flags[self.rows[span]].tobytes(),
                latecomers=(self.holders["first"][span] > 0).tobytes(),
            )

    def to_further_parts(self, parts_opened: int, lacking: bytes) -> Iterator[wire.FetchPartKeysResponse]:
        if len(lacking) != -(-len(self.holders) // 8):
            raise InputError("The request does not have one bit for each included record. Fetch again.")
        is_lacking = np.unpackbits(np.frombuffer(lacking, np.uint8), count=len(self.holders)).view(np.bool_)
        lacking_holders = self.holders[is_lacking]
        for number, part in enumerate(self.submission.releases[self.view.name].served_with(self.view.run.number), 1):
            holders = lacking_holders if number <= parts_opened else self.holders
            seed = blobs.get(self.store.owners_file(self.submission, f"{part.digest}.keys")).tobytes()
            for span in chunks(len(holders), KEY_BYTES):
                yield wire.FetchPartKeysResponse(part=number, keys=keys_to_part(holders[span], seed, number).tobytes())


def _order_of(study_ids: StudyIds, keys: np.ndarray) -> Integers:
    """The order by study ID and then by payload key.

    Both are random, so their first words decide, and numbers sort several times as quickly as bytes do.
    """

    def first_words(values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values).view(">u8")[:: values.itemsize // 8].astype(np.uint64)

    return np.lexsort([first_words(keys), first_words(study_ids)])
