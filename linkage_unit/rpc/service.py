"""What each RPC answers, once its caller is known."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

from linkage_unit.projects import amendments, departures, releases, restoring, retractions, submissions, turns
from linkage_unit.projects import lifecycle as projects
from linkage_unit.projects.receipts import receipts_of
from linkage_unit.rpc import uploads
from linkage_unit.rpc.access import Caller
from linkage_unit.rpc.meeting import Meetings
from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.results import Results
from linkage_unit.storage import audit_log, blobs
from linkage_unit.storage.store import Store
from linkage_unit.studies import serving
from linkage_unit.studies.study_view import StudyView
from pprl.agreement.status import waiting_for_links
from pprl.agreement.transfer.constants import STUDY_HEADER, chunks, paced
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes
from pprl.core.errors import DeniedError, InputError, NotFoundError, NotReadyError
from pprl.core.handles import ID_BYTES
from pprl.core.options import OwnersLearn

_SCORE_BYTES = 4
"""A probability or a Dice coefficient is sent as a 32-bit float."""
_LINK_BYTES = ID_BYTES + 2 * _SCORE_BYTES


class Service:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._meetings = Meetings(store)

    def GetStatus(self, caller: Caller, request: wire.GetStatusRequest) -> wire.GetStatusResponse:
        if caller.has_replaced_card:
            return wire.GetStatusResponse(card_replaced=True)
        return runs.status(caller.project, caller.study)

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
        self._meetings.note_submitted(caller.project, caller.name)
        return wire.SubmitResponse()

    def Meet(self, caller: Caller, request: wire.MeetRequest) -> wire.MeetResponse:
        if not caller.project.manifest.policy.host:
            raise NotFoundError("No owner hosts this project, so its owners do not meet.")
        return self._meetings.meet(caller.project, caller.name, finished=request.finished)

    def FetchTurns(self, caller: Caller, request: wire.FetchTurnsRequest) -> Iterator[wire.FetchTurnsResponse]:
        for turn in turns.waiting_turns(self._store, caller.project, caller.name, request.batches):
            yield wire.FetchTurnsResponse(turn=turn)

    def ReturnTurns(self, caller: Caller, parts: Iterator[wire.ReturnTurnsRequest]) -> wire.ReturnTurnsResponse:
        for part in parts:
            turns.accept_turn(self._store, caller.project.fingerprint, caller.name, part.turn)
        return wire.ReturnTurnsResponse()

    def FetchLinks(self, caller: Caller, request: wire.FetchLinksRequest) -> Iterator[wire.FetchLinksResponse]:
        owners_learn = caller.project.manifest.policy.owners_learn
        if owners_learn is OwnersLearn.NOTHING:
            raise DeniedError("Under this project's policy, owners get no link IDs.")
        if obstacle := waiting_for_links(runs.status(caller.project), caller.name, owners_learn):
            raise NotReadyError(obstacle)
        run = runs.published_run(caller.project)
        results = Results(self._store.results(run)).of(caller.name)
        submission = caller.project.submission(caller.name)
        digest = bytes.fromhex(submission.digest if submission else "")
        self._note(caller, "fetch links", f"run {run.number}")
        # A pair has no study, so the IDs that last from run to run are free to be its link IDs.
        column = "study_id" if caller.project.manifest.policy.host else "link_id"
        for span in chunks(len(results), _LINK_BYTES):
            chunk = results[span]
            response = wire.FetchLinksResponse(submission=digest, link_ids=chunk[column].tobytes())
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

    def Confirm(self, caller: Caller, request: wire.ConfirmRequest) -> wire.ConfirmResponse:
        restoring.confirm(self._store, caller.project.fingerprint, caller.name, request.confirmation)
        return wire.ConfirmResponse()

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
        return serving.listing(self._store, caller.project, caller.study)

    def FetchKeys(self, caller: Caller, request: wire.FetchKeysRequest) -> Iterator[wire.FetchKeysResponse]:
        submission, _ = serving.requested_part(caller.project, caller.study, request.run, request.release)
        included = serving.IncludedKeys.of(self._store, caller.project, caller.study, submission, request.declined)
        self._note_fetch(caller, "fetch keys", request.run, submission.owner)
        return included.to_first_part()

    def FetchPartKeys(self, caller: Caller, request: wire.FetchPartKeysRequest) -> Iterator[wire.FetchPartKeysResponse]:
        submission, _ = serving.requested_part(caller.project, caller.study, request.run, request.release)
        included = serving.IncludedKeys.of(self._store, caller.project, caller.study, submission, request.declined)
        self._note_fetch(caller, "fetch part keys", request.run, submission.owner)
        return included.to_further_parts(request.parts_opened, request.lacking)

    def FetchSealed(self, caller: Caller, request: wire.FetchSealedRequest) -> Iterator[wire.FetchSealedResponse]:
        submission, part = serving.requested_part(caller.project, caller.study, request.run, request.release)
        if part.by_hand:
            raise NotFoundError(f"{submission.owner}'s sealed file travels by hand. Ask that owner for it.")
        self._note_fetch(caller, "fetch sealed", request.run, submission.owner)
        for chunk in paced(Content(blobs.get(self._store.owners_file(submission, f"{part.digest}.sealed"))).chunks()):
            yield wire.FetchSealedResponse(content=bytes(chunk))

    def FetchChanges(self, caller: Caller, request: wire.FetchChangesRequest) -> Iterator[wire.FetchChangesResponse]:
        run = serving.served_run(caller.project, caller.study, request.run)
        changes = StudyView.of(self._store, caller.project, run, caller.study).changes()
        for span in chunks(len(changes), changes.itemsize):
            chunk = changes[span]
            yield wire.FetchChangesResponse(
                runs=chunk["run"].tolist(),
                old_study_ids=chunk["old"].tobytes(),
                study_ids=chunk["new"].tobytes(),
                changes=chunk["kind"].tolist(),
            )

    def FetchOwnRecords(
        self, caller: Caller, request: wire.FetchOwnRecordsRequest
    ) -> Iterator[wire.FetchOwnRecordsResponse]:
        if not caller.recipient_of:
            raise InputError(f"The metadata entry {STUDY_HEADER} must name the study whose recipient you are.")
        responses = serving.own_records(self._store, caller.project, caller.study, request.run)
        self._note(caller, "fetch own records", f"run {request.run}, in {caller.study}")
        return responses

    def _outdate_parcels(self, caller: Caller) -> None:
        projects.outdate_parcels(self._store, caller.project.fingerprint, caller.name, caller.clock)

    def _receiving(self, caller: Caller, upload: wire.Upload, sent: Iterator[bytes]) -> AbstractContextManager[Bytes]:
        return uploads.receiving(self._store, caller.project.fingerprint, caller.name, upload, sent)

    def _note(self, caller: Caller, action: str, details: str = "") -> None:
        audit_log.note(self._store, caller.name, action, caller.project.name, details)

    def _note_fetch(self, caller: Caller, action: str, run: int, owner: str) -> None:
        """Log a fetch under the study's name, since the owner's receipt is made from that entry."""
        recipient = f"for {caller.name}, " if caller.recipient_of else ""
        audit_log.note(self._store, caller.study, action, caller.project.name, f"run {run}, {recipient}of {owner}")
