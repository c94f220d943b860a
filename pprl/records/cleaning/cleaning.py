"""Clean the cells of one field.

Clean values are null, or hold only a-z, 0-9 and single spaces. A date also has `--` for each part that it lacks.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl
from anyascii import anyascii

from pprl.core.options import DateOrder
from pprl.records.cleaning import version_2
from pprl.records.cleaning.addresses import clean_street
from pprl.records.cleaning.dates import clean_dates, has_short_year, is_placeholder
from pprl.records.cleaning.lookups import cleaning_tables
from pprl.records.cleaning.names import clean_given_name, clean_surname
from pprl.records.cleaning.shape import SEVERAL_FIELDS, Shape
from pprl.records.cleaning.tables import CleaningTables
from pprl.schema.schema import MARKS, NAMES, DateParts, Kind

MAX_VALUE_CHARACTERS = 600
"""How much of a value is encoded. A filter has no room for the q-grams of more."""

_PHONE_DIGITS = 9
"""The last so many digits are the same with or without a country code and a leading zero."""

_MARKER_PUNCTUATION = 3
"""How many spaces and signs may lengthen the longest spelling of "no value". Longer cells are not looked up."""

_LACKING_A_PART = {DateParts.YEAR: "^-", DateParts.YEAR_MONTH: "^.{0,3}-", DateParts.WHOLE: "-"}


@dataclass(frozen=True)
class Conventions:
    """How one column of one file writes things down."""

    shape: Shape = Shape.PLAIN
    date_order: DateOrder = DateOrder.DMY
    sex_codes: dict[str, str] = field(default_factory=dict)
    missing_names: tuple[str, ...] = ()
    """The spellings such as `NA` that could be names, but that this file uses for missing values."""
    tables: CleaningTables = field(default_factory=lambda: cleaning_tables(None), repr=False)
    date_parts: DateParts = DateParts.WHOLE
    """How much the file gives of birth dates. A date that has these parts is complete."""


def clean(typed: pl.Series, kind: Kind, conventions: Conventions) -> pl.Series:
    """The clean value of each cell, or null where it holds none. A full name or address must be split first."""
    return standardised(usable_text(typed, kind, conventions), kind, conventions)


def usable_text(typed: pl.Series, kind: Kind, conventions: Conventions) -> pl.Series:
    """The plain text of each cell, or null where it says that there is no value. Dates are judged later."""
    if conventions.tables.version > 1:
        typed = version_2.without_html(typed)
    text = plain_text(typed)
    if kind is Kind.DATE_OF_BIRTH:
        return text
    text = text.set(_says_missing(typed, text, kind, conventions), None)
    return version_2.without_errors(text, kind) if conventions.tables.version > 1 else text


def standardised(text: pl.Series, kind: Kind, conventions: Conventions) -> pl.Series:
    tables = conventions.tables
    if kind is Kind.DATE_OF_BIRTH:
        return clean_dates(text, conventions.date_order, keep_2000=tables.version > 1)
    values = _RULES[tables.version][kind](text, conventions)
    is_marker = values.is_in(tables.missing) & ~values.is_in(tables.also_names)
    return values.set((values == "") | is_marker, None)


def is_unusable(typed: pl.Series, cleaned: pl.Series, kind: Kind, conventions: Conventions) -> pl.Series:
    """Whether a cell says something of which all or a part could not be used."""
    unusable = pl.repeat(False, len(typed), eager=True)
    if conventions.shape in SEVERAL_FIELDS:
        return unusable  # a line may simply lack this field
    if kind in MARKS:
        return unusable  # a column of suffixes also holds degrees, and one of birth orders may say "single"
    is_incomplete = cleaned.is_null()
    if kind is Kind.DATE_OF_BIRTH:
        unusable = has_short_year(typed)
        is_incomplete |= cleaned.str.contains(_LACKING_A_PART[conventions.date_parts])
    incomplete = is_incomplete.arg_true()
    cells = typed.gather(incomplete)
    text = plain_text(cells)
    says_unknown = _says_missing(cells, text, kind, conventions)
    if kind is Kind.DATE_OF_BIRTH:
        says_unknown |= is_placeholder(text)
    elif kind is Kind.SEX:
        says_unknown |= _alphanumeric(text).replace(conventions.sex_codes).is_in(["u", "unknown"])
    return unusable.scatter(incomplete, ~says_unknown & text.is_not_null())


def plain_text(values: pl.Series) -> pl.Series:
    """The values as ASCII in lower case."""
    values = values.str.head(MAX_VALUE_CHARACTERS)
    not_ascii = (values.str.len_bytes() != values.str.len_chars()).arg_true()
    if len(not_ascii):
        normalised = values.gather(not_ascii).str.normalize("NFKC")
        syllables_apart = normalised.str.replace_all(r"([\p{Han}\p{Hangul}])", " $1 ")
        values = values.clone().scatter(not_ascii, list(map(_transliterated, syllables_apart.to_list())))
    return values.str.to_lowercase().str.strip_chars()


def _transliterated(text: str) -> str:
    """The text in Latin letters.

    Letters for which there are no Latin ones are spelt as their bytes, so that no name ends up empty.
    """
    latin: str = anyascii(text)
    if any(map(str.isalnum, latin)):
        return latin
    letters = "".join(filter(str.isalpha, text))
    return letters.lower().encode().hex()


def _says_missing(typed: pl.Series, text: pl.Series, kind: Kind, conventions: Conventions) -> pl.Series:
    """Whether each cell is a spelling of "no value". `text` is the plain text of `typed`."""
    tables = conventions.tables
    longest = max(map(len, tables.missing)) + _MARKER_PUNCTUATION
    looks_like_street = text.str.contains(r"^\d+ [a-z]")
    candidates = ((text.str.len_bytes() <= longest) & ~looks_like_street).arg_true()
    candidate_text = text.gather(candidates)
    missing = _alphanumeric(candidate_text).is_in(tables.missing)
    if kind in NAMES:
        could_be_name = candidate_text.is_in(tables.also_names)
        is_marker_in_this_file = typed.gather(candidates).str.strip_chars().is_in(conventions.missing_names)
        missing &= ~could_be_name | is_marker_in_this_file
    return pl.repeat(False, len(text), eager=True).scatter(candidates, missing)


def _alphanumeric(text: pl.Series) -> pl.Series:
    """The letters and digits alone, without the `.0` that a spreadsheet adds to a number."""
    return text.str.strip_suffix(".0").str.replace_all(r"[^a-z0-9]+", "")


def _clean_sex(text: pl.Series, conventions: Conventions) -> pl.Series:
    words = _alphanumeric(text).replace(conventions.sex_codes)
    return words.replace_strict(conventions.tables.sexes, default=None, return_dtype=pl.String)


def _clean_postcode(text: pl.Series) -> pl.Series:
    without_zip_plus_4 = text.str.replace(r"^(\d{5})-\d{4}$", "$1")
    return _alphanumeric(without_zip_plus_4).str.strip_chars_start("0")  # spreadsheets drop leading zeros


def _clean_phone(text: pl.Series) -> pl.Series:
    """The last digits of each phone number. Fewer than six digits are no number."""
    without_extension = text.str.replace(r"(?:x|ext)\W*\d*$", "")
    digits = _alphanumeric(without_extension).str.replace_all(r"\D", "")
    return digits.str.tail(_PHONE_DIGITS).str.strip_chars_start("0").str.extract(r"^(\d{6,})$")


def _clean_email(text: pl.Series) -> pl.Series:
    return _alphanumeric(text.str.extract(r"([^\s<:]+@[^\s>]+)"))


def _clean_identifier(text: pl.Series) -> pl.Series:
    """Each identifier's letters and digits.

    000-00-0000 and 999999999 stand for "none", and 1.2E+11 has lost its digits.
    """
    is_rounded = text.str.contains(r"^\d[.,]\d+e\+\d+$")
    number = _alphanumeric(text.set(is_rounded, None))
    return number.str.strip_chars_start("0").str.replace(r"^9{6,}$", "")


def _clean_free_text(text: pl.Series) -> pl.Series:
    return text.str.replace_all(r"[^a-z0-9\s]+", "").str.replace_all(r"\s+", " ").str.strip_chars()


_Rule = Callable[[pl.Series, Conventions], pl.Series]

_VERSION_1_RULES: dict[Kind, _Rule] = {
    Kind.GIVEN_NAME: lambda text, conventions: clean_given_name(text, conventions.tables),
    Kind.MIDDLE_NAME: lambda text, conventions: clean_given_name(text, conventions.tables),
    Kind.SURNAME: lambda text, conventions: clean_surname(text, conventions.tables),
    Kind.STREET: lambda text, conventions: clean_street(text, conventions.tables),
    Kind.SEX: _clean_sex,
    Kind.CITY: lambda text, _: _alphanumeric(text),
    Kind.POSTCODE: lambda text, _: _clean_postcode(text),
    Kind.PHONE: lambda text, _: _clean_phone(text),
    Kind.EMAIL: lambda text, _: _clean_email(text),
    Kind.IDENTIFIER: lambda text, _: _clean_identifier(text),
    Kind.TEXT: lambda text, _: _clean_free_text(text),
}
"""How the plain text of each kind is standardised. Dates take a way of their own, in `dates`."""


def _with_umlauts_folded(kind: Kind) -> _Rule:
    return lambda text, conventions: version_2.fold_umlauts(_VERSION_1_RULES[kind](text, conventions))


_VERSION_2_RULES: dict[Kind, _Rule] = {
    **_VERSION_1_RULES,
    **{kind: _with_umlauts_folded(kind) for kind in (*NAMES, Kind.CITY)},
    Kind.POSTCODE: lambda text, _: _clean_postcode(version_2.spell_out_numbers(text)),
    Kind.PHONE: lambda text, _: _clean_phone(version_2.spell_out_numbers(text)),
    Kind.IDENTIFIER: lambda text, _: version_2.with_last_four(_clean_identifier(version_2.unmask(text))),
    Kind.SUFFIX: lambda text, _: version_2.clean_suffix(text),
    Kind.BIRTH_ORDER: lambda text, _: version_2.clean_birth_order(text),
}
_RULES = {1: _VERSION_1_RULES, 2: _VERSION_2_RULES}
