"""The product beside anonlink, clkhash, FAISS and Splink: `python -m benchmarks.speed CASE [LARGE_CASE]`.

All link the first case, which has two owners. The second goes through the whole protocol.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import kernel
from benchmarks.running import Measured, f1_of, machine, owners_files, print_table, run_peer, run_pprl

_ANONLINK_THRESHOLD = 0.85


@dataclass(frozen=True)
class Result:
    name: str
    run: Measured
    f1: float
    stage_seconds: dict[str, float]


def _measure_peer(title: str, case: Path, links: Path, peer: str, *arguments: object) -> Result:
    """Run a peer on the case, and measure it. The arguments must make the peer write to `links`."""
    run = run_peer(peer, *arguments, *owners_files(case))
    return Result(f"{title}, `{case.name}`", run, f1_of(links, case), run.answer)


def _measure_pprl(command: str, profile: str, case: Path, links: Path, out: Path) -> Result:
    summary = out.with_name("summary.json")
    run = run_pprl(command, *owners_files(case), "--out", out, "--summary", summary, "--profile", profile)
    stage_seconds = json.loads(summary.read_text())["seconds"]
    return Result(f"`pprl {command}`, {profile}, `{case.name}`", run, f1_of(links, case), stage_seconds)


def _row(result: Result, anonlink: Result, splink: Result) -> list[str]:
    return [
        result.name,
        f"{result.run.seconds:.1f}",
        f"{anonlink.run.seconds / result.run.seconds:.1f}",
        f"{splink.run.seconds / result.run.seconds:.1f}",
        f"{result.f1:.4f}",
        f"{result.run.peak_gib:.2f}",
        ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in result.stage_seconds.items()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("large", type=Path, nargs="?")
    arguments = parser.parse_args()
    case = arguments.case
    kernel.main()
    with TemporaryDirectory() as folder:
        links = Path(folder, "links.csv")
        anonlink = _measure_peer(
            f"anonlink at {_ANONLINK_THRESHOLD}", case, links, "anonlink", "link", links, _ANONLINK_THRESHOLD
        )
        splink = _measure_peer("Splink", case, links, "splink", links)
        for profile in ("blind", "standard"):
            run_pprl("link", *owners_files(case), "--out", links, "--profile", profile)  # may compile
        blind = _measure_pprl("link", "blind", case, links, out=links)
        standard = _measure_pprl("link", "standard", case, links, out=links)
        results = [anonlink, splink, blind, standard]
        if arguments.large:
            for profile in ("blind", "standard"):
                demo = Path(folder, "demo")
                results.append(_measure_pprl("demo", profile, arguments.large, demo / "links.csv", out=demo))
    print(f"\nOn {machine()}.")
    header = ["Run", "Seconds", "Times anonlink", "Times Splink", "F1", "Peak GiB", "Seconds by stage"]
    print_table(header, (_row(result, anonlink, splink) for result in results))
    encoding_seconds = standard.stage_seconds["read"] + standard.stage_seconds["encode"]
    times_clkhash = anonlink.stage_seconds["encode"] / encoding_seconds
    print(f"\nReading, cleaning and encoding whole filters: {times_clkhash:.1f} times clkhash.")


if __name__ == "__main__":
    main()
