"""The entries of one row, written plainly. The fast encoder must give exactly these bytes.

Every byte of a real entry comes from AES of its seed, XORed with an offset that is secret and differs for each use.
Where a value is missing, the offset comes from a key that only this owner has, so those bytes agree with nobody's.
"""

from collections.abc import Mapping, Sequence
from math import ceil
from struct import iter_unpack, pack, unpack

import polars as pl
from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from pprl.schema.pieces import Piece, Rule, Term
from pprl.schemes.blind.owner.seeds import EntryKeys
from pprl.schemes.blind.owner.shuffle import SHUFFLE_BLOCKS
from pprl.schemes.match_keys.layout import FILTER_BITS, FILTER_BYTES, TAG_BYTES, BlindLayout
from pprl.schemes.match_keys.owner.cutting import cut_piece
from pprl.schemes.owner.block_cipher import BLOCK_BYTES

Values = Mapping[str, str | None]
"""A row's clean values, under each field's name."""


def encode_row(
    values: Values,
    filters: Sequence[int],
    real: Sequence[bool],
    handle: bytes,
    serial: int,
    layout: BlindLayout,
    keys: EntryKeys,
) -> list[bytes]:
    """The entries of one row, in the order of their tags.

    `filters` has the Bloom filter of each fuzzy field, and `real` says which match-keys take their real seed.

    `serial` is a digest of the row's local ID and values, under a key that only this owner has.
    """
    row_seed = _chain(keys.filler_chain, "row", [handle, pack("<QQ", serial, 0)])
    entries = [
        _real_entry(number, values, filters, layout, keys) if is_real else _filler(number, row_seed, layout, keys)
        for number, is_real in enumerate(real)
    ]
    return sorted(entries, key=lambda entry: int.from_bytes(entry[:TAG_BYTES], "little"))


def _filler(key_number: int, row_seed: bytes, layout: BlindLayout, keys: EntryKeys) -> bytes:
    counters = [pack("<QQ", key_number, block) for block in range(ceil(layout.entry_bytes / BLOCK_BYTES))]
    return b"".join(_aes(keys.fillers, _xor(row_seed, counter)) for counter in counters)[: layout.entry_bytes]


def _real_entry(key_number: int, values: Values, filters: Sequence[int], layout: BlindLayout, keys: EntryKeys) -> bytes:
    def digest(label: str, terms: Sequence[Term]) -> bytes:
        return _chain(keys.chain, label, [_term_digest(term, values, keys) for term in terms])

    seed = digest(f"key {key_number}", layout.keys[key_number])

    def output(label: str, *terms: Term) -> bytes:
        return _aes(keys.entries, _xor(seed, digest(label, terms)))

    entry = _aes(keys.entries, seed)[:TAG_BYTES]
    for number, field in enumerate(layout.fuzzy_fields):
        draws = b"".join(output(f"draws {number} {block}") for block in range(SHUFFLE_BLOCKS))
        mask = output(f"mask {number}", (Piece(field.name, Rule.PRESENT),))[:FILTER_BYTES]
        entry += _xor(shuffled(filters[number], draws).to_bytes(FILTER_BYTES, "little"), mask)
    for number, test in enumerate(layout.tests):
        entry += output(f"test {number}", test.term)[: test.size]
    return entry


def shuffled(bloom_filter: int, draws: bytes) -> int:
    """Fisher-Yates from the highest bit down, where each draw of 32 bits makes two choices.

    There are at most 64 * 63 ways to make them, so no way is likelier than another by one part in a million.
    """
    bits = [bloom_filter >> place & 1 for place in range(FILTER_BITS)]
    for last, (draw,) in zip(range(FILTER_BITS - 1, 0, -2), iter_unpack("<I", draws), strict=True):
        first_choice, second_choice = divmod(draw * (last + 1) * last >> 32, last)
        bits[last], bits[first_choice] = bits[first_choice], bits[last]
        bits[last - 1], bits[second_choice] = bits[second_choice], bits[last - 1]
    return sum(bit << place for place, bit in enumerate(bits))


def _term_digest(term: Term, values: Values, keys: EntryKeys) -> bytes:
    """The digest of a term: the sum of its pieces' digests, word by word, so that their order does not count."""
    digests = [unpack("<QQ", _piece_digest(piece, values, keys)) for piece in term]
    return pack("<QQ", *(sum(words) % 2**64 for words in zip(*digests, strict=True)))


def _piece_digest(piece: Piece, values: Values, keys: EntryKeys) -> bytes:
    text = cut_piece(pl.Series([values[piece.field]], dtype=pl.String), piece.rule).item()
    if text is None:
        return keys.missing[:BLOCK_BYTES]
    mac = hmac.HMAC(keys.values, hashes.SHA256())
    mac.update(text.encode())
    return mac.finalize()[:BLOCK_BYTES]


def _chain(key: bytes, label: str, blocks: Sequence[bytes]) -> bytes:
    """CBC-MAC. The label fixes the number of blocks, so no input starts with another, and this is a PRF."""
    state = _aes(key, label.encode().ljust(BLOCK_BYTES, b"\0"))
    for block in blocks:
        state = _aes(key, _xor(state, block))
    return state


def _aes(key: bytes, block: bytes) -> bytes:
    return Cipher(algorithms.AES256(key), modes.ECB()).encryptor().update(block)  # noqa: S305 (single blocks, as a PRF)


def _xor(one: bytes, other: bytes) -> bytes:
    return bytes(left ^ right for left, right in zip(one, other, strict=True))
