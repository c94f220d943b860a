"""From values to seeds, in bulk: the keys of an epoch, and a digest of each piece.

`reference` defines the result, and says why each step is safe.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np

from pprl.core.arrays import Flags, Integers
from pprl.core.columns import DictionaryColumn
from pprl.schema.pieces import Piece, Term
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.cutting import cut_piece
from pprl.schemes.owner.block_cipher import BLOCK_BYTES, BLOCK_WORDS, Blocks, digest_texts
from pprl.schemes.owner.keys import Keys


@dataclass(frozen=True)
class EntryKeys:
    """The HMAC and AES keys with which one owner makes its entries, for one layout and epoch."""

    values: bytes = field(repr=False)
    chain: bytes = field(repr=False)
    entries: bytes = field(repr=False)
    """`values`, `chain` and `entries` are the same for every owner, and the rest are this owner's alone."""
    missing: bytes = field(repr=False)
    filler_chain: bytes = field(repr=False)
    fillers: bytes = field(repr=False)

    @classmethod
    def of(cls, layout: BlindLayout, shared: Keys, private: Keys, epoch: int) -> "EntryKeys":
        """Derive the keys.

        `shared` comes from the secret, and `private` must come from bytes that no other party has.
        """
        context = f"blind epoch {epoch} layout {_layout_digest(layout)}"
        return cls(
            values=shared.derive(f"{context} values"),
            chain=shared.derive(f"{context} chain"),
            entries=shared.derive(f"{context} entries"),
            missing=private.derive(f"{context} missing"),
            filler_chain=private.derive(f"{context} filler chain"),
            fillers=private.derive(f"{context} fillers"),
        )


def _layout_digest(layout: BlindLayout) -> str:
    def spelt(term: Term) -> list[list[str]]:
        return [[piece.field, piece.rule.value] for piece in term]

    description = {
        "keys": [[spelt(term) for term in key] for key in layout.keys],
        "filters": [fuzzy.name for fuzzy in layout.fuzzy_fields],
        "tests": [[spelt(test.term), test.size] for test in layout.tests],
    }
    return sha256(json.dumps(description).encode()).hexdigest()


@dataclass(frozen=True)
class RowDigests:
    """The digest of each piece of some rows."""

    digests: Mapping[Piece, Blocks] = field(repr=False)
    missing: Mapping[Piece, Flags] = field(repr=False)

    def of_term(self, term: Term) -> Blocks:
        """A sum forgets the order of two pieces. An XOR would also forget any two that are equal."""
        if len(term) == 1:
            return self.digests[term[0]]
        return self.digests[term[0]] + self.digests[term[1]]

    def lack_any(self, terms: Iterable[Term]) -> Flags:
        return np.logical_or.reduce([self.missing[piece] for term in terms for piece in term])  # type: ignore[no-any-return]


@dataclass(frozen=True)
class FieldDigests:
    """The digests of one field's pieces, for each of its distinct values."""

    pieces: tuple[Piece, ...]
    codes: Integers = field(repr=False)
    digests: Blocks = field(repr=False)
    missing: Flags = field(repr=False)
    """`digests` and `missing` have a row for each distinct value, and a column for each piece."""

    @classmethod
    def of(cls, column: DictionaryColumn, pieces: tuple[Piece, ...], keys: EntryKeys) -> "FieldDigests":
        digests = np.empty((len(column.values), len(pieces), BLOCK_WORDS), np.uint64)
        missing = np.empty((len(column.values), len(pieces)), np.bool_)
        for place, piece in enumerate(pieces):
            texts = DictionaryColumn.of(cut_piece(column.values, piece.rule))
            of_texts = digest_texts(texts.values, keys.values, if_missing=keys.missing[:BLOCK_BYTES])
            digests[:, place] = of_texts.take(texts.codes, axis=0)
            missing[:, place] = texts.values.is_null().to_numpy()[texts.codes]
        return cls(pieces, column.codes, digests, missing)


def digests_of_rows(fields: Iterable[FieldDigests], rows: Integers) -> RowDigests:
    digests: dict[Piece, Blocks] = {}
    missing: dict[Piece, Flags] = {}
    for table in fields:
        codes = table.codes[rows]
        digests_by_row = table.digests.take(codes, axis=0)
        missing_by_row = table.missing.take(codes, axis=0)
        for place, piece in enumerate(table.pieces):
            digests[piece] = np.asarray(digests_by_row.take(place, axis=1))
            missing[piece] = missing_by_row[:, place]
    return RowDigests(digests, missing)
