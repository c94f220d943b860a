"""Which of an owner's columns hold the schema's fields and the local IDs."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import polars as pl

from pprl.core.errors import InputError
from pprl.core.wording import Control, Message, Need, counted
from pprl.records.cleaning.shape import SEVERAL_FIELDS, Shape
from pprl.records.header_words import NOT_FAMILY, OTHER_PARTIES, words_of
from pprl.records.headers import CONTACTS, Piece, fold, meaning, names_an_id, usual_meaning
from pprl.records.mapping.config import ABSENT, ColumnMapping
from pprl.records.mapping.further import FurtherValue, further_values
from pprl.records.mapping.ids import OFFER_OF_ROW_NUMBERS, asks_for_row_numbers, has_few_values
from pprl.records.mapping.numberings import numbered_columns, numbering_of
from pprl.records.mapping.origins import Origin, candidates, is_empty, mapped_origin
from pprl.records.mapping.ownership import own_headings
from pprl.records.mapping.recognition import origins_by_values
from pprl.records.mapping.relatives import RelativeName, full_name_key, relative_origins
from pprl.records.mapping.scripts import has_both_scripts
from pprl.records.table import Table, row_numbers
from pprl.schema.schema import MARKS, NAMES, Field, Kind, Relative, Schema

_ENDS_IN_ID = re.compile(r"(?i:[\W_]id)$|[a-z]I[Dd]$")
"""The pattern of a header that ends in an ID, as `study_id` and `StudyID` do, but not `paid`."""
_OTHER_ID = re.compile(r"pat(?:ient)?mrn|med(?:ical)?rec(?:ord)?number|identifiant|ipp|patienten(?:nummer|number)")
_FEWEST_FIELDS = 2
"""A file in which fewer of the schema's fields are found is more likely misread than sparse."""
_FEWEST_ROWS_TO_JUDGE = 20
FURTHER_VALUES_NEED = "encoding version 2"


@dataclass(frozen=True)
class ResolvedColumns:
    id_column: str
    origins: dict[str, Origin]
    """The columns that each field is read from, by the field's name."""
    further: list[FurtherValue] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    """The fields for which no column was found, although the owner did not say that there is none."""
    unread_further: list[str] = field(default_factory=list)
    """The headers of further values, under a schema that takes none."""
    relatives: dict[str, Relative] = field(default_factory=dict)
    """Whose name each field of a relative holds."""

    def as_mapping(self, given: ColumnMapping) -> ColumnMapping:
        """The given mapping, completed so that it names these very columns, for an owner to save."""
        if given.roles:
            return given  # a role's columns were read under other headers than the file's
        columns = {}
        for name, origin in self.origins.items():
            if name in self.lacking or (origin.names and not origin.headers):
                continue  # a later file may have the column
            if origin.shape not in SEVERAL_FIELDS:
                columns[name] = str(origin)
            elif name not in self.relatives:
                columns[origin.shape.value] = str(origin)
        completed = ColumnMapping(id_column=self.id_column, columns=columns, further_columns=given.further_columns)
        return completed.over(given)


def map_columns(table: Table, schema: Schema, mapping: ColumnMapping) -> ResolvedColumns:
    """Find every field of the schema in the table, or report all that stands in the way."""
    judged_by = schema.validation
    if judged_by is None:
        return _map_fields(table, schema, mapping)
    # It is looked for along with the other fields, so that none of those takes its column.
    resolved = _map_fields(table, schema.model_copy(update={"fields": schema.fields_read}), mapping)
    further = [value for value in resolved.further if judged_by not in value.origins]
    linked_on = [resolved.origins[entry.name] for entry in schema.fields]
    linked_on += [origin for value in further for origin in value.origins.values()]
    for header in resolved.origins[judged_by.name].headers:
        if any(header in origin.headers for origin in linked_on):
            raise InputError(f"{table.name}: the column '{header}' is only for judging, so no other field can use it.")
    if any(fold(name) == fold(judged_by.name) for name in mapping.further_columns):
        raise InputError(f"{table.name}: '{judged_by.name}' is only for judging, and takes one column.")
    return replace(resolved, further=further)


