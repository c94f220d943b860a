import numpy as np
import polars as pl

from pprl.core.columns import DictionaryColumn
from pprl.schema.schema import Field, Schema
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.owner.person_filters import PersonFilters
from pprl.schemes.filters.rows import MOST_FILTERS
from pprl.schemes.owner.keys import Keys

ENCODER = Encoder(Schema(fields=[Field(name="note", kind="text", bits=100)]), Keys.throwaway(1))


def values_sent(rows):
    persons, values = zip(*rows, strict=True)
    columns = {"note": DictionaryColumn.of(pl.Series(values))}
    made = PersonFilters.of(ENCODER, columns, np.array(persons), np.arange(max(persons) + 1), lambda done: None)
    owners = made.rows.records_of(np.arange(len(made.filters)))
    return [(int(person), values[row]) for person, row in zip(owners, made.made_from, strict=True)], made.notes("a")


def test_repeated_and_empty_rows_give_no_further_filter():
    rows = [(0, "ann"), (1, None), (0, "ann"), (0, None), (2, "bob"), (1, None), (2, "ann")]
    sent, notes = values_sent(rows)
    assert sorted(sent, key=str) == [(0, "ann"), (1, None), (2, "ann"), (2, "bob")]
    assert (sent, notes) == (values_sent(rows[::-1])[0], [])


def test_a_person_with_too_many_rows_keeps_the_commonest_and_is_reported():
    sent, notes = values_sent([(0, f"typo {number}") for number in range(200)] + [(0, "ann")] * 2)
    assert len(sent) == MOST_FILTERS
    assert (0, "ann") in sent
    assert "1 ID(s) have over 16" in notes[0]
