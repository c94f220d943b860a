"""Parcels from and to an owner who has no network path. They pass the same checks as calls do."""

import time
from dataclasses import dataclass
from pathlib import Path

from linkage_unit.projects import amendments, departures, releases, retractions, turns
from linkage_unit.projects import lifecycle as projects
from linkage_unit.rpc import uploads
from linkage_unit.rpc.access import TIME_LIMIT, Caller
from linkage_unit.rpc.service import Service
from linkage_unit.runs import lifecycle as runs
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.identity import Card
from pprl.agreement.sealing.parcels import Enclosure, open_parcel, version_of_parcel, write_parcel
from pprl.agreement.sealing.sealed import read_header
from pprl.agreement.status import waiting_for_links
from pprl.agreement.transfer.upload import Content
from pprl.agreement.transfer.version import PROTOCOL_VERSION, check_same_version
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import DeniedError, InputError, PprlError
from pprl.core.options import OwnersLearn, Role

_BATCHES_PER_PARCEL = 200
"""A parcel's message is held whole, and these take up to 400 MiB. Further batches go in the next parcel."""


@dataclass(frozen=True)
class ImportedParcel:
    project: str
    owner: str
    kind: str
    """The name of the request in `wire.Dispatch`, or "release" for a single one."""


def take_parcel(store: Store, path: Path) -> ImportedParcel:
    """Check an owner's parcel, and carry out the request that it holds."""
    with path.open("rb") as stream:
        header = read_header(stream, str(path))
    store.settings.limits.check_upload_size(path.stat().st_size)
    project = store.project(header.project.hex())
    try:
        return _take_parcel(store, project, _owner(project, header.sender), path)
    except PprlError:
        audit_log.note(store, audit_log.OPERATOR, "refused", project.name, f"a parcel that names {header.sender}")
        raise


def _take_parcel(store: Store, project: Project, owner: Card, path: Path) -> ImportedParcel:
    unit = store.authority.parcel_identity(project.parcel_seed)
    with open_parcel(path, wire.Dispatch, owner, unit, bytes.fromhex(project.fingerprint)) as (dispatch, enclosure):
        if not dispatch.HasField("withdrawal"):  # nothing outdates that, not even an upgrade
            projects.check_access(project, owner.name)
            check_same_version(owner.name, at_party=version_of_parcel(path), at_unit=PROTOCOL_VERSION)
            projects.note_parcel(project, owner.name, dispatch.written)  # only a check, outside a transaction
        stated_size = dispatch.submission.upload.size + sum(header.upload.size for header in dispatch.releases.headers)
        if enclosure.size != stated_size or dispatch.written >= TIME_LIMIT:
            raise InputError(f"{path} does not hold what its message states. Ask {owner.name} for a new parcel.")
        request = dispatch.WhichOneof("request")
        if request is None:
            raise InputError(f"{path} holds no request that this release knows. Upgrade pprl-suite.")
        _carry_out(store, project, owner.name, dispatch, enclosure)
    kind = "release" if len(dispatch.releases.headers) == 1 else request
    with store.transaction() as session:
        status = find_project(session, project.fingerprint).party_status(owner.name)
        status.last_parcel = max(status.last_parcel, dispatch.written)
        audit_log.record(session, audit_log.OPERATOR, "import", project.name, f"{owner.name}'s {kind}")
    return ImportedParcel(project.name, owner.name, kind)


def _carry_out(store: Store, project: Project, owner: str, dispatch: wire.Dispatch, enclosure: Enclosure) -> None:
    match dispatch.WhichOneof("request"):
        case "deal":
            projects.settle_secret(store, project.fingerprint, owner, dispatch.deal.proposal)
        case "submission":
            uploads.take_submission(store, project, owner, dispatch.submission, enclosure.chunks, dispatch.written)
        case "releases":
            _take_releases(store, project, owner, dispatch, enclosure)
        case "turns":
            for turn in dispatch.turns.turns:
                turns.accept_turn(store, project.fingerprint, owner, turn)
        case "retraction":
            retractions.retract(store, project.fingerprint, owner, dispatch.retraction.study, dispatch.written)
        case "signature":
            amendments.sign(store, project.fingerprint, owner, dispatch.signature)
        case "withdrawal":
            departures.withdraw_owner(store, project.fingerprint, owner, dispatch.withdrawal.signature)


def _take_releases(store: Store, project: Project, owner: str, dispatch: wire.Dispatch, enclosure: Enclosure) -> None:
    """Store the releases in a parcel. Every header is checked before any release is taken."""
    headers = dispatch.releases.headers
    wanted = [releases.is_wanted(store, project, owner, header) for header in headers]
    contents = enclosure.whole()
    start = 0
    for header, is_wanted in zip(headers, wanted, strict=True):
        end = start + header.upload.size
        if is_wanted:
            releases.accept(store, project, owner, header, contents[start:end], dispatch.written)
        start = end


def make_parcel(store: Store, name: str, party: str, path: Path) -> bool:
    """Write an owner all that it could fetch by calling. Returns whether that includes link IDs."""
    project = store.project(name)
    owner = _owner(project, party.lower())
    projects.check_access(project, owner.name)
    proposed = project.history.proposed
    delivery = wire.Delivery(
        written=time.time_ns(),
        status=runs.status(project, owner.name),
        invitation=projects.invitation(store, project, owner).to_json(),
        deal=project.deal or b"",
        proposed_manifest=proposed.manifest_text if proposed else "",
        proposed_signatures=proposed.signatures if proposed else None,
        turns=turns.waiting_turns(store, project, owner.name, _BATCHES_PER_PARCEL),
    )
    owners_learn = project.manifest.policy.owners_learn
    if owners_learn is not OwnersLearn.NOTHING and not waiting_for_links(delivery.status, owner.name, owners_learn):
        delivery.links.extend(Service(store).FetchLinks(Caller(owner.name, project), wire.FetchLinksRequest()))
    unit = store.authority.parcel_identity(project.parcel_seed)
    write_parcel(path, delivery, Content(), unit, owner, bytes.fromhex(project.fingerprint))
    audit_log.note(store, audit_log.OPERATOR, "export", project.name, f"to {owner.name}")
    return bool(delivery.links)


def _owner(project: Project, name: str) -> Card:
    card = project.manifest.card(name, Role.OWNER)
    if not card:
        raise DeniedError(f"The project {project.name} has no owner {name[:80]!r}.")
    return card
