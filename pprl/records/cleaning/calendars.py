"""Dates of the Buddhist era, as Thai registers hold them. They are converted before cleaning, which is frozen."""

import polars as pl

from pprl.records.cleaning.dates import MONTHS

_YEARS_AHEAD = 543
_YEAR = r"2[45]\d\d|26[0-4]\d"
"""The years 1857 to 2106 of the common era."""
_MONTH = r"(?:0\d|1[0-2])"
_DAY = r"(?:[0-2]\d|3[01])"
_SPELLINGS = [
    rf"^(?<before>\D*)(?<year>{_YEAR})(?<after>\D.*|{_MONTH}{_DAY}(?:\D.*)?|)$",
    rf"^(?<before>[^:]*[^\d:]|\s*(?:{_DAY}|\d){_MONTH})(?<year>{_YEAR})(?<after>\D.*|)$",
]
"""The year comes first or last, with separators or in one run of digits."""
_LEAST_SHARE = 0.05
"""The share of distinct dates that must have such a year. Where fewer have one, those are slips."""

_THAI_MONTHS = """มกราคม กุมภาพันธ์ มีนาคม เมษายน พฤษภาคม มิถุนายน กรกฎาคม สิงหาคม กันยายน ตุลาคม พฤศจิกายน ธันวาคม
ม.ค. ก.พ. มี.ค. เม.ย. พ.ค. มิ.ย. ก.ค. ส.ค. ก.ย. ต.ค. พ.ย. ธ.ค."""
_THAI = dict(zip(_THAI_MONTHS.split(), 2 * MONTHS, strict=True))
_THAI |= {chr(ord("\N{THAI DIGIT ZERO}") + digit): str(digit) for digit in range(10)}


def in_common_era(dates: pl.Series) -> pl.Series:
    """The same cells, with their years converted if the column has years of the Buddhist era."""
    text = dates.str.replace_many(_THAI)
    least = _LEAST_SHARE * dates.count()
    if text.str.contains(_YEAR).sum() <= least:
        return dates
    conversions = []
    for spelling in _SPELLINGS:
        before, year, after = text.str.extract_groups(spelling).struct.unnest()
        conversions.append(before + (year.cast(pl.Int32, strict=False) - _YEARS_AHEAD).cast(pl.String) + after)
    converted = conversions[0].fill_null(conversions[1])
    return converted.fill_null(text).alias(dates.name) if converted.count() > least else dates
