"""The approved columns of an owner's table, beside what was submitted on the same people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from owner_agent import ledger
from owner_agent.reading.intake import Intake
from owner_agent.releasing.dates import shift_in_days
from owner_agent.releasing.families import refuse_too_many_references
from owner_agent.releasing.forms import ColumnMaker, column_terms, lacking_for
from owner_agent.releasing.minimising import Source, minimise
from owner_agent.releasing.source_table import SourceTable
from owner_agent.secret import date_shift_key
from owner_agent.submitting.opted_out_names import opted_out_names
from owner_agent.transport import Transport
from pprl.agreement.identity import Card
from pprl.agreement.studies.continuity import lasting_name
from pprl.agreement.studies.terms import Form, OwnerPayloadTerms
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.records.headers import fold
from pprl.records.mapping.resolve import find_id_column
from pprl.records.table import Table, row_numbers
from pprl.schemes.owner.keys import Keys

# A file may cover far more people than were submitted, or far fewer. One that misses on both counts has other IDs.
_LEAST_SHARE_MATCHED = 0.1
_FEWEST_UNMATCHED_TO_STOP = 20


@dataclass(frozen=True, repr=False)
class PayloadRows:
    """The rows to release. A person may have several."""

    file_name: str
    id_column: str
    columns: list[pl.Series]
    """The columns to release. One with a form has its name in the terms, and any other has its header in the file."""
    numbers: pl.Series
    """Each row's number in the file."""
    people: pl.DataFrame
    """The ledger's entry on the person whom each row describes."""
    submitted: pl.DataFrame
    """The ledger's rows on all of the owner's people, with payload or without."""
    terms: OwnerPayloadTerms = field(default_factory=lambda: OwnerPayloadTerms(payload=()))
    forms: dict[str, Form] = field(default_factory=dict)
    """The form of each column that was made under the terms, and so holds no text of the owner's."""
    sources: list[Source] = field(default_factory=list)
    opted_out_names: pl.DataFrame | None = None
    """Each `id`, `kind` and `value` of the names of people who opted out."""
    codes: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Every row's `code`, `label` and `missing`, for each column that holds codes. The labels leave too."""
    approved_names: dict[str, str] = field(default_factory=dict)
    """The name under which each column reaches the researcher."""

    def __len__(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True, repr=False)
class Payload:
    """What one study gets."""

    study: str
    recipient: Card
    """The card of the study's researcher, or of the owner who receives it."""
    submission_digest: bytes
    submitted_records: int
    column_names: list[str]
    """The names of `rows.columns`, as the manifest spells them."""
    rows: PayloadRows
    unsubmitted_rows: int
    """How many rows were left out, because their IDs were not submitted."""
    notes: list[str]
    """What the terms did to the rows."""

    @property
    def references(self) -> dict[str, pl.Series]:
        """The columns that hold the places of other records, and must be locked before they leave."""
        return {column.name: column for column in self.rows.columns if self.rows.forms.get(column.name) is Form.PERSON}


