"""Make each approved column in the form that a study's terms give it."""

from dataclasses import dataclass

import polars as pl

from owner_agent import ledger
from owner_agent.releasing import coarse_forms, families
from owner_agent.releasing.dates import is_column_of_dates
from owner_agent.releasing.source_table import SourceTable
from pprl.agreement.studies.terms import DATE_FORMS, FIELD_OF_FORM, ColumnTerms, Form, OwnerPayloadTerms
from pprl.records.headers import fold, meaning
from pprl.schema.schema import Kind
from pprl.schemes.owner.keys import Keys

_DATE_FORMATS = {Form.DATE: "%Y-%m-%d", Form.MONTH: "%Y-%m", Form.YEAR: "%Y"}


def column_terms(name: str, terms: OwnerPayloadTerms, source: SourceTable) -> ColumnTerms | None:
    """The form in which a column leaves, or None if it leaves as it is.

    Sex needs no word in the terms, and under a shift nor does a date.
    """
    if name in terms.columns:
        return terms.columns[name]
    sex_fields = [fold(entry.name) for entry in source.schema.fields if entry.kind is Kind.SEX]
    if sex_fields and (fold(name) in sex_fields or meaning(name) is Kind.SEX):
        return ColumnTerms(form=Form.SEX)
    if terms.date_shift and source.find(name) and is_column_of_dates(source[name]):
        return ColumnTerms(form=Form.DATE)
    return None


def lacking_for(name: str, terms: ColumnTerms | None, source: SourceTable) -> list[str]:
    """The columns that the file lacks to make this one."""
    if terms is None or terms.form not in FIELD_OF_FORM:
        header = (terms and terms.source) or name
        return [] if source.find(header) else [header]
    kind = FIELD_OF_FORM[terms.form]
    lacking = []
    can_do_without = kind is Kind.SEX and (_submitted_sex_column(source) or source.find(name))
    if not can_do_without and not source.has_field(kind):
        lacking.append(kind.value)
    if isinstance(terms.on, str) and not source.find(terms.on):
        lacking.append(terms.on)
    return lacking


def _submitted_sex_column(source: SourceTable) -> str | None:
    return next((ledger.field_column(entry.name) for entry in source.schema.fields if entry.kind is Kind.SEX), None)


@dataclass(frozen=True, repr=False)
class ColumnMaker:
    source: SourceTable
    people: pl.DataFrame
    """The ledger's entry on the person in each row of the source."""
    submitted: pl.DataFrame
    study: str
    """The study's lasting name, from which its pseudonyms are derived."""
    owner_keys: Keys

    def cells_for(self, name: str, terms: ColumnTerms) -> pl.Series:
        """What a column is made from, once `lacking_for` has found nothing."""
        if terms.form not in FIELD_OF_FORM:
            return self.source[terms.source or name]
        if terms.form is Form.SEX and self.source.find(name):
            return self.source[name]
        cells = self.source.field(FIELD_OF_FORM[terms.form])
        if cells is None:
            return self.people[_submitted_sex_column(self.source) or name].str.to_uppercase().alias(name)
        return cells

    def make(self, cells: pl.Series, terms: ColumnTerms) -> pl.Series:
        """Turn cells into their form, with null where one cannot be read.

        A reference is a record's place, and all else is text.
        """
        if terms.form in DATE_FORMS:
            return self._dates(cells, terms.form)
        if terms.form is Form.BIRTH_YEAR:
            return self.source.dates(cells)["year"].cast(pl.String)
        if terms.years:
            return coarse_forms.age_bands(self.source.dates(cells)["date"], self._dates_of_age(terms), terms.years)
        if terms.characters:
            return coarse_forms.postcode_prefixes(cells, terms.characters)
        if terms.form is Form.PERSON:
            return families.places_referred_to(cells, self.submitted)
        if terms.form is Form.HOUSEHOLD:
            return families.household_pseudonyms(cells, self.owner_keys, self.study)
        return coarse_forms.sexes(cells, self.source.mapping.sex_codes)

    def codes_for(self, cells: pl.Series, made: pl.Series, terms: ColumnTerms | None) -> pl.DataFrame | None:
        """The codes that leave in place of a column's labels, as in `Table.codes`, or None if `made` itself leaves.

        The guard does not search a column of sexes, so there each code and label must be one that `sexes` lets pass.
        """
        codes = self.source.table.codes.get(cells.name)
        if codes is None or terms is None:
            return codes
        if terms.form is not Form.SEX:
            return None
        sex_codes = self.source.mapping.sex_codes
        passed = codes.with_columns(coarse_forms.sexes(codes[part], sex_codes) for part in ("code", "label"))
        if (made.is_not_null() & passed["code"].is_null()).any():
            return None
        leaves = (made.is_not_null() | codes["missing"]) & passed["code"].is_not_null()
        return passed.select(pl.when(leaves).then(pl.all()).name.keep())

    def _dates(self, cells: pl.Series, form: Form) -> pl.Series:
        dates = self.source.dates(cells)
        if form is Form.YEAR:
            return dates["year"].cast(pl.String)
        return dates[form.value].dt.strftime(_DATE_FORMATS[form])

    def _dates_of_age(self, terms: ColumnTerms) -> pl.Series:
        if isinstance(terms.on, str):
            return self.source.dates(self.source[terms.on])["date"]
        return pl.repeat(terms.on, len(self.source.table), eager=True)
