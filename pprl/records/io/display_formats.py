"""What a number means in a file of Stata, SAS or SPSS, where only its display format says that it is a date or a code.

The format's family decides, and its details do not: every date is written year first.
"""

import re
from datetime import datetime
from typing import NamedTuple

import polars as pl

from pprl.records.io.formats import as_text, durations_as_text

_DAY_SECONDS = 86_400
_CALENDAR_SECONDS = 4e11  # over 12,000 years; far beyond that, a time does not fit into 64 bits
_WHOLE_FLOATS = 1e10  # below this, a whole four-byte float is likelier an ID than a rounded measurement


class _Clock(NamedTuple):
    epoch: datetime
    decimals: int
    """The decimals of a second that are no noise, so far from the epoch."""


_STATA = _Clock(datetime(1960, 1, 1), 3)
_SAS = _Clock(datetime(1960, 1, 1), 6)
_SPSS = _Clock(datetime(1582, 10, 14), 3)

_PERIODS_IN_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
_STAND_IN_DAYS = ["1899-12-30", "1899-12-31", "1960-01-01"]
"""The days on which a bare time of day falls, if it came from a spreadsheet or was typed in."""
_MONTHS_AFTER_LEAP_SECONDS = """1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07
1983-07 1985-07 1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 2006-01 2009-01 2012-07 2015-07
2017-01"""

_STATA_TIME = re.compile(r"%-?(?:t(?P<unit>[cCdwmqh])|d)")
_STATA_PADDED = re.compile(r"%-?0(?P<width>\d+)[.,](?P<decimals>\d+)[fg]")
_NAME_AND_SIZE = re.compile(r"(?P<name>.*?)(?P<width>\d*)(?:\.(?P<decimals>\d*))?")

# SAS's formats by category. A letter after a name chooses the separator, and three before DF the language.
_SAS_MOMENTS = re.compile(
    r"DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|(?:[BE]|IS|ND)8601(?:D[NTXZ]|LX)|NLDATM.*"
    r"|[A-Z]{3}DFDT|JDATEYTW?|JNENGOTW?|TOD|TIMEAMPM"
)
_SAS_DURATIONS = re.compile(r"TIME|HHMM|HOUR|MMSS|(?:[BE]|IS|ND)8601(?:T[MXZ]|LZ)|NLTIM(?:E|AP)|JTIME[HMSW]+")
_SAS_MONTHS = re.compile(r"MONYY|YYMON|(?:MMYY|YYMM)[CDNPS]?|NLDATEYM[LMS]?|[A-Z]{3}DFMY")
_SAS_QUARTERS = re.compile(r"YYQR?[CDNPSZ]?|NLDATEYQ[LMS]?")
_SAS_DAYS = re.compile(
    r"DATE|DAY|(?:DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|QTRR?|YEAR"
    r"|(?:WEEK|WORD)DAT[EX]|WEEKDAY|(?:YY)?WEEK[UVW]|(?:[BE]|IS|ND)8601DA|NLDATE.*|[A-Z]{3}DF(?:D[DEN]|DWN|MN|W[DK]X)"
    r"|HDATE|HEBDATE|MINGUO|J?NENGOW?|JDATE.+"
)


def stata_text(numbers: pl.Series, display_format: str) -> pl.Series:
    """Stata's numbers as text. Stata counts milliseconds, days or periods from 1960, as the letter after `%t` says."""
    if padded := _STATA_PADDED.match(display_format):
        return _zero_padded(numbers, int(padded["width"]), int(padded["decimals"]))
    time = _STATA_TIME.match(display_format)
    if not time:
        return _plain(numbers)
    counts = numbers.cast(pl.Float64)
    unit = time["unit"] or "d"
    if unit == "d":
        return _days(_moments(counts.floor() * _DAY_SECONDS, _STATA))
    if unit in _PERIODS_IN_A_YEAR:
        periods = counts.floor().cast(pl.Int32, strict=False)
        return _periods(
            _STATA.epoch.year + periods // _PERIODS_IN_A_YEAR[unit], periods % _PERIODS_IN_A_YEAR[unit], unit
        )
    seconds = counts / 1000
    moments = _moments(_without_leap_seconds(seconds) if unit == "C" else seconds, _STATA)
    shows_no_date = re.fullmatch(r"(?i)%-?tc(?:hh|MM|SS|a\.?m\.?|[_:.s ])+", display_format)
    return _times_of_day_or_moments(moments) if shows_no_date else as_text(moments)


def sas_text(numbers: pl.Series, display_format: str) -> pl.Series:
    """SAS's numbers as text. SAS counts days from 1960 in a date, and seconds in a time."""
    name, width, decimals = _parts_of(display_format)
    if name == "Z":
        return _zero_padded(numbers, width, decimals)
    if name == "SSN":
        return _zero_padded(numbers, 9, 0).str.replace(r"^(\d{3})(\d\d)(\d{4})$", "$1-$2-$3")
    if _SAS_DURATIONS.fullmatch(name):
        return _durations(numbers, _SAS)
    if _SAS_MOMENTS.fullmatch(name):
        moments = _moments(numbers, _SAS)
        return _times_of_day_or_moments(moments) if name in ("TOD", "TIMEAMPM") else as_text(moments)
    unit = "m" if _SAS_MONTHS.fullmatch(name) else "q" if _SAS_QUARTERS.fullmatch(name) else "d"
    if unit != "d" or _SAS_DAYS.fullmatch(name):
        return _periods_or_days(_moments(numbers.floor() * _DAY_SECONDS, _SAS), unit)
    return _plain(numbers)


