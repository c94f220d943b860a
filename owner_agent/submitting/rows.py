"""Turn an extract into all that the unit should hold of it, and into the ledger that stays with the owner."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from owner_agent import ledger
from owner_agent.secret import settle_keys
from owner_agent.submitting.digests import ValueDigests
from owner_agent.submitting.held import Held
from owner_agent.submitting.padding import settle_padding
from owner_agent.submitting.trails import make_trails, trail_key_id
from pprl.agreement.transfer.listing import LISTED_ROW, Marks
from pprl.agreement.transfer.submission import submission_digest
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes, Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.errors import LimitError
from pprl.core.handles import Handles, find_handles, handle_words
from pprl.core.progress import Progress
from pprl.core.row_blocks import WORD, RowShape
from pprl.linkage.judging.validation import NO_TAG
from pprl.records.extract import CleanRecords
from pprl.schema.schema import Schema
from pprl.schemes.interface import Draft, DraftRequest, has_turns, owner_side
from pprl.schemes.owner.handles import derive_handles, dummy_handles
from pprl.schemes.owner.padding import DUMMY
from pprl.schemes.owner.validation import dummy_tags, validation_tags


@dataclass(frozen=True, repr=False)
class Submission:
    """What the unit will hold once this is sent. It does not depend on what the unit holds now."""

    header: wire.SubmissionHeader
    """The header's fields that describe the whole submission."""
    shape: RowShape
    listing: np.ndarray
    draft: Draft
    draft_rows: Integers
    """The place in the draft of each row of the listing."""
    ledger: pl.DataFrame
    pad_to: int

    @property
    def records(self) -> int:
        """The number of handles, with those of dummies."""
        return self.header.records

    @property
    def dummies(self) -> int:
        return self.draft.dummies[DUMMY].n_unique()

    @property
    def size(self) -> int:
        """The bytes of a whole upload."""
        return self.shape.size(len(self.listing)) + self.listing.nbytes + len(self.draft.sample)

    def preview(self, count: int) -> list[tuple[bytes, bytes]]:
        """The first rows as they will travel, each after its handle."""
        rows = self.draft_rows[:count]
        made = self.draft.maker(rows)(slice(0, len(rows)))
        handles = handle_words(self.listing["handle"][:count])
        return [
            (handle.tobytes(), head.tobytes() + body.tobytes())
            for handle, head, body in zip(handles, *made, strict=True)
        ]


def prepare_submission(held: Held, extract: CleanRecords, pad_to: int | None, progress: Progress) -> Submission:
    """Settle the secret, and decide every row. No record is sent."""
    member = held.transport.member
    epoch = held.transport.status.epoch
    side = owner_side(extract.schema, member.manifest.policy.matching)
    owner_keys = held.owner_keys
    padding = settle_padding(held, extract.schema, pad_to, owner_keys)
    shared_keys, sealed_secret = settle_keys(held.transport)

    persons = extract.persons()
    # An HMAC for each ID and value keeps only one core busy, so the draft begins on the others.
    with ThreadPoolExecutor(1) as one_thread:
        own_handles = one_thread.submit(derive_handles, owner_keys, persons.ids)
        value_digests = one_thread.submit(
            lambda: ValueDigests.of(extract.fields, Handles(own_handles.result()[persons.of_row]), owner_keys)
        )
        request = DraftRequest(
            name=extract.name,
            fields=extract.fields,
            persons=persons,
            handles=own_handles,
            digests=one_thread.submit(lambda: value_digests.result().of_rows()),
            shared_keys=shared_keys,
            owner_keys=owner_keys,
            signer=member.identity,
            epoch=epoch,
            duplicates=member.terms.duplicates,
            padding=padding,
            progress=progress,
        )
        draft = side.draft(request)
    digests = value_digests.result()
    row_digests = request.digests.result()
    if has_turns(extract.schema.profile) and len(draft.sources) > (
        most := member.manifest.most_rows(member.identity.name)
    ):
        raise LimitError(
            f"Nothing was sent, because these are {len(draft.sources):,} rows, and under the terms the other owners "
            f"encrypt at most {most:,} of yours. The owners can amend your max_rows."
        )

    with progress.stage("trails"):
        handles = Handles(np.r_[draft.handles[persons.of_row], dummy_handles(owner_keys, draft.dummies[DUMMY])])
        ranks = np.r_[row_digests, np.arange(draft.dummies.height, dtype=np.uint64)]
        order = _by_handle(Handles(handles[draft.sources]), ranks[draft.sources])
        listing = _listing(digests, extract.schema, draft.sources[order], handles)
        listing["mark"] += draft.marks[order]
        marks = Marks.of(listing)
    if extract.validation is not None:
        tags = _validation_tags(request, extract.validation, draft, marks.handles)
        draft = replace(draft, sample=np.concatenate([draft.sample, tags]))
    header = wire.SubmissionHeader(
        records=len(marks.handles),
        digest=submission_digest(epoch, marks, draft.sample),
        tag=sealed_secret.tag,
        epoch=epoch,
        trail_key_id=trail_key_id(owner_keys),
    )
    new_ledger = ledger.build(extract, row_digests, draft.dummies, handles, marks.handles, header.trail_key_id)
    return Submission(header, side.shape, listing, draft, order, new_ledger, padding.total)


