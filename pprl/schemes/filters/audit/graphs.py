"""Graph matching, after Vidanage and others (2020) and Schäfer, Armknecht and Heng (2024).

Filters that are alike belong to people who are alike, under any secret. Records are first paired by the signature of
their similarities to all others. Two refinements start from there, and each suits other filters.

A graph is a square matrix of correlations. A pairing has a row for each filter and a column for each person in the
list, and holds the belief that the two are the same. The constants were set by trial.
"""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Filters, Floats, Integers, unpack
from pprl.schemes.filters.audit.attack_input import AttackInput

_EPSILON = 1e-9
"""Keeps a divisor above zero."""
_VOTES_EPSILON = 1e-12
_AVERAGED_BITS = 8192
"""The expected graph is averaged over enough secrets for their filters to add up to this length."""

# A record's signature holds these quantiles of its correlations, and this many of the highest.
_QUANTILES = [0.5, 0.9, 0.97, 0.99]
_NEIGHBOURS = 8
# The error of a signature is taken as a mix of how it moves with the key and how it varies between records.
_KEY_COVARIANCE_WEIGHT = 0.75
_RECORD_VARIANCE_WEIGHT = 0.02

_DIMENSIONS = [8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384]
"""How many leading directions the alignment uses, step by step."""
_ROUNDS_PER_STEP = 4
_RECORDS_PER_DIMENSION = 4
"""The records that each direction needs, so that a small sample gets fewer directions."""
_ALIGNMENT_SHARPNESS = 2.5
"""The log-likelihood that one standard deviation of likeness is worth."""
_ALIGNMENT_PRIOR_WEIGHT = 0.5
_SPARE_DIRECTIONS = 64
"""The directions that are found beyond those that are used, which makes the leading ones more exact."""
_POWER_ITERATIONS = 3
_EIGENVALUE_POWER = 0.25

_SOFT_ROUNDS = 40
_SHARPNESS_PER_ROUND = 0.15
# Soft matching stops early once this share of the guesses stays the same, and they are believed this much on average.
_STABLE_SHARE = 0.995
_SETTLED_BELIEF = 0.9

_SINKHORN_ROUNDS = 15
# Smaller numbers are slow to multiply.
_LOWEST_LOG_LIKELIHOOD = -30
_LOWEST_BELIEF = 1e-15


@dataclass(frozen=True)
class Graphs:
    observed: Floats
    """The graph of the filters under attack."""
    expected: Floats
    """The graph of the adversary's list, averaged over several secrets."""
    prior: Floats
    """The log-likelihood of each filter and person being the same, from their signatures alone."""
    key_noise: float
    """The variance that the choice of secret adds to a correlation."""
    rng: np.random.Generator


def build_graphs(given: AttackInput) -> Graphs:
    length = given.schema.length
    steps = given.schema.steps
    # XORs and salts leave no part that all filters share, and a filter's bias is then a clue worth keeping.
    keep_bias = bool(steps.fold or steps.rule_90 or steps.diffusion or steps.salt)
    observed = _correlations(given.filters, length, keep_bias=keep_bias)
    expected = _expected_correlations(given, keep_bias=keep_bias)
    # Two rehearsals on the list show how far a graph moves with the key, and so what a difference is worth.
    first = _correlations(given.encode_people(), length, keep_bias=keep_bias)
    second = _correlations(given.encode_people(), length, keep_bias=keep_bias)
    key_noise = float(np.var(first - second)) / 2 + _EPSILON
    prior = _signature_likelihoods(_signatures(observed), _signatures(first), _signatures(second))
    for graph in (observed, expected):
        _centre_in_place(graph)
        np.fill_diagonal(graph, 0)
    return Graphs(observed, expected, prior, key_noise, given.rng)


