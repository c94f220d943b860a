"""Trails, by which the unit follows a person from one submission of an owner to the next, under any profile.

A trail has two kinds of token, and the unit cannot tell them apart:

- A bound token covers the row's local ID and two of its traits. It lasts while that ID stays with one person, even if
  some values are corrected.
- A free token covers three or more traits, or an identifier, and no local ID. It lasts when the person gets another ID.

A token that lacks a trait, or that another person has too, is replaced by a filler. So no token occurs twice.
"""

from enum import Enum, auto

import numpy as np
import polars as pl

from owner_agent.submitting.digests import ValueDigests
from pprl.agreement.transfer.listing import TRAIL_KEY_ID_BYTES, TRAIL_TOKENS
from pprl.core.arrays import Flags, Integers, in_parallel, spans
from pprl.core.handles import Handles, first_rows, handle_words
from pprl.core.machine.hash_sort import places_of_repeats
from pprl.schema.schema import MARKS, Kind, Schema
from pprl.schemes.owner.block_cipher import BLOCK_WORDS, BlockCipher, Blocks, as_blocks
from pprl.schemes.owner.keys import Keys


class _Trait(Enum):
    GIVEN_NAME = auto()
    SURNAME = auto()
    BIRTH_DATE = auto()
    HOME = auto()
    IDENTIFIER = auto()


_KINDS = {
    _Trait.GIVEN_NAME: (Kind.GIVEN_NAME,),
    _Trait.SURNAME: (Kind.SURNAME,),
    _Trait.BIRTH_DATE: (Kind.DATE_OF_BIRTH,),
    _Trait.HOME: (Kind.STREET, Kind.POSTCODE),
    _Trait.IDENTIFIER: (Kind.IDENTIFIER,),
}
"""A trait is the schema's first field of the first of these kinds that it has."""

_BOUND = (
    (_Trait.GIVEN_NAME, _Trait.SURNAME),
    (_Trait.GIVEN_NAME, _Trait.BIRTH_DATE),
    (_Trait.GIVEN_NAME, _Trait.HOME),
    (_Trait.SURNAME, _Trait.BIRTH_DATE),
    (_Trait.BIRTH_DATE, _Trait.HOME),
    (_Trait.IDENTIFIER,),
)
"""A surname with a home is not among these, since a whole household shares it."""
_FREE = (
    (_Trait.GIVEN_NAME, _Trait.SURNAME, _Trait.BIRTH_DATE),
    (_Trait.GIVEN_NAME, _Trait.SURNAME, _Trait.HOME),
    (_Trait.GIVEN_NAME, _Trait.BIRTH_DATE, _Trait.HOME),
    (_Trait.SURNAME, _Trait.BIRTH_DATE, _Trait.HOME),
    (_Trait.IDENTIFIER,),
)
_DESCRIPTION = (_Trait.GIVEN_NAME, _Trait.SURNAME, _Trait.BIRTH_DATE, _Trait.HOME)
"""The last free token covers these traits as they are, gaps included, so that a sparse record can be followed too."""
_ROWS_PER_TASK = 1 << 16
"""The trails that one thread sorts at a time: enough that starting a task costs little beside it."""
_FEWEST_TRAITS = 2
"""One trait alone describes too many people. A schema with fewer than this gets its other fields as traits."""


def trail_key_id(owner_keys: Keys) -> bytes:
    return owner_keys.derive("name of the key for trails")[:TRAIL_KEY_ID_BYTES]


