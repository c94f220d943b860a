"""Birth dates in any usual spelling, reduced to the parts that can be used.

A date is first split into up to three runs of digits and a month's name. Only then is each run given its meaning.
"""

from datetime import date

import polars as pl

from pprl.core.options import DateOrder
from pprl.schema.schema import DateParts

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
_TIME = r"(?:t|\s+)\d{1,2}:\d\d.*$"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+"
_RUNS = r"^\D*(?<first>[0-9]{1,4})(?:\D+(?<second>[0-9]{1,4}))?(?:\D+(?<third>[0-9]{1,4}))?\D*$"
_SPREADSHEET_EPOCH = pl.date(1899, 12, 30)
_DAY_NUMBER = r"^\s*(-?[1-9][0-9]{0,4}|0)(?:[.,](?:0+|5|25|75|[0-9]{5,}))?\s*$"
"""The pattern of a count of days.

A fraction is a time of day. Those of other lengths are dates in dots, such as 3.1984.
"""
_YEARS_IN_ANY_ERA = (1300, 2600)  # from the Solar Hijri calendar to the Buddhist one
_AGES_AND_CODES = 120
_PART_OF_A_YEAR = r"^(\d{4})-?[qwh]\d\d?$"

_LAST_MONTH = 12
_LAST_DAY = 31
_LAST_YEAR = 2200
"""A later year is a placeholder such as 9999, or a slip."""

_MISFIT_RATIO = 3
"""An order stays possible until it misfits over this many times as many dates as the best order does."""

_MISTYPED_SHARE = 0.05
"""The largest share of dates that may fail to start with a year and still count as slips. It was set by trial."""
_YEAR_LAST = r"^\s*(?:\d\d?[-/. ]\d\d?[-/. ]\d{4}|\d\d?[/.]\d\d?[/.]\d\d)\b"
"""The pattern of a date that ends with its year. No slip turns a date that starts with its year into one of these."""

_STAND_IN_DAYS = ["0101", "0701"]
"""The month and day that files give everyone where only the year is known."""
_STAND_IN_DAYS_OF_MONTH = ["01", "15"]
"""The day that files give everyone where only the year and the month are known."""
_STAND_IN_SHARE = 0.9
_FEWEST_YEARS = 3

_ABSENT_PART = 100
_TWO_DIGITS = pl.Series([f"{number:02}" for number in range(_ABSENT_PART)] + ["--"])

# The columns that `_split` returns.
_FIRST = pl.col("first")
_SECOND = pl.col("second")
_THIRD = pl.col("third")
_NAMED_MONTH = pl.col("named_month")


def clean_dates(values: pl.Series, order: DateOrder, *, keep_2000: bool = False) -> pl.Series:
    """Dates as `yymmdd`, with `--` for a part that is absent or impossible, and null where no part is left.

    The century is dropped: it tells people apart poorly, and two-digit years do not have it.
    Encoding version 1 takes the bare year 2000 for 0000, which `keep_2000` corrects.
    """
    parts = _year_month_day(_split(values), order)
    year, month, day = pl.col("year"), pl.col("month"), pl.col("day")
    date = pl.concat_str(
        _two_digits(year, 0, _LAST_YEAR),
        _two_digits(month, 1, _LAST_MONTH),
        _two_digits(day, 1, _days_in_month(year, month)),
    )
    dates = parts.select("year", date=date)
    # 9999-12-31 and 0000-00-00 are how databases spell "unknown".
    says_something = pl.col("date") != "00----"
    if keep_2000:
        says_something |= year == 2000
    is_known = (year <= _LAST_YEAR) & says_something
    return dates.select(pl.when(is_known).then("date")).to_series()


def date_parts(values: pl.Series, order: DateOrder) -> pl.DataFrame:
    """The numbers written for `year`, `month` and `day`, unchecked. A part that is not written is null."""
    return _year_month_day(_split(values), order)


