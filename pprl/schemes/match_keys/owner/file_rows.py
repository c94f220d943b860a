"""One file's rows in a fixed order, so that no link and no entry depends on the order of the file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from pprl.core.arrays import Integers, ranks
from pprl.core.columns import DictionaryColumn
from pprl.records.persons import Persons
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.persons import distinct_rows
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.owner.keys import Keys


@dataclass(frozen=True)
class FileRows:
    """One file's distinct rows, person by person. The persons are numbered in the order of their local IDs."""

    ids: pl.Series = field(repr=False)
    """Each local ID once, in the file's order."""
    order: Integers
    """For each person, its place among the IDs."""
    rows: ClearRows
    persons: Integers
    """The person of each row, in ascending order."""
    sources: Integers
    """For each row, its place in the file."""
    keys: Keys
    """The keys from the secret, under which the rows' filters were made."""

    @classmethod
    def of(
        cls, fields: Mapping[str, DictionaryColumn], persons: Persons, layout: BlindLayout, keys: Keys
    ) -> "FileRows":
        order = persons.ids.str.strip_chars().arg_sort().to_numpy()
        person_of_row = ranks(order).view(np.int32)[persons.of_row]
        sources = np.argsort(person_of_row, kind="stable") if len(person_of_row) > len(order) else order
        in_order = {name: replace(column, codes=column.codes[sources]) for name, column in fields.items()}
        rows = ClearRows.of(in_order, layout, keys)
        person_of_row = person_of_row[sources]
        if len(person_of_row) == len(order):
            return cls(persons.ids, order, rows, person_of_row, sources, keys)
        # Which of a person's rows takes a seed must not depend on the file's order either.
        kept = distinct_rows(rows, person_of_row)
        kept = kept[np.lexsort([rows.digests[kept], person_of_row[kept]])]
        return cls(persons.ids, order, rows[kept], person_of_row[kept], sources[kept], keys)
