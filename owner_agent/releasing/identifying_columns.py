"""Recognise a payload column that is an identifier, by its header or as a copy under another header.

The limits in this module were set by trial.
"""

import numpy as np
import polars as pl

from owner_agent.ledger import field_column
from owner_agent.releasing.payload import PayloadRows
from pprl.agreement.studies.releasable import NO_HOUSEHOLD_KEYS, header_identifies
from pprl.core.options import DateOrder, NameOrder
from pprl.evaluation.roster import one_spelling
from pprl.records.cleaning.calendars import in_common_era
from pprl.records.cleaning.cleaning import Conventions, clean, plain_text
from pprl.records.cleaning.shape import Shape
from pprl.records.cleaning.version_2 import tables_of
from pprl.records.headers import meaning
from pprl.records.splitting.fields import split_cells
from pprl.schema.schema import MARKS, NAMES, Field, Kind, Schema

_PART_OF = {Kind.SURNAME: Shape.FULL_NAME, Kind.STREET: Shape.FULL_ADDRESS}

_SAMPLE_ROWS = 1000
_COPY_SHARE = 0.8  # a column that agrees with an identifying one in this share of rows is a copy of it
# A shorter ID, or one in fewer rows, turns up inside other text by chance.
_EMBEDDED_ID_MIN_BYTES = 3
_EMBEDDED_ID_MIN_ROWS = 3
_DISTINCTIVE_ID_BYTES = 6
# Two codes stand for the sexes if they agree with them almost always, and neither is rare.
_RECODED_SEX_SHARE = 0.99
_RECODED_SEX_MIN_ROWS = 10
_MARKED_MIN_ROWS = 10
"""Few people have a birth order or a suffix, and one pair of twins may well have stayed one and two days."""


def why_identifying(column: pl.Series, rows: PayloadRows, schema: Schema) -> str | None:
    """Why a column is an identifier, in words that complete "the column ...", or None if it is not one."""
    if column.name == rows.id_column:
        return "is the local ID"
    if header_identifies(column.name, schema):
        return "is an identifying field"

    sampled = _sample_filled_rows(column)
    cells = column.gather(sampled)
    ids = rows.people["id"].gather(sampled)
    if _equals_id(cells, ids) or _contains_id(cells, ids):
        return "is a copy of the local ID"
    return _why_a_copy(cells, ids, rows, schema)


def why_no_household_key(column: pl.Series, rows: PayloadRows, schema: Schema) -> str | None:
    """Why a column cannot identify households, or None if it can.

    An address or an ID can, but counting the pseudonyms of names or birth dates would show common ones.
    """
    if meaning(column.name) in NO_HOUSEHOLD_KEYS:
        return "is an identifying field"
    sampled = _sample_filled_rows(column)
    cells = column.gather(sampled)
    is_numbered = _is_most(int(cells.str.contains(r"\d").sum()), len(cells))  # as `Smith-0412` is
    kinds = (Kind.DATE_OF_BIRTH,) if is_numbered else NAMES
    fields = tuple(field for field in schema.fields if field.kind in kinds)
    return _why_a_copy(cells, rows.people["id"].gather(sampled), rows, schema.model_copy(update={"fields": fields}))


def _why_a_copy(cells: pl.Series, ids: pl.Series, rows: PayloadRows, schema: Schema) -> str | None:
    # A person may have submitted several values of a field, and a copy may hold any of them.
    people = ids.to_frame().with_row_index("sampled").join(rows.submitted, on="id")
    for field in schema.fields_read:
        submitted = people.select("sampled", value=field_column(field.name)).drop_nulls().unique()
        if _copies_field(cells, submitted, field, schema):
            return f"is a copy of the field '{field.name}'"
    return None


def holds_ids_of_others(column: pl.Series, rows: PayloadRows) -> bool:
    """Whether most cells are somebody's local ID, as in a column of mothers. Short ones may be doses or codes."""
    cells = column.gather(_sample_filled_rows(column)).str.strip_chars()
    distinctive = cells.filter(cells.str.len_bytes() >= _DISTINCTIVE_ID_BYTES)
    if len(distinctive) < _EMBEDDED_ID_MIN_ROWS:
        return False
    ids = rows.submitted["id"]
    found = ids.filter(ids.is_in(distinctive.implode()))
    return _is_most(int(distinctive.is_in(found.implode()).sum()), len(cells))