def by_alignment(graphs: Graphs) -> Integers:
    """Rotate one graph's leading directions onto the other's (Procrustes), pair the nearest, and take more."""
    observed = _leading_directions(graphs.observed, graphs.rng)
    expected = _leading_directions(graphs.expected, graphs.rng)
    pairing = _balance_in_place(graphs.prior.copy())
    for wanted in np.repeat(_DIMENSIONS, _ROUNDS_PER_STEP):
        dimensions = min(wanted, len(observed) // _RECORDS_PER_DIMENSION)
        filter_points = _unit_rows(observed[:, :dimensions])
        people_points = _unit_rows(expected[:, :dimensions])
        left, _, right = np.linalg.svd(filter_points.T @ (pairing @ people_points))
        rotation = left @ right
        likeness = (filter_points @ rotation) @ people_points.T
        sharpness = np.float32(_ALIGNMENT_SHARPNESS / (likeness.std() + _EPSILON))
        pairing = _balance_in_place(likeness * sharpness + graphs.prior * _ALIGNMENT_PRIOR_WEIGHT)
    return np.asarray(pairing.argmax(axis=1))


def by_soft_matching(graphs: Graphs) -> Integers:
    """Let every uncertain pair vote on all others. This adds up likenesses too faint to be seen one by one."""
    pairing = _balance_in_place(graphs.prior.copy())
    guesses = np.asarray(pairing.argmax(axis=1))
    for turn in range(_SOFT_ROUNDS):
        votes = graphs.observed @ pairing @ graphs.expected
        _centre_in_place(votes)
        # The votes count for more in each round, up to what the key's noise allows.
        sharpness = (1 + _SHARPNESS_PER_ROUND * turn) / (votes.std() + _VOTES_EPSILON)
        votes *= np.float32(min(1 / graphs.key_noise, sharpness))
        pairing = (pairing + _balance_in_place(votes + graphs.prior)) / 2
        previous = guesses
        guesses = np.asarray(pairing.argmax(axis=1))
        if np.mean(previous == guesses) > _STABLE_SHARE and pairing.max(axis=1).mean() > _SETTLED_BELIEF:
            break
    return guesses


def _correlations(filters: Filters, length: int, *, keep_bias: bool) -> Floats:
    """The graph of these filters. Unless `keep_bias`, what all of them share is taken out first."""
    signs = unpack(filters, length).astype(np.float32) * 2 - 1
    if not keep_bias:
        signs -= signs.mean(axis=0)
    graph = signs @ signs.T / np.float32(length)
    np.fill_diagonal(graph, 0)
    return graph


def _expected_correlations(given: AttackInput, *, keep_bias: bool) -> Floats:
    """The list's graph on average, without the noise that any one secret adds.

    XORing t bits raises the correlation to the power of t, so only the Bloom filters need be averaged.
    """
    steps = given.schema.steps
    xored_bits = max(1, steps.diffusion) * 2**steps.fold
    if steps.rule_90:
        xored_bits *= 2
    unhardened = steps.model_copy(update={"fold": 0, "rule_90": False, "diffusion": 0, "flip": 0, "balance": False})
    schema = given.schema.model_copy(update={"hardening": unhardened})
    key_count = max(2, _AVERAGED_BITS // schema.length)
    rehearsals = (
        _correlations(given.encode_people(schema), schema.length, keep_bias=keep_bias) for _ in range(key_count)
    )
    average = sum(rehearsals) / np.float32(key_count)
    left_after_flips = np.float32((1 - 2 * steps.flip) ** 2)
    return np.asarray(average**xored_bits * left_after_flips)


def _signatures(graph: Floats) -> Floats:
    """For each record, statistics of its correlations that do not depend on the order of the others."""
    nearest = np.sort(np.partition(graph, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS:], axis=1)
    quantiles = np.quantile(graph, _QUANTILES, axis=1).T
    return np.column_stack([graph.mean(axis=1), graph.std(axis=1), quantiles, nearest]).astype(np.float32)


def _signature_likelihoods(observed: Floats, first: Floats, second: Floats) -> Floats:
    """Gaussian log-likelihoods of the filters' signatures, given those of the list under two secrets."""
    key_covariance = np.cov((first - second).T)
    record_variance = np.diag(first.var(axis=0) + _EPSILON)
    covariance = _KEY_COVARIANCE_WEIGHT * key_covariance + _RECORD_VARIANCE_WEIGHT * record_variance
    whitening = np.linalg.cholesky(np.linalg.inv(covariance)).astype(np.float32)
    expected = (first + second) / 2
    filter_points = (observed - observed.mean(axis=0)) @ whitening
    people_points = (expected - expected.mean(axis=0)) @ whitening
    return np.asarray(filter_points @ people_points.T - (people_points**2).sum(axis=1) / 2)


def _leading_directions(graph: Floats, rng: np.random.Generator) -> Floats:
    """The leading eigenvectors as columns, strongest first, by subspace iteration from a random start."""
    count = min(len(graph), _DIMENSIONS[-1] + _SPARE_DIRECTIONS)
    basis = rng.standard_normal((len(graph), count), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(graph @ basis)[0]
    values, vectors = np.linalg.eigh(basis.T @ graph @ basis)
    weakest_first = basis @ vectors * np.abs(values) ** _EIGENVALUE_POWER
    return np.asarray(weakest_first[:, ::-1])


def _centre_in_place(matrix: Floats) -> None:
    matrix -= matrix.mean(axis=0)
    matrix -= matrix.mean(axis=1, keepdims=True)


def _unit_rows(points: Floats) -> Floats:
    return np.asarray(points / (np.linalg.norm(points, axis=1, keepdims=True) + _EPSILON))


def _balance_in_place(evidence: Floats) -> Floats:
    """Turn log-likelihoods into a pairing whose rows and columns each sum to one (Sinkhorn), and return it."""
    evidence -= evidence.max(axis=1, keepdims=True)
    np.maximum(evidence, _LOWEST_LOG_LIKELIHOOD, out=evidence)
    pairing = np.exp(evidence, out=evidence)
    row_scales: Floats = np.ones(len(pairing), np.float32)
    for _ in range(_SINKHORN_ROUNDS):
        column_scales = 1 / (row_scales @ pairing)
        row_scales = 1 / (pairing @ column_scales)
    pairing *= row_scales[:, None]
    pairing *= column_scales
    return np.maximum(pairing, _LOWEST_BELIEF, out=pairing)
