"""Decide which rows pass a study's filter on one column."""

import polars as pl

from owner_agent.releasing.coarse_forms import whole_postcodes
from owner_agent.releasing.dates import is_column_of_dates, is_column_of_years
from owner_agent.releasing.source_table import SourceTable, says_something
from pprl.agreement.studies.terms import RowFilter
from pprl.core.errors import InputError
from pprl.records.headers import meaning
from pprl.schema.schema import Kind

_COARSE_POSTCODE = 3  # characters; four are a whole postcode in many countries


def passes(cells: pl.Series, rule: RowFilter, source: SourceTable) -> pl.Series:
    """Whether each row passes the filter, or null where its cell is empty or cannot be read."""
    if rule.prefixes:
        if source.shift and (is_column_of_dates(cells) or is_column_of_years(cells)):
            raise InputError(
                f"A filter on how '{cells.name}' starts would give the date shift away, so nothing was released. "
                "The terms must filter on a column of whole dates, with earliest or latest."
            )
        if meaning(cells.name) is Kind.POSTCODE:
            cells = whole_postcodes(cells)
        prefixes = _as_code(pl.Series(rule.prefixes))
        starts_with_one = _as_code(cells).str.contains(f"^(?:{'|'.join(prefixes)})")
        return starts_with_one.set(~says_something(cells), None)
    dates = source.dates(cells)["date"]
    return dates.is_between(rule.earliest or dates, rule.latest or dates)


def _as_code(cells: pl.Series) -> pl.Series:
    """The cells with only their letters and digits, in capitals, so that `i21.0` equals `I210`."""
    return cells.str.to_uppercase().str.replace_all(r"[^\pL\pN]+", "")


def field_shown_coarsely(header: str, rule: RowFilter) -> Kind | None:
    """The identifying field, if any, on which this filter would tell the researcher no more than terms may approve."""
    if not rule.prefixes:
        starts_a_year = not rule.earliest or (rule.earliest.month, rule.earliest.day) == (1, 1)
        ends_a_year = not rule.latest or (rule.latest.month, rule.latest.day) == (12, 31)
        return Kind.DATE_OF_BIRTH if starts_a_year and ends_a_year else None
    if meaning(header) is Kind.POSTCODE and max(map(len, rule.prefixes)) <= _COARSE_POSTCODE:
        return Kind.POSTCODE
    return Kind.SEX
