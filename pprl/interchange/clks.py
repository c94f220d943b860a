"""`clks.json`: filters in base64, with the first bit in the highest place of the first byte."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from math import ceil
from pathlib import Path

import numpy as np
import polars as pl

from pprl.core.arrays import Bytes, words_for
from pprl.core.documents import read_text
from pprl.core.errors import InputError
from pprl.core.files import write_file
from pprl.interchange.clk_encoder import encode_clks
from pprl.interchange.clk_schema import ClkSchema
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import Table, row_numbers
from pprl.schema.schema import MAX_FILTER_BITS, Field, Kind, Schema
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.owner.hardening import flipped
from pprl.schemes.filters.trial.side import Encoded
from pprl.schemes.owner.keys import Keys
from pprl.schemes.owner.load import load_extracts

_SHORTEST_SECRET = 16
_MIN_FILTER_BITS = 64
_LENGTHS_NAMED = 5
_MIRRORED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")
"""The mirror image of each byte, since our filters have their first bit in the lowest place."""


def encode_table(
    table: Table,
    mapping: ColumnMapping,
    schema_file: Path,
    secret: bytes,
    report: Callable[[str], None],
) -> Bytes:
    """A row of bytes for each record: under clkhash's rules if the schema is JSON, and under ours if it is TOML.

    Under ours, `report` is given a note on each column that has unusable cells. Under clkhash's they are refused,
    and a row of empty cells gets a filter too, because a record is known only by its position.
    """
    if schema_file.suffix.lower() == ".json":
        if not secret:
            raise InputError("The secret is empty.")
        clk_schema = ClkSchema.checked(_read_json(schema_file), f"{schema_file} is not a {ClkSchema.noun}")
        return encode_clks(table.with_empty_rows(), clk_schema, secret)
    if len(secret) < _SHORTEST_SECRET:
        raise InputError(f"The secret must be random, and at least {_SHORTEST_SECRET} bytes long.")
    if table.empty_rows:
        empty = row_numbers(table.empty_rows.rows, "empty_rows")
        report(f"{table.name}: no filter is written for the empty {empty}.")
    given = Schema.load_toml(schema_file)
    (extract,) = load_extracts([(table, mapping)], given, None, report, needing_filters=["exporting filters"])
    schema = extract.schema
    if extract.further_rows:
        report(f"{table.name}: one filter is written for each row, so further values are left out.")
    filters = Encoder(schema, Keys(secret, b"interchange")).encode(extract.fields, np.arange(extract.records))
    no_identities = np.zeros((len(filters), 2), np.uint64)
    filters = flipped(filters, no_identities, schema, Keys.throwaway())
    return _MIRRORED[filters.view(np.uint8)[:, : ceil(schema.length / 8)]]


def export_clks(filters: Bytes, path: Path) -> None:
    clks = [b64encode(row.tobytes()).decode() for row in filters]
    write_file(path, json.dumps({"clks": clks}), private=True)


def import_clks(paths: list[Path]) -> tuple[Schema, list[Encoded]]:
    """Each file's filters, and a stand-in schema that gives their length and leaves the profile open."""
    files = [_read_clks(path) for path in paths]
    lengths = sorted({8 * len(clk) for clks in files for clk in clks})
    if len(lengths) > 1 or not _MIN_FILTER_BITS <= lengths[0] <= MAX_FILTER_BITS:
        found = " and ".join(map(str, lengths[:_LENGTHS_NAMED]))
        raise InputError(
            f"Filters must all have one length, of {_MIN_FILTER_BITS} to {MAX_FILTER_BITS:,} bits. These have {found}."
        )
    (length,) = lengths
    schema = Schema(profile=None, filter_bits=length, fields=(Field(name="imported", kind=Kind.TEXT, bits=1),))
    return schema, [_as_encoded(clks, length) for clks in files]


def _as_encoded(clks: list[bytes], length: int) -> Encoded:
    """Imported filters as encoded records. A record's ID is its position in the file, from 0, as in anonlink."""
    clk_bytes = np.frombuffer(b"".join(clks), np.uint8).reshape(len(clks), -1)
    filters = np.zeros((len(clks), words_for(length)), np.uint64)
    filters.view(np.uint8)[:, : length // 8] = _MIRRORED[clk_bytes]
    rows = np.arange(len(clks))
    return Encoded(pl.Series(rows).cast(pl.String), rows, filters)


def _read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not valid JSON.") from None


def _read_clks(path: Path) -> list[bytes]:
    content = _read_json(path)
    clks = content.get("clks") if isinstance(content, dict) else None
    if not (isinstance(clks, list) and clks):
        raise InputError(f'{path} has no list of filters under "clks".')
    try:
        return [b64decode("".join(clk.split()), validate=True) for clk in clks]
    except (ValueError, AttributeError):
        raise InputError(f"{path} holds a filter that is not base64.") from None
