"""Encode an extract under the project's secret, and send the filters."""

import secrets
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from cryptography.hazmat.primitives import hashes, hmac

from owner_agent import habits, ledger
from owner_agent.check import check_extract
from owner_agent.intake import Intake
from pprl.arrays import Filters, ranks, spans
from pprl.encoding.encoder import Encoder
from pprl.encoding.keys import SECRET_BYTES, Keys
from pprl.encoding.probes import tag
from pprl.errors import InputError
from pprl.progress import Progress
from pprl.protocol.deal import Deal
from pprl.protocol.party import Membership
from pprl.protocol.sizes import HANDLE_BYTES, SubmissionDigest, chunks
from pprl.protocol.wire import linkage_pb2 as wire
from pprl.records.extract import Extract


def check_and_submit(member: Membership, intake: Intake, progress: Progress, *, despite_check: bool) -> list[str]:
    """Returns what there is to tell the owner."""
    with progress.stage("check"):
        extract = Extract.of(intake.table, member.manifest.encoding, intake.hints)
        found = check_extract(extract, duplicates_declared=member.terms.duplicates)
    if found.empty == found.records:
        raise InputError(f"{extract.name}: no record has a usable field, so nothing was sent.")
    if found.stops and not despite_check:
        raise InputError.listing(
            f"Nothing was sent (--despite-check would send it), because in {extract.name}", found.stops
        )
    _submit(member, extract, progress)
    habits.keep_hints(member.folder, intake.hints.model_copy(update={"sheet": None}))
    habits.keep_opt_outs(member.folder, intake.opt_outs)
    said = [*extract.notes(), *[intake.describe()] * bool(intake.opt_outs)]
    if frequent := [entry.name for entry in found.fields if entry.frequent]:
        said.append(f"Some values of {', '.join(frequent)} are suspiciously frequent. `pprl-owner check` shows them.")
    origins = dict.fromkeys(str(origin) for origin in extract.mapping.origins.values() if origin.headers)
    return [*said, f"Sent the filters of {len(extract):,} records, made from: {', '.join(origins)}."]


def _submit(member: Membership, extract: Extract, progress: Progress) -> None:
    keys, deal = settle_keys(member)
    with progress.stage("handles") as advance:
        handles = _handles(member, extract.ids, advance)
        order = np.argsort(handles)
        handles = handles[order]
    with progress.stage("encode") as advance:
        filters = Encoder(extract.schema, keys).encode(extract.fields, order, advance)
    with progress.stage("upload") as advance, member.unit() as unit:
        digest = SubmissionDigest()
        for records in _records(handles, filters, lambda done: None):
            digest.update(records.handles, records.filters)
        header = wire.SubmissionHeader(
            records=len(handles), filter_bits=extract.schema.length, digest=digest.finalize(), tag=deal.tag
        )
        ledger.remember(member, header.digest, extract, ranks(order))

        def requests() -> Iterator[wire.SubmitRequest]:
            yield wire.SubmitRequest(header=header)
            yield from (wire.SubmitRequest(records=records) for records in _records(handles, filters, advance))

        unit.Submit(requests())
    ledger.confirm(member, header.digest)


def settle_keys(member: Membership) -> tuple[Keys, Deal]:
    """Propose a secret, and take the one that the unit has stored: ours if we came first."""
    manifest, fingerprint = member.manifest, member.fingerprint
    drawn = Keys(secrets.token_bytes(SECRET_BYTES), fingerprint)
    proposal = Deal.of(drawn.secret, tag(manifest.encoding, drawn), member.identity, manifest, fingerprint)
    with member.unit() as unit:
        stored = unit.SettleDeal(wire.SettleDealRequest(proposal=proposal.to_json()), timeout=60)
    deal = Deal.from_json(stored.deal, "What the unit sent")
    keys = Keys(deal.open(member.identity, manifest, fingerprint), fingerprint)
    if not secrets.compare_digest(deal.tag, tag(manifest.encoding, keys)):
        raise InputError(
            f"This installation cleans or encodes differently from the one with which {deal.dealer} made the deal, "
            "so nothing was sent. Install the same versions of pprl-suite and its libraries."
        )
    return keys, deal


def _handles(member: Membership, ids: pl.Series, advance: Callable[[float], None]) -> np.ndarray:
    keyed = hmac.HMAC(Keys(member.identity.handle_key, member.fingerprint).derive("handles"), hashes.SHA256())
    handles = np.empty(len(ids), f"S{HANDLE_BYTES}")

    def handle(local_id: bytes) -> bytes:
        mac = keyed.copy()
        mac.update(local_id)
        return mac.finalize()[:HANDLE_BYTES]

    for span in spans(len(ids), 1 << 17):
        handles[span] = list(map(handle, ids[span].cast(pl.Binary).to_list()))
        advance(span.stop / len(ids))
    return handles


def _records(handles: np.ndarray, filters: Filters, advance: Callable[[float], None]) -> Iterator[wire.Records]:
    for span in chunks(len(handles), HANDLE_BYTES + filters[0].nbytes):
        yield wire.Records(handles=handles[span].tobytes(), filters=filters[span].tobytes())
        advance(span.stop / len(handles))
