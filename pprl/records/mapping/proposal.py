"""Propose a schema from the headers and values of one or more tables. The proposal holds no cell value."""

import math
from collections import Counter

import polars as pl

from pprl.core.errors import InputError
from pprl.core.wording import Control, Message
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.cleaning.calendars import in_common_era
from pprl.records.cleaning.cleaning import Conventions, clean
from pprl.records.cleaning.dates import parts_held, possible_orders
from pprl.records.headers import Piece, fold, meaning, names_an_area, names_an_id, read_heading
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.ids import ROW_NUMBER
from pprl.records.mapping.numberings import numbered_columns, numbering_of
from pprl.records.mapping.origins import Origin, is_empty
from pprl.records.mapping.recognition import identifying_origins
from pprl.records.mapping.relatives import RELATIVE_NAMES, RelativeName, relative_origins
from pprl.records.mapping.resolve import find_id_column
from pprl.records.mapping.roles import one_person_per_row
from pprl.records.mapping.sampling import sample
from pprl.records.table import Table
from pprl.schema.schema import (
    DEFAULT_BITS,
    HALF_FULL,
    LATEST_ENCODING_VERSION,
    MARKS,
    MAX_FIELDS,
    RELATIVE_BITS,
    SWAPPABLE,
    WITHOUT_GRAMS,
    DateParts,
    Field,
    Kind,
    Schema,
)

_PART_OF = dict.fromkeys(SWAPPABLE, Piece.FULL_NAME) | dict.fromkeys(ADDRESS, Piece.FULL_ADDRESS)

_MAX_TEXT_FIELDS = MAX_FIELDS - len(DEFAULT_BITS.keys() - MARKS)
_SAMPLE_DATES = 2000
_FEWEST_AREAS = 4
"""A column with fewer values tells little, and may hold kinds of place, such as urban and rural."""
_TEXT_GRAM_LENGTH = 3
_TEXT_BITS_STEP = 5
"""Budgets of free text are round numbers, since people read and edit them."""
_LONGEST_TELLING_TEXT = 60
"""A column whose values are longer than this on average earns no more bits for it. Set by trial."""


def propose_schema(files: list[tuple[Table, ColumnMapping]]) -> Schema:
    """A schema of the fields that at least two tables have, with its profile left open.

    Other columns are usually payload, so they become free text only where no name identifies the records.
    """
    files = [one_person_per_row(table, mapping) for table, mapping in files]
    files = sorted(files, key=lambda file: file[0].columns)  # so that their order does not matter
    tables = [table for table, _ in files]
    id_columns = [find_id_column(table, mapping) for table, mapping in files]
    origins_by_table = [
        identifying_origins(table, id_column, mapping)
        for (table, mapping), id_column in zip(files, id_columns, strict=True)
    ]
    mapped_names = {name for _, mapping in files for name in mapping.columns}
    relatives_by_table = [_relatives(table, mapping) for table, mapping in files]
    fields = _identifying_fields(origins_by_table, mapped_names)
    fields = [_with_date_parts(field, files, id_columns, origins_by_table) for field in fields]
    if Kind.IDENTIFIER not in mapped_names:
        fields = _with_identifiers(fields, list(map(numbered_columns, tables, id_columns)), origins_by_table)
    if all(field.kind not in ADDRESS for field in fields) and any(field.kind in SWAPPABLE for field in fields):
        fields += _area_fields(tables, _spare_headers(tables, id_columns[0], origins_by_table[0]))
    of_relatives = _relatives_fields(relatives_by_table)
    fields = _within_half_full([*fields, *of_relatives][:MAX_FIELDS])

    have_own_names = any(all(kind in origins for origins in origins_by_table) for kind in SWAPPABLE)
    if not have_own_names and not of_relatives:
        taken = {fold(name) for field in fields for name in (field.name, field.kind)}
        taken |= set(map(fold, numbered_columns(tables[0], id_columns[0]).values()))
        headers = _spare_headers(tables, id_columns[0], origins_by_table[0])
        headers = [header for header in headers if fold(header) not in taken]
        name_headers = [header for header in headers if meaning(header) is Piece.FULL_NAME]
        if fields and name_headers:  # a name and an address, say, are enough to tell firms apart
            headers = name_headers
        fields += _free_text_fields(tables, headers, HALF_FULL - sum(field.bits for field in fields))
    if not fields:
        listed = ", ".join(table.name for table in tables)
        remedy = Message(
            "Give the columns the same headers, or use --schema.",
            "Say which columns hold the names and other fields, or choose a schema.",
            Control.COLUMN,
            Control.SCHEMA,
        )
        raise InputError(f"Found no column to link on in {listed}. " + remedy)
    shared_id_column = id_columns[0] if len(set(id_columns)) == 1 and ROW_NUMBER not in id_columns else None
    settings = {
        "profile": None,
        "encoding_version": LATEST_ENCODING_VERSION,
        "id_column": shared_id_column,
        "fields": tuple(fields),
    }
    return Schema.checked(settings, "Cannot propose a schema for these columns")


