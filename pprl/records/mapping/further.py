"""Columns that hold further values of a field: a maiden name, an alias, a previous address, a second phone."""

from dataclasses import dataclass

from pprl.core.errors import InputError
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.cleaning.lookups import given_names
from pprl.records.cleaning.shape import Shape
from pprl.records.headers import CONTACTS, Piece, fold
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.origins import HeadersByMeaning, Origin, address_origins, name_origins, origin_from
from pprl.records.mapping.ownership import own_headings
from pprl.records.mapping.sampling import sample
from pprl.records.mapping.scripts import other_script_headers
from pprl.records.table import Table
from pprl.schema.schema import NAMES, Field, Kind, Schema

MAX_FURTHER_VALUES = 12

_WHOLE_LINES = {Piece.FULL_NAME: (NAMES, Shape.FULL_NAME), Piece.FULL_ADDRESS: (ADDRESS, Shape.FULL_ADDRESS)}


@dataclass(frozen=True)
class FurtherValue:
    """One further name, address or other value. Its fields replace the person's first ones together."""

    origins: dict[Field, Origin]


def further_values(table: Table, schema: Schema, mapping: ColumnMapping, used: set[str]) -> list[FurtherValue]:
    """The further values that the owner named, and for other fields those that headers outside `used` suggest."""
    named = _named(table, schema, mapping)
    settled = {entry.kind for origins in named for entry in origins if not entry.relative}
    settled |= {entry.kind for entry in schema.own_fields if fold(entry.name) in map(fold, mapping.absent)}
    used = used | {header for origins in named for origin in origins.values() for header in origin.headers}
    first_of_kind = {entry.kind: entry for entry in reversed(schema.own_fields) if entry.kind not in settled}
    suggested = [
        {first_of_kind[kind]: origin for kind, origin in origins.items() if kind in first_of_kind}
        for origins in _suggested(table, used)
    ]
    values = [FurtherValue(part) for origins in named + suggested for part in _by_family(origins)]
    if len(values) > MAX_FURTHER_VALUES:
        raise InputError(f"it has {len(values)} further names, addresses and such; the limit is {MAX_FURTHER_VALUES}")
    return values


def _by_family(origins: dict[Field, Origin]) -> list[dict[Field, Origin]]:
    """Group the fields. The names go together, and so do the parts of an address. Any other field goes alone."""
    families: dict[object, dict[Field, Origin]] = {}
    for entry, origin in origins.items():
        if origin.headers:
            family = next((kinds for kinds in (NAMES, ADDRESS) if entry.kind in kinds), entry)
            families.setdefault((family, entry.relative), {})[entry] = origin
    return list(families.values())


def _named(table: Table, schema: Schema, mapping: ColumnMapping) -> list[dict[Field, Origin]]:
    """The second column of every field, then the third, and so on."""
    by_place: dict[int, dict[Field, Origin]] = {}
    for name, columns in mapping.further_columns.items():
        entries = [entry for entry in schema.fields if fold(entry.name) == fold(name)]
        shape = Shape.PLAIN
        for piece, (kinds, line_shape) in _WHOLE_LINES.items():
            if not entries and fold(piece) == fold(name):
                entries = [entry for entry in schema.own_fields if entry.kind in kinds]
                shape = line_shape
        for place, given in enumerate(columns):
            by_place.setdefault(place, {}).update(dict.fromkeys(entries, origin_from(table, given, shape)))
    return list(by_place.values())


def _suggested(table: Table, used: set[str]) -> list[dict[Kind, Origin]]:
    """The further values that headers suggest.

    Columns that carry the same mark, such as `previous`, belong together.
    """
    by_mark: dict[str, HeadersByMeaning] = {}
    suggested = []
    for header, heading in own_headings(table.columns).items():
        if header in used:
            continue
        if isinstance(heading.meant, Kind) and heading.meant in CONTACTS:
            suggested.append({heading.meant: Origin((header,))})
        elif heading.further:
            mark = heading.further
            if heading.meant in by_mark.get(mark, {}):  # as `former_surname` beside `previous_surname`
                mark = header
            by_mark.setdefault(mark, {})[heading.meant] = [header]
    in_other_script = {meant: [header] for meant, header in other_script_headers(table).items() if header not in used}
    suggested.append({kind: origins[0] for kind, origins in name_origins(in_other_script, table).items() if origins})
    for headers in by_mark.values():
        if Piece.FULL_NAME in headers:
            suggested.append(_further_name(table, headers[Piece.FULL_NAME][0]))
        plain = {kind: Origin((headers[kind][0],)) for kind in (*NAMES, Kind.DATE_OF_BIRTH) if kind in headers}
        address = {kind: origins[0] for kind, origins in address_origins(headers, table).items() if origins}
        suggested.append(plain | address)
    return suggested


def _further_name(table: Table, header: str) -> dict[Kind, Origin]:
    """The names in one further column.

    A column such as `alias` or `former_name` may hold whole names, given names or surnames.
    """
    names = sample(table[header])
    half = len(names) / 2
    if names.str.contains("[ ,]").sum() > half:
        return dict.fromkeys(NAMES, Origin((header,), Shape.FULL_NAME))
    is_former = "previous" in own_headings(table.columns)[header].further
    are_given_names = not is_former and names.is_in(given_names()).sum() > half
    return {Kind.GIVEN_NAME if are_given_names else Kind.SURNAME: Origin((header,))}
