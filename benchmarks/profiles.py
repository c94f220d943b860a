"""The blind profile beside the standard one: `python -m benchmarks.profiles CASE`."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.running import Measured, f1_of, machine, owners_files, print_table, run_pprl

_LOOPBACK_BYTES = Path("/sys/class/net/lo/statistics/tx_bytes")
"""Linux's count of all that was sent on loopback. Nothing else should run meanwhile."""


@dataclass(frozen=True)
class Result:
    run: Measured
    f1: float
    bytes_per_row: float
    """All the parties' traffic for each row, with its TLS and TCP headers."""
    stage_seconds: dict[str, float]


def _measure(command: str, profile: str, case: Path) -> Result:
    with TemporaryDirectory() as folder:
        links = Path(folder, "out", "links.csv") if command == "demo" else Path(folder, "links.csv")
        out = links.parent if command == "demo" else links
        summary_file = Path(folder, "summary.json")
        sent_before = int(_LOOPBACK_BYTES.read_text())
        run = run_pprl(command, *owners_files(case), "--out", out, "--summary", summary_file, "--profile", profile)
        sent = int(_LOOPBACK_BYTES.read_text()) - sent_before
        summary = json.loads(summary_file.read_text())
        rows = sum(owner["records"] for owner in summary["owners"])
        return Result(run, f1_of(links, case), sent / rows, summary["seconds"])


def _row(name: str, result: Result, standard: Result) -> list[str]:
    return [
        name,
        f"{result.run.seconds:.1f}",
        f"{result.run.seconds / standard.run.seconds:.2f}",
        f"{result.f1:.4f}",
        f"{result.run.peak_gib:.2f}",
        f"{result.bytes_per_row:,.0f}",
        ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in result.stage_seconds.items()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    case = parser.parse_args().case
    rows = []
    for command in ("link", "demo"):
        results = {profile: _measure(command, profile, case) for profile in ("standard", "blind")}
        rows += [_row(f"`pprl {command}`, {name}", result, results["standard"]) for name, result in results.items()]
    print(f"On {machine()}.")
    print_table(["Run", "Seconds", "Times standard", "F1", "Peak GiB", "Bytes sent a row", "Seconds by stage"], rows)


if __name__ == "__main__":
    main()