def possible_orders(values: pl.Series) -> list[DateOrder]:
    """The orders that fit a column best. More than one means that only the owner can say.

    A few mistyped dates do not overrule the rest, and a column whose spelling leaves no doubt gives one order.
    """
    values = _not_iso(values)
    if values.is_empty():
        return [DateOrder.DMY]
    first, second, third = map(_number, (_FIRST, _SECOND, _THIRD))
    runs = _split_any_spelling(values)
    ambiguous = runs.filter(_NAMED_MONTH.is_null(), _THIRD.is_not_null(), ~_is_full_year(_FIRST))
    ambiguous = ambiguous.filter(first + second > 0, third < _LAST_YEAR)  # placeholders say nothing
    order_matters = (first != second) | (~_is_full_year(_THIRD) & (first != third))
    if ambiguous.filter(order_matters).is_empty():
        return [DateOrder.DMY]
    misfits = ambiguous.select(
        ((first > _LAST_DAY) | (second > _LAST_MONTH)).sum().alias(DateOrder.DMY),
        ((first > _LAST_MONTH) | (second > _LAST_DAY)).sum().alias(DateOrder.MDY),
        ((second > _LAST_MONTH) | (third > _LAST_DAY)).sum().alias(DateOrder.YMD),
    ).row(0, named=True)
    allowed = _MISFIT_RATIO * min(misfits.values())
    return [DateOrder(order) for order, count in misfits.items() if count <= allowed]


def start_with_year(values: pl.Series) -> bool:
    """Whether the dates start with their year, but for a few that were mistyped."""
    others = _not_iso(values)
    if others.is_empty():
        return True
    others = others.filter(_split_any_spelling(others).select(~_is_full_year(_FIRST)).to_series())
    return len(others) <= _MISTYPED_SHARE * values.count() and not others.str.contains(_YEAR_LAST).any()


def _not_iso(values: pl.Series) -> pl.Series:
    return values.filter(~values.str.contains(_ISO))


def hold_only_years(dates: pl.Series) -> bool:
    """Whether nearly all of a column's distinct clean dates are bare years, or fall on 1 January or 1 July."""
    days = dates.drop_nulls().str.slice(2)
    bare_years = int((days == "----").sum())
    stand_ins = int(days.is_in(_STAND_IN_DAYS).sum())
    if stand_ins < _FEWEST_YEARS:
        stand_ins = 0
    return bare_years + stand_ins > _STAND_IN_SHARE * len(days)


def parts_held(dates: pl.Series, rows: pl.Series) -> DateParts:
    """How much most records have of their birth date. `rows` counts the records that have each clean date."""
    dated = int(rows.filter(dates.is_not_null()).sum())
    endings = {DateParts.YEAR: ("----", _STAND_IN_DAYS), DateParts.YEAR_MONTH: ("--", _STAND_IN_DAYS_OF_MONTH)}
    for parts, (gap, stand_ins) in endings.items():
        lacks_rest = dates.str.ends_with(gap)
        has_stand_in = dates.str.tail(len(gap)).is_in(stand_ins)
        if rows.filter(lacks_rest).sum() > dated / 2:
            return parts
        if (
            has_stand_in.sum() >= _FEWEST_YEARS
            and rows.filter(lacks_rest | has_stand_in).sum() > _STAND_IN_SHARE * dated
        ):
            return parts
    return DateParts.WHOLE


def without_stand_in_days_of_month(dates: pl.Series) -> pl.Series:
    return dates.str.replace(f"(?:{'|'.join(_STAND_IN_DAYS_OF_MONTH)})$", "--")


def without_stand_in_days(dates: pl.Series) -> pl.Series:
    return dates.str.replace(f"(?:{'|'.join(_STAND_IN_DAYS)})$", "----")


