"""Fetch the other owners' payload as a study's recipient, and put it beside this owner's local IDs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from owner_agent import ledger
from owner_agent.reading.opt_out_file import is_among
from owner_agent.reading.opt_outs import OptOuts
from pprl.agreement.quality import Quality
from pprl.agreement.studies.terms import LOCAL_ID, Form
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.client.receiving.codebook import codebook_of
from pprl.client.receiving.fetching import fetch_one_edition, open_releases
from pprl.client.receiving.study_ids import study_ids_as_text, unpack_study_ids
from pprl.core.errors import InputError
from pprl.core.progress import Progress


@dataclass(frozen=True, repr=False)
class ReceivedStudy:
    name: str
    run: int
    is_newest: bool
    """Whether this is the newest result. If not, it is the last complete one, and a newer one was under way."""
    tables: dict[str, pl.DataFrame]
    """Each releasing owner's table: the recipient's `id`, `link_probability` and the payload, in its file's order."""
    codebook: pl.DataFrame
    quality: Quality


def as_recipient(member: Membership, study: str | None) -> Membership:
    """The membership for calls on behalf of this study, which need not be named if the owner receives only one."""
    names = list(member.received_studies)
    if not names:
        raise InputError(f"No study of {member.manifest.name} has {member.identity.name} as its recipient.")
    name = names[0] if study is None and len(names) == 1 else (study or "").strip().lower()
    if name not in names:
        raise InputError(f"Name one of the studies whose recipient {member.identity.name} is: {', '.join(names)}.")
    return replace(member, recipient_of=name)


def fetch_received(member: Membership, by_hand: Sequence[Path], progress: Progress) -> ReceivedStudy:
    """Fetch and open the study.

    `member` comes from `as_recipient`, and `by_hand` names the sealed files that did not travel through the unit.
    """
    terms = member.manifest.studies[member.study_name]

    def fetch(listing: wire.GetStudyResponse) -> ReceivedStudy:
        records = _own_records(member, listing.run)
        is_declined = pl.col("id").is_null().all().over("person") | pl.col("has_opted_out").any().over("person")
        declined = records.filter(is_declined)["place"].unique().sort().to_list()
        people = ledger.one_row_for_each_id(records.filter(~is_declined)).select("id", "person")
        opened = open_releases(member, listing, by_hand, progress, declined)
        return ReceivedStudy(
            name=member.study_name,
            run=listing.run,
            is_newest=not listing.is_earlier,
            tables={
                owner: _under_local_ids(release.table, people, terms.of(owner).columns_in(Form.PERSON))
                for owner, release in opened.items()
            },
            codebook=codebook_of({owner: release.codes for owner, release in opened.items()}),
            quality=Quality.from_json(listing.quality, "What the unit sent"),
        )

    return fetch_one_edition(member, fetch)


def _own_records(member: Membership, run: int) -> pl.DataFrame:
    """The ledger's rows that the unit has linked for this study, each with the label of its `person`.

    The unit cannot tell a dummy, which has no `id`, nor someone whose opt-out has not reached it.
    """
    request = wire.FetchOwnRecordsRequest(run=run)
    responses = member.call(lambda unit: list(unit.FetchOwnRecords(request)))
    places = pl.Series([place for response in responses for place in response.places], dtype=pl.UInt32)
    labels = study_ids_as_text(unpack_study_ids(b"".join(response.people for response in responses)))
    digest = responses[0].submission if responses else ledger.latest_digest(member)
    submitted = ledger.load(member, digest, ["id", "place"])
    records = submitted.join(pl.DataFrame({"place": places, "person": labels}), on="place", maintain_order="left")
    return records.with_columns(has_opted_out=is_among(records["id"], OptOuts.of(member).ids()))


def _under_local_ids(table: pl.DataFrame, people: pl.DataFrame, references: Sequence[str]) -> pl.DataFrame:
    """A released table under local IDs.

    Each of a person's local IDs gets all that person's rows. A reference, as to a mother, gets her first ID.
    """
    first = people.unique("person", keep="first")
    table = table.with_columns(
        table[name].replace_strict(first["person"], first["id"], default=None, return_dtype=pl.String)
        for name in references
    )
    labelled = people.rename({"id": LOCAL_ID, "person": "study_id"})
    return labelled.join(table, on="study_id", maintain_order="left_right").drop("study_id")
