"""Run the product and its peers as processes, and measure them."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from pprl.core.arrays import cores
from pprl.evaluation.metrics import evaluate_files
from pprl.reports.charts import Chart
from pprl.reports.html import TEMPLATES

_RSS_UNITS_PER_GIB = 2**30 if sys.platform == "darwin" else 2**20
"""macOS counts a process's peak memory in bytes, and Linux in KiB."""


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gib: float
    """The peak memory of the largest single process."""
    output: str
    cpu_seconds: float

    @property
    def answer(self) -> Any:
        """The JSON that a peer prints as its last line."""
        return json.loads(self.output.splitlines()[-1])


def measure(*command: object) -> Measured:
    """Run a command to its end. If it fails, so does the benchmark."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return Measured(
        time.perf_counter() - start, usage.ru_maxrss / _RSS_UNITS_PER_GIB, output, usage.ru_utime + usage.ru_stime
    )


def run_pprl(*arguments: object) -> Measured:
    return measure(sys.executable, "-m", "pprl", *arguments)


def run_peer(name: str, *arguments: object) -> Measured:
    """Run a peer in an environment of its own, since peers pin old libraries. Setting that up is not timed."""
    script = str(Path(__file__).with_name("peers") / f"with_{name}.py")
    subprocess.run([find_uv_bin(), "sync", "--quiet", "--compile-bytecode", "--script", script], check=True)
    python = measure(find_uv_bin(), "python", "find", "--script", script).output.strip()
    return measure(python, script, *arguments)


def owners_files(case: Path) -> list[Path]:
    files = sorted(case.glob("?.csv"))
    if not files:
        sys.exit(f"{case} holds no a.csv.")
    return files


def f1_of(links: Path, case: Path) -> float:
    return evaluate_files(links, case / "truth.csv", None)["f1"]


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    return f"{cores()} cores of {model[1] if model else platform.processor()}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is there."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def write_plot(path: Path, chart: Chart) -> None:
    path.write_text(TEMPLATES.get_template("plot.svg").render(chart=chart))
