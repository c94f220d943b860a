"""A clean file of people, and short ways to extract and encode a table."""

import polars as pl

from pprl.records.extract import Extract
from pprl.records.io.formats import from_frame
from pprl.records.mapping.config import ColumnMapping
from pprl.schema.schema import Field, Schema
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.owner.keys import Keys
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.parties import SCHEMA

PEOPLE = generate(SynthConfig(rows=300, owners=1, noise=0))[0]["a"]

BORN = pl.col("date_of_birth").str.to_date()


def filters(table, **settings):
    return (
        Encoder(SCHEMA, Keys.throwaway(1)).encode(Extract.of(table, SCHEMA, ColumnMapping(**settings)).fields).tolist()
    )


def extract(kind, cells, mapping=None, lookups=None, **others):
    fields = [Field(name=name, kind=name, bits=100) for name in (kind, *others)]
    table = from_frame("in", pl.DataFrame({"id": range(len(cells)), kind: cells, **others}))
    return Extract.of(table, Schema(fields=fields, lookups=lookups), mapping or ColumnMapping())


def cleaned(kind, cells, **options):
    return extract(kind, cells, **options).frame()[kind].to_list()
