"""Measures of a linkage against the truth."""

from pathlib import Path

import polars as pl

from pprl.core.errors import InputError
from pprl.records.cleaning.version_2 import SPREADSHEET_ERROR
from pprl.records.io.output import GUARDED_FORMULA
from pprl.records.io.reading import read_table
from pprl.records.table import Table, row_numbers

_KEY = ["source", "id"]
_GROUP_LABELS = ("entity", "link_id")
"""The columns that group records. A misread label splits or joins groups unseen, whereas a misread ID is refused."""
_NO_LABEL = r"(?i)^(?:#?n[/.]a\.?|unknown|missing|null|none|[-?.]+)$"
_NO_NUMBER = r"(?i)^(?:na|nan|-?inf(?:inity)?)$"
"""Words for a missing number. They count as labels where most labels have no digit."""

Measures = dict[str, int | float]


def evaluate_files(links: Path, truth: Path, candidates: Path | None) -> Measures:
    return evaluate_tables(read_table(links), read_table(truth), read_table(candidates) if candidates else None)


def evaluate_tables(links: Table, truth: Table, candidates: Table | None) -> Measures:
    """The measures of the links, and those of the blocking too if its candidate pairs are given."""
    entities = read_truth(truth)
    measures = evaluate_links(_read_columns(links, [*_KEY, "link_id"]), entities)
    if candidates:
        measures |= evaluate_blocking(_read_columns(candidates, [*_KEY, "other_source", "other_id"]), entities)
    return measures


def read_truth(table: Table) -> pl.DataFrame:
    return _read_columns(table, [*_KEY, "entity"])


def evaluate_links(links: pl.DataFrame, truth: pl.DataFrame) -> Measures:
    """Pairwise, B-cubed (Bagga and Baldwin, 1998) and whole-cluster measures."""
    records = _join_one_to_one(links, truth)
    overlaps = _overlaps(records)
    return _pairwise(records) | _b_cubed(overlaps, records.height) | _whole_clusters(overlaps)


def evaluate_blocking(candidates: pl.DataFrame, truth: pl.DataFrame) -> Measures:
    """The measures of a set of candidate pairs.

    Pairs within a source count as possible only if the candidates or the truth have any.
    """
    records = truth.select(*_KEY, "entity").with_row_index("record")
    other_records = records.select(pl.all().name.prefix("other_"))
    pairs = candidates.join(records, on=_KEY).join(other_records, on=["other_source", "other_id"])
    if pairs.height != candidates.height:
        raise InputError(
            f"{candidates.height - pairs.height:,} candidate pair(s) name a record that the truth lacks. "
            "Give the truth of the same files, with a row for each of their records."
        )
    ends = ["record", "other_record"]
    pairs = pairs.with_columns(low=pl.min_horizontal(ends), high=pl.max_horizontal(ends)).unique(["low", "high"])
    pairs = pairs.filter(pl.col("low") != pl.col("high"))

    possible = truth.height * (truth.height - 1) // 2
    has_duplicates = _pairs_sharing(truth, "source", "entity") > 0
    if not has_duplicates and not (pairs["source"] == pairs["other_source"]).any():
        possible -= _pairs_sharing(truth, "source")
    true_pairs = int((pairs["entity"] == pairs["other_entity"]).sum())
    return {
        "candidate_pairs": pairs.height,
        "reduction_ratio": 1 - _share(pairs.height, possible),
        "pairs_completeness": _share(true_pairs, _pairs_sharing(truth, "entity")),
        "pairs_quality": _share(true_pairs, pairs.height),
    }


def _read_columns(table: Table, names: list[str]) -> pl.DataFrame:
    """These columns, trimmed. A missing column or an empty cell is refused."""
    headers = {name: table.find(name) for name in names}
    if absent := [name for name, header in headers.items() if not header]:
        raise InputError.listing(table.name, (f"there is no column '{name}'" for name in absent))
    frame = pl.DataFrame({name: table[header] for name, header in headers.items() if header})
    for cells in frame:
        if cells.has_nulls():
            empty_rows = row_numbers(table.rows.filter(cells.is_null()))
            raise InputError(f"{table.name}: the column '{cells.name}' has an empty cell in {empty_rows}.")
    frame = frame.select(pl.col(names).str.strip_chars().str.replace(GUARDED_FORMULA, "$1"))
    return frame.with_columns(_group_labels(table, cells) for cells in frame if cells.name in _GROUP_LABELS)


