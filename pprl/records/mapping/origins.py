"""Where a file keeps each kind of field: in one column, in several, or inside a full name or address."""

from dataclasses import dataclass, replace

import polars as pl

from pprl.core.errors import InputError
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.cleaning.dates import birth_years
from pprl.records.cleaning.lookups import MISSING
from pprl.records.cleaning.shape import Shape
from pprl.records.cleaning.version_2 import MARK_IN_NAME
from pprl.records.header_words import FILLERS, OTHER_PARTIES, SUBJECTS, words_of
from pprl.records.headers import Piece, fold, meaning, usual_meaning
from pprl.records.mapping.config import ABSENT, ColumnMapping
from pprl.records.mapping.ownership import own_headings
from pprl.records.mapping.sampling import sample
from pprl.records.mapping.scripts import in_one_script, other_script_headers
from pprl.records.splitting.addresses import split_addresses
from pprl.records.table import Table, column
from pprl.schema.schema import NAMES, Kind

_STREET_PARTS = (Piece.NUMBER, Kind.STREET, Piece.STREET_TYPE, Piece.UNIT, Piece.SECOND_LINE)
_SAMPLE_LINES = 200
_FIRST_ROWS = 100
"""The rows that are tested first for being empty. Most columns have a value there, and need no further look."""
_AGE_WORDS = {"age", "at", "in", "on", "year", "years", "yrs"}
_NOT_THE_AGE = OTHER_PARTIES | {"group", "band", "gestational", "months", "weeks", "days"}
_YEARS_OF_A_GENERATION = 30
_TERSE_DATES = {"by bm bd": 1, "yb mb db": 1} | dict.fromkeys(
    ["year month day", "yyyy mm dd", "yy mm dd", "jahr monat tag", "annee mois jour", "ano mes dia", "jaar maand dag"],
    _YEARS_OF_A_GENERATION,
)
"""Headers of a year, a month and a day, and how many different years make theirs a birth date."""

HeadersByMeaning = dict[Kind | Piece, list[str]]


@dataclass(frozen=True)
class Origin:
    """The columns that a field is read from. With none, the owner lacks the field."""

    headers: tuple[str, ...]
    shape: Shape = Shape.PLAIN
    names: tuple[str, ...] = ()
    """The columns of names in which `mark` finds a suffix or a birth order whose own cell is empty."""
    mark: str = ""
    latin: bool | None = None
    """Whether the Latin spelling is read or the other, where cells give a name in two scripts."""

    def within_names(self, kind: Kind, names: list["Origin"]) -> "Origin":
        headers = dict.fromkeys(header for origin in names for header in origin.headers)
        return replace(self, names=tuple(headers), mark=MARK_IN_NAME[kind])

    def __str__(self) -> str:
        """The origin as a mapping writes it."""
        return "+".join(self.headers) or ABSENT

    def read(self, table: Table) -> pl.Series:
        """One cell for each record, joined from several where the field has several columns."""
        cells = self._read_headers(table)
        if self.latin is not None:
            cells = in_one_script(cells, latin=self.latin)
        for header in self.names:
            may_be_marked = table[header].str.join(",;").str.contains(self.mark).item()  # one search is quicker
            if may_be_marked:
                marked = table[header].str.contains(self.mark).arg_true()
                found = table[header].gather(marked).str.extract(self.mark)
                cells = cells.clone().scatter(marked, cells.gather(marked).fill_null(found))
        return cells

    def _read_headers(self, table: Table) -> pl.Series:
        if not self.headers:
            return pl.Series(dtype=pl.String).clear(len(table))
        if len(self.headers) == 1:
            return table[self.headers[0]]
        if self.shape is Shape.AGE_AND_DATE:
            return birth_years(*(table[header] for header in self.headers))
        if self.shape is Shape.DATE_PARTS:
            joined = _joined_date(self.headers)
        else:
            joined = _joined_text(self.headers, ", " if self.shape is Shape.FULL_ADDRESS else " ")
        return table.frame.select(joined).to_series()


def _trimmed(header: str) -> pl.Expr:
    """A column's cells without outer spaces, or the `.0` that a spreadsheet adds to a number."""
    return column(header).str.strip_chars().str.strip_suffix(".0")


def _joined_date(headers: tuple[str, ...]) -> pl.Expr:
    """`year-month-day`, with `00` for a month or day that is neither a number nor a name."""
    year, *month_and_day = map(_trimmed, headers)
    lacks_century = year.str.len_bytes() <= 2
    full_year = pl.when(lacks_century).then("20" + year.str.zfill(2)).otherwise(year)  # cleaning drops the century
    usable = (pl.when(part.str.contains(r"\d|^\pL{3}")).then(part).otherwise(pl.lit("00")) for part in month_and_day)
    return pl.concat_str(full_year, *usable, separator="-")


