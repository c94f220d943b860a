"""Turn the handles of a review request into the owner's own records. Nothing is sent, and the unit is not asked."""

from collections.abc import Callable

import numpy as np
import polars as pl

from owner_agent import ledger
from owner_agent.reading.intake import Intake
from pprl.agreement.review_request import ReviewRequest
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.core.handles import ABSENT, HANDLE, Handles, find_handles
from pprl.records.mapping.resolve import map_columns, read_ids
from pprl.records.mapping.roles import one_person_per_row

_ITEM = "review_item"


def check_request(request: ReviewRequest, member: Membership) -> None:
    if request.project != member.fingerprint:
        raise InputError(f"That request is for another project than {member.manifest.name}.")
    if request.owner != member.identity.name:
        raise InputError(f"That request is for {request.owner}. Ask the operator for your own.")


def look_up(request: ReviewRequest, intake: Intake, member: Membership, report: Callable[[str], None]) -> pl.DataFrame:
    """The rows of each requested item as they were typed, in only the columns that are linked on."""
    items = _items_by_id(request, member)
    schema = member.manifest.encoding
    people, mapping = one_person_per_row(intake.table, intake.mapping, schema.id_column)
    resolved = map_columns(people, schema, mapping)
    origins = [resolved.origins[entry.name] for entry in schema.fields]
    origins += [origin for value in resolved.further for origin in value.origins.values()]
    linked_on = {header for origin in origins for header in origin.headers}

    ids = read_ids(people, resolved.id_column, may_repeat=True).str.strip_chars()
    found = items.join(ids.to_frame("id").with_row_index("row"), on="id").sort("place", "row")
    cells = people.frame[:, [header for header in people.columns if header in linked_on]][found["row"]]
    if lacking := len(request.items) - found[_ITEM].n_unique():
        report(
            f"{lacking:,} of the {len(request.items):,} item(s) have no record in {intake.table.name}. "
            "They may be dummies, or people who have left or opted out."
        )
    return found.select(_ITEM).hstack(cells).unique(maintain_order=True)


def _items_by_id(request: ReviewRequest, member: Membership) -> pl.DataFrame:
    """The local IDs behind each requested item, from the ledger. An owner with duplicates may have several for one."""
    items = pl.Series(list(request.items), dtype=pl.String)
    handles = np.frombuffer(b"".join(request.items.values()), HANDLE)
    order = np.argsort(handles)
    submitted = ledger.load(member, ledger.latest_digest(member), ["id", *ledger.HANDLE_COLUMNS]).drop_nulls("id")
    places = find_handles(Handles(handles[order]), ledger.handles_of(submitted))
    is_asked = places != ABSENT
    asked = order[places[is_asked]]
    ids = submitted["id"].filter(is_asked).str.strip_chars()
    return pl.DataFrame({_ITEM: items.gather(asked), "place": asked, "id": ids}).unique()
