"""What each RPC answers, once its caller is known."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime

import numpy as np

from linkage_unit.projects import amendments, departures, releases, retractions, submissions
from linkage_unit.projects import lifecycle as projects
from linkage_unit.projects.receipts import receipts_of
from linkage_unit.rpc import uploads
from linkage_unit.rpc.access import Caller
from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.results import Results
from linkage_unit.storage import audit_log, blobs
from linkage_unit.storage.models import Project, Submission
from linkage_unit.storage.store import Store
from linkage_unit.studies.study_view import StudyView, quality_of
from pprl.agreement.status import waiting_for_releases
from pprl.agreement.transfer.constants import KEY_BYTES, chunks, paced
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes
from pprl.core.errors import DeniedError, NotFoundError, NotReadyError
from pprl.core.handles import ID_BYTES
from pprl.core.options import OwnersLearn

_SCORE_BYTES = 4
"""A probability or a Dice coefficient is sent as a 32-bit float."""
_LINK_BYTES = ID_BYTES + 2 * _SCORE_BYTES
_FLAG_BYTES = 1
_KEY_ENTRY_BYTES = ID_BYTES + KEY_BYTES + _SCORE_BYTES + _FLAG_BYTES


class Service:
    def __init__(self, store: Store) -> None:
        self._store = store

    def GetStatus(self, caller: Caller, request: wire.GetStatusRequest) -> wire.GetStatusResponse:
        if caller.has_replaced_card:
            return wire.GetStatusResponse(card_replaced=True)
        return runs.status(caller.project, caller.name)

    def RenewInvitation(self, caller: Caller, request: wire.RenewInvitationRequest) -> wire.RenewInvitationResponse:
        (card,) = (card for card in caller.project.manifest.cards if card.name == caller.name)
        self._note(caller, "renew")
        invitation = projects.invitation(self._store, caller.project, card)
        return wire.RenewInvitationResponse(invitation=invitation.to_json())

    def Withdraw(self, caller: Caller, request: wire.WithdrawRequest) -> wire.WithdrawResponse:
        departures.withdraw_owner(self._store, caller.project.fingerprint, request.owner, request.signature)
        return wire.WithdrawResponse()

    def SettleDeal(self, caller: Caller, request: wire.SettleDealRequest) -> wire.SettleDealResponse:
        self._outdate_parcels(caller)  # every `submit` asks this, even one that then finds nothing to send
        sealed_secret = projects.settle_secret(self._store, caller.project.fingerprint, caller.name, request.proposal)
        return wire.SettleDealResponse(deal=sealed_secret)

    def GetUpload(self, caller: Caller, request: wire.GetUploadRequest) -> wire.GetUploadResponse:
        bytes_held = uploads.bytes_held(self._store, caller.project.fingerprint, caller.name, request.digest)
        return wire.GetUploadResponse(held=bytes_held)

    def FetchMarks(self, caller: Caller, request: wire.FetchMarksRequest) -> Iterator[wire.FetchMarksResponse]:
        base, held = submissions.held_marks(self._store, caller.project, caller.name)
        for span in chunks(len(held.handles), held.handles.itemsize + held.marks.itemsize):
            yield wire.FetchMarksResponse(
                base=base, handles=held.handles[span].tobytes(), marks=held.marks[span].tobytes()
            )

    def Submit(self, caller: Caller, parts: Iterator[wire.SubmitRequest]) -> wire.SubmitResponse:
        header = next(parts, wire.SubmitRequest()).header
        self._outdate_parcels(caller)
        uploads.take_submission(self._store, caller.project, caller.name, header, (part.content for part in parts))
        return wire.SubmitResponse()

    def FetchLinks(self, caller: Caller, request: wire.FetchLinksRequest) -> Iterator[wire.FetchLinksResponse]:
        owners_learn = caller.project.manifest.policy.owners_learn
        if owners_learn is OwnersLearn.NOTHING:
            raise DeniedError("Under this project's policy, owners get no link IDs.")
        results = self._published_results(caller.project).of(caller.name)
        submission = caller.project.submission(caller.name)
        digest = bytes.fromhex(submission.digest if submission else "")
        self._note(caller, "fetch links", f"run {runs.published_run(caller.project).number}")
        for span in chunks(len(results), _LINK_BYTES):
            chunk = results[span]
            response = wire.FetchLinksResponse(submission=digest, link_ids=chunk["link_id"].tobytes())
            if owners_learn is OwnersLearn.MATCHES:
                response.probabilities = chunk["probability"].tobytes()
                response.dice = chunk["dice"].tobytes()
            yield response

    def Release(self, caller: Caller, parts: Iterator[wire.ReleaseRequest]) -> wire.ReleaseResponse:
        header = next(parts, wire.ReleaseRequest()).header
        self._outdate_parcels(caller)
        if releases.is_wanted(self._store, caller.project, caller.name, header):
            sent = (part.content for part in parts)
            with self._receiving(caller, header.upload, sent) as content:
                releases.accept(self._store, caller.project, caller.name, header, content)
        return wire.ReleaseResponse()

    def Retract(self, caller: Caller, request: wire.RetractRequest) -> wire.RetractResponse:
        self._outdate_parcels(caller)
        erased = retractions.retract(self._store, caller.project.fingerprint, caller.name, request.study)
        return wire.RetractResponse(erased=erased)

    def GetAmendment(self, caller: Caller, request: wire.GetAmendmentRequest) -> wire.GetAmendmentResponse:
        proposed = caller.project.history.proposed
        if proposed is None:
            return wire.GetAmendmentResponse()
        return wire.GetAmendmentResponse(manifest=proposed.manifest_text, signatures=proposed.signatures)

    def SignAmendment(self, caller: Caller, request: wire.SignAmendmentRequest) -> wire.SignAmendmentResponse:
        amendments.sign(self._store, caller.project.fingerprint, caller.name, request)
        return wire.SignAmendmentResponse()

    def FetchReceipts(self, caller: Caller, request: wire.FetchReceiptsRequest) -> Iterator[wire.FetchReceiptsResponse]:
        lines = [receipt.to_line() for receipt in receipts_of(self._store, caller.project, caller.name)]
        for span in chunks(len(lines), max(map(len, lines), default=1)):
            yield wire.FetchReceiptsResponse(receipts=lines[span])

    def GetStudy(self, caller: Caller, request: wire.GetStudyRequest) -> wire.GetStudyResponse:
        if obstacle := waiting_for_releases(runs.status(caller.project, caller.name)):
            raise NotReadyError(obstacle)
        listings = [
            wire.ReleaseListing(owner=owner, digest=bytes.fromhex(release.digest), by_hand=release.by_hand)
            for owner, release in caller.project.releases_to(caller.name).items()
            if release
        ]
        quality = quality_of(self._published_results(caller.project))
        run = runs.published_run(caller.project)
        linked_on = datetime.fromisoformat(run.linked_at).date().isoformat() if run.linked_at else ""
        return wire.GetStudyResponse(run=run.number, quality=quality.to_json(), releases=listings, linked_on=linked_on)

    def FetchKeys(self, caller: Caller, request: wire.FetchKeysRequest) -> Iterator[wire.FetchKeysResponse]:
        submission = _requested_release(caller, request)
        view = self._view(caller)
        results = view.rows[submission.owner]
        keys = blobs.get(self._store.released(submission, caller.name, "keys")).view(f"V{KEY_BYTES}")
        included = np.flatnonzero(view.included(results))
        study_ids = view.study_ids(results[included])
        # Sorted by study ID, so that the researcher does not learn the order of the handles. Records that share one
        # go by their keys, which are random, so that two studies do not get them in the same order.
        order = np.lexsort([keys[included].view(f"S{KEY_BYTES}"), study_ids])
        rows = included[order]
        probabilities = view.probabilities(results)
        flags = view.possible_matches(submission.owner)
        self._note(caller, "fetch keys", f"run {request.run}, of {submission.owner}")
        for span in chunks(len(rows), _KEY_ENTRY_BYTES):
            chunk = rows[span]
            yield wire.FetchKeysResponse(
                study_ids=study_ids[order[span]].tobytes(),
                keys=keys[chunk].tobytes(),
                probabilities=probabilities[chunk].tobytes(),
                possible_matches=b"" if flags is None else flags[chunk].tobytes(),
            )

    def FetchSealed(self, caller: Caller, request: wire.FetchSealedRequest) -> Iterator[wire.FetchSealedResponse]:
        submission = _requested_release(caller, request)
        if submission.releases[caller.name].by_hand:
            raise NotFoundError(f"{submission.owner}'s sealed file travels by hand.")
        self._note(caller, "fetch sealed", f"run {request.run}, of {submission.owner}")
        for chunk in paced(Content(blobs.get(self._store.released(submission, caller.name, "sealed"))).chunks()):
            yield wire.FetchSealedResponse(content=bytes(chunk))

    def FetchChanges(self, caller: Caller, request: wire.FetchChangesRequest) -> Iterator[wire.FetchChangesResponse]:
        if runs.published_run(caller.project).number != request.run:
            raise NotFoundError("That run is not the present one. Fetch again.")
        changes = self._view(caller).changes()
        for span in chunks(len(changes), changes.itemsize):
            chunk = changes[span]
            yield wire.FetchChangesResponse(
                runs=chunk["run"].tolist(),
                old_study_ids=chunk["old"].tobytes(),
                study_ids=chunk["new"].tobytes(),
                changes=chunk["kind"].tolist(),
            )

    def _outdate_parcels(self, caller: Caller) -> None:
        projects.outdate_parcels(self._store, caller.project.fingerprint, caller.name, caller.clock)

    def _receiving(self, caller: Caller, upload: wire.Upload, sent: Iterator[bytes]) -> AbstractContextManager[Bytes]:
        return uploads.receiving(self._store, caller.project.fingerprint, caller.name, upload, sent)

    def _published_results(self, project: Project) -> Results:
        return Results(self._store.results(runs.published_run(project)))

    def _view(self, researcher: Caller) -> StudyView:
        return StudyView.of(self._store, researcher.project, runs.published_run(researcher.project), researcher.name)

    def _note(self, caller: Caller, action: str, details: str = "") -> None:
        audit_log.note(self._store, caller.name, action, caller.project.name, details)


def _requested_release(researcher: Caller, request: wire.FetchKeysRequest | wire.FetchSealedRequest) -> Submission:
    """The submission whose release to this study is asked for, if that release and the run are the present ones."""
    project = researcher.project
    if runs.published_run(project).number == request.run:
        served = project.releases_to(researcher.name)
        for submission in project.submissions:
            release = served.get(submission.owner)
            if release and release.digest == request.release.hex():
                return submission
    raise NotFoundError("That run or release is not the present one. Fetch again.")