def birth_years(ages: pl.Series, dates: pl.Series) -> pl.Series:
    """The likelier of the two years of birth that an age on a date allows, with any century."""
    orders = possible_orders(dates.unique())
    clean_date = pl.lit(clean_dates(dates, orders[0], keep_2000=True))
    year = clean_date.str.head(2).cast(pl.Int32, strict=False)
    age = pl.lit(ages).str.extract(r"(?i)^\s*(\d{1,3})(?:\.\d+)?\s*(?:y[a-z]*)?\s*$").cast(pl.Int32)
    born = year - age
    if len(orders) == 1:
        month = clean_date.str.slice(2, 2).cast(pl.Int32, strict=False)
        birthday_likely_to_come = (month <= _LAST_MONTH // 2).fill_null(False)
        born -= birthday_likely_to_come.cast(pl.Int32)
    return pl.select("20" + (born % 100).cast(pl.String).str.zfill(2)).to_series()


def is_placeholder(values: pl.Series) -> pl.Series:
    """Whether a cell is a database's way to say that the date is unknown."""
    return values.str.contains(r"9999|000[01]|^[\W0]*$")


def has_short_year(values: pl.Series) -> pl.Series:
    """Whether a date's year has three digits, as in `201S-11-06` or `6/11/198`. Its last two may be the wrong ones."""
    return values.str.contains(r"^\s*\D?\d{3}\D?[-/.]\d|\d[-/.]\d\d?[-/.]\D?\d{3}\D?$").fill_null(False)


def are_day_numbers(values: pl.Series) -> bool:
    """Whether most of a column are counts of days that cannot be years. Then its `1984` is a day in 1905."""
    numbers = _day_numbers(_not_iso(values)).drop_nulls()
    is_something_else = numbers.is_between(*_YEARS_IN_ANY_ERA) | (numbers.abs() <= _AGES_AND_CODES) | (numbers == 9999)
    return bool(2 * (~is_something_else).sum() > values.count())


def may_count_from_1960(values: pl.Series) -> bool:
    """Whether a column of day numbers is as SAS, Stata or R count. Excel has no negative ones."""
    if not are_day_numbers(values):
        return False
    numbers = _day_numbers(values)
    days_since_1960 = (date.today() - date(1960, 1, 1)).days
    return (numbers < -_AGES_AND_CODES).any() and (numbers <= days_since_1960).all()


def _day_numbers(values: pl.Series) -> pl.Series:
    return values.str.extract(_DAY_NUMBER).cast(pl.Int32)


def _dates_of_day_numbers(values: pl.Series) -> pl.Series:
    """Counts of days as dates.

    Zero is an empty date. Excel counts a 29 February 1900, so the days before that are one later.
    """
    days = pl.lit(_day_numbers(values).replace(0, None))
    dates = _SPREADSHEET_EPOCH + pl.duration(days=days + days.is_between(1, 59).cast(pl.Int32))
    return pl.select(dates.cast(pl.String).fill_null(pl.lit(values))).to_series()


def _split(values: pl.Series) -> pl.DataFrame:
    """Up to three runs of digits, and the number of a month that is given by name. ISO dates take a short cut."""
    if are_day_numbers(values):
        values = _dates_of_day_numbers(values)
    text = pl.first()
    runs = values.to_frame().select(
        first=text.str.head(4),
        second=text.str.slice(5, 2),
        third=text.str.tail(2),
        named_month=pl.lit(None, pl.Int32),
    )
    not_iso = (~values.str.contains(_ISO)).arg_true()
    if not_iso.is_empty():
        return runs
    other_runs = _split_any_spelling(values.gather(not_iso))
    return pl.DataFrame([run.scatter(not_iso, other_runs[run.name]) for run in runs])


def _split_any_spelling(values: pl.Series) -> pl.DataFrame:
    text = pl.col("text")
    date_alone = text.str.strip_chars().str.to_lowercase().str.replace(_TIME, "").str.replace(_WEEKDAY, "")
    without_decimals = date_alone.str.replace(r"^(\d{4,8})\.0+$", "$1").str.replace(_PART_OF_A_YEAR, "$1")
    frame = values.to_frame("text").select(without_decimals)
    frame = frame.select(_with_separators(text).alias("text"))
    month_name = text.str.extract(f"({'|'.join(MONTHS)})")
    month = month_name.replace_strict(MONTHS, range(1, _LAST_MONTH + 1), default=None)
    return frame.select(text.str.extract_groups(_RUNS).struct.unnest(), named_month=month.cast(pl.Int32))


def _with_separators(text: pl.Expr) -> pl.Expr:
    """Put hyphens into dates that are one run of digits.

    Eight digits start with the year unless the last four look like one. Seven have lost a leading zero. Five are a
    spreadsheet's count of days.
    """
    ends_in_year = text.str.contains(r"^[0-3]?\d[0-3]\d(?:18|19|20)\d\d$")
    from_day_count = _SPREADSHEET_EPOCH + pl.duration(days=text.str.extract(r"^(\d{5})$").cast(pl.Int32))
    return (
        pl.when(ends_in_year)
        .then(text.str.replace(r"^(\d\d?)(\d\d)(\d{4})$", "$1-$2-$3"))
        .when(from_day_count.is_not_null())
        .then(from_day_count.cast(pl.String))
        .otherwise(text.str.replace(r"^(\d{4}|\d\d)(\d\d)(\d\d)$", "$1-$2-$3"))
    )


def _year_month_day(runs: pl.DataFrame, order: DateOrder) -> pl.DataFrame:
    """Give each run its meaning. `order` decides only where the spelling does not."""
    first, second, third = map(_number, (_FIRST, _SECOND, _THIRD))
    has_named_month = _NAMED_MONTH.is_not_null()
    starts_with_year = _is_full_year(_FIRST)
    if order is DateOrder.YMD:
        starts_with_year |= ~has_named_month & _THIRD.is_not_null() & ~_is_full_year(_THIRD)
    is_month_and_year = _THIRD.is_null() & _is_full_year(_SECOND) & ~has_named_month
    month_by_order, day_by_order = (first, second) if order is DateOrder.MDY else (second, first)

    year_run = (
        pl.when(starts_with_year).then(_FIRST).when(has_named_month | is_month_and_year).then(_SECOND).otherwise(_THIRD)
    )
    is_real_year = ~_is_full_year(year_run) | (_number(year_run) > 1)  # 0000 and 0001 are placeholders
    month = (
        pl.when(has_named_month)
        .then(_NAMED_MONTH)
        .when(starts_with_year)
        .then(second)
        .when(is_month_and_year)
        .then(first)
        .otherwise(month_by_order)
    )
    day = (
        pl.when(has_named_month & starts_with_year)
        .then(second)
        .when(has_named_month)
        .then(first)
        .when(starts_with_year)
        .then(third)
        .when(_THIRD.is_not_null())
        .then(day_by_order)
    )
    return runs.select(year=pl.when(is_real_year).then(_number(year_run)), month=month, day=day)


def _days_in_month(year: pl.Expr, month: pl.Expr) -> pl.Expr:
    is_leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    february = 28 + is_leap.cast(pl.Int32)
    return pl.when(month == 2).then(february).when(month.is_in([4, 6, 9, 11])).then(30).otherwise(31)


def _two_digits(part: pl.Expr, least: int, most: int | pl.Expr) -> pl.Expr:
    """The last two digits of a part, or `--` if it is out of range."""
    place = pl.when(part.is_between(least, most)).then(part % 100).otherwise(_ABSENT_PART)
    return pl.lit(_TWO_DIGITS).gather(place)


def _number(run: pl.Expr) -> pl.Expr:
    return run.cast(pl.Int32)


def _is_full_year(run: pl.Expr) -> pl.Expr:
    return (run.str.len_bytes() == 4).fill_null(False)
