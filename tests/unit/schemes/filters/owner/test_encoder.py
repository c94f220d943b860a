"""The fast encoder against the reference, on any schema and records."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from pprl.core.columns import DictionaryColumn
from pprl.core.options import Profile
from pprl.schema.schema import MARKS, Field, Kind, Phonetic, Schema
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.owner.reference import encode_record
from pprl.schemes.owner.keys import Keys

KEYS = Keys.throwaway(1)

words = st.text("abcz019", min_size=1, max_size=12)

dates = st.tuples(*[st.sampled_from(["--", "01", "02", "12"])] * 3).map("".join)

clean_values = {Kind.DATE_OF_BIRTH: dates, Kind.STREET: st.lists(words, min_size=1, max_size=9).map(" ".join)}


@st.composite
def schema_and_records(draw):
    kinds = draw(st.lists(st.sampled_from(Kind), min_size=1, max_size=3))
    length = draw(st.sampled_from([100, 127, 128, 129, 1000, 1024, 4097]))
    budgets, grams = st.integers(1, length // 2), st.none() | st.integers(1, 5)
    fields = [
        Field(
            name=f"f{k}",
            kind=kind,
            bits=draw(budgets),
            q=draw(grams),
            phonetic=draw(st.none() | st.sampled_from(Phonetic)),
        )
        for k, kind in enumerate(kinds)
    ]
    record = st.fixed_dictionaries({field.name: st.none() | clean_values.get(field.kind, words) for field in fields})
    schema = Schema(
        encoding_version=2 if set(kinds) & set(MARKS) else draw(st.sampled_from([1, 2])),
        filter_bits=length,
        fields=fields,
        profile=draw(st.sampled_from([Profile.STANDARD, Profile.FIELDS])),
    )
    return schema, draw(st.lists(st.lists(record, max_size=5), min_size=1, max_size=3))


@given(schema_and_records())
def test_the_fast_encoder_equals_the_reference_in_any_batches(case):
    schema, batches = case
    encoder = Encoder(schema, KEYS)
    for records in batches:
        filters = encoder.encode(
            {
                field.name: DictionaryColumn.of(pl.Series([record[field.name] for record in records], dtype=pl.String))
                for field in schema.fields
            }
        )
        expected = [
            encode_record(record, schema, KEYS).tobytes().ljust(filters.shape[1] * 8, b"\0") for record in records
        ]
        assert [row.tobytes() for row in filters] == expected