def _validation_tags(request: DraftRequest, identifiers: DictionaryColumn, draft: Draft, handles: Handles) -> Bytes:
    """A tag for each of the submission's handles. They follow the scheme's sample, and so change no row or mark."""
    holders = find_handles(handles, draft.handles)[request.persons.of_row]
    tags = validation_tags(
        identifiers, holders, len(handles), request.shared_keys, request.epoch, duplicates=request.duplicates
    )
    is_dummy = np.bincount(holders, minlength=len(handles)) == 0
    tagged_share = float(np.mean(tags[~is_dummy] != NO_TAG))
    tags[is_dummy] = dummy_tags(Handles(handles[is_dummy]), tagged_share, request.owner_keys, request.epoch)
    return tags.astype(WORD).view(np.uint8)


def earlier_listing(held: Held, submission: Submission) -> np.ndarray:
    """The people whom the unit knows, under their earlier handles and with trails under the present trail key.

    It is empty unless the unit has other trails for them, or none. If the ledger is lost, today's rows stand in.
    """
    schema = held.transport.member.manifest.encoding
    owner_keys, earlier_keys = held.owner_keys, held.earlier_owner_keys
    rows = submission.ledger if held.ledger is None else held.ledger
    trail_key = ledger.trail_key_of(rows)
    if earlier_keys == owner_keys and trail_key == trail_key_id(owner_keys):
        return np.empty(0, LISTED_ROW)

    real = rows.drop_nulls("id")
    dummies = ledger.dummy_numbers(rows[real.height :])
    if trail_key in (None, trail_key_id(earlier_keys)) or earlier_keys == owner_keys:
        handles = ledger.handles_of(rows)
    else:
        handles = Handles(np.r_[derive_handles(earlier_keys, real["id"]), dummy_handles(earlier_keys, dummies)])
    columns = {field.name: ledger.field_column(field.name) for field in schema.fields}
    fields = {name: DictionaryColumn.of(real[column]) for name, column in columns.items() if column in real.columns}
    digests = ValueDigests.of(fields, derive_handles(owner_keys, real["id"]), owner_keys)
    sources = _by_handle(handles, np.r_[digests.of_rows(), np.arange(len(dummies), dtype=np.uint64)])
    # A dummy's trail comes from its handle. It gets that of its new one, or the unit would see whom it cannot follow.
    with_new_dummies = Handles(np.r_[handles[: real.height], dummy_handles(owner_keys, dummies)])
    listing = _listing(digests, schema, sources, with_new_dummies)
    listing["handle"] = handles[sources]
    return listing


def _by_handle(handles: Handles, ranks: Integers) -> Integers:
    """The order of a listing. The rows of one handle go by their ranks, so that the file's order does not count."""
    words = handle_words(handles).byteswap()  # so that they compare as the bytes do
    keys = pl.DataFrame({"start": words[:, 0], "end": words[:, 1], "rank": ranks})
    return keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()


def _listing(digests: ValueDigests, schema: Schema, sources: Integers, handles: Handles) -> np.ndarray:
    """Make a listing, whose marks so far cover only the trails. `handles` has an element for each possible source."""
    listing = np.empty(len(sources), LISTED_ROW)
    listing["handle"] = handles[sources]
    listing["trail"] = make_trails(digests, schema, sources, Handles(handles[sources]))
    listing["mark"] = listing["trail"].sum(axis=1)
    return listing
