"""A project's life: creation, the deal, runs and publication."""

import secrets
from pathlib import Path

from sqlalchemy import select

from linkage_unit.models import Project, Run, State
from linkage_unit.store import Store, find_project
from pprl.encoding.schema import Schema
from pprl.errors import DeniedError, InputError, NotReadyError
from pprl.matching.summary import Summary
from pprl.protocol.deal import Deal
from pprl.protocol.identity import Card, sha256
from pprl.protocol.manifest import Invitation, Manifest, Policy
from pprl.protocol.status import waiting_for
from pprl.protocol.wire import linkage_pb2 as wire

_PHASES = {
    State.QUEUED: wire.PHASE_LINKING,
    State.LINKING: wire.PHASE_LINKING,
    State.IN_REVIEW: wire.PHASE_IN_REVIEW,
    State.PUBLISHED: wire.PHASE_PUBLISHED,
    State.FAILED: wire.PHASE_FAILED,
}


def draft(name: str, cards: list[Card], schema: Schema, policy: Policy) -> Project:
    values = {"name": name, "nonce": secrets.token_bytes(16), "cards": cards, "encoding": schema, "policy": policy}
    manifest = Manifest.checked(values, "Cannot create the project")
    text = manifest.to_json()
    return Project(fingerprint=sha256(text).hex(), name=manifest.name, manifest_text=text.decode(), deal=None)


def create(store: Store, project: Project, address: str, folder: Path) -> list[Path]:
    """Store a project, and write its invitations into a folder."""
    with store.transaction() as session:
        if session.scalar(select(Project).filter_by(name=project.name)):
            raise InputError(f"This unit already has a project '{project.name}'.")
        session.add(project)
        return invite(store, project, address, folder)


def invite(store: Store, project: Project, address: str, folder: Path) -> list[Path]:
    paths = []
    for card in project.manifest.cards:
        values = {
            "manifest_text": project.manifest_text,
            "address": address,
            "authority": store.authority.certificate,
            "certificate": store.authority.admit(card, bytes.fromhex(project.fingerprint)),
        }
        paths.append(folder / f"{project.name}.{card.name}.invitation.json")
        Invitation.checked(values, "Cannot write the invitations").save(paths[-1])
    return paths


def settle_deal(store: Store, fingerprint: str, owner: str, proposal: bytes) -> bytes:
    """The first proposal wins, for good."""
    with store.transaction() as session:
        project = find_project(session, fingerprint)
        if project.deal is None:
            deal = Deal.from_json(proposal, "The proposal")
            deal.verify(project.manifest, bytes.fromhex(fingerprint))
            if deal.dealer != owner:
                raise DeniedError("An owner may propose only its own deal.")
            project.deal = deal.to_json()
        return project.deal


def queue_run(project: Project) -> None:
    """Link the present submissions, once every owner has one."""
    if len(project.submissions) == len(project.manifest.owners):
        if project.runs and project.runs[-1].state not in (State.PUBLISHED, State.FAILED):
            project.runs[-1].state = State.SUPERSEDED
        project.runs.append(Run())


def rerun(store: Store, name: str) -> None:
    with store.transaction() as session:
        project = find_project(session, name)
        if not project.runs:
            raise NotReadyError(waiting_for(status(project)))
        queue_run(project)


def publish(store: Store, name: str, number: int | None) -> None:
    with store.transaction() as session:
        project = find_project(session, name)
        run = finished_run(project)
        if number not in (None, run.id):
            raise InputError(f"The present run is {run.id}, not {number}. Read its report first.")
        run.state = State.PUBLISHED


def status(project: Project) -> wire.GetStatusResponse:
    """What every party may know."""
    manifest, run = project.manifest, project.runs[-1] if project.runs else None
    released = [submission.owner for submission in project.submissions if submission.release]
    return wire.GetStatusResponse(
        phase=_PHASES[State(run.state)] if run else wire.PHASE_COLLECTING,
        yet_to_submit=[owner for owner in manifest.owners if not project.submission(owner)],
        yet_to_release=[owner for owner in manifest.owners if manifest.researcher and owner not in released],
        stage=run.stage if run else "",
        progress=run.progress if run else 0,
    )


def finished_run(project: Project) -> Run:
    if not project.runs or project.runs[-1].state not in (State.IN_REVIEW, State.PUBLISHED):
        raise NotReadyError(waiting_for(status(project)))
    return project.runs[-1]


def published_run(project: Project) -> Run:
    if obstacle := waiting_for(status(project)):
        raise NotReadyError(obstacle)
    return project.runs[-1]


def summary_of(run: Run) -> Summary:
    return Summary.from_json(run.summary or "", "The stored summary")