def _sample_filled_rows(column: pl.Series) -> pl.Series:
    """A sample of the rows that have a value. The seed is fixed, so that the same file always gets the same verdict."""
    filled = column.str.contains(r"\w").arg_true()
    chosen = np.random.default_rng(0).choice(len(filled), min(len(filled), _SAMPLE_ROWS), replace=False)
    return filled.gather(chosen)


def _is_most(agreeing: int, compared: int) -> bool:
    return agreeing >= max(1, _COPY_SHARE * compared)


def _equals_id(cells: pl.Series, ids: pl.Series) -> bool:
    equal = cells.str.strip_chars().str.strip_chars_start("0") == ids.str.strip_chars_start("0")
    return _is_most(int(equal.sum()), len(ids))


def _contains_id(cells: pl.Series, ids: pl.Series) -> bool:
    """Whether most cells hold the local ID among other characters, as `MRN-10432` does."""
    frame = pl.DataFrame({"text": plain_text(cells), "id": plain_text(ids)})
    contained = pl.col("text").str.contains(pl.col("id"), literal=True)
    long_enough = pl.col("id").str.len_bytes() >= _EMBEDDED_ID_MIN_BYTES
    hits = frame.select(contained & long_enough).sum().item()
    return bool(hits >= max(_EMBEDDED_ID_MIN_ROWS, _COPY_SHARE * len(ids)))


def _copies_field(cells: pl.Series, submitted: pl.DataFrame, field: Field, schema: Schema) -> bool:
    """Whether the cells are a copy of this field.

    `submitted` has each `value` of the field that belongs to the person of a `sampled` cell.
    """
    places = submitted["sampled"]
    if field.kind in MARKS and places.n_unique() < _MARKED_MIN_ROWS:
        return False
    values = one_spelling(submitted["value"])
    for reading in _possible_readings(cells, field, schema):
        equal = one_spelling(reading).gather(places) == values
        if _is_most(places.filter(equal).n_unique(), places.n_unique()):
            return True
    return field.kind is Kind.SEX and _recodes_sex(cells.gather(places), submitted["value"])


def _possible_readings(cells: pl.Series, field: Field, schema: Schema) -> list[pl.Series]:
    """The clean values under each way to write a copy: a date in any order, a surname within a full name, and so on."""
    tables = tables_of(schema)
    if field.kind is Kind.DATE_OF_BIRTH:
        dates = in_common_era(cells)
        return [clean(dates, field.kind, Conventions(date_order=order, tables=tables)) for order in DateOrder]
    spellings = [cells]
    has_several_words = cells.str.contains("[^A-Za-z0-9]").any()  # a single word has no other parts
    may_hold_field = field.kind not in NAMES or cells.str.contains(r"\pL").any()  # a name has letters
    if field.kind in _PART_OF and has_several_words and may_hold_field:
        orders = list(NameOrder) if field.kind in NAMES else [None]
        splits = (split_cells(cells, _PART_OF[field.kind], schema.lookups, order) for order in orders)
        spellings += [split.parts[field.kind] for split in splits]
    elif field.kind is Kind.GIVEN_NAME:  # as `Keith J`, which was submitted without its initial
        spellings.append(cells.str.replace(r"(?: \pL\.?)+$", ""))
    # They are cleaned together, since cleaning takes as long for a few cells as for a thousand.
    cleaned = clean(pl.concat(spellings), field.kind, Conventions(tables=tables))
    return [cleaned.slice(number * len(cells), len(cells)) for number in range(len(spellings))]


def _recodes_sex(cells: pl.Series, sexes: pl.Series) -> bool:
    """Whether the cells are the sex under two other codes, such as 1 and 2."""
    counts = pl.DataFrame({"code": cells, "sex": sexes}).drop_nulls().group_by("code", "sex").len()
    commonest = counts.top_k(2, by="len")
    one_code_each = commonest["code"].n_unique() == commonest["sex"].n_unique() == 2
    nearly_all = commonest["len"].sum() >= _RECODED_SEX_SHARE * sexes.count()
    neither_rare = (commonest["len"] >= _RECODED_SEX_MIN_ROWS).all()
    return bool(one_code_each and nearly_all and neither_rare)
