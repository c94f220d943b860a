"""Linkage quality with no schema, threshold or labels: `python -m benchmarks.quality CASE...`.

A case is a folder with a.csv, b.csv, ... and truth.csv. It gets `--duplicates` if a source holds an entity twice,
and `--repeated-ids` if a file holds an ID twice.
"""

import argparse
import json
from collections.abc import Iterator
from math import nan
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.running import owners_files, print_table, run_pprl
from pprl.evaluation.metrics import evaluate_files

_SEEDS = [1, 2, 3, 4, 5]
_LARGE_CASE_RECORDS = 1_000_000
"""The number of records from which a case is linked under the first seed alone."""


def _measures_by_seed(case: Path, profile: str) -> Iterator[dict[str, float]]:
    truth = pl.read_csv(case / "truth.csv", infer_schema=False)
    seeds = _SEEDS[:1] if truth.height >= _LARGE_CASE_RECORDS else _SEEDS
    flags = ["--profile", profile]
    if truth.select("source", "entity").is_duplicated().any():
        flags.append("--duplicates")
    if any(pl.read_csv(path, infer_schema=False)["id"].is_duplicated().any() for path in owners_files(case)):
        flags.append("--repeated-ids")
    with TemporaryDirectory() as folder:
        links = Path(folder, "links.csv")
        summary = Path(folder, "summary.json")
        for seed in seeds:
            run_pprl("link", *owners_files(case), "--out", links, "--summary", summary, "--seed", seed, *flags)
            stated = json.loads(summary.read_text())
            lowest, highest = stated["recall_interval"] or (nan, nan)
            estimates = {"estimate": stated["estimated_precision"] or nan, "lowest": lowest, "highest": highest}
            yield evaluate_files(links, case / "truth.csv", None) | estimates


def _row(case: Path, profile: str) -> list[str]:
    """One case's row of the table, in which each figure is the median over the seeds."""
    runs = list(_measures_by_seed(case, profile))
    names = ("f1", "recall", "lowest", "highest", "precision", "estimate")
    shares = [f"{median(run[name] for run in runs):.4f}".replace("nan", "") for name in names]
    return [f"`{case.name}`", *shares, f"{median(run['false_links'] for run in runs):,}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--profile", default="blind")
    arguments = parser.parse_args()
    header = ["Case", "F1", "Recall", "Estimated from", "to", "Precision", "Estimated precision", "False links"]
    print_table(header, (_row(case, arguments.profile) for case in arguments.cases))


if __name__ == "__main__":
    main()