def _joined_text(headers: tuple[str, ...], separator: str) -> pl.Expr:
    parts = ["unit " + _trimmed(header) if meaning(header) is Piece.UNIT else _trimmed(header) for header in headers]
    return pl.concat_str(parts, separator=separator, ignore_nulls=True).replace("", None)


def is_empty(table: Table, origin: Origin) -> bool:
    """Whether the origin's columns hold nothing but spaces and spellings of "no value"."""
    nothing = rf"(?i)^\W*(?:{'|'.join(MISSING)}|n/a)\W*$"
    columns = [table[header] for header in origin.headers]
    return all(
        cells.head(_FIRST_ROWS).str.contains(nothing).all() and cells.str.contains(nothing).all() for cells in columns
    )


def mapped_origin(table: Table, mapping: ColumnMapping, name: str, shape: Shape = Shape.PLAIN) -> Origin | None:
    """The origin that the owner gave for a field, `full_name` or `full_address`. None if it gave none."""
    given = next((header for key, header in mapping.columns.items() if fold(key) == fold(name)), None)
    return None if given is None else origin_from(table, given, shape)


def origin_from(table: Table, given: str, shape: Shape) -> Origin:
    """The origin that a mapping gives as a header, as several joined by `+`, or as `-`."""
    if given == ABSENT:
        return Origin(())
    is_one_header = table.find(given) is not None  # which may itself hold a `+`
    parts = [given] if is_one_header else [part.strip() for part in given.split("+")]
    headers = []
    for part in parts:
        header = table.find(part)
        if not header:
            raise InputError(f"there is no column '{part}'")
        headers.append(header)
    if shape is Shape.DATE_PARTS and len(headers) == 1:
        shape = Shape.PLAIN
    if shape is Shape.DATE_PARTS and len(headers) == 2 and "age" in words_of(headers[0]):
        shape = Shape.AGE_AND_DATE
    return Origin(tuple(headers), shape)


def candidates(table: Table, mapping: ColumnMapping) -> dict[Kind, list[Origin]]:
    """Every origin that the headers suggest, by kind of field."""
    headers: HeadersByMeaning = {}
    not_first_values = {mapping.id_column, *other_script_headers(table).values()}
    for header, heading in own_headings(table.columns).items():
        if not heading.further and header not in not_first_values:
            headers.setdefault(heading.meant, []).append(header)
    # One of the usual headers outranks one that is only known by its words.
    headers = {meant: list(filter(usual_meaning, found)) or found for meant, found in headers.items()}
    origins = {kind: _one_each(headers, kind) for kind in Kind}
    origins[Kind.DATE_OF_BIRTH] = _date_origins(headers) or _terse_date_origins(table) or _age_origins(table)

    full_name = mapped_origin(table, mapping, Piece.FULL_NAME, Shape.FULL_NAME)
    origins |= {kind: [full_name] for kind in NAMES} if full_name else name_origins(headers, table)

    origins[Kind.SURNAME] = origins[Kind.SURNAME] or _maiden_names(table)

    full_address = mapped_origin(table, mapping, Piece.FULL_ADDRESS, Shape.FULL_ADDRESS)
    origins |= {kind: [full_address] for kind in ADDRESS} if full_address else address_origins(headers, table)
    return origins


def _one_each(headers: HeadersByMeaning, meant: Kind | Piece, shape: Shape = Shape.PLAIN) -> list[Origin]:
    """An origin for each column of this meaning."""
    return [Origin((header,), shape) for header in headers.get(meant, [])]


def _date_origins(headers: HeadersByMeaning) -> list[Origin]:
    """Columns of whole dates if there are any, or else the parts of a date."""
    whole_dates = headers.get(Kind.DATE_OF_BIRTH, [])
    years = headers.get(Piece.YEAR, [])
    months = headers.get(Piece.MONTH, [])
    # `birth_day` beside a month and a year is the day of the month.
    days = headers.get(Piece.DAY, []) + [header for header in whole_dates if fold(header).endswith("birthday")]
    if years and months and days:
        whole_dates = [header for header in whole_dates if header != days[0]]

    if whole_dates:
        return [Origin((header,)) for header in whole_dates]
    if years and months:
        return [Origin((years[0], months[0], *days[:1]), Shape.DATE_PARTS)]
    if years:
        return [Origin((years[0],))]
    if months:
        return []
    return _one_each(headers, Piece.DAY)  # `bday` alone is a whole date


