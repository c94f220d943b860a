"""The terms of a study's payload in plain words. Whatever an owner signs must show here."""

from collections.abc import Iterator

from pprl.agreement.studies.terms import (
    OLDEST_AGE,
    UNIQUENESS,
    ColumnTerms,
    Form,
    OwnerPayloadTerms,
    PayloadTerms,
    RowFilter,
)
from pprl.schema.schema import Kind, Schema

_SEX = "the person's sex, which is an identifying field"
_FORMS = {
    Form.SEX: _SEX,
    Form.BIRTH_YEAR: "the year of birth, without its month and day",
    Form.AGE_BAND: "the age on {on}, in bands of {years} year(s), with one band from {oldest} up",
    Form.POSTCODE_PREFIX: "the first {characters} character(s) of the postcode",
    Form.DATE: "the date in '{source}', without its time of day",
    Form.MONTH: "only the year and month of '{source}'",
    Form.YEAR: "only the year of '{source}'",
    Form.PERSON: "the study ID of the person whom '{source}' refers to if that person is included, and else nothing",
    Form.HOUSEHOLD: "a pseudonym of '{source}' for this study, which shows who shares a household",
}


def describe_terms(terms: PayloadTerms, schema: Schema) -> Iterator[str]:
    """The words that follow "In this study," for each term but the lists of columns."""
    for owner in terms.named_owners:
        yield from _describe_owner(owner, terms.of(owner), schema)
    if terms.date_shift:
        yield (
            f"all owners move their dates by one secret number of days, at most {terms.date_shift} either way. "
            "That hides the calendar, but NOT the days between a person's events, by which studies can still be joined."
        )
        yield (
            "years of birth, ages and filters go by the MOVED dates, birth dates included. So the true limits of a "
            f"filter, and the true day on which an age is taken, lie up to {terms.date_shift} days from those stated."
        )


def describe_new_shift(study: str, old: PayloadTerms, new: PayloadTerms) -> Iterator[str]:
    """The warnings for an amendment that changes a date shift.

    A study keeps its study IDs, so its researcher can lay old tables beside new ones.
    """
    if new.date_shift and not old.date_shift:
        yield f"The new date shift HIDES NOTHING from {study} if it has already fetched any of these dates unmoved."
    elif new.date_shift and new.date_shift != old.date_shift:
        yield (
            f"The study {study} gets a NEW DATE SHIFT. Tell its researcher not to mix earlier tables with later ones. "
            "Seeing one date under both shifts narrows down the true one."
        )


def _describe_owner(owner: str, terms: OwnerPayloadTerms, schema: Schema) -> Iterator[str]:
    sex_fields = {entry.name.casefold() for entry in schema.fields if entry.kind is Kind.SEX}
    for name in terms.payload:
        if name in terms.columns:
            yield f"{owner}'s '{name}' is {_describe_column(name, terms.columns[name])}."
        elif name.casefold() in sex_fields:
            yield f"{owner}'s '{name}' is {_SEX}."
    for name, rule in terms.rows.items():
        yield f"{owner} releases only rows whose '{name}' {_describe_filter(rule)}."
    if terms.rows:
        yield f"{owner}'s filter does not change who is included, or what other owners release on those people."
    for name in terms.standing_approval:
        if name == UNIQUENESS:
            yield f"{owner} gives STANDING APPROVAL to release rows that are unique on quasi-identifiers such as age."
        else:
            yield f"{owner} gives STANDING APPROVAL to release '{name}' even if names or the like are found inside it."


def _describe_column(name: str, terms: ColumnTerms) -> str:
    return _FORMS[terms.form].format(
        source=terms.source or name,
        on=f"the date in '{terms.on}'" if isinstance(terms.on, str) else terms.on,
        years=terms.years,
        oldest=OLDEST_AGE,
        characters=terms.characters,
    )


def _describe_filter(rule: RowFilter) -> str:
    if rule.prefixes:
        return f"starts with {' or '.join(map(repr, rule.prefixes))}"
    if rule.earliest and rule.latest:
        return f"is from {rule.earliest} to {rule.latest}"
    return f"is {rule.earliest} or later" if rule.earliest else f"is {rule.latest} or earlier"
