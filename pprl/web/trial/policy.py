"""The policy of a real project on the files of a trial run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import polars as pl

from pprl.agreement.manifest import Policy
from pprl.agreement.studies.releasable import header_identifies
from pprl.agreement.studies.terms import STUDY_COLUMNS, Form
from pprl.core.errors import InputError
from pprl.core.options import Inclusion
from pprl.linkage.settings import Settings
from pprl.records.cleaning.shape import Shape
from pprl.records.extract import Extract
from pprl.records.headers import names_an_id, read_heading
from pprl.records.mapping.account import used_headers
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import Table
from pprl.schema.schema import NAMES, DateParts, Kind
from pprl.web.trial.files import TrialFile
from pprl.web.trial.run import TrialRun

_BAND_YEARS = 10
_POSTCODE_CHARACTERS = 2
"""The coarse forms start cautiously, and the operator can change them before the project is created."""
_SAMPLE_ROWS = 1000
_NAME_SHARE = 0.5  # relatives and carers have some names that nobody in the file has
_FEWEST_NAMES = 10  # a few categories, such as Brown and White, may be surnames by chance


@dataclass(frozen=True)
class Offer:
    """A column that the policy can approve."""

    name: str
    label: str
    terms: dict[str, object] | None = None
    """The terms by which the column is made, unless it leaves as it stands. An age band still lacks its date."""


@dataclass(frozen=True)
class PolicyFile:
    """What a policy can say of one file."""

    name: str
    usual_owner: str
    offers: list[Offer]
    held_back: list[str]
    """The columns that identify people."""


def policy_files(run: TrialRun) -> list[PolicyFile]:
    return [_policy_file(file, run.reviewed.job.extracts[file.source]) for file in run.given.files]


def _policy_file(file: TrialFile, extract: Extract) -> PolicyFile:
    table = cast(Table, file.mapped.table)  # a file that was linked could be read
    identifying = {*used_headers(table, file.mapping, extract.mapping), *_chosen_headers(file.mapping)}
    reserved = {name.casefold() for name in (*STUDY_COLUMNS, *extract.fields)}
    names = _words_of_names(extract)

    def identifies(header: str) -> bool:
        by_header = read_heading(header) or names_an_id(header) or header_identifies(header, extract.schema)
        return bool(by_header) or header in identifying or _holds_names(table[header], names)

    held_back = [header for header in table.columns if header.casefold() in reserved or identifies(header)]
    columns = [Offer(header, header) for header in table.columns if header not in held_back]
    taken = {column.name.casefold() for column in columns}
    coarse = [offer for offer in _coarse_forms(extract) if offer.name not in taken]
    sexes = {entry.name for entry in extract.schema.own_fields if entry.kind is Kind.SEX}
    offered_as_sex = {header for name in sexes for header in extract.mapping.origins[name].headers}
    owner = re.sub(r"[^a-z0-9]+", "-", file.source.lower()).strip("-")
    return PolicyFile(file.name, owner, columns + coarse, [name for name in held_back if name not in offered_as_sex])


def _coarse_forms(extract: Extract) -> Iterator[Offer]:
    """The little that terms may approve of the file's identifying fields."""
    origins = {entry.kind: (entry, extract.mapping.origins[entry.name]) for entry in extract.schema.own_fields[::-1]}
    present = {
        kind: entry
        for kind, (entry, origin) in origins.items()
        if origin.headers and origin.shape is not Shape.AGE_AND_DATE
    }
    if Kind.SEX in present:
        yield Offer(present[Kind.SEX].name, "Sex")
    if birth_date := present.get(Kind.DATE_OF_BIRTH):
        yield Offer("birth_year", "Year of birth", {"form": Form.BIRTH_YEAR})
        if birth_date.date_parts is DateParts.WHOLE:
            yield Offer(
                "age_band", f"Age in bands of {_BAND_YEARS} years", {"form": Form.AGE_BAND, "years": _BAND_YEARS}
            )
    if Kind.POSTCODE in present:
        terms: dict[str, object] = {"form": Form.POSTCODE_PREFIX, "characters": _POSTCODE_CHARACTERS}
        yield Offer("postcode_area", f"The first {_POSTCODE_CHARACTERS} characters of the postcode", terms)


def _words(cells: pl.Series) -> pl.Series:
    """Each word of several letters, in lower case."""
    return cells.drop_nulls().str.to_lowercase().str.extract_all(r"\pL{2,}").explode().drop_nulls()


def _words_of_names(extract: Extract) -> pl.Series:
    cells = [extract.typed[entry.name] for entry in extract.schema.fields if entry.kind in NAMES]
    return _words(pl.concat([pl.Series(dtype=pl.String), *cells])).unique()


def _holds_names(cells: pl.Series, names: pl.Series) -> bool:
    """Whether a column is mostly the names of the file's own people, whatever its header says."""
    words = _words(cells.drop_nulls().head(_SAMPLE_ROWS))
    found = words.filter(words.is_in(names.implode()))
    return found.n_unique() >= _FEWEST_NAMES and len(found) >= _NAME_SHARE * len(words)


def _chosen_headers(mapping: ColumnMapping) -> set[str]:
    """The headers that the user chose for fields. They identify people, even where the run did not link on them."""
    choices = [*mapping.columns.values(), *(choice for more in mapping.further_columns.values() for choice in more)]
    return {*choices, *(header for choice in choices for header in choice.split("+"))}


def policy_of(
    run: TrialRun,
    payload: Mapping[str, Sequence[str]],
    forms: Mapping[str, Mapping[str, object]],
    researcher: str,
    cohort: str | None,
    admit: str,
    matching: Settings,
) -> Policy:
    """The policy for these choices.

    `payload` has every owner. Without a researcher's name, the study is that of whichever researcher joins.
    `forms` has the terms of the coarse columns by owner, and needs a researcher's name.
    """
    if not any(payload.values()):
        raise InputError("Tick at least one payload column, or the study would get nothing.")
    duplicates = run.given.duplicates or len(payload) == 1
    owners: dict[str, dict[str, object]] = {owner: {"duplicates": duplicates} for owner in payload}
    inclusion = {"admit": Inclusion.COHORT if cohort else admit, "cohort": cohort}
    values: dict[str, object] = {"owners": owners, "matching": matching}
    if researcher:
        values["studies"] = {researcher: {**inclusion, "payload": payload, "columns": forms}}
    else:
        values |= inclusion
        for owner, columns in payload.items():
            owners[owner]["payload"] = columns
    return Policy.checked(values, "Cannot make the policy")
