"""Two persons who have several rows are compared by their best pair of rows.

Taking the best of each field from different pairs of rows would make a match out of two non-matches.
"""

import numpy as np

from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.model.learning import first_mixture
from pprl.schemes.match_keys.model.levels import read_levels
from pprl.schemes.match_keys.model.mixture import Structure
from pprl.schemes.match_keys.vectors import MOST_SHARED_TAGS, ComparisonTable, Vectors


def of_best_rows(layout: BlindLayout, persons: Pairs[InSources], vectors: Vectors) -> ComparisonTable:
    """The table of persons, from a vector for each pair of rows beside those rows' persons, in any order.

    The best pair is the likeliest match before anything is learned, so the choice does not depend on other people and
    an update makes it as a full run does. The shared tags of all the pairs add up.
    """
    persons = persons.ordered()
    codes = persons.codes()
    if (codes[1:] > codes[:-1]).all():
        return ComparisonTable(persons, vectors)
    order = np.argsort(codes)
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    row_pairs = np.diff(starts, append=len(order))

    has_rivals = np.repeat(row_pairs > 1, row_pairs)
    rivals = order[has_rivals]
    structure = Structure.of(layout)
    log_odds = first_mixture(structure).log_odds(read_levels(structure.scales, vectors[rivals]))
    # The vectors' own bytes break ties, so that the order of rows does not.
    as_bytes = vectors[rivals].view(f"S{layout.vector_bytes}").ravel()
    order[has_rivals] = rivals[np.lexsort([as_bytes, log_odds, codes[rivals]])]

    best = order[starts + row_pairs - 1]
    best_vectors = vectors[best]
    best_vectors[:, -1] = np.add.reduceat(vectors[order, -1], starts, dtype=np.int32).clip(max=MOST_SHARED_TAGS)
    return ComparisonTable(persons[best], best_vectors)
