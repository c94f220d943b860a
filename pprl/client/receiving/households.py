"""Link households across owners by their shared members: the group linkage of Christen's tutorial.

People are linked already. Two households are alike by the Jaccard coefficient of their members, counting only people
whom both owners place in a household, since an owner seldom holds a whole family.
"""

from collections.abc import Mapping
from itertools import combinations

import polars as pl

from pprl.agreement.studies.terms import HOUSEHOLD_ID

_MOST = 0.5
"""The share of their members that two households must exceed in common.

So a couple whom one owner has at two homes is linked to neither of them.
"""


def with_household_ids(tables: Mapping[str, pl.DataFrame], columns: Mapping[str, str]) -> dict[str, pl.DataFrame]:
    """The tables, with a household ID added.

    `columns` names the column of household pseudonyms of each owner that has one.
    A household's ID is its pseudonym at the first of those owners that holds it, so it lasts while that link does.
    """
    members = [
        pl.DataFrame({"study_id": tables[owner]["study_id"], "household": tables[owner][name]}).drop_nulls().unique()
        for owner, name in columns.items()
    ]
    ids = _household_ids(members)
    with_ids = dict(tables)
    for owner, name in columns.items():
        with_ids[owner] = tables[owner].with_columns(tables[owner][name].replace(ids).alias(HOUSEHOLD_ID))
    return with_ids


def _household_ids(members: list[pl.DataFrame]) -> dict[str, str]:
    """The household ID of each linked pseudonym. The most alike are joined first, but never two of one owner."""
    pairs = [
        _alike_households(members[one], members[other]).with_columns(one=one, other=other)
        for one, other in combinations(range(len(members)), 2)
    ]
    if not pairs:
        return {}
    ranked = pl.concat(pairs).sort("jaccard", "shared", "left", "right", descending=[True, True, False, False])
    groups: dict[str, dict[int, str]] = {}  # for each pseudonym, those that it is linked to, by owner
    for left, right, one, other in ranked.select("left", "right", "one", "other").iter_rows():
        left_group = groups.get(left, {one: left})
        right_group = groups.get(right, {other: right})
        if left_group.keys().isdisjoint(right_group):
            joined = left_group | right_group
            groups.update(dict.fromkeys(joined.values(), joined))
    return {pseudonym: group[min(group)] for pseudonym, group in groups.items()}


def _alike_households(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The pairs of households that are each other's single best match.

    Someone who moved house can make a tie, which links nothing.
    """
    both = one.rename({"household": "left"}).join(other.rename({"household": "right"}), on="study_id")
    sized = both.with_columns(
        left_size=pl.col("study_id").n_unique().over("left"), right_size=pl.col("study_id").n_unique().over("right")
    )
    pairs = sized.group_by("left", "right", "left_size", "right_size").agg(shared=pl.len())
    pairs = pairs.with_columns(
        jaccard=pl.col("shared") / (pl.col("left_size") + pl.col("right_size") - pl.col("shared"))
    )
    is_best = pl.col("jaccard") == pl.max("jaccard")
    is_single_best = is_best & (is_best.sum() == 1)
    return pairs.filter(pl.col("jaccard") > _MOST, is_single_best.over("left"), is_single_best.over("right"))