def _map_fields(table: Table, schema: Schema, mapping: ColumnMapping) -> ResolvedColumns:
    problems = [f"the mapping names the field '{name}', which the schema lacks" for name in _unknown(mapping, schema)]
    id_column = find_id_column(table, mapping, schema.id_column)
    try:
        with_id = mapping.model_copy(update={"id_column": id_column})
        suggested = candidates(table, with_id)
        of_relatives = relative_origins(table, with_id) if schema.own_fields != schema.fields else {}
    except InputError as error:
        raise InputError.listing(table.name, [*problems, str(error)]) from None

    fields_of_kind = Counter(entry.kind for entry in schema.own_fields)
    numbers = _numbers(table, id_column, schema, suggested[Kind.IDENTIFIER])
    origins = {}
    not_found = []
    for entry in schema.fields:
        # A header tells a kind, so it cannot choose between two fields of that kind.
        suggestions = suggested[entry.kind] if fields_of_kind[entry.kind] == 1 else []
        if name := RelativeName.of(entry):
            suggestions = [of_relatives[name]] if name in of_relatives else []
        suggestions = numbers.get(entry, suggestions)
        if entry.kind in CONTACTS and schema.encoding_version > 1:  # the others become further values
            suggestions = suggestions[:1]
        try:
            if origin := _origin(table, entry, mapping, suggestions):
                origins[entry.name] = origin
            else:
                not_found.append(entry)
        except InputError as error:
            problems.append(str(error))

    lacking = []
    if schema.encoding_version > 1 and not problems:
        only_ones = [
            entry for entry in not_found if entry.relative or entry in numbers or fields_of_kind[entry.kind] == 1
        ]
        optional = [entry for entry in only_ones if entry.kind is not Kind.TEXT]
        guessable = [entry for entry in optional if not (entry in numbers and numbering_of(entry.name))]
        origins |= _by_values(table, id_column, mapping, guessable, origins)
        optional += [
            entry for entry in schema.fields if entry.name in origins and _is_empty(table, origins[entry.name])
        ]
        origins = {name: origin for name, origin in origins.items() if not _is_empty(table, origin)}
        not_found = list(dict.fromkeys([*not_found, *optional]))
        if len(origins) >= min(_FEWEST_FIELDS, len(schema.fields)):
            lacking = [entry.name for entry in optional if entry.name not in origins and entry.kind not in MARKS]
            origins = {entry.name: Origin(()) for entry in optional} | origins
    problems += [_ask_for(entry, "no column holds") for entry in not_found if entry.name not in origins]
    if schema.encoding_version == 1:
        several = [name for name, further in mapping.further_columns.items() if set(further) != {ABSENT}]
        problems += [f"several columns for '{name}' need {FURTHER_VALUES_NEED}; name only one" for name in several]
    if any(id_column in origin.headers for origin in origins.values()):
        problems.append(f"the ID column '{id_column}' cannot also be a field")
    if problems:
        raise InputError.listing(table.name, problems)
    origins = _with_marks_in_names(schema, mapping, origins)
    used = {id_column, *(header for origin in origins.values() for header in origin.headers)}
    if schema.encoding_version == 1:
        further = [header for header, heading in own_headings(table.columns).items() if heading.further]
        unread = [header for header in further if header not in used]
        return ResolvedColumns(id_column, origins, lacking=lacking, unread_further=unread)
    try:
        further_found = further_values(table, schema, mapping, used)
    except InputError as error:
        raise InputError.listing(table.name, [str(error)]) from None
    own_names = {entry: origins[entry.name] for entry in schema.own_fields if entry.kind in NAMES}
    in_two_scripts = {origin for origin in set(own_names.values()) if has_both_scripts(origin.read(table))}
    if twice := {entry: origin for entry, origin in own_names.items() if origin in in_two_scripts}:
        origins |= {entry.name: replace(origin, latin=True) for entry, origin in twice.items()}
        further_found.append(FurtherValue({entry: replace(origin, latin=False) for entry, origin in twice.items()}))
    relatives = {entry.name: entry.relative for entry in schema.fields if entry.relative}
    return ResolvedColumns(id_column, origins, further_found, lacking, relatives=relatives)