def _group_labels(table: Table, cells: pl.Series) -> pl.Series:
    """Each label in one spelling. A word for "no value" is refused, since it would group all who have it."""
    labels = cells.str.normalize("NFKC").str.replace(r"^(\d+)\.0$", "$1")
    is_none = labels.str.contains(_NO_LABEL) | labels.str.to_lowercase().str.contains(SPREADSHEET_ERROR)
    if labels.str.contains(r"\d").sum() > len(labels) / 2:
        is_none |= labels.str.contains(_NO_NUMBER)
    if is_none.any():
        raise InputError(
            f"{table.name}: the column '{cells.name}' has a word for no value, or a spreadsheet's error, in "
            f"{row_numbers(table.rows.filter(is_none))}. A record that belongs with no other needs a label of its own."
        )
    return labels


def _join_one_to_one(links: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """Each record with its link ID and its entity. Both tables must hold each record once."""
    for name, frame in (("links", links), ("truth", truth)):
        if repeats := frame.height - frame.n_unique(_KEY):
            raise InputError(f"{repeats:,} row(s) of the {name} repeat a source and ID. Keep one row for each record.")
    records = truth.join(links, on=_KEY)
    if not records.height == links.height == truth.height:
        raise InputError(
            f"The links and the truth must hold the same sources and IDs, but {links.height - records.height:,} are "
            f"only in the links and {truth.height - records.height:,} only in the truth."
        )
    return records


def _overlaps(records: pl.DataFrame) -> pl.DataFrame:
    """A row for each cluster and entity that have records in `common`, with the sizes of the two."""
    common = pl.col("common")
    return (
        records.group_by("link_id", "entity")
        .agg(common=pl.len().cast(pl.Float64))
        .with_columns(cluster_size=common.sum().over("link_id"), entity_size=common.sum().over("entity"))
    )


def _pairwise(records: pl.DataFrame) -> Measures:
    links = _pairs_sharing(records, "link_id")
    matches = _pairs_sharing(records, "entity")
    true_links = _pairs_sharing(records, "link_id", "entity")
    return {
        "precision": _share(true_links, links),
        "recall": _share(true_links, matches),
        "f1": _share(2 * true_links, links + matches),
        "true_links": true_links,
        "false_links": links - true_links,
        "missed_links": matches - true_links,
    }


def _b_cubed(overlaps: pl.DataFrame, record_count: int) -> Measures:
    """The precision and recall of each record's cluster, averaged over the records."""
    precision, recall = overlaps.select(
        precision=(pl.col("common") ** 2 / pl.col("cluster_size")).sum() / record_count,
        recall=(pl.col("common") ** 2 / pl.col("entity_size")).sum() / record_count,
    ).row(0)
    return {
        "bcubed_precision": precision,
        "bcubed_recall": recall,
        "bcubed_f1": 2 * precision * recall / (precision + recall),
    }


def _whole_clusters(overlaps: pl.DataFrame) -> Measures:
    """The measures of whole clusters.

    A cluster is right only if it is exactly one entity. Clusters and entities of one record are not counted.
    """
    common = overlaps["common"]
    cluster_size = overlaps["cluster_size"]
    entity_size = overlaps["entity_size"]
    exact = int(((common == cluster_size) & (common == entity_size) & (common > 1)).sum())
    clusters = overlaps["link_id"].filter(cluster_size > 1).n_unique()
    entities = overlaps["entity"].filter(entity_size > 1).n_unique()
    return {
        "cluster_precision": _share(exact, clusters),
        "cluster_recall": _share(exact, entities),
        "cluster_f1": _share(2 * exact, clusters + entities),
        "mixed_clusters": overlaps["link_id"].filter(common < cluster_size).n_unique(),
        "split_entities": overlaps["entity"].filter(common < entity_size).n_unique(),
    }


def _pairs_sharing(records: pl.DataFrame, *columns: str) -> int:
    """The number of pairs of records that agree in all these columns."""
    sizes = records.group_by(columns).len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())


def _share(part: int, whole: int) -> float:
    """The part over the whole, or 1 where the whole is zero and so there was nothing to get wrong."""
    return part / whole if whole else 1.0
