"""Pattern mining, after Christen, Vidanage, Ranbaduge and Schnell (2018).

The bits of a frequent q-gram are set together in every filter that holds it. Such patterns are mined, and matched
to the list's q-grams by how often they occur, alone and together. The recovered q-grams then point to a person.

A record "holds" a pattern or a token. The constants were set by trial.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from pprl.core.arrays import Flags, Floats, Integers, unpack
from pprl.schemes.filters.audit.attack_input import AttackInput
from pprl.schemes.filters.owner.tokens import families, spelt

_MOST_PATTERNS = 300
_MOST_SEEDS = 2500
"""The most seeds that are tried. A seed is a pair of bits from which a pattern is grown."""
_MOST_TOKENS = 600

# In standard deviations above chance: for two bits to be a seed, for a bit to be added, and for one to be implied.
_SEED_SIGNIFICANCE = 5.5
_GROWTH_SIGNIFICANCE = 4.5
_IMPLIED_SIGNIFICANCE = 3
_IMPLIED_SHARE = 0.98
"""A pattern implies a bit that this share of its holders have, flips aside."""
_FLIP_ALLOWANCE = 2.5
"""A holder may lack this many times as many of a pattern's bits as flipping removes on average."""
_FEWEST_HOLDERS = 10
_FEWEST_BITS = 4
_SAME_PATTERN = 0.85
"""Two patterns are one if the Jaccard similarity of their holders is above this."""
_FILL_LIMITS = (0.001, 0.999)
"""Limits on how often a bit counts as set, which give some variance to a bit that is never or always set."""
_EPSILON = 1e-6

_MATCHING_ROUNDS = 40
_COUNT_TOLERANCE = 0.02
"""The usual relative difference between the counts of a pattern and of its token."""
_VOTE_WEIGHT = 0.3
"""What associations are worth beside counts, in the last round."""


def mine_patterns(given: AttackInput) -> Integers:
    """For each filter, the person whose tokens best fit its patterns. With no pattern, a guess."""
    bits = unpack(given.filters, given.schema.length)
    patterns = _pattern_holders(bits, unflipped=1 - given.schema.steps.flip)
    if not patterns.shape[1]:
        return given.rng.permutation(len(patterns))
    tokens = _token_holders(given)
    matched_patterns, matched_tokens = linear_sum_assignment(_match_evidence(patterns, tokens), maximize=True)
    listed = tokens[:, matched_tokens]
    rarity = -np.log(listed.mean(axis=0))
    recovered = patterns[:, matched_patterns] * rarity
    closeness = recovered @ listed.T - listed @ rarity / 2
    return np.asarray(closeness.argmax(axis=1))


def _match_evidence(patterns: Floats, tokens: Floats) -> Floats:
    """For each pattern and token, the evidence that they are the same: from counts first, then from associations."""
    token_associations = _associations(tokens)
    pattern_associations = _associations(patterns)
    # A mined pattern misses or adds a few holders, so its count is usually near its token's and sometimes far.
    log_ratio = np.log(patterns.sum(axis=0)[:, None] / tokens.sum(axis=0))
    from_counts = -np.log1p((log_ratio / _COUNT_TOLERANCE) ** 2)
    evidence = from_counts
    for turn in range(1, _MATCHING_ROUNDS + 1):
        beliefs = softmax(evidence, axis=1)
        beliefs /= np.maximum(1, beliefs.sum(axis=0))  # a token is behind one pattern at most
        agreement = pattern_associations @ beliefs @ token_associations
        votes = agreement - beliefs.sum(axis=0) @ token_associations**2 / 2
        evidence = from_counts + votes * _VOTE_WEIGHT * turn / _MATCHING_ROUNDS
    return np.asarray(evidence)


def _associations(holders: Floats) -> Floats:
    """How much more than by chance each two columns occur together, in standard deviations, with the largest damped."""
    scaled = (holders - holders.mean(axis=0)) / (holders.std(axis=0) + _EPSILON)
    deviations = scaled.T @ scaled / len(holders) ** 0.5
    np.fill_diagonal(deviations, 0)
    return np.asarray(2 * np.arcsinh(deviations / 2))


