"""A day of a feed against an owner's first load: `python -m benchmarks.feed CASE`.

Each is timed from the owner's `submit --release` to the end of the researcher's `fetch`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.running import machine, owners_files, print_table, run_pprl
from benchmarks.staging import Project, Unit, serving

_PAYLOAD_COLUMNS = [f"measure_{number}" for number in range(10)]
_ADDED, _CHANGED, _REMOVED = 400, 400, 200
"""The records that a day adds, changes and removes: 1,000 changes in all."""
_DAYS = 2
"""The days to run. The first update on a machine compiles, so the last day is the one to go by."""


def _with_payload(path: Path, rng: np.random.Generator) -> pl.DataFrame:
    table = pl.read_csv(path, infer_schema=False)
    return table.with_columns(**{name: rng.normal(100, 15, table.height).round(1) for name in _PAYLOAD_COLUMNS})


def _timed(project: Project, *submit_options: object) -> tuple[float, float]:
    """The seconds of the owner's command, and those until the researcher has the newest result."""
    start = time.perf_counter()
    submitting = project.run("a", "submit", *submit_options, "--release").seconds
    project.run("study", "fetch", "--wait", "--out", project.folder / "tables")
    return submitting, time.perf_counter() - start


def run_feed(unit: Unit, case: Path) -> None:
    rng = np.random.default_rng(1)
    first, second = (_with_payload(path, rng) for path in owners_files(case))
    files = {name: unit.folder / f"{name}.csv" for name in ("a", "b", "day", "gone")}
    first[_DAYS * _ADDED :].write_csv(files["a"])
    second.write_csv(files["b"])
    run_pprl("schema", owners_files(case)[0], "--out", unit.folder / "schema.toml")
    project = Project.create(unit, "feed", unit.folder / "schema.toml", _PAYLOAD_COLUMNS)
    project.run("b", "submit", files["b"], "--release")

    times = {"First load": _timed(project, files["a"])}
    for day in range(_DAYS):
        earlier = first.slice(_DAYS * _ADDED + day * (_CHANGED + _REMOVED), _CHANGED + _REMOVED)
        moved = earlier.head(_CHANGED).with_columns(street=pl.col("street").reverse())
        pl.concat([first.slice(day * _ADDED, _ADDED), moved]).write_csv(files["day"])
        earlier.tail(_REMOVED).select("id").write_csv(files["gone"])
        times[f"Day {day + 1}"] = _timed(project, files["day"], "--changes", "--remove", files["gone"])

    first_load = times["First load"][1]
    rows = [[name, f"{own:.1f}", f"{whole:.1f}", f"{whole / first_load:.2f}"] for name, (own, whole) in times.items()]
    print_table(["Load", "Seconds at the owner", "Seconds in all", "Share of the first load"], rows)
    stages = project.summary()["seconds"]
    print(f"\nOn {machine()}. The last run: {', '.join(f'{stage} {took:.2f}' for stage, took in stages.items())}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    arguments = parser.parse_args()
    with serving() as unit:
        run_feed(unit, arguments.case)


if __name__ == "__main__":
    main()
