"""The deal's tag, which is equal for two owners only if they would clean and encode alike."""

import json

import polars as pl
from cryptography.hazmat.primitives import hashes, hmac

from pprl.encoding.encoder import Encoder
from pprl.encoding.keys import Keys
from pprl.encoding.schema import Schema
from pprl.records import lookups
from pprl.records.cleaning import Conventions, clean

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
    "long " * 200,
]


def tag(schema: Schema, keys: Keys) -> bytes:
    probes = pl.Series(_PROBES)
    values = pl.DataFrame({field.name: clean(probes, field.kind, Conventions()) for field in schema.fields})
    tables = {name: table for name, table in vars(lookups).items() if name.isupper()}
    mac = hmac.HMAC(keys.derive("tag"), hashes.SHA256())
    mac.update(json.dumps(tables, sort_keys=True).encode())
    mac.update(Encoder(schema, keys).encode(values).tobytes())
    return mac.finalize()