def _terse_date_origins(table: Table) -> list[Origin]:
    """Three columns such as `by,bm,bd`. Under `year,month,day` they are of births only if they span a generation."""
    header_of = {fold(header): header for header in table.columns}
    for parts, fewest_years in _TERSE_DATES.items():
        if all(part in header_of for part in parts.split()):
            headers = tuple(header_of[part] for part in parts.split())
            if sample(table[headers[0]]).str.contains(r"^(?:\d\d){1,2}(?:\.0)?$").sum() >= fewest_years:
                return [Origin(headers, Shape.DATE_PARTS)]
    return []


def _age_origins(table: Table) -> list[Origin]:
    """An age with the date that its header names, as in `age_at_death`, or else with the table's only date."""
    words = {header: set(words_of(header)) - SUBJECTS - FILLERS for header in table.columns}
    ages = [header for header in words if "age" in words[header] and words[header].isdisjoint(_NOT_THE_AGE)]
    if len(ages) != 1:
        return []
    occasion = words[ages[0]] - _AGE_WORDS
    dates = [header for header in words if header != ages[0] and words[header] & {"date", "year"}]
    named = [header for header in dates if _abbreviated(occasion) <= _abbreviated(words[header])]
    return [Origin((ages[0], named[0]), Shape.AGE_AND_DATE)] if len(named) == 1 else []


def _abbreviated(words: set[str]) -> set[str]:
    """The first letters of each word, so that `admission` meets `admit`."""
    return {word[:3] for word in words}


def name_origins(headers: HeadersByMeaning, table: Table) -> dict[Kind, list[Origin]]:
    """The origins of the names.

    A full name supplies the names that have no column, unless both given name and surname have one.
    """
    origins = {kind: _one_each(headers, kind) for kind in NAMES}
    lacking = [kind for kind in (Kind.GIVEN_NAME, Kind.SURNAME) if not origins[kind]]
    if not lacking:
        return origins
    full_names = headers.get(Piece.FULL_NAME, [])
    if len(lacking) == len(full_names) == 1 and _holds_one_name(table, full_names[0]):
        return origins | {lacking[0]: _one_each(headers, Piece.FULL_NAME)}
    return {kind: origins[kind] or _one_each(headers, Piece.FULL_NAME, Shape.FULL_NAME) for kind in NAMES}


def _holds_one_name(table: Table, header: str) -> bool:
    """Whether a column of names holds just the name that has no column, as in `Name, Surname`."""
    cells = sample(table[header])
    return fold(header) == "name" or bool(cells.str.contains(r"^[\p{Latin}'-]+$").sum() > len(cells) / 2)


def _maiden_names(table: Table) -> list[Origin]:
    """The columns of maiden names. Birth registers often know a mother by no other surname."""
    maiden_name = (Kind.SURNAME, "maiden")
    headings = own_headings(table.columns).items()
    return [Origin((header,)) for header, heading in headings if (heading.meant, heading.further) == maiden_name]


def address_origins(headers: HeadersByMeaning, table: Table) -> dict[Kind, list[Origin]]:
    """The origins of the address.

    A full address supplies the fields that have no column. A column called `address` may turn out to be one.
    """
    origins = {kind: _one_each(headers, kind) for kind in ADDRESS}
    full_addresses = _one_each(headers, Piece.FULL_ADDRESS, Shape.FULL_ADDRESS)
    if len(origins[Kind.STREET]) == 1:
        street = Origin(tuple(headers[part][0] for part in _STREET_PARTS if part in headers))
        lacking = [kind for kind in (Kind.CITY, Kind.POSTCODE) if not origins[kind]]
        if lacking and _mostly_hold(sample(street.read(table), _SAMPLE_LINES), lacking):
            origins[Kind.STREET] = []
            full_addresses = [Origin(street.headers, Shape.FULL_ADDRESS)]
        else:
            origins[Kind.STREET] = [street]
    return {kind: origins[kind] or full_addresses for kind in ADDRESS}


def _mostly_hold(lines: pl.Series, kinds: list[Kind]) -> bool:
    """Whether most of these lines go on past the street, to any of these fields."""
    parts = split_addresses(lines)
    goes_on = pl.col(Kind.STREET).is_not_null() & pl.any_horizontal(pl.col(kinds).is_not_null())
    return bool(parts.select(goes_on.sum()).item() > len(lines) / 2)