def _token_holders(given: AttackInput) -> Floats:
    """A row for each person in the list, and a column for each of the commonest tokens: 1 where it is held."""
    rows_by_token: dict[tuple[str, bytes], list[int]] = {}
    for field in given.schema.fields:
        for family in families(field, given.schema.encoding_version):
            counts, tokens = family.cut(given.people[field.name])
            spellings = spelt(tokens.values)
            row_of_token = np.repeat(np.arange(len(counts)), counts)
            for row, code in zip(row_of_token.tolist(), tokens.codes.tolist(), strict=True):
                rows_by_token.setdefault((family.label, spellings[code]), []).append(row)
    commonest = sorted(rows_by_token.values(), key=len, reverse=True)[:_MOST_TOKENS]
    holders = np.zeros((given.people.height, len(commonest)), np.float32)
    for token, rows in enumerate(commonest):
        holders[rows, token] = 1
    return holders


def _pattern_holders(bits: Integers, unflipped: float) -> Floats:
    """A row for each filter, and a column for each mined pattern: 1 where it is held.

    `unflipped` is the chance that a set bit stayed set.
    """
    size = len(bits)
    fill = bits.mean(axis=0, dtype=np.float32).clip(*_FILL_LIMITS)
    scaled = (bits - fill) / np.sqrt(fill * (1 - fill) * size, dtype=np.float32)
    correlations = np.triu(scaled.T @ scaled, 1)
    seeds = np.flatnonzero(correlations > _SEED_SIGNIFICANCE / size**0.5)
    strongest_first = seeds[np.argsort(-correlations.ravel()[seeds])]

    found: Floats = np.zeros((size, 0), np.float32)
    tried = 0
    for first_bit, second_bit in zip(*np.unravel_index(strongest_first, correlations.shape), strict=True):
        if tried == _MOST_SEEDS or found.shape[1] == _MOST_PATTERNS:
            break
        if not correlations[first_bit, second_bit]:
            continue
        tried += 1
        pattern, holders = _grow(bits, fill, [first_bit, second_bit], unflipped)
        correlations[np.ix_(pattern, pattern)] = 0  # no two of its bits need be tried again
        if len(pattern) >= _FEWEST_BITS and _is_new(holders, found):
            found = np.column_stack([found, holders])
    return found


def _is_new(holders: Flags, found: Floats) -> bool:
    both = holders @ found
    either = found.sum(axis=0) + holders.sum() - both
    return not (both > _SAME_PATTERN * either).any()


def _grow(bits: Integers, fill: Floats, seed: list[int], unflipped: float) -> tuple[list[int], Flags]:
    """A pattern's bits and its holders. If too few holders are left on the way, the bits are those of the seed.

    The bit that stands out most among the holders is added, until the pattern implies others or none stands out.
    """
    pattern = list(seed)
    holders = np.asarray(bits[:, pattern].all(axis=1))
    while holders.sum() >= _FEWEST_HOLDERS:
        fill_among_holders = bits[holders].mean(axis=0, dtype=np.float32)
        excess = (fill_among_holders - fill) / np.sqrt(fill * (1 - fill) / holders.sum())
        excess[pattern] = 0
        implied = np.flatnonzero((fill_among_holders >= _IMPLIED_SHARE * unflipped) & (excess > _IMPLIED_SIGNIFICANCE))
        if len(implied) > 1 or excess.max() < _GROWTH_SIGNIFICANCE:
            pattern += implied.tolist()
            least_share = 1 - _FLIP_ALLOWANCE * (1 - unflipped)
            return pattern, np.asarray(bits[:, pattern].mean(axis=1) >= least_share)
        next_bit = int(excess.argmax())
        pattern.append(next_bit)
        holders &= bits[:, next_bit] == 1
    return seed, holders
