"""The compatibility tag, by which owners notice that their installations would clean or encode differently.

It travels with the secret and is stored for the life of a project, so what it hashes is frozen with the encoding
version: the look-up tables, the list of given names, and the scheme's encoding of fixed probe records.
"""

import json
from dataclasses import dataclass
from functools import cached_property

import polars as pl
from cryptography.hazmat.primitives import hashes, hmac

from pprl.core.columns import DictionaryColumn
from pprl.linkage.settings import Settings
from pprl.records.cleaning.cleaning import Conventions, clean
from pprl.records.cleaning.lookups import given_names, tagged_tables
from pprl.records.cleaning.probe_lines import clean_probe_lines
from pprl.records.cleaning.tables import CleaningTables
from pprl.records.cleaning.version_2 import tables_of, tagged_tables_2
from pprl.schema.schema import Kind, Schema
from pprl.schemes.interface import owner_side
from pprl.schemes.owner.keys import Keys

# One for each cleaning rule. Every field gets them all.
_VERSION_1_PROBES = [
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
_VERSION_2_PROBES = [
    *_VERSION_1_PROBES,
    "Mueller-Poe",
    "4.1577e+04",
    "4.16e+04",
    "1.134960001e+09",
    "41577.00",
    "xxx-xx-0123",
    "999-99-1234",
    "2000-01-01",
    "01/01/00",
    "Jr., MD",
    "II",
    "Twin B",
    "02 of 3",
    "<b>Ren&eacute;e</b>&nbsp;O&#39;Shea",
]
_PROBES = {1: _VERSION_1_PROBES, 2: _VERSION_2_PROBES}


@dataclass(frozen=True)
class Probes:
    """The probe records of one schema."""

    schema: Schema

    def tag(self, keys: Keys) -> bytes:
        """An HMAC over the built-in tables and the probes' encoding."""
        mac = hmac.HMAC(keys.derive("tag"), hashes.SHA256())
        mac.update(json.dumps([tagged_tables(), given_names()], sort_keys=True).encode())
        if self.schema.encoding_version > 1:
            mac.update(json.dumps(tagged_tables_2(), sort_keys=True).encode())
            # The clean values too, since a match-key leaves out a probe that lacks one of its fields.
            mac.update(json.dumps([column.expanded().to_list() for column in self._columns.values()]).encode())
        mac.update(owner_side(self.schema, Settings()).probe(self._columns, keys))
        return mac.finalize()

    @cached_property
    def _columns(self) -> dict[str, DictionaryColumn]:
        tables = tables_of(self.schema)
        return {field.name: _clean_probes(field.kind, tables) for field in self.schema.fields}


def _clean_probes(kind: Kind, tables: CleaningTables) -> DictionaryColumn:
    """Each probe twice: as a cell of this field alone, and as a full name or address if one can hold the field."""
    probes = pl.Series(_PROBES[tables.version])
    alone = clean(probes, kind, Conventions(tables=tables))
    return DictionaryColumn.of(pl.concat([alone, clean_probe_lines(probes, kind, tables)]))