def _numbers(table: Table, id_column: str, schema: Schema, suggested: list[Origin]) -> dict[Field, list[Origin]]:
    """The column of each identifier's own numbering. One that names none may have any other."""
    entries = [entry for entry in schema.fields if entry.kind is Kind.IDENTIFIER]
    columns = numbered_columns(table, id_column) if entries else {}
    numberings = {entry: numbering_of(entry.name) or fold(entry.name) for entry in entries}
    found = {entry: [Origin((columns[name],))] if name in columns else [] for entry, name in numberings.items()}
    unnumbered = [entry for entry in entries if not found[entry] and not numbering_of(entry.name)]
    if len(unnumbered) == 1:
        found[unnumbered[0]] = [origin for origin in suggested if [origin] not in found.values()]
    return found


def _is_empty(table: Table, origin: Origin) -> bool:
    """Whether a field's column is empty.

    An empty column is a field that the owner lacks. In a small file, such as a day's changes, it may be chance.
    """
    return len(table) >= _FEWEST_ROWS_TO_JUDGE and bool(origin.headers) and is_empty(table, origin)


def _by_values(
    table: Table, id_column: str, mapping: ColumnMapping, wanted: list[Field], found: dict[str, Origin]
) -> dict[str, Origin]:
    """The wanted fields that a column's values give away, unless another field is read from that column."""
    wanted = [entry for entry in wanted if entry.kind not in MARKS and not entry.relative]
    if not wanted:
        return {}
    used = {header for origin in found.values() for header in origin.headers}
    guesses = origins_by_values(table, id_column, mapping)
    unused = {kind: origin for kind, origin in guesses.items() if used.isdisjoint(origin.headers)}
    return {entry.name: unused[entry.kind] for entry in wanted if entry.kind in unused}


def _with_marks_in_names(schema: Schema, mapping: ColumnMapping, origins: dict[str, Origin]) -> dict[str, Origin]:
    """The origins in the schema's order.

    A suffix or a birth order is also looked for in the names, unless the owner said `-`.
    """
    names = [origins[entry.name] for entry in schema.own_fields if entry.kind in NAMES]
    completed = {}
    for entry in schema.fields:
        origin = origins[entry.name]
        is_mark = entry.kind in MARKS and fold(entry.name) not in map(fold, mapping.absent)
        completed[entry.name] = origin.within_names(entry.kind, names) if is_mark else origin
    return completed


def _unknown(mapping: ColumnMapping, schema: Schema) -> list[str]:
    """The names in the mapping that are neither fields, full names nor `full_address`."""
    whole_lines = [Piece.FULL_NAME, Piece.FULL_ADDRESS]
    whole_lines_of_relatives = [full_name_key(entry.relative) for entry in schema.fields if entry.relative]
    known = set(map(fold, [*whole_lines, *whole_lines_of_relatives, *(entry.name for entry in schema.fields)]))
    return [name for name in mapping.columns | mapping.further_columns if fold(name) not in known]


def _origin(table: Table, entry: Field, mapping: ColumnMapping, suggestions: list[Origin]) -> Origin | None:
    """The columns that the owner named, else the one called like the field, else the only suggestion."""
    shape = Shape.DATE_PARTS if entry.kind is Kind.DATE_OF_BIRTH else Shape.PLAIN
    if mapped := mapped_origin(table, mapping, entry.name, shape):
        return mapped
    if namesake := table.find(entry.name):
        # The suggestion may add to that column, as a house number does to `street`.
        suggestion_covers_it = len(suggestions) == 1 and (
            meaning(namesake) is entry.kind or suggestions[0].headers == (namesake,)
        )
        if not suggestion_covers_it:
            return Origin((namesake,))
    if len(suggestions) == 1:
        return suggestions[0]
    if not suggestions:
        return None
    choices = " and ".join(repr(str(origin)) for origin in suggestions)
    raise InputError(_ask_for(entry, f"the columns {choices} could each hold"))


def _ask_for(entry: Field, cause: str) -> str:
    remedy = Message(
        f"name one with --column {entry.name}=HEADER, or give - for none",
        "choose its column, or say that the file has none",
        Need(Control.COLUMN, about=entry.name),
    )
    return f"{cause} the field '{entry.name}'; " + remedy


