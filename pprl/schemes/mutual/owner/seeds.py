"""The seeds that are hashed onto the curve: one from each match-key's number and value, or else a filler."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.handles import Handles, handle_words
from pprl.schema.pieces import Piece, Term
from pprl.schemes.match_keys.owner.cutting import cut_piece
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.owner.block_cipher import BlockCipher, Blocks, as_blocks, digest_texts
from pprl.schemes.owner.keys import Keys


@dataclass(frozen=True, repr=False)
class RealSeeds:
    layout: MutualLayout
    fields: Mapping[str, DictionaryColumn]
    digests: Mapping[Piece, Blocks]
    """For each piece, a digest of it for each of its field's distinct values."""
    chain_key: bytes

    @classmethod
    def of(cls, layout: MutualLayout, fields: Mapping[str, DictionaryColumn], shared_keys: Keys) -> "RealSeeds":
        """The seeds of one file. The secret is only a salt here."""
        text_key = shared_keys.derive("mutual pieces")
        digests = {}
        for piece in {piece for key in layout.keys for term in key for piece in term}:
            texts = DictionaryColumn.of(cut_piece(fields[piece.field].values, piece.rule))
            digests[piece] = digest_texts(texts.values, text_key)[texts.codes]
        return cls(layout, fields, digests, shared_keys.derive("mutual seeds"))

    def of_rows(self, rows: Integers) -> Blocks:
        """A matrix of seeds, with a column for each match-key.

        A seed whose match-key lacks a piece must not be used.
        """
        cipher = BlockCipher(self.chain_key)

        def digests_of(term: Term) -> Blocks:
            """The sum of the digests of a term's pieces. A sum forgets the order of two pieces."""
            pieces = [self.digests[piece][self.fields[piece.field].codes[rows]] for piece in term]
            return np.asarray(np.sum(pieces, axis=0, dtype=np.uint64))

        seeds = [cipher.chain(f"key {number}", map(digests_of, key)) for number, key in enumerate(self.layout.keys)]
        return np.stack(seeds, axis=1)


def filler_key(owner_keys: Keys, epoch: int) -> bytes:
    return owner_keys.derive(f"mutual fillers, epoch {epoch}")


def filler_seeds(layout: MutualLayout, key: bytes, handles: Handles, serials: Integers) -> Blocks:
    """A matrix of seeds that only this owner can make. They take the same way onto the curve as real ones."""
    cipher = BlockCipher(key)
    of_rows = [handle_words(handles), as_blocks(serials)]
    return np.stack([cipher.chain(f"filler {number}", of_rows) for number in range(len(layout.keys))], axis=1)
