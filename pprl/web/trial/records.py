"""Records side by side, with their values as they were understood."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Integers, ranks
from pprl.records.extract import Extract
from pprl.schema.schema import Field
from pprl.trial.run import Trial
from pprl.web.trial.diff import Piece, pieces_of


@dataclass(frozen=True)
class Value:
    pieces: list[Piece]
    """The pieces of the clean value. There are none if the cell holds nothing usable."""
    typed: str | None
    """The cell, where it differs from the clean value by more than case."""


@dataclass(frozen=True)
class Record:
    number: int
    source: str
    id: str
    fields: dict[str, list[Value]]
    """The values of each field. A person with several rows may have several values."""


_Cells = dict[str | None, str | None]
"""One record's distinct clean values of a field, each with a cell that it came from."""


class Records:
    """Looks up records by their numbers in a trial run."""

    def __init__(self, extracts: dict[str, Extract], trial: Trial) -> None:
        self._extracts = extracts
        self._names = trial.records
        self._places = ranks(trial.numbers)
        self._fields = next(iter(extracts.values())).schema.fields
        self._rows: dict[str, tuple[Integers, Integers]] = {}
        """Each source's rows in the order of their records' places, and those places."""
        start = 0
        for source, extract in extracts.items():
            persons = extract.persons()
            order = np.argsort(persons.of_row, kind="stable")
            self._rows[source] = (order, persons.of_row[order] + start)
            start += len(persons)

    def side_by_side(self, numbers: Sequence[int]) -> list[Record]:
        """The records with their differences marked, and without the fields that none of them has."""
        places = self._places[list(numbers)].tolist()
        names = self._names[places].rows()
        rows = [self._rows_of(source, place) for (source, _), place in zip(names, places, strict=True)]
        records = [Record(number, source, id_, fields={}) for number, (source, id_) in zip(numbers, names, strict=True)]
        for field in self._fields:
            cells = [self._cells(record.source, own, field) for record, own in zip(records, rows, strict=True)]
            if any(any(own) for own in cells):
                for record, values in zip(records, _marked(cells, field), strict=True):
                    record.fields[field.name] = values
        return records

    def sources_of(self, numbers: Sequence[int]) -> list[str]:
        return self._names["source"].gather(self._places[list(numbers)]).to_list()

    def _rows_of(self, source: str, place: int) -> Integers:
        rows, places = self._rows[source]
        start, end = places.searchsorted(np.array([place, place + 1], places.dtype))
        return rows[start:end]

    def _cells(self, source: str, rows: Integers, field: Field) -> _Cells:
        extract = self._extracts[source]
        column = extract.fields[field.name]
        codes = np.unique(column.codes[rows]).tolist()
        cells = {column.values[code]: extract.typed[field.name][code] for code in codes}
        return {clean: typed for clean, typed in cells.items() if clean} or cells


def _marked(cells: list[_Cells], field: Field) -> list[list[Value]]:
    """The values with their differences marked.

    Each value is set against the commonest. That one is itself marked only if no two records share it.
    """
    holders = Counter(clean for own in cells for clean in own if clean)
    with_a_value = sum(any(own) for own in cells)
    commonest = holders.most_common(1)[0][0]

    def set_against(clean: str, own: _Cells) -> str:
        if holders[clean] == with_a_value or (clean == commonest and holders[clean] > 1):
            return clean
        if holders[commonest] > 1:
            return commonest
        return next(other for other in holders if other not in own)

    def value(clean: str | None, own: _Cells) -> Value:
        typed = (own[clean] or "").strip()
        pieces = pieces_of(clean, set_against(clean, own), field.kind) if clean else []
        return Value(pieces, typed if typed and typed.casefold() != clean else None)

    return [[value(clean, own) for clean in own] for own in cells]