def gather_payloads(transport: Transport, intake: Intake, withheld: Mapping[str, Sequence[str]]) -> list[Payload]:
    """Gather the payload of each study in `withheld`. Its columns there arrive empty, and need not be in the table."""
    member = transport.member
    table = intake.table
    schema = member.manifest.encoding
    held_digest = transport.status.submission if transport.is_live else b""
    digest = held_digest or ledger.latest_digest(member)
    id_column = find_id_column(table, intake.mapping, schema.id_column)

    submitted = ledger.load(member, digest).with_columns(pl.col("id").str.strip_chars())
    ids = table[id_column].str.strip_chars().to_frame("id").with_row_index("row")
    named = submitted.filter(pl.col("id").is_in(ids["id"].implode()))  # a day's file names few
    people = ids.join(ledger.one_row_for_each_id(named), on="id", maintain_order="left")
    if people.height < ids.height:
        _refuse_lost_zeros(table, ids["id"], submitted["id"])
    if people.is_empty():
        raise InputError(
            f"{table.name}: none of the IDs in the column '{id_column}' was submitted. "
            "Check that this is the ID column, or submit these people first."
        )

    _refuse_if_few_match(table, id_column, ids["id"], people["id"], submitted["id"])

    names_left_out = opted_out_names(member)
    submitted_records = submitted["place"].n_unique()
    submitted = submitted.drop_nulls("id")
    source = SourceTable(table.keeping(ids["row"].is_in(people["row"].implode())), intake.mapping, schema)
    owner_keys = Keys(member.identity.handle_key, member.fingerprint)

    def payload_for(study: str) -> Payload:
        terms = member.studies[study].of(member.identity.name)
        column_names = _columns_to_release(terms, withheld[study])
        for name in set(terms.columns_in(Form.PERSON)) & set(column_names):
            referred_to = source[terms.columns[name].source or name].str.strip_chars()
            _refuse_lost_zeros(source.table, referred_to, submitted["id"])
        label = lasting_name(study, member.invitation.manifests)
        shift = shift_in_days(date_shift_key(transport, study), terms.date_shift) if terms.date_shift else 0
        maker = ColumnMaker(replace(source, shift=shift), people, submitted, label, owner_keys)
        made = minimise(column_names, terms, maker)
        rows = PayloadRows(
            file_name=table.name,
            id_column=id_column,
            columns=made.columns,
            numbers=source.table.rows.filter(made.kept),
            people=people.filter(made.kept) if terms.rows else people,  # the guard searches the same rows only once
            submitted=submitted,
            terms=terms,
            forms=made.forms,
            sources=made.sources,
            opted_out_names=names_left_out,
            codes=made.codes,
            approved_names={column.name: name for column, name in zip(made.columns, column_names, strict=True)},
        )
        payload = Payload(
            study=study,
            recipient=member.manifest.recipient_card(study),
            submission_digest=digest,
            submitted_records=submitted_records,
            column_names=column_names,
            rows=rows,
            unsubmitted_rows=len(table) - people.height,
            notes=[*_notes_on_own_headers(terms, source), *made.notes],
        )
        refuse_too_many_references(list(payload.references.values()), submitted_records, table.name)
        return payload

    return [payload_for(study) for study in withheld]


def _notes_on_own_headers(terms: OwnerPayloadTerms, source: SourceTable) -> list[str]:
    headers = {name: source.find(name) or name for name in terms.columns_read}
    return [f"'{name}' is read from '{header}'." for name, header in headers.items() if fold(header) != fold(name)]


def _refuse_if_few_match(
    table: Table, id_column: str, ids: pl.Series, matched: pl.Series, submitted: pl.Series
) -> None:
    if len(matched) == len(ids):
        return
    in_file, in_both = ids.n_unique(), matched.n_unique()
    is_few = in_both < _LEAST_SHARE_MATCHED * min(in_file, submitted.n_unique())
    if is_few and in_file - in_both >= _FEWEST_UNMATCHED_TO_STOP:
        raise InputError(
            f"{table.name}: only {in_both:,} of the {in_file:,} IDs in the column '{id_column}' were submitted, so "
            "nothing was released. Write the IDs as they were submitted, or take out the rows of other people."
        )


def _refuse_lost_zeros(table: Table, ids: pl.Series, submitted_ids: pl.Series) -> None:
    """Refuse IDs that have lost their leading zeros.

    A spreadsheet turns 007 into 7, whose payload would be left out.
    """
    without_payload = submitted_ids.filter(~submitted_ids.is_in(ids.implode()))
    is_alike = ids.str.strip_chars_start("0").is_in(without_payload.str.strip_chars_start("0").implode())
    suspects = table.rows.filter(is_alike & ~ids.is_in(submitted_ids.implode()))
    if len(suspects):
        raise InputError(
            f"{table.name}: the ID in {row_numbers(suspects)} differs from a submitted one only in leading zeros, so "
            "nothing was released. Write the IDs as they were submitted, or take out the rows of other people."
        )


def lacking_columns(member: Membership, intake: Intake, study: str, withheld: Sequence[str]) -> list[str]:
    """The columns that the file lacks for a release to this study."""
    terms = member.studies[study].of(member.identity.name)
    source = SourceTable(intake.table, intake.mapping, member.manifest.encoding)
    lacking = [name for name in terms.rows if not source.find(name)]
    for name in _columns_to_release(terms, withheld):
        lacking += lacking_for(name, column_terms(name, terms, source), source)
    return list(dict.fromkeys(lacking))


def _columns_to_release(terms: OwnerPayloadTerms, withheld: Sequence[str]) -> list[str]:
    folded_withheld = {fold(name) for name in withheld}
    return [name for name in terms.payload if fold(name) not in folded_withheld]
