"""Fetch link IDs, and put them back beside the local IDs."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from owner_agent import ledger
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.core.errors import PprlError
from pprl.core.handles import LINK_ID, LinkIds
from pprl.records.io.output import hexadecimal

_SCORE_DECIMALS = 4  # further digits would show the noise of 32-bit floats


def fetch_links(member: Membership) -> pl.DataFrame:
    request = wire.FetchLinksRequest()
    responses = member.call(lambda unit: list(unit.FetchLinks(request)))
    return links_by_local_id(member, responses)


def links_by_local_id(member: Membership, responses: Sequence[wire.FetchLinksResponse]) -> pl.DataFrame:
    """One row for each submitted ID, in the file's order and without dummies."""
    submitted = ledger.load(member, responses[0].submission, ["id", "place"])
    links = pl.concat(_links_frame(response) for response in responses)
    records = submitted["place"].n_unique()
    if links.height != records:
        raise PprlError(f"The unit returned {links.height:,} link IDs for {records:,} records. Tell its operator.")
    ids = ledger.one_row_for_each_id(submitted)
    return ids.select("id").hstack(links[ids["place"]])


def _links_frame(response: wire.FetchLinksResponse) -> pl.DataFrame:
    link_ids = LinkIds(np.frombuffer(response.link_ids, LINK_ID))
    frame = _as_text(link_ids).to_frame("link_id")
    if not response.probabilities:  # the policy does not let owners learn which rows matched
        return frame
    probabilities = _scores(response.probabilities)
    frame = frame.with_columns(matched=probabilities.is_not_null(), link_probability=probabilities)
    if not response.dice:  # the unit has no whole filters to compare
        return frame
    return frame.with_columns(dice=_scores(response.dice))


def _as_text(link_ids: LinkIds) -> pl.Series:
    return hexadecimal(link_ids.tobytes(), LINK_ID.itemsize, "L")


def _scores(packed: bytes) -> pl.Series:
    """Unpack the scores that the unit sent. A record that has no link gets null."""
    return pl.Series(np.frombuffer(packed, "<f4").astype(float).round(_SCORE_DECIMALS), nan_to_null=True)
