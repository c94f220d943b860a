"""The payload guard: look for identities in what is about to be released. No message holds a value."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from owner_agent.releasing.dates import holds_a_date, is_column_of_day_numbers, is_column_of_years
from owner_agent.releasing.free_text import identities_in_text
from owner_agent.releasing.identifying_columns import holds_ids_of_others, why_identifying, why_no_household_key
from owner_agent.releasing.payload import PayloadRows
from pprl.agreement.studies.terms import FIELD_OF_FORM, UNIQUENESS, Form
from pprl.core.errors import InputError
from pprl.core.files import write_file
from pprl.core.wording import Control, Message, Need, counted
from pprl.records.headers import fold, meaning
from pprl.records.table import row_numbers
from pprl.schema.schema import Schema

OVERRIDES_FILE = "overrides.jsonl"

_QUASI_IDENTIFIER = re.compile(
    r"ethnic|^race|region|county|district|occupation|marital|nationality|religion|death|birth|zip"
)
# `age` and `race` are parts of many other words, so they count alone, or run together with these only.
_BEFORE_AGE = "patient|pat|pt|person|client|mother|mothers|maternal|mat|father|paternal|current|admission|admit|onset"
_AFTER_AGE = "at|in|on|of|gr|gp|band|cat|class|range|bracket|y|mo|day|week|dx|diag|adm|dis|first|last|when"
_QUASI_WORD = re.compile(rf"(?:{_BEFORE_AGE})?(?:ages?|age(?:{_AFTER_AGE}).*|race)")
_HEADER_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@dataclass(frozen=True)
class Verdict:
    refusals: list[str]
    """The objections that nobody can override."""
    findings: dict[str, str]
    """The objections that the owner may override, by column or under `UNIQUENESS`."""
    uniqueness: str
    """How many people the values single out, which the owner is told even if it is none."""
    approved: dict[str, str] = field(default_factory=dict)
    """Findings that need no override, since the terms give standing approval for them."""


@dataclass(frozen=True, repr=False)
class _InspectedColumn:
    values: pl.Series
    people: pl.DataFrame
    refusal: str | None
    identities: list[str]


def inspect_payloads(payloads: Sequence[PayloadRows], schema: Schema) -> list[Verdict]:
    """The guard's verdict on each payload. A column that several have, on the same people, is searched once."""
    inspected: list[_InspectedColumn] = []

    def inspect(column: pl.Series, rows: PayloadRows) -> _InspectedColumn:
        for earlier in inspected:
            if earlier.people is rows.people and earlier.values.equals(column, check_names=True):
                return earlier
        refusal = why_identifying(column, rows, schema)
        identities = [] if refusal else identities_in_text(column, rows, schema)
        inspected.append(_InspectedColumn(column, rows.people, refusal, identities))
        return inspected[-1]

    verdicts = []
    for rows in payloads:
        leaving = (column for column in (*rows.columns, *_labels_of(rows)) if column.name not in rows.forms)
        columns = [inspect(column, rows) for column in leaving]
        verdicts.append(_verdict(rows, columns, schema))
    return verdicts


def _labels_of(rows: PayloadRows) -> list[pl.Series]:
    """Each column of codes as its labels. Stata's `encode` makes such a column of any text, also of surnames."""
    return [codes["label"].fill_null(codes["code"]).alias(name) for name, codes in rows.codes.items()]


def _verdict(rows: PayloadRows, columns: list[_InspectedColumn], schema: Schema) -> Verdict:
    refusals = _identifying_sources(rows, schema)
    found_in: defaultdict[str, list[str]] = defaultdict(list)
    for column in columns:
        name = column.values.name
        if column.refusal:
            refusals.append(f"the column '{name}' {column.refusal}, so it can never be released")
        else:
            found_in[name] += column.identities + _needing_a_form(column.values, rows)
    findings = {
        name: f"the column '{name}' {'; '.join(dict.fromkeys(found))}" for name, found in found_in.items() if found
    }

    ids = rows.people["id"]
    uniqueness = _describe_unique_people(rows.columns, ids)
    if quasi_identifiers := quasi_identifiers_of(rows):
        unique_rows = _count_unique_rows(quasi_identifiers, ids)
        share = f"{counted(unique_rows, 'unique_rows')} of {counted(len(rows), 'inspected_rows')}"
        finding = f"{share} rows are unique on {_headers(quasi_identifiers)}"
        uniqueness = f"{finding}. {uniqueness}"
        if unique_rows:
            findings[UNIQUENESS] = finding

    standing = {fold(name) for name in rows.terms.standing_approval}
    approved = {
        key: finding for key, finding in findings.items() if fold(rows.approved_names.get(key, key)) in standing
    }
    unapproved = {key: finding for key, finding in findings.items() if key not in approved}
    return Verdict(list(dict.fromkeys(refusals)), unapproved, uniqueness, approved)


