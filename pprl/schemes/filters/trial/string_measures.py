"""Similarities of values in the clear, from 0 to 1. Each is prepared on a column, then asked about pairs of rows."""

from collections.abc import Callable

import numpy as np
import polars as pl

from pprl.core.arrays import Floats, Integers
from pprl.core.extras import require

Measure = Callable[[Integers, Integers], Floats]
"""Given two arrays of rows in the prepared column, the similarity of each pair of values."""

_MOST_BIGRAMS = 1 << 20
"""The most bigrams that are read of one value."""
_CLOSE_WORDS = 0.9
"""The Jaro-Winkler similarity from which soft TF-IDF takes two words for the same."""


def edit_distance(values: pl.Series) -> Measure:
    """One less the edits between two values, over the longer one's length (Levenshtein, 1966)."""
    return _on_characters(values, "Levenshtein")


def jaro_winkler(values: pl.Series) -> Measure:
    """Common characters near each other, with a bonus for a common start (Winkler, 1990)."""
    return _on_characters(values, "JaroWinkler")


def q_gram_dice(values: pl.Series) -> Measure:
    """Twice the common bigrams, over the bigrams of both (Christen, 2012)."""
    return _on_bigrams(values, lambda common, left, right: 2 * common / (left + right))


def q_gram_jaccard(values: pl.Series) -> Measure:
    """The common bigrams, over the bigrams of either (Christen, 2012)."""
    return _on_bigrams(values, lambda common, left, right: common / (left + right - common))


def q_gram_overlap(values: pl.Series) -> Measure:
    """The common bigrams, over those of the shorter value (Christen, 2012)."""
    return _on_bigrams(values, lambda common, left, right: common / np.minimum(left, right))


def monge_elkan(values: pl.Series) -> Measure:
    """The mean Jaro-Winkler similarity of each word to its closest (Monge and Elkan, 1996)."""
    return _on_words(values, pl.col("similarity") * pl.col("share"))


def soft_tf_idf(values: pl.Series) -> Measure:
    """The TF-IDF cosine, in which close words count too (Cohen, Ravikumar and Fienberg, 2003)."""
    similarity = pl.col("similarity")
    if_close = pl.when(similarity >= _CLOSE_WORDS).then(similarity).otherwise(0)
    return _on_words(values, if_close * pl.col("weight") * pl.col("weight_right"))


MEASURES: dict[str, Callable[[pl.Series], Measure]] = {
    "edit-distance": edit_distance,
    "jaro-winkler": jaro_winkler,
    "q-gram-dice": q_gram_dice,
    "q-gram-jaccard": q_gram_jaccard,
    "q-gram-overlap": q_gram_overlap,
    "monge-elkan": monge_elkan,
    "soft-tf-idf": soft_tf_idf,
}
"""The measures, by the names that `--use plaintext=` takes. `pprl methods` prints each one's docstring."""


def _on_characters(values: pl.Series, metric: str) -> Measure:
    """The normalised similarity of the metric with this name in `rapidfuzz.distance`."""
    require("compare", "Comparing characters in the clear")
    from rapidfuzz import distance, process

    scorer = getattr(distance, metric).normalized_similarity
    texts = values.to_numpy()

    def measure(left: Integers, right: Integers) -> Floats:
        return np.asarray(process.cpdist(texts[left], texts[right], scorer=scorer))

    return measure


def _on_bigrams(values: pl.Series, formula: Callable[[Floats, Floats, Floats], Floats]) -> Measure:
    """A measure on the bigrams of two values.

    `formula` gets the numbers of distinct bigrams in both values, in the left one and in the right one.
    """
    from scipy.sparse import csr_array

    bigram_count = (pl.col("text").str.len_chars() - 1).clip(1, _MOST_BIGRAMS)  # a lone character counts as one
    bigrams = (
        values.to_frame("text")
        .with_row_index("row")
        .with_columns(start=pl.int_ranges(bigram_count))
        .explode("start")
        .select("row", bigram=pl.col("text").str.slice("start", 2).rank("dense"))
        .unique()
    )
    holds = csr_array((np.ones(bigrams.height), (bigrams["row"].to_numpy(), bigrams["bigram"].to_numpy())))
    sizes: Floats = np.asarray(holds.sum(axis=1))

    def measure(left: Integers, right: Integers) -> Floats:
        common: Floats = np.asarray(holds[left].multiply(holds[right]).sum(axis=1))
        return formula(common, sizes[left], sizes[right])

    return measure


def _on_words(values: pl.Series, contribution: pl.Expr) -> Measure:
    """Pair each word with its closest in the other value, add up the contributions, and average both directions.

    `contribution` may read the two words' `similarity`, their `weight` and `weight_right`, and the `share` of the
    word that is looking for its closest.
    """
    words = _weighted_words(values)
    word_similarity = jaro_winkler(words["word"])

    def measure(left: Integers, right: Integers) -> Floats:
        pairs = pl.DataFrame({"row": left, "right_row": right}).cast(pl.UInt32).with_row_index("pair")
        word_pairs = pairs.join(words, on="row").join(words, left_on="right_row", right_on="row", suffix="_right")
        similarity = word_similarity(word_pairs["place"].to_numpy(), word_pairs["place_right"].to_numpy())
        closest_last = word_pairs.with_columns(similarity=similarity).sort("similarity", "weight", "weight_right")
        total = np.zeros(len(left))
        for place, share in (("place", "share"), ("place_right", "share_right")):
            closest = closest_last.unique(["pair", place], keep="last").with_columns(share=share)
            contributions = closest.select(contribution).to_series().to_numpy()
            total += np.bincount(closest["pair"].to_numpy(), contributions, len(left)) / 2
        return total.clip(0, 1)

    return measure


def _weighted_words(values: pl.Series) -> pl.DataFrame:
    """A row for each distinct word of each value, numbered by `place`.

    `share` is the word's part of the value's words. `weight` is its TF-IDF, scaled so that each value has length 1.
    """
    words = (
        values.str.split(" ")
        .to_frame("word")
        .with_row_index("row")
        .explode("word")
        .group_by("row", "word", maintain_order=True)
        .len("count")
    )
    count = pl.col("count")
    term_frequency = (count + 1).log()
    inverse_document_frequency = (1 + len(values) / pl.len().over("word")).log()
    words = words.with_columns(
        weight=term_frequency * inverse_document_frequency, share=count / count.sum().over("row")
    )
    length = (pl.col("weight") ** 2).sum().over("row").sqrt()
    return words.with_row_index("place").with_columns(pl.col("weight") / length)
