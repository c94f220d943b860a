"""Time and memory of `pprl link` by size: `python -m benchmarks.scale CASE... [--plot SVG]`, smallest case first."""

import argparse
import json
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.running import f1_of, machine, owners_files, print_table, run_pprl, write_plot
from pprl.reports.charts import Axis, Chart

_SHORTEST_STAGE_SHOWN = 0.05
"""The seconds from which a stage is listed. A shorter stage would be printed as 0.0."""


@dataclass(frozen=True)
class Result:
    records: int
    seconds: float
    peak_gib: float
    f1: float
    stage_seconds: dict[str, float]

    def row(self) -> list[object]:
        stages = ", ".join(
            f"{stage} {seconds:.1f}"
            for stage, seconds in self.stage_seconds.items()
            if seconds >= _SHORTEST_STAGE_SHOWN
        )
        return [
            f"{self.records:,}",
            f"{self.seconds:.1f}",
            f"{self.peak_gib:.2f}",
            f"{self.f1:.4f}",
            stages,
        ]


def _measure_case(case: Path, profile: str) -> Result:
    with TemporaryDirectory() as folder:
        links = Path(folder, "links.parquet")
        summary_file = Path(folder, "summary.json")
        options = ["--summary", summary_file, "--seed", 1, "--profile", profile]
        run = run_pprl("link", *owners_files(case), "--out", links, *options)
        summary = json.loads(summary_file.read_text())
        return Result(
            records=summary["owners"][0]["records"],
            seconds=run.seconds,
            peak_gib=run.peak_gib,
            f1=f1_of(links, case),
            stage_seconds=summary["seconds"],
        )


def _chart(results: list[Result]) -> Chart:
    smallest = results[0]
    largest = results[-1]
    size_axis = Axis("Records a side (logarithmic)", smallest.records / 1.5, largest.records * 1.5, logarithmic=True)
    cost_axis = Axis("Seconds or GiB (logarithmic)", 0.1, 2 * largest.seconds, logarithmic=True)
    chart = Chart("Time and memory", size_axis, cost_axis)
    chart.line("Seconds", "first", [(result.records, result.seconds) for result in results])
    chart.line("Peak GiB", "second", [(result.records, result.peak_gib) for result in results])
    return chart


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--profile", default="blind")
    arguments = parser.parse_args()
    print(f"On {machine()}.")
    to_print, to_plot = tee(_measure_case(case, arguments.profile) for case in arguments.cases)
    header = ["Records a side", "Seconds", "Peak GiB", "F1", "Seconds by stage"]
    print_table(header, (result.row() for result in to_print))
    if arguments.plot:
        write_plot(arguments.plot, _chart(list(to_plot)))


if __name__ == "__main__":
    main()
