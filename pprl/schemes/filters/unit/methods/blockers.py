"""Blockers that need only the filters, or the blocking keys that owners send."""

from typing import Annotated

import numpy as np
from pydantic import Field

from pprl.core.arrays import Filters, Flags, Floats, Integers, cores, jit_no_alloc, spans, unpack
from pprl.core.errors import InputError
from pprl.linkage.methods.registry import CHRISTEN, method
from pprl.linkage.pairs import Pairs
from pprl.schemes.filters.unit.methods.blocks import BlockingInput, Blocks, Count, Share
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.search.engine import SearchTask
from pprl.schemes.filters.unit.search.lsh_tables import keys_of
from pprl.schemes.filters.unit.search.topk import ONE, dice_in, partners_in

_STRANGER_PAIRS = 10_000
_LOOSE_QUANTILE = 0.99
"""By default a canopy gathers the records that are nearer than this share of random pairs are."""

_NO_RECORD = -1

_SORT_KEY_BITS = 32
_MOST_WINDOW_GROWTH = 10
"""An adaptive window stops at this many times its first length, which bounds the comparisons."""

_FASTMAP_SAMPLE = 2000
"""The axes are chosen among at most this many records."""
_TINY_LENGTH = 1e-6
"""Keeps an axis between two equal records from dividing by zero."""
_UNPACKED_ROWS = 8192
"""Filters are unpacked this many at a time, to bound the memory."""
_TREE_LEAF_SIZE = 64

_FieldCount = Annotated[int, Field(ge=1, le=3)]


@method("blocking", "canopy", "McCallum, Nigam and Ungar (2000)")
def canopy(records: BlockingInput, *, loose: Share | None = None, tight: Share = 0.9, largest: Count = 30) -> Blocks:
    """Random centres gather the records within a loose Dice value, and use up those within a tight one."""
    if loose is None:
        loose = min(tight, _dice_above_most_strangers(records.filters))
    if loose > tight:
        raise InputError("A canopy's loose value cannot be above its tight one. Lower `loose`, or raise `tight`.")

    task = SearchTask(records.filters, None, (largest, largest), loose)
    best_partners = records.engine(task, lambda done: None).left
    neighbours = partners_in(best_partners)
    is_tight = dice_in(best_partners) >= tight * ONE

    count = len(records.filters)
    is_used_up = np.zeros(count, np.bool_)
    is_centre = np.zeros(count, np.bool_)
    _draw_canopies(np.random.default_rng(0).permutation(count), neighbours, is_tight, is_used_up, is_centre)

    # Each canopy is a row. The centre fills its empty places, since a block counts a record once.
    centres = np.flatnonzero(is_centre)[:, None]
    gathered = neighbours[is_centre]
    members = np.hstack([centres, np.where(gathered == _NO_RECORD, centres, gathered)])
    return Blocks.of(np.broadcast_to(centres, members.shape), members)


def _dice_above_most_strangers(filters: Filters) -> float:
    drawn = np.random.default_rng(0).integers(len(filters), size=(2, _STRANGER_PAIRS), dtype=np.int32)
    return float(np.quantile(Dice(filters)(Pairs(*drawn)), _LOOSE_QUANTILE))


@jit_no_alloc
def _draw_canopies(order: Integers, neighbours: Integers, is_tight: Flags, is_used_up: Flags, is_centre: Flags) -> None:
    """Mark the centres, and strike from each one's `neighbours` the records that earlier canopies used up."""
    for centre in order:
        if is_used_up[centre]:
            continue
        is_centre[centre] = True
        is_used_up[centre] = True
        for place, record in enumerate(neighbours[centre]):
            if record == _NO_RECORD:
                continue
            if is_used_up[record]:
                neighbours[centre, place] = _NO_RECORD
            else:
                is_used_up[record] = is_tight[centre, place]