def _identifying_sources(rows: PayloadRows, schema: Schema) -> list[str]:
    """A refusal for each identifying column that a filter or a form would use.

    A birth date identifies even if it is moved, and a filter on a surname tells that surname.
    """
    refusals = []
    for source in rows.sources:
        fields = tuple(entry for entry in schema.fields if entry.kind is not source.may_be)
        why_refused = why_no_household_key if source.is_household_key else why_identifying
        if cause := why_refused(source.cells, rows, schema.model_copy(update={"fields": fields})):
            refusals.append(f"the column '{source.cells.name}' {cause}, so it cannot {source.use}")
    return refusals


def _needing_a_form(column: pl.Series, rows: PayloadRows) -> list[str]:
    """Findings on what would be harmless if the terms had given the column a form."""
    findings = []
    if holds_ids_of_others(column, rows):
        findings.append(f"holds local IDs of your people, where terms could give it the form '{Form.PERSON}'")
    if rows.terms.date_shift and len(dated := rows.numbers.filter(holds_a_date(column))):
        findings.append(f"holds a date that the shift does not move in {row_numbers(dated, 'unmoved', column.name)}")
    if rows.terms.date_shift and is_column_of_years(column):
        findings.append("holds years that the shift does not move, and beside moved dates they give it away")
    if rows.terms.date_shift and is_column_of_day_numbers(column):
        findings.append(f"may hold a spreadsheet's day numbers, which are moved only under the form '{Form.DATE}'")
    return findings


def quasi_identifiers_of(rows: PayloadRows) -> list[pl.Series]:
    """The columns that may identify people in combination.

    Sex counts only beside another: alone it singles out no more than terms that approve it must expect.
    """
    found = []
    for column in rows.columns:
        form = rows.forms.get(column.name)
        is_pseudonym = form in (Form.PERSON, Form.HOUSEHOLD)
        names = (column.name, rows.approved_names.get(column.name, column.name))
        if form in FIELD_OF_FORM or (any(map(_is_quasi_identifier, names)) and not is_pseudonym):
            found.append(column)
    is_sex_alone = len(found) == 1 and rows.forms.get(found[0].name) is Form.SEX
    return [] if is_sex_alone else found


def _is_quasi_identifier(header: str) -> bool:
    words = [word.lower() for word in _HEADER_WORD.findall(header)]
    return bool(meaning(header) or _QUASI_IDENTIFIER.search(fold(header)) or any(map(_QUASI_WORD.fullmatch, words)))


def _headers(columns: list[pl.Series]) -> str:
    return ", ".join(column.name for column in columns)


def _row_hashes(columns: list[pl.Series]) -> pl.Series:
    # Numbered, since a payload column can have any header.
    return pl.DataFrame([column.alias(str(index)) for index, column in enumerate(columns)]).hash_rows()


def _count_unique_rows(columns: list[pl.Series], ids: pl.Series) -> int:
    """Count the rows whose combination of values no other person has."""
    rows = pl.DataFrame({"values": _row_hashes(columns), "id": ids})
    return int(rows.select(pl.col("id").n_unique().over("values") == 1).sum().item())


def _describe_unique_people(columns: list[pl.Series], ids: pl.Series) -> str:
    """Say how many people the released values single out.

    Any column can single someone out, and so can a history of rows that are each common.
    """
    if not columns:
        return "No column is released."
    rows = pl.DataFrame({"values": _row_hashes(columns), "id": ids})
    histories = rows.group_by("id").agg(pl.col("values").sum())["values"]  # a sum is the same in any order
    unique_people = int(histories.is_unique().sum())
    share = f"{counted(unique_people, 'unique_people')} of {counted(len(histories), 'inspected_people')}"
    count = f"{share} people are unique on all released columns ({_headers(columns)})."
    if unique_people:
        return f"Warning: {count} Whoever knows these facts about one of them can find that person's rows."
    return count


def enforce_verdict(verdict: Verdict, file_name: str, overrides: list[str], reason: str | None) -> None:
    """Refuse the release unless nothing is refused outright, and every finding is overridden with a reason."""
    overridden = {fold(override) for override in overrides}
    open_findings = [
        f"{finding}. If that is acceptable, "
        + Message(f"add --override '{key}'", "tick it", Need(Control.OVERRIDE, key))
        for key, finding in verdict.findings.items()
        if fold(key) not in overridden
    ]
    if verdict.refusals or open_findings:
        raise InputError.listing(f"Nothing of {file_name} was released", verdict.refusals + open_findings)
    if verdict.findings and not (reason and reason.strip()):
        raise InputError(
            "An override goes on record. " + Message("Say why with --reason TEXT.", "Say why.", Control.REASON)
        )


def record_overrides(folder: Path, file_name: str, findings: dict[str, str], reason: str | None) -> None:
    """Add a line to the record of overrides in the project's folder."""
    entry = {
        "version": 1,
        "time": datetime.now(UTC).isoformat(),
        "file": file_name,
        "findings": findings,
        "reason": reason,
    }
    path = folder / OVERRIDES_FILE
    earlier_lines = path.read_text() if path.exists() else ""
    write_file(path, earlier_lines + json.dumps(entry) + "\n", private=True)