def id_column_of_role(table: Table, role: str) -> str | None:
    """The role's own ID column, such as `mother_id` or `Mother's MRN`, if it has one."""
    mark = set(words_of(role))
    for header in table.columns:
        words = words_of(header)
        if mark <= set(words) and names_an_id("".join(word for word in words if word not in {*mark, "s"})):
            return header
    return None


def find_id_column(table: Table, mapping: ColumnMapping, usual: str | None = None) -> str:
    """The column that the owner named, else the `usual` one, else the one whose header says that it is an ID."""
    if mapping.roles and not mapping.id_column and (of_role := id_column_of_role(table, mapping.roles[0])):
        return of_role
    found = table.find(mapping.id_column or usual or "id")
    if found and (mapping.id_column or usual or not has_few_values(table[found])):
        return found
    if asks_for_row_numbers(mapping):
        raise InputError(
            f"{table.name}: row numbers serve as IDs only in a trial in one process. In a project, updates and payload "
            "find a person by the ID, so add a column of IDs that last."
        )
    if mapping.id_column:
        raise InputError(f"{table.name} has no column '{mapping.id_column}'.")
    not_fields = [header for header in table.columns if not usual_meaning(header)]
    possible = [header for header in not_fields if NOT_FAMILY.isdisjoint(words_of(header))]
    likely: list[str] = []
    for says_id in (names_an_id, _ENDS_IN_ID.search, _spells_out_an_id):
        likely = likely or [header for header in possible if says_id(header) and not has_few_values(table[header])]
    likely = [header for header in likely if OTHER_PARTIES.isdisjoint(words_of(header))] or likely
    if len(likely) == 1:
        return likely[0]
    cause = f"{' and '.join(map(repr, likely))} could each be the ID column" if likely else "found no ID column"
    choices = likely or [header for header in table.columns if not has_few_values(table[header])]
    remedy = Message("Name it with --id-column HEADER", "Choose it", Need(Control.ID_COLUMN, choices=tuple(choices)))
    raise InputError(
        f"{table.name}: {cause}. " + remedy + ("." if likely else ". If it has none, " + OFFER_OF_ROW_NUMBERS + ".")
    )


def _spells_out_an_id(header: str) -> bool:
    """Whether a header names an ID once its short forms are spelt out, as `PAT_NBR` and `Medical Record No` do."""
    spelt_out = "".join(words_of(header))
    return names_an_id(spelt_out) or _OTHER_ID.fullmatch(spelt_out) is not None


def read_ids(table: Table, id_column: str, *, may_repeat: bool = False) -> pl.Series:
    """The local IDs as typed, once each row is known to have one, and unless they `may_repeat` its own."""
    ids = table[id_column].alias("id")
    trimmed = ids.str.strip_chars().fill_null("")
    is_blank = trimmed == ""
    problems = []
    if is_blank.any():
        problems.append(f"is empty in {row_numbers(table.rows.filter(is_blank))}; " + OFFER_OF_ROW_NUMBERS)
    if not may_repeat and trimmed.hash().n_unique() < len(ids):
        is_repeat = ~trimmed.is_first_distinct() & ~is_blank
        if is_repeat.any():
            problems.append(_describe_repeats(trimmed, is_repeat, table.rows))
    if problems:
        raise InputError.listing(table.name, (f"the ID column '{id_column}' " + problem for problem in problems))
    return ids


def _describe_repeats(ids: pl.Series, is_repeat: pl.Series, rows: pl.Series) -> str:
    """Name the rows of the first repeated ID, and count the other repeats."""
    first_repeated = ids.filter(is_repeat)[0]
    its_rows = rows.filter(ids == first_repeated)
    other_repeats = is_repeat.sum() - (len(its_rows) - 1)
    description = f"has the same ID in {row_numbers(its_rows)}"
    if other_repeats:
        description += f", and {counted(int(other_repeats), 'further_repeated_ids')} more rows repeat an ID"
    if has_few_values(ids):
        return f"{description}; it has too few values to tell people apart, but " + OFFER_OF_ROW_NUMBERS
    remedy = Message("add --repeated-ids", "tick the box that says so", Control.REPEATED_IDS)
    return f"{description}; if rows with one ID are one person, " + remedy
