"""Cut an owner's rows and columns down to what one study's terms approve."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from owner_agent.releasing.forms import ColumnMaker, column_terms
from owner_agent.releasing.row_filter import field_shown_coarsely, passes
from owner_agent.releasing.source_table import SourceTable, says_something
from pprl.agreement.studies.terms import DATE_FORMS, Form, OwnerPayloadTerms
from pprl.core.wording import counted
from pprl.records.table import row_numbers
from pprl.schema.schema import Kind

_DATE = "a real date with a year of four digits"
_WHOLE_DATE = "a whole date with a year of four digits, which the shift needs"
_EXPECTED = {
    Form.SEX: "a word or code for a sex",
    Form.BIRTH_YEAR: _DATE,
    Form.AGE_BAND: "a whole birth date with its century, on or before a whole date on which to take the age",
    Form.POSTCODE_PREFIX: "a postcode that is longer than the approved part",
    Form.DATE: _DATE,
    Form.MONTH: _DATE,
    Form.YEAR: _DATE,
    Form.PERSON: "the ID of someone whom you submitted",
    Form.HOUSEHOLD: "the identifier of a household",
}


@dataclass(frozen=True, repr=False)
class Source:
    """A column that does not leave, but of which a filter or a form tells the researcher something."""

    cells: pl.Series
    use: str
    """What the terms use the column for, in words that complete "it cannot ..."."""
    may_be: Kind | None = None
    """An identifying field of which it would tell no more than terms may approve."""
    is_household_key: bool = False


@dataclass(frozen=True, repr=False)
class Minimised:
    kept: pl.Series
    """Whether each row passed the filters. The other attributes have only the rows that did."""
    columns: list[pl.Series] = field(default_factory=list)
    """The columns to release. One with a form has its name in the terms, and any other has its header in the file."""
    forms: dict[str, Form] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    codes: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Every row's `code`, `label` and `missing`, for each column that holds codes."""


def minimise(names: Sequence[str], terms: OwnerPayloadTerms, maker: ColumnMaker) -> Minimised:
    """The approved columns of these names. Each is read whole, since a few rows may not show how dates are written."""
    source = maker.source
    kept, notes = _filter_rows(terms, source)
    sources = [
        Source(
            source[name].filter(kept), "be filtered on in such detail", field_shown_coarsely(source[name].name, rule)
        )
        for name, rule in terms.rows.items()
    ]
    columns = []
    forms = {}
    codes = {}
    for name in names:
        approved = column_terms(name, terms, source)
        cells = source[name] if approved is None else maker.cells_for(name, approved)
        made = cells if approved is None else maker.make(cells, approved).alias(name)
        if (coded := maker.codes_for(cells, made, approved)) is not None:
            codes[made.name] = coded.filter(kept)
            made = coded["code"].alias(made.name)
        columns.append(made.filter(kept))
        if approved is None:
            continue
        forms[name] = approved.form
        notes += _on_unread_cells(name, approved.form, cells, kept & made.is_null(), source)
        if approved.form in DATE_FORMS:
            may_be = Kind.DATE_OF_BIRTH if approved.form is Form.YEAR else None
            sources.append(Source(cells.filter(kept), f"be released as a {approved.form}", may_be))
        elif approved.form is Form.HOUSEHOLD:
            sources.append(Source(cells.filter(kept), "identify a household", is_household_key=True))
    if terms.date_shift:
        moved = ", ".join(name for name, form in forms.items() if form in (*DATE_FORMS, Form.BIRTH_YEAR))
        notes.append(f"The date shift moved {moved or 'no column'}.")
    return Minimised(kept, columns, forms, sources, notes, codes)


def _filter_rows(terms: OwnerPayloadTerms, source: SourceTable) -> tuple[pl.Series, list[str]]:
    """Whether each row passes every filter, and what to tell the owner."""
    kept = pl.repeat(True, len(source.table), eager=True)
    notes = []
    for name, rule in terms.rows.items():
        verdicts = passes(source[name], rule, source)
        unread = source.table.rows.filter(verdicts.is_null())
        if len(unread):
            notes.append(
                f"{counted(len(unread), 'unread_by_filter', name)} row(s) were left out, because the filter on "
                f"'{name}' does not find {'a code' if rule.prefixes else _DATE} there: {row_numbers(unread)}."
            )
        kept &= verdicts.fill_null(False)
    if terms.rows:
        passed = counted(int(kept.sum()), "kept_by_filter")
        notes.append(f"The filter kept {passed} of {counted(len(kept), 'filtered')} rows.")
    return kept, notes


def _on_unread_cells(name: str, form: Form, cells: pl.Series, is_empty: pl.Series, source: SourceTable) -> list[str]:
    rows = source.table.rows.filter(is_empty).filter(says_something(cells.filter(is_empty)))
    if rows.is_empty():
        return []
    expected = _WHOLE_DATE if source.shift and _EXPECTED[form] == _DATE else _EXPECTED[form]
    cause = f"'{cells.name}' is not {expected}"
    return [f"'{name}' is sent empty in {len(rows):,} row(s), where {cause}: {row_numbers(rows, 'sent_empty', name)}."]
