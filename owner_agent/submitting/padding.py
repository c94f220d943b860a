"""The number of records to which an owner pads its submissions. It holds until the owner gives another."""

from contextlib import suppress
from typing import ClassVar

import polars as pl

from owner_agent import ledger
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.submitting.held import Held
from pprl.client.membership import Membership
from pprl.core.documents import Document
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.core.handles import ABSENT, find_handles
from pprl.core.wording import Control, Message
from pprl.schema.schema import Schema
from pprl.schemes.owner.handles import dummy_handles
from pprl.schemes.owner.keys import Keys
from pprl.schemes.owner.padding import DUMMY, Padding

_TOTAL_FILE = "padding.json"


class _SavedTotal(Document):
    """The number to pad to. It is kept apart from the ledger, so that padding outlasts a loss of either."""

    noun: ClassVar[str] = "record of padding"

    total: int


def save_total(member: Membership, total: int) -> None:
    _SavedTotal(total=total).save(member.folder / _TOTAL_FILE, private=True)


def last_total(member: Membership) -> int:
    """The count that a submission keeps unless it is given another. Zero if there is none, or it cannot be told."""
    with suppress(FileNotFoundError, InputError):
        return _SavedTotal.load(member.folder / _TOTAL_FILE).total
    with suppress(NotReadyError, DamagedError):
        return _total_in(ledger.load(member, ledger.latest_digest(member), ["id", "place"]))
    return 0


def settle_padding(held: Held, schema: Schema, given: int | None, owner_keys: Keys) -> Padding:
    total = _kept_total(held, owner_keys) if given is None else given
    if not total:
        return Padding()
    last = held.ledger if held.latest_ledger is None else held.latest_ledger
    return Padding(
        total,
        earlier=None if last is None else _dummies_in(last, schema),
        may_be_new=given is not None or not held.has_submitted,
        has_opt_outs=len(OptOuts.of(held.transport.member).ids()) > 0,
        lasting_keys=Keys(held.transport.member.identity.handle_keys[0], owner_keys.salt),
    )


def _kept_total(held: Held, owner_keys: Keys) -> int:
    path = held.transport.member.folder / _TOTAL_FILE
    with suppress(FileNotFoundError, InputError):
        return _SavedTotal.load(path).total
    if held.latest_ledger is not None:
        return _total_in(held.latest_ledger)
    if len(held.marks.handles):
        (first_dummy,) = find_handles(held.marks.handles, dummy_handles(owner_keys, pl.Series([0])))
        return 0 if first_dummy == ABSENT else len(held.marks.handles)
    if path.exists() or held.has_submitted:
        raise DamagedError(
            "This folder has lost its ledger, and cannot tell whether you padded, so nothing was sent. "
            + Message(
                "Submit again with the --pad-to that you used, or with --pad-to 0.",
                "Type the number that you padded to, or 0.",
                Control.PAD_TO,
            )
        )
    return 0


def _total_in(rows: pl.DataFrame) -> int:
    return rows["place"].n_unique() if rows["id"].has_nulls() else 0


def _dummies_in(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The ledger's dummies that have values. Those of another schema are of no use."""
    columns = {ledger.field_column(field.name): field.name for field in schema.fields}
    if not set(columns) <= set(rows.columns):
        return pl.DataFrame(schema={**dict.fromkeys(columns.values(), pl.String), DUMMY: pl.Int32})
    dummies = rows.filter(pl.col("id").is_null())
    values = dummies[list(columns)].rename(columns).with_columns(ledger.dummy_numbers(dummies).alias(DUMMY))
    return values.filter(pl.any_horizontal(pl.exclude(DUMMY).is_not_null()))
