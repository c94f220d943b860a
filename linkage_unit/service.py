"""What each RPC answers, once its caller is known."""

from collections.abc import Iterator

import numpy as np

from linkage_unit import projects, uploads
from linkage_unit.access import Caller
from linkage_unit.models import Project, Submission
from linkage_unit.results import read_results
from linkage_unit.store import Store
from pprl.errors import DeniedError, NotFoundError, NotReadyError
from pprl.options import OwnersLearn
from pprl.protocol.quality import Quality
from pprl.protocol.sizes import CHUNK_BYTES, ID_BYTES, KEY_BYTES, chunks
from pprl.protocol.status import waiting_for_releases
from pprl.protocol.wire import linkage_pb2 as wire


class Service:
    def __init__(self, store: Store) -> None:
        self._store = store

    def GetStatus(self, caller: Caller, request: wire.GetStatusRequest) -> wire.GetStatusResponse:
        return projects.status(caller.project)

    def SettleDeal(self, caller: Caller, request: wire.SettleDealRequest) -> wire.SettleDealResponse:
        deal = projects.settle_deal(self._store, caller.project.fingerprint, caller.name, request.proposal)
        return wire.SettleDealResponse(deal=deal)

    def Submit(self, caller: Caller, parts: Iterator[wire.SubmitRequest]) -> wire.SubmitResponse:
        uploads.submit(self._store, caller.project, caller.name, parts)
        return wire.SubmitResponse()

    def FetchLinks(self, caller: Caller, request: wire.FetchLinksRequest) -> Iterator[wire.FetchLinksResponse]:
        learn, submission = caller.project.manifest.policy.owners_learn, caller.project.submission(caller.name)
        if learn is OwnersLearn.NOTHING:
            raise DeniedError("Under this project's policy, owners get no link IDs.")
        results = self._results(caller.project, caller.name)
        digest = bytes.fromhex(submission.digest if submission else "")
        for chunk in (results[span] for span in chunks(len(results), ID_BYTES + 8)):
            response = wire.FetchLinksResponse(submission=digest, link_ids=chunk["link_id"].tobytes())
            if learn is OwnersLearn.MATCHES:
                response.probabilities, response.dice = chunk["probability"].tobytes(), chunk["dice"].tobytes()
            yield response

    def Release(self, caller: Caller, parts: Iterator[wire.ReleaseRequest]) -> wire.ReleaseResponse:
        uploads.release(self._store, caller.project, caller.name, parts)
        return wire.ReleaseResponse()

    def GetStudy(self, caller: Caller, request: wire.GetStudyRequest) -> wire.GetStudyResponse:
        if obstacle := waiting_for_releases(projects.status(caller.project)):
            raise NotReadyError(obstacle)
        run = projects.published_run(caller.project)
        releases = [
            wire.ReleaseListing(owner=entry.owner, digest=bytes.fromhex(entry.release or ""), by_hand=entry.by_hand)
            for entry in caller.project.submissions
        ]
        return wire.GetStudyResponse(
            run=run.id, quality=Quality.of(projects.summary_of(run)).to_json(), releases=releases
        )

    def FetchKeys(self, caller: Caller, request: wire.FetchKeysRequest) -> Iterator[wire.FetchKeysResponse]:
        submission = _listed(caller.project, request)
        results = self._results(caller.project, submission.owner)
        keys = np.memmap(self._store.released(submission, "keys"), f"V{KEY_BYTES}", "r")
        rows = np.flatnonzero(results["admitted"])
        rows = rows[np.argsort(results["study_id"][rows])]  # the order of handles stays here
        for chunk in (rows[span] for span in chunks(len(rows), ID_BYTES + KEY_BYTES + 4)):
            yield wire.FetchKeysResponse(
                study_ids=results["study_id"][chunk].tobytes(),
                keys=keys[chunk].tobytes(),
                probabilities=results["probability"][chunk].tobytes(),
            )

    def FetchSealed(self, caller: Caller, request: wire.FetchSealedRequest) -> Iterator[wire.FetchSealedResponse]:
        submission = _listed(caller.project, request)
        if submission.by_hand:
            raise NotFoundError(f"{submission.owner}'s sealed file travels by hand.")
        with self._store.released(submission, "sealed").open("rb") as stream:
            while content := stream.read(CHUNK_BYTES):
                yield wire.FetchSealedResponse(content=content)

    def _results(self, project: Project, owner: str) -> np.ndarray:
        return read_results(self._store.results(project.fingerprint, projects.published_run(project).results), owner)


def _listed(project: Project, request: wire.FetchKeysRequest | wire.FetchSealedRequest) -> Submission:
    if projects.published_run(project).id == request.run:
        for submission in project.submissions:
            if submission.release == request.release.hex():
                return submission
    raise NotFoundError("That run or release is not the present one. Fetch again.")
