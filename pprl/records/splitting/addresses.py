"""Split addresses that stand in one line, with commas or without."""

import polars as pl

from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.splitting.address_words import ADDRESS_LEXICON
from pprl.records.splitting.lines import split_lines
from pprl.records.splitting.tagger import trained_tagger
from pprl.schema.schema import Kind, Lookups

ADDRESS_MODEL = "address"

_DECORATED_POSTCODE = r"^(?:\pL{1,2}-(\d{4,5})|\pL{0,2}(\d{5})(?:-\d{0,4}|\d{4})?)\.?$"
"""A country's or state's letters before the digits, or the four further digits of a ZIP code after them."""


def split_addresses(lines: pl.Series, lookups: Lookups | None = None) -> pl.DataFrame:
    """The columns `street`, `city` and `postcode`. A district, county, state or country is left out."""
    street_words = lookups.street_words if lookups else {}
    added = dict.fromkeys([*street_words, *street_words.values()], "street type")
    tagger = trained_tagger(ADDRESS_MODEL, ADDRESS_LEXICON.symbols)
    parts = split_lines(lines, ADDRESS_LEXICON, added, tagger, ADDRESS)
    postcodes = parts[Kind.POSTCODE]
    longer = (postcodes.str.len_bytes() > len("12345")).arg_true()
    return parts.with_columns(
        postcodes.scatter(longer, postcodes.gather(longer).str.replace(_DECORATED_POSTCODE, "$1$2"))
    )
