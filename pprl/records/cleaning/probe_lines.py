"""The frozen patterns by which the compatibility tag cuts its probes into fields.

Stored projects' tags hash the result, which depends on a schema's own lookups. No owner's data passes through here:
`pprl.records.splitting` splits that.
"""

import polars as pl

from pprl.records.cleaning.addresses import ADDRESS, LETTERED_POSTCODE
from pprl.records.cleaning.cleaning import Conventions, standardised, usable_text
from pprl.records.cleaning.names import any_of, without_titles
from pprl.records.cleaning.tables import CleaningTables
from pprl.schema.schema import NAMES, Kind

_POSTCODE_AT_END = rf"(?:^|[ ,])({LETTERED_POSTCODE}|\d{{4,6}})$"
_POSTCODE_BEFORE_TOWN = r",(\d{4,5}) ([^,\d]+)$"
_STATE = r"(?:[a-z]{2}|nsw|vic|qld|tas|act)"


def clean_probe_lines(probes: pl.Series, kind: Kind, tables: CleaningTables) -> pl.Series:
    """The clean value of this field in each probe, taken as a full name or address if one can hold the field."""
    conventions = Conventions(tables=tables)
    text = usable_text(probes, kind, conventions)
    if kind in NAMES:
        text = _segment_name(text, kind, tables)
    elif kind in ADDRESS:
        text = _segment_address(text, kind, tables)
    return standardised(text, kind, conventions)


def _segment_name(names: pl.Series, kind: Kind, tables: CleaningTables) -> pl.Series:
    """One field out of `Dr Anna Maria van der Berg` or `van der Berg, Anna Maria`."""
    surname = rf"(?:{any_of(tables.particles)} )*\S+"
    surname_first = without_titles(names, tables).str.replace(rf"^([^, ]+(?: [^, ]+)*?) ({surname})$", "$2,$1")
    surnames, forenames = surname_first.str.splitn(",", 2).struct.unnest()
    if kind is Kind.SURNAME:
        return surnames
    if kind is Kind.GIVEN_NAME:
        return forenames
    return forenames.str.splitn(" ", 2).struct[1]


def _segment_address(lines: pl.Series, kind: Kind, tables: CleaningTables) -> pl.Series:
    """One field out of `Flat 2, 14 High Street, Leeds LS1 4AB`, with commas or without."""
    lines = lines.str.replace_all(r"\s*[,\n;][\s,]*", ",").str.strip_chars(" ,")
    if kind is Kind.POSTCODE:
        return lines.str.extract(_POSTCODE_AT_END).fill_null(lines.str.extract(_POSTCODE_BEFORE_TOWN))
    lines = _with_comma_before_town(_without_postcode_and_state(lines), tables)
    # The street runs to the end of the last part that has a digit, and the town is the part after it.
    streets, towns = lines.str.extract_groups(r"^(.*\d[^,]*|[^,]*)(?:,([^,]*))?").struct.unnest()
    return streets if kind is Kind.STREET else towns


def _without_postcode_and_state(lines: pl.Series) -> pl.Series:
    lines = lines.str.replace(_POSTCODE_BEFORE_TOWN, ",$2").str.replace(_POSTCODE_AT_END, "")
    return lines.str.replace(rf"(,.*[^, ]) ?[ ,]{_STATE}$", "$1")


def _with_comma_before_town(lines: pl.Series, tables: CleaningTables) -> pl.Series:
    """Put a comma before the town.

    In a line without a comma, the town starts after the street's type and any unit. Words alone are a town.
    """
    long_types = [
        word for word, short in tables.street_words.items() if short in tables.street_types and word != "saint"
    ]
    street_type = any_of([*tables.street_types, *long_types])
    unit = rf"(?:{any_of(tables.unit_words)}|apartment|suite|#) ?\w+"
    lines = lines.str.replace(rf"^([^,]*?[a-z] {street_type}\.?(?: {unit})?) ([a-z][^,\d]*)$", "$1,$2")
    return lines.str.replace(r"^([^,\d]+)$", ",$1")
