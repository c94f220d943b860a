"""The deal's tag, which is equal for two owners only if they would clean and encode alike."""

import json

import polars as pl
from cryptography.hazmat.primitives import hashes, hmac

from pprl.encoding.encoder import Encoder
from pprl.encoding.keys import Keys
from pprl.encoding.schema import NAMES, Kind, Schema
from pprl.records import lookups
from pprl.records.addresses import ADDRESS
from pprl.records.cleaning import Conventions, clean
from pprl.records.extract import Coded
from pprl.records.layout import Shape

# One for each cleaning rule. Every field gets them all.
_PROBES = [
    " JOSÉ ",
    "Jose\N{COMBINING ACUTE ACCENT}",
    "O\N{RIGHT SINGLE QUOTATION MARK}Brien-Strauß",
    "Ashcraft",
    "Ольга Νίκος 李 محمد",
    "N/A",
    "Na",
    "Female",
    "12 St. John's Road, North",
    "01234",
    "1234.0",
    "sw1a 1aa",
    "1980-03-25T00:00:00",
    "25/03/80",
    "19800325",
    "Tue 25 Mar 1980",
    "1980-02-30",
    "1980-00-00",
    "1980",
    "29305",
    "9999-12-31",
    "Dr Bill Henry van der Berg Jr.",
    "Smith, Mary Ann",
    "Flat 2, 14 High Street, Leeds LS1 4AB",
    "2/14 High St Springfield 12345-6789",
    "+44 (0)113 496 0000 x12",
    "Ann <Ann.Lee@example.org>",
    "999-99-9999",
    "long " * 200,
]


def tag(schema: Schema, keys: Keys) -> bytes:
    probes, tables, encoder = pl.Series(_PROBES), lookups.with_built_in(schema.lookups), Encoder(schema, keys)
    built_in = {name: table for name, table in vars(lookups).items() if name.isupper()}
    mac = hmac.HMAC(keys.derive("tag"), hashes.SHA256())
    mac.update(json.dumps([built_in, lookups.given_names()], sort_keys=True).encode())
    for shape, kinds in {Shape.PLAIN: tuple(Kind), Shape.FULL_NAME: NAMES, Shape.FULL_ADDRESS: ADDRESS}.items():
        ways = {kind: Conventions(shape if kind in kinds else Shape.PLAIN, tables=tables) for kind in Kind}
        values = {field.name: Coded.of(clean(probes, field.kind, ways[field.kind])) for field in schema.fields}
        mac.update(encoder.encode(values).tobytes())
    return mac.finalize()
