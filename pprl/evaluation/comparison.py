"""Run several pipelines on labelled records, and set them side by side.

A pipeline is written as choices for `--use`, with spaces between them.
"""

import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pprl.core.errors import InputError
from pprl.core.progress import Progress
from pprl.evaluation.labelled import LabelledCase
from pprl.evaluation.metrics import evaluate_blocking
from pprl.linkage.methods.registry import catalogue, standard_spelling
from pprl.linkage.resources import Resources
from pprl.linkage.summary import Summary
from pprl.reports.charts import Axis, Chart
from pprl.reports.html import write_page
from pprl.schemes.filters.trial.string_measures import MEASURES
from pprl.trial.choices import Choices, parse_use

DEFAULT = "default"
_USUAL_PIPELINES = [
    "blocking=hamming-lsh",
    "blocking=sorted-neighbourhood",
    "blocking=phonetic-keys",
    "weighting=js pruning=blast",
    "similarity=dice",
    "clustering=connected-components",
    "plaintext=jaro-winkler",
]
_WARM_UP_RECORDS = 1200
_WARM_UP_WHOLE_UP_TO = 4 * _WARM_UP_RECORDS
"""A case of no more records than this is not worth cutting down for the warm-up."""
_MIB = 2**20

_CELL_WIDTH = 10
_LEAST_SHARE = 1e-7
"""The smallest share that a chart shows, since a logarithmic axis has no place for zero."""
# Above and below its points, a chart leaves this share of their range free, and no less than the least margin.
_MARGIN_SHARE = 1 / 8
_LEAST_MARGIN = 0.002


class Column(NamedTuple):
    heading: str
    number_format: str


COLUMNS = {
    "pairs_completeness": Column("PC", ".4f"),
    "pairs_quality": Column("PQ", ".4f"),
    "reduction_ratio": Column("RR", ".4f"),
    "precision": Column("Precision", ".4f"),
    "recall": Column("Recall", ".4f"),
    "f1": Column("F1", ".4f"),
    "seconds": Column("Seconds", ".1f"),
    "memory_mib": Column("MiB", ".0f"),
}


def pipelines(typed: list[str], stages: list[str]) -> list[str]:
    """The pipelines that were typed and each method of the stages, or else a varied few. The default comes first."""
    methods_by_stage = {
        stage: [name for name, method in methods.items() if "labels" not in method.traits]
        for stage, methods in catalogue().items()
    }
    methods_by_stage["plaintext"] = list(MEASURES)
    asked = list(typed)
    for stage in map(standard_spelling, stages):
        if stage not in methods_by_stage:
            raise InputError(f"There is no stage '{stage}'. Choose from {', '.join(methods_by_stage)}.")
        asked += [f"{stage}={name}" for name in methods_by_stage[stage]]
    for pipeline in typed:
        _choices(pipeline)  # a mistyped one is refused before any runs
    return list(dict.fromkeys([DEFAULT, *(asked or _USUAL_PIPELINES)]))


def compare(case: LabelledCase, listed: list[str], seed: int, progress: Progress) -> Iterator[dict[str, object]]:
    """A row of measures for each pipeline. A pipeline that cannot run on these files has the reason as its note."""
    case.link(_choices(DEFAULT), seed)  # a truth that does not fit is refused here, once
    records = case.truth.height
    warm_up = case.part(0, _WARM_UP_RECORDS / records) if records > _WARM_UP_WHOLE_UP_TO else case
    for pipeline in listed:
        with progress.stage(pipeline):
            try:
                warm_up.link(_choices(pipeline), seed)  # compiling is not timed
                yield {"pipeline": pipeline, **_measure(case, _choices(pipeline), seed), "note": None}
            except InputError as error:
                yield {"pipeline": pipeline, "note": str(error)}


def _choices(pipeline: str) -> Choices:
    use = parse_use([] if pipeline == DEFAULT else pipeline.split())
    model = use.pop("model", None)
    return Choices.of(use, Path(model) if model else None)