def make_trails(digests: ValueDigests, schema: Schema, sources: Integers, handles: Handles) -> Integers:
    """A matrix with the ascending tokens of each row that is sent.

    Equal `handles` are neighbours. `sources` has each row's place among the digests, or a place beyond them for a
    dummy's row.
    """
    key = digests.owner_keys.derive("trails")
    is_dummy = sources >= len(digests.own_handles)
    real_rows = np.where(is_dummy, 0, sources)
    own_handles = handle_words(np.where(is_dummy, handles, digests.own_handles[real_rows]))
    starts = first_rows(handles)
    first_of_handle = np.repeat(starts, np.diff(starts, append=len(handles)))
    dummy_names = [own_handles[is_dummy], as_blocks((np.arange(len(handles)) - first_of_handle)[is_dummy])]

    values = {trait: np.zeros((len(handles), BLOCK_WORDS), np.uint64) for trait in _Trait}
    is_known = {trait: np.zeros(len(handles), np.bool_) for trait in _Trait}
    fields = _fields_of_traits(schema, list(digests.fields))
    for trait, name in fields.items():
        values[trait] = digests.of_field(name, real_rows)
        values[trait][is_dummy] = BlockCipher(key).chain(f"dummy {trait.value}", dummy_names)
        is_known[trait] = digests.has_field(name, real_rows) | is_dummy

    # Two rows of one local ID can differ in a field that is no trait, and must still get different fillers.
    row_names = BlockCipher(key).chain("row", [own_handles, *values.values()])
    row_names[:, 1] ^= _count_earlier_alike(row_names[:, 0])

    def token(label: str, blocks: list[Blocks], is_whole: Flags) -> Integers:
        cipher = BlockCipher(key)
        tokens = np.zeros(len(handles), np.uint64)
        if is_whole.any():
            tokens[:] = cipher.chain(label, blocks)[:, 0]
        unusable = np.flatnonzero(~_is_usable(tokens, is_whole, first_of_handle))
        tokens[unusable] = cipher.chain(f"{label} filler", [row_names.take(unusable, axis=0)])[:, 0]
        return tokens

    def recipe(traits: tuple[_Trait, ...], *first_blocks: Blocks) -> tuple[list[Blocks], Flags]:
        blocks = [*first_blocks, *(values[trait] for trait in traits)]
        return blocks, np.all([is_known[trait] for trait in traits], axis=0)

    is_described = np.sum([is_known[trait] for trait in _DESCRIPTION], axis=0) >= min(_FEWEST_TRAITS, len(fields))
    recipes = [
        *(recipe(traits, own_handles) for traits in _BOUND),
        *(recipe(traits) for traits in _FREE),
        (recipe(_DESCRIPTION)[0], is_described),
    ]
    trails = np.empty((len(handles), TRAIL_TOKENS), np.uint64)

    def fill(number: int) -> None:
        trails[:, number] = token(f"token {number}", *recipes[number])

    in_parallel(fill, range(TRAIL_TOKENS))
    in_parallel(lambda span: trails[span].sort(axis=1), spans(len(trails), _ROWS_PER_TASK))
    return trails


def _fields_of_traits(schema: Schema, available: list[str]) -> dict[_Trait, str]:
    fields = [field for field in schema.fields if field.name in available]
    names = {}
    for trait, kinds in _KINDS.items():
        fitting = [field.name for kind in kinds for field in fields if field.kind is kind]
        if fitting:
            names[trait] = fitting[0]
    if len(names) < _FEWEST_TRAITS:
        telling = [field.name for field in fields if field.kind not in (Kind.SEX, *MARKS)]
        others = [name for name in telling if name not in names.values()]
        names |= zip([trait for trait in _DESCRIPTION if trait not in names], others, strict=False)
    return names


def _is_usable(tokens: Integers, is_whole: Flags, holders: Integers) -> Flags:
    """Whether each row's token can be used.

    A whole token is usable in the first row that has it, unless the rows that have it are of several holders.
    """
    is_usable = is_whole.copy()
    whole = np.flatnonzero(is_whole)
    repeated = whole[places_of_repeats(tokens[whole])]
    rows = pl.DataFrame({"token": tokens[repeated], "holder": holders[repeated]})
    is_first_of_one_holder = pl.col("token").is_first_distinct() & (pl.col("holder").n_unique().over("token") == 1)
    is_usable[repeated] = rows.select(is_first_of_one_holder).to_series().to_numpy()
    return is_usable


def _count_earlier_alike(digests: Integers) -> Integers:
    counts = np.zeros(len(digests), np.uint64)
    repeated = places_of_repeats(digests)
    rows = pl.DataFrame({"digest": digests[repeated]})
    counts[repeated] = rows.select(pl.int_range(pl.len()).over("digest")).to_series().to_numpy()
    return counts
