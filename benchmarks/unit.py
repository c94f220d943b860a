"""The unit at work: `python -m benchmarks.unit [CASE] [--profile P]`.

Without a case, 20 projects whose 40 owners all submit at once. With one: a full run, a release of ten payload
columns, an update of 1% of one owner's records, and a full run on the updated records to compare it with.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.running import Measured, machine, owners_files, print_table, run_pprl
from benchmarks.staging import Project, Unit, serving
from pprl.core.arrays import in_parallel
from pprl.synthetic.generate import SynthConfig, write_case

PROJECTS = 20
ROWS = 10_000
"""The number of rows in each owner's file, in each of the many projects."""
_PAYLOAD_COLUMNS = [f"measure_{number}" for number in range(10)]
_ROWS_PER_EDIT = 300
"""The update adds one record in this many, changes one and removes one, which makes 1% in all."""


def many_projects(unit: Unit, profile: str) -> None:
    cases = [write_case(unit.folder / f"case-{seed}", SynthConfig(rows=ROWS, seed=seed)) for seed in range(PROJECTS)]
    schema = unit.folder / "schema.toml"
    run_pprl("schema", *cases[0], "--out", schema, "--profile", profile)
    projects = [Project.create(unit, f"project-{number}", schema) for number in range(PROJECTS)]
    submissions = [(project, path) for project, files in zip(projects, cases, strict=True) for path in files]

    def submit(submission: tuple[Project, Path]) -> None:
        project, path = submission
        project.run(path.stem, "submit", path)

    start = time.perf_counter()
    in_parallel(submit, submissions, len(submissions))
    submitting = time.perf_counter() - start

    projects[-1].await_run()
    received = sum(owner["records"] for project in projects for owner in project.summary()["owners"])
    lowest_f1 = min(
        _f1(project.links(), files[0].with_name("truth.csv")) for project, files in zip(projects, cases, strict=True)
    )
    print(f"{len(submissions)} owners submitted at once in {submitting:.0f} s, on {machine()}.")
    print(f"{received:,} of {len(submissions) * ROWS:,} records were linked on. The lowest F1 was {lowest_f1:.4f}.")
    print(unit.run("audit", "--verify").output.partition(" Its")[0])


def _f1(links: pl.DataFrame, truth_file: Path) -> float:
    """The F1 of links between local IDs, in a made-up case of two owners with no duplicates."""
    truth = pl.read_csv(truth_file)
    entity = dict(truth.select("id", "entity").rows())
    true_links = sum(entity[left] == entity[right] for left, right in links.rows())
    matches: int = truth.height - truth["entity"].n_unique()
    return float(2 * true_links / (links.height + matches))


def _write_inputs(case: Path, folder: Path) -> dict[str, Path]:
    """The two owners' files, an update of the first, and a payload file for each."""
    first, second = (pl.read_csv(path, infer_schema=False) for path in owners_files(case))
    rng = np.random.default_rng(1)
    edits = max(1, first.height // _ROWS_PER_EDIT)
    changed_street = pl.when(pl.int_range(pl.len()) < edits).then(pl.col("street").reverse()).otherwise("street")
    measures = {name: rng.normal(100, 15, second.height).round(1) for name in _PAYLOAD_COLUMNS}
    tables = {
        "a": first[:-edits],
        "b": second,
        "updated": first[edits:].with_columns(street=changed_street),
        "payload_a": first[:1].select("id", **dict.fromkeys(_PAYLOAD_COLUMNS, 1)),
        "payload_b": second.select("id", **measures),
    }
    files = {name: folder / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        table.write_csv(files[name])
    return files


def one_large_project(unit: Unit, case: Path, profile: str) -> None:
    files = _write_inputs(case, unit.folder)
    schema = unit.folder / "schema.toml"
    run_pprl("schema", files["a"], "--out", schema, "--profile", profile)
    project = Project.create(unit, "large", schema, _PAYLOAD_COLUMNS)

    first_bytes = _bytes_sent(project.run("a", "submit", files["a"], "--json"))
    project.run("a", "release", files["payload_a"])
    submitting = project.run("b", "submit", files["b"]).seconds
    slowest_status = project.await_run()
    first_run = project.summary()
    releasing = project.run("b", "release", files["payload_b"]).seconds
    fetching = project.run("study", "fetch", "--out", unit.folder / "study").seconds

    for name in ("updated", "a", "updated"):  # the first update on a machine compiles, so the last is timed
        project.await_run()
        updating = project.run("a", "submit", files[name], "--json")
    update = project.summary()
    updated_links = project.links()

    unit.run("rerun", project.name, "--full")
    full_run = project.summary()
    full_links = project.links()

    rows = [_row("Full", first_run), _row("1% update", update), _row("Full, on the same records", full_run)]
    print_table(["Run", "Seconds", "Seconds by stage"], rows)
    common_links = updated_links.join(full_links, on=full_links.columns)
    agreement = common_links.height / max(updated_links.height, full_links.height)
    released_rows = pl.scan_csv(files["payload_b"]).select(pl.len()).collect().item()
    print(f"\nOn {machine()}. The update took {_seconds(update) / _seconds(first_run):.3f} of the full run's time.")
    print(f"It agrees with a full run on {agreement:.3%} of {full_links.height:,} links.")
    print(f"The slowest status call during the full run took {slowest_status:.2f} s.")
    print(f"A submission took {submitting:.1f} s, and that of the update {updating.seconds:.1f} s.")
    print(f"The update sent {_bytes_sent(updating) / first_bytes:.2%} of the first submission's {first_bytes:,} bytes.")
    print(
        f"Releasing {released_rows:,} rows of ten columns took {releasing:.1f} s, and fetching them {fetching:.1f} s."
    )


def _bytes_sent(submit: Measured) -> int:
    return int(json.loads(submit.output)["bytes_sent"])


def _seconds(summary: dict[str, Any]) -> float:
    return float(sum(summary["seconds"].values()))


def _row(name: str, summary: dict[str, Any]) -> list[str]:
    return [
        name,
        f"{_seconds(summary):.1f}",
        ", ".join(f"{stage} {took:.2f}" for stage, took in summary["seconds"].items()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, nargs="?")
    parser.add_argument("--profile", default="blind")
    arguments = parser.parse_args()
    with serving() as unit:
        if arguments.case:
            one_large_project(unit, arguments.case, arguments.profile)
        else:
            many_projects(unit, arguments.profile)


if __name__ == "__main__":
    main()