def _identifying_fields(origins_by_table: list[dict[Kind, Origin]], mapped_names: set[str]) -> list[Field]:
    """A field for each kind on which two tables can agree."""
    fewest = min(2, len(origins_by_table))
    kinds = [kind for kind in DEFAULT_BITS if sum(kind in origins for origins in origins_by_table) >= fewest]
    identifiers = [origins[Kind.IDENTIFIER] for origins in origins_by_table if Kind.IDENTIFIER in origins]
    if Kind.IDENTIFIER not in mapped_names and _are_different_numberings(identifiers):
        kinds.remove(Kind.IDENTIFIER)
    fields = []
    for kind in kinds:
        name = _field_name(kind, [origins[kind] for origins in origins_by_table if kind in origins], mapped_names)
        field = Field(name=name, kind=kind, bits=DEFAULT_BITS[kind])
        if kind not in WITHOUT_GRAMS:
            field = field.model_copy(update={"q": field.gram_length})  # spelt out, for people to edit
        fields.append(field)
    return fields


def _with_identifiers(
    fields: list[Field], columns_by_table: list[dict[str, str]], origins_by_table: list[dict[Kind, Origin]]
) -> list[Field]:
    """Unless each table has just the identifier that was found, propose one for each numbering that two tables have."""
    found = [origins.get(Kind.IDENTIFIER, Origin(())).headers for origins in origins_by_table]
    if all(set(columns.values()) <= set(first) for columns, first in zip(columns_by_table, found, strict=True)):
        return fields
    holders = Counter(numbering for columns in columns_by_table for numbering in columns)
    shared = sorted(numbering for numbering, count in holders.items() if count >= min(2, len(columns_by_table)))
    if not shared:
        return fields
    identifiers = [
        Field(name=name, kind=Kind.IDENTIFIER, bits=DEFAULT_BITS[Kind.IDENTIFIER] // len(shared)) for name in shared
    ]
    return [*(field for field in fields if field.kind is not Kind.IDENTIFIER), *identifiers]


def _area_fields(tables: list[Table], headers: list[str]) -> list[Field]:
    """A field for the finest area among these columns, which stands in for a town.

    It keeps its header as its name, since one owner's district must not be compared with another's town.
    """
    counts = {header: len(sample(tables[0][header])) for header in headers if names_an_area(header)}
    finest = max(sorted(counts), key=counts.__getitem__, default=None)
    if finest is None or counts[finest] < _FEWEST_AREAS:
        return []
    return [Field(name=finest.lower(), kind=Kind.CITY, bits=DEFAULT_BITS[Kind.CITY], q=2)]


def _relatives(table: Table, mapping: ColumnMapping) -> set[RelativeName]:
    try:
        return {name for name, origin in relative_origins(table, mapping).items() if not is_empty(table, origin)}
    except InputError as error:
        raise InputError(f"{table.name}: " + str(error) + ".") from None


def _relatives_fields(names_by_table: list[set[RelativeName]]) -> list[Field]:
    """A field for each relative's name on which two tables can agree."""
    fewest = min(2, len(names_by_table))
    return [
        Field(name=name.field_name, kind=name.kind, bits=RELATIVE_BITS, q=2, relative=name.relative, maiden=name.maiden)
        for name in RELATIVE_NAMES
        if sum(name in names for names in names_by_table) >= fewest
    ]


def _within_half_full(fields: list[Field]) -> list[Field]:
    """Shrink the budgets if they would fill over half the filter."""
    scale = HALF_FULL / max(HALF_FULL, sum(field.bits for field in fields))
    return [field.model_copy(update={"bits": round(scale * field.bits)}) for field in fields]


def _with_date_parts(
    field: Field,
    files: list[tuple[Table, ColumnMapping]],
    id_columns: list[str],
    origins_by_table: list[dict[Kind, Origin]],
) -> Field:
    """Mark a birth date with the least that any table has of it, so that its match-keys serve every owner."""
    if field.kind is not Kind.DATE_OF_BIRTH:
        return field
    held = []
    for (table, mapping), id_column, origins in zip(files, id_columns, origins_by_table, strict=True):
        if field.kind in origins:
            dates = origins[field.kind].read(table).alias("cell")
            # The sample goes by the IDs' hashes, so that the order of the rows does not matter.
            is_sampled = table[id_column].hash() % math.ceil(len(table) / _SAMPLE_DATES) == 0
            cells, rows = dates.filter(is_sampled).value_counts()
            cells = in_common_era(cells)
            order = mapping.date_order or possible_orders(cells)[0]
            held.append(parts_held(clean(cells, field.kind, Conventions(date_order=order)), rows))
    return field.model_copy(update={"date_parts": min(held, key=list(DateParts).index)})


def _are_different_numberings(identifiers: list[Origin]) -> bool:
    """Whether the files' identifiers are of different numberings.

    One file's social security numbers and another's Medicare numbers would speak against every true link.
    """
    numberings = [numbering_of(str(origin)) for origin in identifiers]
    return None not in numberings and 1 < len(numberings) == len(set(numberings))


def _field_name(kind: Kind, origins: list[Origin], mapped_names: set[str]) -> str:
    """The kind's name, unless all tables have one header that says nothing: a later file is then read by that."""
    is_mapped = kind.value in mapped_names or _PART_OF.get(kind) in mapped_names
    headers = [header for origin in origins for header in origin.headers]
    is_one_header = len(headers) == len(origins) and len(set(map(fold, headers))) == 1
    if is_one_header and not is_mapped and not read_heading(headers[0]):
        return min(headers)
    return kind.value


def _spare_headers(tables: list[Table], id_column: str, origins: dict[Kind, Origin]) -> list[str]:
    """The first table's columns that all tables have, and that hold neither an ID nor one of its `origins`."""
    used = {id_column, *(header for origin in origins.values() for header in origin.headers)}
    unused = [header for header in tables[0].columns if header not in used and not names_an_id(header)]
    return [header for header in unused if all(table.find(header) for table in tables)]


def _free_text_fields(tables: list[Table], headers: list[str], bits: int) -> list[Field]:
    """Share the bits by how much each column tells: its values' length and their variety."""
    weights = {}
    for header in headers:
        cells = pl.concat(sample(table[table.find(header) or header]) for table in tables)
        values = clean(cells, Kind.TEXT, Conventions()).drop_nulls().unique()
        if len(values):
            mean_length = int(values.str.len_bytes().sum()) / len(values)
            variety = math.log(len(values) + 1) ** 2
            weights[header] = min(mean_length, _LONGEST_TELLING_TEXT) * variety
    kept = sorted(weights, key=lambda header: (-weights[header], header))[:_MAX_TEXT_FIELDS]
    total_weight = sum(weights[header] for header in kept)
    fields = []
    for header in kept:
        steps = max(1, round(bits * weights[header] / total_weight / _TEXT_BITS_STEP))
        fields.append(Field(name=header.lower(), kind=Kind.TEXT, bits=steps * _TEXT_BITS_STEP, q=_TEXT_GRAM_LENGTH))
    return fields