def _measure(case: LabelledCase, choices: Choices, seed: int) -> dict[str, float]:
    """One run's value for each of `COLUMNS`."""
    tracemalloc.start()
    try:
        start = time.perf_counter()
        trial, measures = case.link(choices, seed, Resources(candidates=True))
        seconds = time.perf_counter() - start
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    candidates = trial.named(trial.linkage.candidates).select(pl.all().str.strip_chars())
    completeness = evaluate_blocking(candidates, case.truth)["pairs_completeness"]
    matches = measures["true_links"] + measures["missed_links"]
    summary = trial.linkage.summary
    compared = sum(relation.pairs_compared for relation in summary.relations)
    return {
        "pairs_completeness": completeness,
        "pairs_quality": min(1, completeness * matches / max(compared, 1)),
        "reduction_ratio": 1 - compared / max(_possible_pairs(summary), 1),
        "precision": measures["precision"],
        "recall": measures["recall"],
        "f1": measures["f1"],
        "seconds": seconds,
        "memory_mib": peak_bytes / _MIB,
    }


def _possible_pairs(summary: Summary) -> int:
    """How many pairs the run would have compared with no blocking."""
    records = {owner.name: owner.records for owner in summary.owners}
    total = 0
    for relation in summary.relations:
        left, right = relation.owners
        if left == right:
            total += records[left] * (records[left] - 1) // 2
        else:
            total += records[left] * records[right]
    return total


def in_words(rows: pl.DataFrame) -> str:
    """The rows of `compare` as a table for the terminal."""
    width = max(map(len, rows["pipeline"])) + 1
    headings = "".join(column.heading.rjust(_CELL_WIDTH) for column in COLUMNS.values())
    lines = ["Pipeline".ljust(width) + headings]
    for row in rows.iter_rows(named=True):
        cells = row["note"] or "".join(
            format(row[name], column.number_format).rjust(_CELL_WIDTH) for name, column in COLUMNS.items()
        )
        lines.append(row["pipeline"].ljust(width) + cells)
    return "\n".join(lines)


def write_report(path: Path, rows: pl.DataFrame) -> None:
    """The rows of `compare` as a page, with charts of what each pipeline gains for its cost."""
    ran = rows.with_row_index("number", 1).filter(pl.col("note").is_null())
    share_compared = (1 - ran["reduction_ratio"]).clip(_LEAST_SHARE)
    charts = [
        _trade_off_chart(
            "Quality against time", ran["number"], cost=ran["seconds"].alias("Seconds"), gain=ran["f1"].alias("F1")
        ),
        _trade_off_chart(
            "Matches kept against work",
            ran["number"],
            cost=share_compared.alias("Share of all pairs compared"),
            gain=ran["pairs_completeness"].alias("Pairs completeness"),
        ),
    ]
    write_page(
        path, "compare.html", title="Comparison of pipelines", rows=rows.to_dicts(), columns=COLUMNS, charts=charts
    )


def _trade_off_chart(title: str, numbers: pl.Series, cost: pl.Series, gain: pl.Series) -> Chart:
    """A dot for each pipeline, and a line through those that gain more than every cheaper one.

    The names of `cost` and `gain` label the axes.
    """
    points = pl.DataFrame({"cost": cost, "gain": gain, "label": numbers.cast(pl.String)})
    points = points.sort("cost", "gain", descending=[False, True])
    margin = max(_LEAST_MARGIN, (max(gain) - min(gain)) * _MARGIN_SHARE)
    chart = Chart(
        title,
        Axis(f"{cost.name} (logarithmic)", min(cost) / 2, max(cost) * 2, logarithmic=True),
        Axis(gain.name, min(gain) - margin, max(gain) + margin),
    )
    best = points.filter(pl.col("gain").cum_max().is_first_distinct())
    chart.line("The best trade-offs", "second", best.select("cost", "gain").rows())
    chart.dots("Pipelines, by their numbers in the table", "first", points.rows())
    return chart
