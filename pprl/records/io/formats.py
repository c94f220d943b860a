"""Turn typed values, from frames, Parquet files and databases, into the text that a CSV would hold."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from pprl.core.errors import InputError
from pprl.core.text import ITS_ENCODING
from pprl.core.wording import Control, Message
from pprl.records.io.source import Source
from pprl.records.table import Table, check_width

_DECIMAL_DIGITS = 38  # the most that Polars reads
_YEARS = (datetime(1, 1, 2), datetime(9999, 12, 31, 23, 59, 59, 999_999))  # Polars panics on far later dates
_DAY_MILLISECONDS = 86_400_000
_SAMPLED_VALUES = 1000
_PLAIN_TYPES = (str, bytes, bool, float)
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0e-\x1f]")
_TIME_OF_DAY = "%H:%M:%S%.f"
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_MIDNIGHT = " 00:00:00"
_UTC_EVENING = r"^(?:1\d|2[0-3]):(?:00|15|30):00\+00:00$"
_OFFSETS_OF_A_ZONE = 5  # summer and winter time, and a few that history adds


def from_frame(name: str, frame: pl.DataFrame, encoding: str | None = None, notes: Iterable[str] = ()) -> Table:
    check_width(name, frame.width)
    notes = list(notes)
    columns = []
    for values in frame:
        try:
            columns.append(as_text(values, encoding))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OverflowError):
            notes.append(f"{name}: left out the column '{values.name}', whose values cannot be written as text.")
        if values.dtype == pl.Binary and not _holds_text(values, encoding):
            notes.append(
                f"{name}: column '{values.name}' was read as hexadecimal. If it is text, give " + ITS_ENCODING + "."
            )
    return typed_table(name, [values.name for values in columns], pl.DataFrame(columns), notes)


def from_pandas(name: str, frame: Any, encoding: str | None = None) -> Table:
    columns = []
    for position, (_, column) in enumerate(frame.items()):
        values = column.astype(object).where(column.notna(), None)
        # Named by position, because pandas allows a header twice and Polars does not.
        columns.append(from_values(tuple(values), encoding).alias(str(position)))
    return typed_table(name, [str(header) for header in frame.columns], pl.DataFrame(columns))


def typed_table(name: str, header: list[str], cells: pl.DataFrame, notes: Iterable[str] = ()) -> Table:
    """A table of values that were made text here, with a note on each column whose text may mislead."""
    notes = list(notes)
    for heading, values in zip(header, cells, strict=True):
        filled = values.drop_nulls()
        if _are_midnights_moved_to_utc(filled):
            notes.append(
                f"{name}: the times in column '{heading}' are in UTC, and look like midnight further east. "
                "If so, each date is a day early: convert the column to its own time zone."
            )
        if filled.str.contains("\ufffd", literal=True).any():
            notes.append(
                f"{name}: column '{heading}' has characters that could not be read. "
                + Message("Try --encoding.", "Try another encoding.", Control.ENCODING)
            )
    return Table.of(name, header, cells, header_row=1, notes=notes)


def _are_midnights_moved_to_utc(texts: pl.Series) -> bool:
    """Whether these are times in UTC that share a few times of day, of which one is a round time after noon."""
    if not texts.head(1).str.ends_with("+00:00").any():
        return False
    times_of_day = texts.str.split(" ").list.last().unique()
    return len(times_of_day) <= _OFFSETS_OF_A_ZONE and times_of_day.str.contains(_UTC_EVENING).any()


def from_values(values: tuple[object, ...], encoding: str | None = None) -> pl.Series:
    """A column of text from Python values, which may be of mixed types, as SQLite and JSON allow."""
    values = tuple(bytes(value) if isinstance(value, memoryview) else value for value in values)
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1 and types.issubset(_PLAIN_TYPES):
        return as_text(pl.Series(values), encoding)
    texts = pl.Series([value_as_text(value, encoding) for value in values], dtype=pl.String)
    return texts if str in types else without_midnights(texts)


def without_midnights(texts: pl.Series) -> pl.Series:
    """The texts without their times, if all are midnight.

    If every time in a column is midnight, it is a column of dates. Otherwise midnight is a time like any other.
    """
    is_moment = texts.str.contains(_MOMENT)
    if not is_moment.any() or not texts.filter(is_moment).str.ends_with(_MIDNIGHT).all():
        return texts
    return texts.str.strip_suffix(_MIDNIGHT).zip_with(is_moment.fill_null(False), texts)


def value_as_text(value: object, encoding: str | None = None) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime | time):  # in its own time zone: in UTC, a birth date may fall on the day before
        return re.sub(r"(\.\d{3})000", r"\1", str(value))
    if isinstance(value, timedelta):
        return _duration_as_text(value, hour_digits=1)
    if isinstance(value, float | Decimal):
        digits = format(Decimal(str(value)), "f")
        return None if digits.endswith("NaN") else re.sub(r"\.0+$", "", digits)
    if isinstance(value, bytes):
        return value.decode(encoding or "utf-8", "replace") if _is_text(value, encoding) else value.hex()
    return str(value)


def _duration_as_text(duration: timedelta, hour_digits: int) -> str:
    """Hours, minutes and seconds, as in `36:00:00`."""
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    sign = "-" if duration < timedelta(0) else ""
    minutes_and_seconds = (value_as_text((datetime.min + rest).time()) or "").removeprefix("00")
    return f"{sign}{hours:0{hour_digits}}{minutes_and_seconds}"


def durations_as_text(durations: pl.Series, hour_digits: int = 1) -> pl.Series:
    texts = [None if duration is None else _duration_as_text(duration, hour_digits) for duration in durations]
    return pl.Series(durations.name, texts, pl.String)


def as_text(values: pl.Series, encoding: str | None = None) -> pl.Series:
    """The values as text.

    Numbers are written without an exponent, whole ones without decimal zeros, and times without empty fractions.
    """
    if isinstance(values.dtype, pl.BaseExtension):
        values = values.ext.storage()
    dtype = values.dtype
    if dtype.is_float():
        texts = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        with_exponent = texts.str.contains("e", literal=True).arg_true()
        in_full = pl.Series([format(Decimal(text), "f") for text in texts.gather(with_exponent)], dtype=pl.String)
        return texts.scatter(with_exponent, in_full)
    if dtype.is_decimal():
        return values.cast(pl.String).str.replace(r"\.0+$", "")
    if dtype in (pl.Date, pl.Datetime):
        return _times_as_text(values)
    if dtype == pl.Time:
        return values.dt.to_string(_TIME_OF_DAY)
    if dtype == pl.Duration:
        return durations_as_text(values)
    if dtype == pl.Binary:
        return _bytes_as_text(values, encoding)
    if any(_is_outside_the_calendar(dates).any() for dates in _dates_within(values)):
        raise OverflowError  # as Python would, whereas Polars prints a panic
    if dtype.is_nested() or dtype == pl.Object:
        return pl.Series(values.name, [value_as_text(value, encoding) for value in values.to_list()], pl.String)
    return values.cast(pl.String)


def _times_as_text(values: pl.Series) -> pl.Series:
    """Dates and times as text.

    A date outside the years 1 to 9999, as a database writes for "for ever", is left empty.
    """
    values = values.set(_is_outside_the_calendar(values), None)
    zone = getattr(values.dtype, "time_zone", None)
    if zone and zone.startswith(("+", "-")):  # an offset such as +05:30, which Polars can hold but not print
        return from_values(tuple(values.to_list())).alias(values.name)
    if zone:
        values.head(1).dt.replace_time_zone(None)  # raises on an unknown zone, where the cast would print a panic
    if values.dtype == pl.Date:
        return values.cast(pl.String)
    return without_midnights(values.dt.to_string(f"%Y-%m-%d {_TIME_OF_DAY}{'%:z' if zone else ''}"))


def _is_outside_the_calendar(values: pl.Series) -> pl.Series:
    earliest, latest = pl.Series(_YEARS).dt.epoch("d")
    days = values.to_physical() if values.dtype == pl.Date else values.dt.epoch("ms") // _DAY_MILLISECONDS
    return ~days.is_between(earliest, latest).fill_null(True)


def _dates_within(values: pl.Series) -> Iterator[pl.Series]:
    """Each series of dates or times inside a column of lists, maps or structs."""
    if values.dtype in (pl.Date, pl.Datetime):
        yield values
    elif values.dtype == pl.Struct:
        for part in values.struct.unnest():
            yield from _dates_within(part)
    elif values.dtype == pl.Map:
        yield from _dates_within(values.map.entries())
    elif values.dtype in (pl.List, pl.Array):
        yield from _dates_within(values.explode())


def _bytes_as_text(values: pl.Series, encoding: str | None) -> pl.Series:
    """The text that a binary column holds. One of keys or hashes, which are no text, becomes hexadecimal."""
    if not _holds_text(values, encoding):
        return values.bin.encode("hex")
    texts = [None if value is None else value.decode(encoding or "utf-8", "replace").rstrip("\0") for value in values]
    return pl.Series(values.name, texts, pl.String)


def _holds_text(values: pl.Series, encoding: str | None) -> bool:
    filled = values.drop_nulls().head(_SAMPLED_VALUES)
    return sum(_is_text(value, encoding) for value in filled) >= len(filled) / 2


def _is_text(value: bytes, encoding: str | None) -> bool:
    """Whether the bytes are text. Text in another encoding counts too, if most of it can be read."""
    text = value.decode(encoding or "utf-8", "replace").rstrip("\0")
    return not _CONTROL_CHARACTER.search(text) and text.count("\ufffd") <= len(text) // 3


def _has_long_decimals(dtype: pl.DataType) -> bool:
    """Whether a type has decimals too long for Polars, even inside a list or a struct."""
    return any(int(digits) > _DECIMAL_DIGITS for digits in re.findall(r"precision=(\d+)", str(dtype)))


def read_parquet(source: Source, encoding: str | None) -> Table:
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"  # or it panics on a zone given as an offset
    try:
        scan = pl.scan_parquet(io.BytesIO(source.content))
        types = scan.collect_schema()
        too_long = [name for name, dtype in types.items() if _has_long_decimals(dtype)]
        frame = scan.select(pl.nth(place) for place, name in enumerate(types) if name not in too_long).collect()
    except pl.exceptions.PolarsError:
        raise InputError(f"{source.name} is not a Parquet file, or is damaged.") from None
    except pl.exceptions.PanicException:
        raise InputError(f"{source.name} is damaged, or has a type of column that Polars cannot read.") from None
    notes = [
        f"{source.name}: left out the column '{name}', whose decimals have more than {_DECIMAL_DIGITS} digits."
        for name in too_long
    ]
    return from_frame(source.name, frame, encoding, notes)
