"""Shuffle the bits of many filters at once, each by its own draws."""

import numpy as np

from pprl.core.arrays import Integers, inlined, jit_no_alloc
from pprl.schemes.match_keys.layout import FILTER_BITS

_STEPS_PER_BLOCK = 8
"""The steps of the shuffle that one AES block serves: it is four draws of 32 bits, and each serves two steps."""
SHUFFLE_BLOCKS = FILTER_BITS // _STEPS_PER_BLOCK


@jit_no_alloc
def shuffle_bits(filters: Integers, draws: Integers) -> None:
    """Fisher-Yates in place. `draws` has a row for each of `SHUFFLE_BLOCKS`, with two random words for each filter.

    The inner loop runs across filters, so that the compiler can work on several in one instruction.
    """
    for block in range(SHUFFLE_BLOCKS):
        words = draws[block]
        unshuffled = FILTER_BITS - block * _STEPS_PER_BLOCK
        for nth in range(len(filters)):
            bits = _four_steps(filters[nth], unshuffled, words[2 * nth])
            filters[nth] = _four_steps(bits, unshuffled - 4, words[2 * nth + 1])


@inlined
def _four_steps(bits: np.uint64, unshuffled: int, word: np.uint64) -> np.uint64:
    bits = _two_steps(bits, unshuffled, word)
    return _two_steps(bits, unshuffled - 2, word >> np.uint64(32))


@inlined
def _two_steps(bits: np.uint64, unshuffled: int, draw: np.uint64) -> np.uint64:
    """Read the draw's lower half as a fraction. Scaled, its whole part picks a bit, and what is left picks the next."""
    scaled = _lower_half(draw) * _lower_half(np.uint64(unshuffled))
    bits = _swapped(bits, np.uint64(unshuffled - 1), scaled >> np.uint64(32))
    scaled = _lower_half(scaled) * _lower_half(np.uint64(unshuffled - 1))
    return _swapped(bits, np.uint64(unshuffled - 2), scaled >> np.uint64(32))


@inlined
def _lower_half(word: np.uint64) -> np.uint64:
    return word & np.uint64(0xFFFFFFFF)


@inlined
def _swapped(bits: np.uint64, one: np.uint64, other: np.uint64) -> np.uint64:
    differ = (bits >> one ^ bits >> other) & np.uint64(1)
    return bits ^ differ << one ^ differ << other
