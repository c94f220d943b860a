"""Columns that name a person's mother, father, guardian or spouse. These tell children and historical people apart."""

from typing import NamedTuple

from pprl.records.cleaning.shape import Shape
from pprl.records.header_words import CHILDREN, JOINING, SUBJECTS, words_of
from pprl.records.headers import Piece, read_heading
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.origins import Origin, mapped_origin
from pprl.records.mapping.ownership import couple_in, has_parents_by_initial, headings_of
from pprl.records.mapping.sampling import sample
from pprl.records.table import Table
from pprl.schema.schema import Field, Kind, Relative

_RELATIVE_OF_WORD = {
    "mother": Relative.MOTHER,
    "father": Relative.FATHER,
    **dict.fromkeys(["guardian", "parent", "carer"], Relative.GUARDIAN),
    **dict.fromkeys(["spouse", "wife", "husband", "partner"], Relative.SPOUSE),
}
_IDLE_WORDS = SUBJECTS | CHILDREN | JOINING
_SPELT_WITH_LETTERS = r"^\pL[\pL\pM .,'’-]+$"  # noqa: RUF001
_FEWEST_NAMES = 3
"""A column with fewer distinct values, under a header that does not say "name", holds yes and no."""


class RelativeName(NamedTuple):
    relative: Relative
    kind: Kind
    maiden: bool = False

    @classmethod
    def of(cls, entry: Field) -> "RelativeName | None":
        return cls(entry.relative, entry.kind, entry.maiden) if entry.relative else None

    @property
    def field_name(self) -> str:
        return f"{self.relative}_{'maiden_name' if self.maiden else self.kind}"


RELATIVE_NAMES = tuple(
    RelativeName(relative, kind, maiden)
    for relative in Relative
    for kind, maiden in ((Kind.GIVEN_NAME, False), (Kind.SURNAME, False), (Kind.SURNAME, True))
)


def full_name_key(relative: Relative) -> str:
    """What a mapping calls the column that holds this relative's whole name."""
    return f"{relative}_{Piece.FULL_NAME}"


def relative_origins(table: Table, mapping: ColumnMapping) -> dict[RelativeName, Origin]:
    """The origin of each relative's name that the owner mapped or that a header names."""
    taken = {header for given in mapping.columns.values() for header in _headers_in(table, given)}
    relative_of_word = _relative_of_word(table)
    origins: dict[RelativeName, Origin] = {}
    for header in table.columns:
        if header not in taken and header != mapping.id_column:
            for name, origin in _names_in(table, header, relative_of_word).items():
                if name not in origins or origins[name].shape is Shape.FULL_NAME:
                    origins[name] = origin
    for name in RELATIVE_NAMES:
        mapped = mapped_origin(table, mapping, name.field_name)
        if not mapped and not name.maiden:
            mapped = mapped_origin(table, mapping, full_name_key(name.relative), Shape.FULL_NAME)
        if mapped:
            origins[name] = mapped
    return origins


def _relative_of_word(table: Table) -> dict[str, Relative]:
    """The words that stand for a relative in this table's headers."""
    headings = headings_of(table.columns)
    if couple := couple_in(headings):
        husband, wife = couple
        others = {word: relative for word, relative in _RELATIVE_OF_WORD.items() if word != husband}
        return others | {wife: Relative.SPOUSE}
    if has_parents_by_initial(headings):
        return _RELATIVE_OF_WORD | {"m": Relative.MOTHER, "f": Relative.FATHER}
    return _RELATIVE_OF_WORD


def _headers_in(table: Table, given: str) -> list[str | None]:
    return [table.find(part.strip()) for part in (given, *given.split("+"))]


def _names_in(table: Table, header: str, relative_of_word: dict[str, Relative]) -> dict[RelativeName, Origin]:
    """The names that one column holds: none, one, or the two of a full name."""
    words = [word for word in words_of(header) if word not in _IDLE_WORDS]
    relatives = {relative_of_word[word] for word in words if word in relative_of_word}
    if len(relatives) > 1:
        relatives.discard(Relative.GUARDIAN)  # as in `mother or guardian`
    if len(relatives) != 1:
        return {}
    (relative,) = relatives
    rest = " ".join(word for word in words if word not in relative_of_word)
    heading = read_heading({"": "name", "line": "ln"}.get(rest, rest))  # `ln` was spelt out as in `address ln`
    if not heading or heading.whose or heading.further not in ("", "maiden"):
        return {}
    if heading.meant not in (Kind.GIVEN_NAME, Kind.SURNAME, Piece.FULL_NAME):
        return {}

    cells = sample(table[header])
    half = len(cells) / 2
    is_named_by_header = bool(rest) and not heading.is_doubtful
    if not is_named_by_header and (len(cells) < _FEWEST_NAMES or cells.str.contains(_SPELT_WITH_LETTERS).sum() <= half):
        return {}
    shape = Shape.FULL_NAME if cells.str.contains("[ ,]").sum() > half else Shape.PLAIN
    given_name = RelativeName(relative, Kind.GIVEN_NAME)
    surname = RelativeName(relative, Kind.SURNAME, maiden=heading.further == "maiden")
    if heading.meant is Kind.GIVEN_NAME:
        return {given_name: Origin((header,))}
    if heading.meant is Kind.SURNAME:
        return {surname: Origin((header,), shape if surname.maiden else Shape.PLAIN)}
    if shape is Shape.FULL_NAME:
        return dict.fromkeys((given_name, surname), Origin((header,), shape))
    return {given_name: Origin((header,))}  # registers that give one word give the father's or mother's first name
