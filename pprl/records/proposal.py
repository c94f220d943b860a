"""Propose a schema from the headers and values of one or more tables. The proposal holds no cell value."""

import math
import re
from functools import cache

import polars as pl
from nicknames import NickNamer

from pprl.encoding.schema import DEFAULT_BITS, HALF_FULL, MAX_FIELDS, Field, Kind, Schema
from pprl.errors import InputError
from pprl.options import Profile
from pprl.records.cleaning import Conventions, clean
from pprl.records.headers import fold, kind_of, names_an_id
from pprl.records.lookups import STREET_WORDS
from pprl.records.mapping import Hints, find_id_column
from pprl.records.table import Table, column

_SAMPLE = 2000
_NAME = re.compile(r"(?:full|person|patient|client|customer)?name")
_EVENT = re.compile("adm|disch|visit|death|died|dod|diag|event|start|end|creat|updat|regist|test|service|appoint|date")
_PATTERNS = {
    Kind.DATE_OF_BIRTH: r"^(?:\d{1,4}[-/. ](?:\d\d?|[a-z]{3,9})[-/. ]\d{1,4}|(?:19|20)\d\d[01]\d[0-3]\d)$",
    Kind.SEX: r"^(?:m|f|male|female)$",
    Kind.STREET: rf"^\d+\w? .*\b(?:{'|'.join({*STREET_WORDS, *STREET_WORDS.values()})})\.?$",
    Kind.POSTCODE: r"^(?:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|\d{5}-\d{4})$",
}


def propose_schema(tables: list[Table], hints: Hints) -> Schema:
    """A schema of the fields that every table has.

    Other columns are usually payload, so they become free text only where no name identifies the records.
    """
    tables = sorted(tables, key=lambda table: table.columns)
    id_columns = [find_id_column(table, hints) for table in tables]
    found = [_identifying(table, id_column, hints) for table, id_column in zip(tables, id_columns, strict=True)]
    fields = []
    for kind, bits in DEFAULT_BITS.items():
        if all(kind in columns for columns in found):
            # A column that was known by its values alone can only be found again by its own name.
            odd = {columns[kind] for columns in found if kind_of(columns[kind]) is not kind}
            name = kind.value if not odd or kind.value in hints.columns else min(odd)
            fields.append(Field(name=name, kind=kind, bits=bits, q=None if kind in _WITHOUT_GRAMS else 2))
    if not {Kind.GIVEN_NAME, Kind.SURNAME} & {entry.kind for entry in fields}:
        spare = [name for name in tables[0].columns if name != id_columns[0] and name not in found[0].values()]
        spare = [name for name in spare if not names_an_id(name) and all(table.find(name) for table in tables)]
        names = [name for name in spare if _NAME.fullmatch(fold(name))] if fields else []
        fields += _free_text(tables, names or spare, HALF_FULL - sum(entry.bits for entry in fields))
    if not fields:
        files = ", ".join(str(table.path) for table in tables)
        raise InputError(f"Found no column to link on in {files}. Give the columns the same headers, or use --schema.")
    return Schema(id_column=id_columns[0] if len(set(id_columns)) == 1 else None, fields=tuple(fields))


_WITHOUT_GRAMS = (Kind.DATE_OF_BIRTH, Kind.SEX)


def _identifying(table: Table, id_column: str, hints: Hints) -> dict[Kind, str]:
    found = {kind: header for header in reversed(table.columns) if header != id_column and (kind := kind_of(header))}
    for kind in DEFAULT_BITS:
        if header := table.find(hints.columns.get(kind.value, kind.value)):
            found[kind] = header
    unknown = [name for name in table.columns if name != id_column and not kind_of(name) and name not in found.values()]
    guesses: dict[Kind, list[str]] = {}
    if len(found) < len(DEFAULT_BITS):
        for header in unknown:
            if not _EVENT.search(fold(header)) and (kind := _kind_from_values(_sample(table, header))):
                guesses.setdefault(kind, []).append(header)
    return {kind: headers[0] for kind, headers in guesses.items() if len(headers) == 1} | found


def _sample(table: Table, header: str) -> pl.Series:
    """Values chosen by their hash, so that the order of the rows does not matter."""
    values = table.rows.select(value=column(header).str.strip_chars().str.to_lowercase()).filter(pl.col("value") != "")
    return values.unique().bottom_k(_SAMPLE, by=pl.col("value").hash()).collect().to_series()


def _kind_from_values(values: pl.Series) -> Kind | None:
    for kind, pattern in _PATTERNS.items():
        if values.str.contains(pattern).sum() > 0.6 * len(values):
            return kind
    return Kind.GIVEN_NAME if values.is_in(_given_names()).sum() > 0.25 * len(values) > 2 else None


@cache
def _given_names() -> list[str]:
    return list(NickNamer().nickname_lookup)


def _free_text(tables: list[Table], headers: list[str], bits: int) -> list[Field]:
    """Share the bits by how much each column tells: its values' length and their variety."""
    weights = {}
    for header in headers:
        values = pl.concat(_sample(table, table.find(header) or header) for table in tables)
        values = clean(values, Kind.TEXT, Conventions()).drop_nulls().unique()
        if len(values):
            weights[header] = min(int(values.str.len_bytes().sum()) / len(values), 60) * math.log(len(values) + 1) ** 2
    kept = sorted(weights, key=lambda header: (-weights[header], header))[: MAX_FIELDS - len(DEFAULT_BITS)]
    total = sum(weights[header] for header in kept)
    return [
        Field(name=header.lower(), kind=Kind.TEXT, bits=max(5, 5 * round(bits * weights[header] / total / 5)), q=3)
        for header in kept
    ]


def choose_schema(tables: list[Table], hints: Hints, given: Schema | None, profile: Profile | None) -> Schema:
    schema = given or propose_schema(tables, hints)
    return schema.under(profile) if profile else schema