def spss_text(numbers: pl.Series, display_format: str) -> pl.Series:
    """SPSS's numbers as text.

    SPSS counts seconds from the start of the Gregorian calendar. Its WKDAY and MONTH are plain numbers.
    """
    name, width, decimals = _parts_of(display_format)
    match name:
        case "N" if not decimals:
            return _zero_padded(numbers, width, 0)
        case "TIME" | "DTIME" | "MTIME":
            return _durations(numbers, _SPSS)
        case "DATETIME" | "YMDHMS":
            return as_text(_moments(numbers, _SPSS))
        case "DATE" | "ADATE" | "EDATE" | "JDATE" | "SDATE":
            return _days(_moments(numbers, _SPSS))
        case "WKYR" | "MOYR" | "QYR":
            return _periods_or_days(_moments(numbers, _SPSS), name[0].lower())
    return _plain(numbers)


def _parts_of(display_format: str) -> tuple[str, int, int]:
    """The name, width and decimals of a format such as `Z8.2`."""
    parts = _NAME_AND_SIZE.fullmatch(display_format.strip().upper())
    if parts is None:
        return "", 0, 0
    return parts["name"], int(parts["width"][:2] or 0), int((parts["decimals"] or "0")[:2])


def _plain(numbers: pl.Series) -> pl.Series:
    """Numbers as plain text. A four-byte float gets the fewest digits that name it, so 0.1 is 0.1."""
    texts = as_text(numbers)
    if numbers.dtype != pl.Float32:
        return texts
    is_whole = (numbers == numbers.floor()) & (numbers.abs() < _WHOLE_FLOATS)
    return as_text(numbers.cast(pl.Float64)).zip_with(is_whole.fill_null(False), texts)


def _zero_padded(numbers: pl.Series, width: int, decimals: int) -> pl.Series:
    """Numbers as text, padded with zeros. No digit is rounded away."""
    whole, fraction = _plain(numbers).str.splitn(".", 2).struct.unnest()
    fraction = fraction.fill_null("").str.pad_end(decimals, "0")
    whole_digits = max(0, width - decimals - 1) if decimals else width
    return (whole.str.zfill(whole_digits) + "." + fraction).str.strip_suffix(".")


def _durations(seconds: pl.Series, clock: _Clock) -> pl.Series:
    return durations_as_text(_elapsed(seconds, clock), hour_digits=2)


def _elapsed(seconds: pl.Series, clock: _Clock) -> pl.Series:
    seconds = seconds.set(~(seconds.abs() < _CALENDAR_SECONDS).fill_null(False), None)
    whole = seconds.floor()
    microseconds = ((seconds - whole).round(clock.decimals) * 1e6).round().cast(pl.Int64)
    return (whole.cast(pl.Int64) * 1_000_000 + microseconds).cast(pl.Duration("us"))


def _moments(seconds: pl.Series, clock: _Clock) -> pl.Series:
    return pl.select(pl.lit(clock.epoch) + _elapsed(seconds, clock)).to_series()


def _without_leap_seconds(seconds: pl.Series) -> pl.Series:
    """The seconds without leap seconds, which Stata's `%tC` counts and its `%tc` does not."""
    months = [datetime.strptime(month, "%Y-%m") for month in _MONTHS_AFTER_LEAP_SECONDS.split()]
    starts = pl.Series([(month - _STATA.epoch).total_seconds() + earlier for earlier, month in enumerate(months)])
    return seconds - starts.search_sorted(seconds.fill_null(0), side="right")


def _days(moments: pl.Series) -> pl.Series:
    return as_text(moments.dt.date())


def _times_of_day_or_moments(moments: pl.Series) -> pl.Series:
    """Times as text. A format that shows only the time may hide a real date, which is then kept."""
    has_no_dates = _days(moments).drop_nulls().is_in(_STAND_IN_DAYS).all()
    return as_text(moments.dt.time() if has_no_dates else moments)


def _periods_or_days(moments: pl.Series, unit: str) -> pl.Series:
    """Periods as text.

    SAS and SPSS store a period as its first day. A column with other days holds whole dates, whatever it shows.
    """
    day = moments.dt.day()
    month = moments.dt.month() - 1
    day_of_year = moments.dt.ordinal_day() - 1
    if unit == "m" and (day == 1).all():
        return _periods(moments.dt.year(), month, unit)
    if unit == "q" and ((day == 1) & (month % 3 == 0)).all():
        return _periods(moments.dt.year(), month // 3, unit)
    if unit == "w" and (day_of_year % 7 == 0).all():
        return _periods(moments.dt.year(), day_of_year // 7, unit)
    return _days(moments)


def _periods(years: pl.Series, places: pl.Series, unit: str) -> pl.Series:
    """Periods as text: `1984-03`, or as Stata has them `1984w10`, `1984q1` and `1984h1`. Places count from zero."""
    year = years.set(~years.is_between(1, 9999).fill_null(False), None).cast(pl.String).str.zfill(4)
    number = (places + 1).cast(pl.String)
    return year + "-" + number.str.zfill(2) if unit == "m" else year + unit + number