@method("blocking", "sorted-neighbourhood", "Hernández and Stolfo (1995); Yan and others (2007)")
def sorted_neighbourhood(
    records: BlockingInput,
    *,
    passes: Count = 40,
    window: Annotated[int, Field(ge=2, le=1000)] = 12,
    adaptive: Share | None = None,
) -> Blocks:
    """Windows over the records, sorted by other bits in each pass. With `adaptive`, a Dice value, they grow.

    Windows overlap by half. An adaptive one goes on while each record is that close to the one before.
    """
    count = len(records.filters)
    starts = np.arange(0, count, window // 2)
    keys_by_pass = keys_of(records.filters.view(np.uint32), records.drawn_bits(passes, _SORT_KEY_BITS), cores())
    labels = []
    members = []
    for pass_number, keys in enumerate(keys_by_pass):
        order = np.argsort(keys, kind="stable").astype(np.int32)
        ends = np.minimum(starts + window, count)
        if adaptive:
            dice_with_next = Dice(records.filters)(Pairs(order[:-1], order[1:]))
            breaks = np.r_[np.flatnonzero(dice_with_next < adaptive) + 1, count]
            next_breaks = breaks[np.searchsorted(breaks, ends)]
            ends = np.minimum(next_breaks, starts + _MOST_WINDOW_GROWTH * window)

        # The windows are laid end to end, and each is shifted back to find its places in the sorted order.
        sizes = ends - starts
        windows = np.repeat(np.arange(len(starts)), sizes)
        shifts = np.cumsum(sizes) - ends
        members.append(order[np.arange(len(windows)) - shifts[windows]])
        labels.append(windows + pass_number * len(starts))
    return Blocks.of(np.concatenate(labels), np.concatenate(members))


@method("blocking", "mapping", "Faloutsos and Lin (1995); Jin, Li and Mehrotra (2003)")
def mapping(
    records: BlockingInput, *, dimensions: Annotated[int, Field(ge=1, le=64)] = 32, neighbours: Count = 20
) -> Blocks:
    """Map filters into a few dimensions that keep their distances (FastMap), and take the nearest there."""
    from scipy.spatial import KDTree

    axes = _fastmap_axes(records, dimensions)
    batches = spans(len(records.filters), _UNPACKED_ROWS)
    points = np.vstack([unpack(records.filters[batch], records.length) @ axes.T for batch in batches])

    tree = KDTree(points[records.first_right :], leafsize=_TREE_LEAF_SIZE)
    wanted = neighbours + 1 if records.within_file else neighbours  # within one file, a record finds itself too
    _, nearest = tree.query(points[: records.left_count], wanted, workers=cores())
    nearest = np.reshape(nearest, (records.left_count, -1))
    # The tree gives its own size for a neighbour that it lacks.
    return Blocks.around(np.where(nearest < tree.n, nearest, _NO_RECORD), records)


def _fastmap_axes(records: BlockingInput, dimensions: int) -> Floats:
    """Unit vectors, one a row. Each joins two records that the earlier axes leave far apart."""
    stride = len(records.filters) // _FASTMAP_SAMPLE + 1
    residuals: Floats = unpack(records.filters[::stride], records.length).astype(np.float32)
    axes = []
    for dimension in range(dimensions):
        first_pivot = _furthest_from(residuals[dimension % len(residuals)], residuals)
        second_pivot = _furthest_from(first_pivot, residuals)
        direction = first_pivot - second_pivot
        axis = direction / (np.linalg.norm(direction) + _TINY_LENGTH)
        axes.append(axis)
        residuals = residuals - np.outer(residuals @ axis, axis)
    return np.array(axes)


def _furthest_from(point: Floats, points: Floats) -> Floats:
    squared_distances = ((points - point) ** 2).sum(axis=1)
    return np.asarray(points[squared_distances.argmax()])


# The next three differ only in the keys that the owners make. Their parameters are read there, not here.
@method("blocking", "standard-keys", "Fellegi and Sunter (1969)", "keys")
def standard_keys(records: BlockingInput, *, fields: str = "", together: _FieldCount = 2) -> Blocks:
    """Records that agree exactly on any two of the fields. Owners send the keys, which show frequencies."""
    return _block_for_each_key(records)


@method("blocking", "phonetic-keys", CHRISTEN, "keys")
def phonetic_keys(records: BlockingInput, *, fields: str = "", together: _FieldCount = 2) -> Blocks:
    """Records that agree as under standard-keys, with the sound of each name in place of the name."""
    return _block_for_each_key(records)


@method("blocking", "q-gram-keys", "Baxter, Christen and Churches (2003)", "keys")
def q_gram_keys(records: BlockingInput, *, fields: str = "") -> Blocks:
    """Records that share a field's list of q-grams, or that list without the q-grams of one character."""
    return _block_for_each_key(records)


def _block_for_each_key(records: BlockingInput) -> Blocks:
    if records.keys is None:
        raise InputError(
            "Blocking keys are made from the records, so filters made elsewhere have none. "
            "Choose a blocker that needs only the filters, such as hamming-lsh."
        )
    members, places = np.nonzero(records.keys)  # zero stands for no key
    _, labels = np.unique(records.keys[members, places], return_inverse=True)
    return Blocks.of(labels, members)
