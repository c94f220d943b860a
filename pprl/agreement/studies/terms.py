"""What each owner releases to a study: which columns, in what form, and of which rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pprl.agreement.identity import Name
from pprl.core.documents import Label, Part, refused_with
from pprl.core.options import Choice
from pprl.schema.schema import Kind, Schema

STUDY_COLUMNS = ("study_id", "link_probability")
"""The columns that stand before the payload in each of the researcher's tables."""
LOCAL_ID = "id"
"""The column that an owner who is the recipient has in place of the study ID."""
HOUSEHOLD_ID = "household_id"
"""The column that the researcher's side adds where a study has households."""
POSSIBLE_MATCH = "possible_match"
"""The column that a cohort's table gets where the terms allow it."""
UNIQUENESS = "uniqueness"
"""What an approval calls the guard's finding that some rows are unique on their quasi-identifiers."""

OLDEST_AGE = 90
"""The age at which the last band starts. Few people are older, so they all share it."""
MAX_POSTCODE_CHARACTERS = 4  # the longest British district, as in SW1A
_MAX_AGE_BANDS = 3
"""The most age bands that one owner may release to one study.

Ages on many days of the year would spell out the birthday.
"""
_LEAST_SHIFT = 7  # days; any less is found by trying
_MOST_SHIFT = 3650


class Form(Choice):
    """What an owner makes of a column before it leaves."""

    SEX = "sex"
    BIRTH_YEAR = "birth-year"
    AGE_BAND = "age-band"
    POSTCODE_PREFIX = "postcode-prefix"
    DATE = "date"
    MONTH = "month"
    YEAR = "year"
    PERSON = "person"
    """The local ID of another of the owner's people, which reaches the researcher as that person's study ID."""
    HOUSEHOLD = "household"
    """The owner's identifier of a household, which reaches the researcher as a pseudonym."""


FIELD_OF_FORM = {
    Form.SEX: Kind.SEX,
    Form.BIRTH_YEAR: Kind.DATE_OF_BIRTH,
    Form.AGE_BAND: Kind.DATE_OF_BIRTH,
    Form.POSTCODE_PREFIX: Kind.POSTCODE,
}
"""The forms that are made from an identifying field. The owner's mapping says where that is, and the terms cannot."""
DATE_FORMS = (Form.DATE, Form.MONTH, Form.YEAR)
_NEEDED_SETTINGS = {Form.AGE_BAND: {"years", "on"}, Form.POSTCODE_PREFIX: {"characters"}}


def _not_a_number(value: object) -> object:
    """Refuse a bare number as a date, since pydantic would take a year for a count of seconds."""
    if isinstance(value, int | float) or (isinstance(value, str) and value.isdigit()):
        raise ValueError("must be a whole date, such as 2020-12-31")
    return value


def _has_letter_or_digit(prefix: str) -> str:
    if not any(map(str.isalnum, prefix)) or any(sign in prefix for sign in "*%?,"):
        raise ValueError('must be the plain start of one code, such as "I21"')
    return prefix


Day = Annotated[date, BeforeValidator(_not_a_number)]
_DayOrColumn = Annotated[
    Day | Label,
    Field(union_mode="left_to_right"),
    refused_with("must be a whole date, such as 2020-12-31, or the name of a column of dates"),
]
_DateShift = Annotated[
    int,
    Field(ge=_LEAST_SHIFT, le=_MOST_SHIFT),
    refused_with(f"give the date shift as a number of days, at least {_LEAST_SHIFT} and at most {_MOST_SHIFT}"),
]


class ColumnTerms(Part):
    form: Form
    source: Label | None = None
    """The owner's column that this one is made from, if that has another name."""
    years: Annotated[int, Field(ge=1, le=OLDEST_AGE)] | None = None
    """The width of an age band."""
    on: _DayOrColumn | None = None
    """The date on which the age is taken, or the column that has it."""
    characters: Annotated[int, Field(ge=1, le=MAX_POSTCODE_CHARACTERS)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _form_alone(cls, values: object) -> object:
        return {"form": values} if isinstance(values, str) else values

    @model_validator(mode="after")
    def _settings_fit_the_form(self) -> Self:
        given = {name for name, value in self if value is not None} - {"form"}
        needed = _NEEDED_SETTINGS.get(self.form, set())
        allowed = needed if self.form in FIELD_OF_FORM else {"source"}
        if needed - given:
            raise ValueError(f"the form {self.form} needs {' and '.join(sorted(needed - given))}")
        if given - allowed:
            raise ValueError(f"the form {self.form} takes no {' or '.join(sorted(given - allowed))}")
        return self


class RowFilter(Part):
    """What a row must have in one column, which need not be released."""

    earliest: Day | None = None
    latest: Day | None = None
    prefixes: tuple[Annotated[Label, AfterValidator(_has_letter_or_digit)], ...] = ()

    @model_validator(mode="after")
    def _dates_or_codes(self) -> Self:
        if bool(self.earliest or self.latest) == bool(self.prefixes):
            raise ValueError("a filter has either dates (earliest, latest or both) or prefixes")
        if self.earliest and self.latest and self.earliest > self.latest:
            raise ValueError("earliest is after latest")
        return self


@dataclass(frozen=True)
class OwnerPayloadTerms:
    """One owner's part of a study's terms."""

    payload: tuple[str, ...]
    columns: dict[str, ColumnTerms] = field(default_factory=dict)
    rows: dict[str, RowFilter] = field(default_factory=dict)
    standing_approval: tuple[str, ...] = ()
    date_shift: int | None = None

    @property
    def columns_read(self) -> list[str]:
        """The columns that the owner's file must have. The identifying fields behind coarse forms are not listed."""
        names = []
        for name in self.payload:
            terms = self.columns.get(name)
            if terms is None or terms.form not in FIELD_OF_FORM:
                names.append((terms and terms.source) or name)
            elif isinstance(terms.on, str):
                names.append(terms.on)
        return [*names, *self.rows]

    def columns_in(self, form: Form) -> list[str]:
        return [name for name, terms in self.columns.items() if terms.form is form]


class PayloadTerms(Part):
    """A study's terms on payload, in tables that each have an entry for each owner."""

    payload: dict[Name, tuple[Label, ...]] = Field(default_factory=dict)
    """The columns that the owner may release. Under `[studies]`, an owner who is not listed releases nothing."""
    columns: dict[Name, dict[Label, ColumnTerms]] = Field(default_factory=dict)
    """The payload columns that do not leave as they stand in the owner's file, with the form that each takes."""
    rows: dict[Name, dict[Label, RowFilter]] = Field(default_factory=dict)
    """The filters on rows, by column. A row is released only if it passes the filter on each of these columns."""
    standing_approval: dict[Name, tuple[Label, ...]] = Field(default_factory=dict)
    """The guard's findings that need no override: findings on the columns named here, and `uniqueness`."""
    date_shift: _DateShift | None = None
    """The most days by which dates are moved. All owners move all dates by one secret number, in either direction."""

    @model_validator(mode="after")
    def _about_the_payload(self) -> Self:
        problems = [
            f"columns.{owner} names '{name}', which is not in that owner's payload"
            for owner, columns in self.columns.items()
            for name in columns
            if name not in self.payload.get(owner, ())
        ]
        problems += [
            f"standing_approval.{owner} names '{name}', which is neither '{UNIQUENESS}' nor in that owner's payload"
            for owner, approved in self.standing_approval.items()
            for name in approved
            if name not in (UNIQUENESS, *self.payload.get(owner, ()))
        ]
        problems += [
            f"rows names '{owner}', who has no payload in this study"
            for owner in self.rows
            if owner not in self.payload
        ]
        problems += [
            f"columns.{owner} has more than one household"
            for owner in self.columns
            if len(self.of(owner).columns_in(Form.HOUSEHOLD)) > 1
        ]
        problems += [
            f"columns.{owner} has more than {_MAX_AGE_BANDS} age bands, which together could show the birthday"
            for owner in self.columns
            if len(self.of(owner).columns_in(Form.AGE_BAND)) > _MAX_AGE_BANDS
        ]
        if problems:
            raise ValueError("; ".join(problems))
        return self

    @property
    def named_owners(self) -> list[str]:
        return list(dict.fromkeys([*self.payload, *self.columns, *self.rows, *self.standing_approval]))

    def of(self, owner: str) -> OwnerPayloadTerms:
        return OwnerPayloadTerms(
            payload=self.payload.get(owner, ()),
            columns=self.columns.get(owner, {}),
            rows=self.rows.get(owner, {}),
            standing_approval=self.standing_approval.get(owner, ()),
            date_shift=self.date_shift,
        )

    def problems_with_payload(self, schema: Schema) -> Iterator[str]:
        """The problems that the columns' names alone show. The owner's guard looks at the values."""
        identifying = {entry.name.casefold() for entry in schema.fields_read if entry.kind is not Kind.SEX}
        if schema.id_column:
            identifying.add(schema.id_column.casefold())
        has_households = any(self.of(owner).columns_in(Form.HOUSEHOLD) for owner in self.payload)
        taken = (*STUDY_COLUMNS, HOUSEHOLD_ID) if has_households else STUDY_COLUMNS
        for owner, names in self.payload.items():
            for name in names:
                terms = self.of(owner).columns.get(name)
                read_from = (terms and terms.source) or name
                leaves_in_detail = terms is None or terms.form in (Form.DATE, Form.MONTH)
                if leaves_in_detail and read_from.casefold() in identifying:
                    yield f"{owner}'s payload column '{read_from.casefold()}' identifies people; remove it"
            for name, count in Counter(name.casefold() for name in names).items():
                if name in taken or count > 1:
                    yield f"{owner}'s table would have two columns named '{name}'"
