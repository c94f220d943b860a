"""F1, time and re-identified share for each profile and hardening: `python -m benchmarks.privacy CASE [--plot SVG]`."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.running import f1_of, machine, owners_files, print_table, run_pprl, write_plot
from pprl.reports.charts import Axis, Chart
from pprl.schema.schema import Schema

SETTINGS: dict[str, dict[str, object]] = {
    "`standard`": {},
    "`fields`": {"profile": "fields"},
    "balancing": {"hardening": {"balance": True}},
    "folding once": {"hardening": {"fold": 1}},
    "Rule 90": {"hardening": {"rule_90": True}},
    "salting by birth year": {"hardening": {"salt": "date_of_birth"}},
    "flipping 5%": {"hardening": {"flip": 0.05}},
    "match-keys": {"hardening": {"match_keys": True}},
    "diffusion 8, 4,096 bits": {"filter_bits": 4096, "hardening": {"diffusion": 8}},
    "diffusion 20, 8,192 bits": {"filter_bits": 8192, "hardening": {"diffusion": 20}},
    "`hardened`": {"profile": "hardened"},
    "diffusion 32, 8,192 bits": {"filter_bits": 8192, "hardening": {"diffusion": 32}},
    "`blind`": {"profile": "blind"},
}
"""What each setting changes in the proposed schema under the standard profile."""
BLIND_ADVERSARIES: dict[str, tuple[object, ...]] = {
    "exact": ("--errors", 0),
    "10% of values wrong (the default)": (),
    "30% of values wrong": ("--errors", 0.3),
    "10% wrong, and the owners share 5% of their people": ("--overlap", 0.05),
}
"""The adversary's list of the other owner's people, and the privacy audit's options for it."""
_ATTACK_FAMILIES = {"Frequency": "frequency_", "Pattern mining": "pattern_", "Graph matching": "graph_"}
"""Each column's heading, and how the names of its attacks start in the privacy audit's summary."""


@dataclass(frozen=True)
class Result:
    number: int
    setting: str
    f1: float
    seconds: float
    reidentified: list[float | None]
    """The share that the best attack of each family re-identified, or None where no attack applies."""
    with_secret: float

    @property
    def worst(self) -> float:
        return max(share for share in self.reidentified if share is not None)

    def row(self) -> list[object]:
        shares = ["" if share is None else f"{share:.1%}" for share in (*self.reidentified, self.with_secret)]
        return [self.number, self.setting, f"{self.f1:.3f}", f"{self.seconds:.1f}", *shares]


def _measure_settings(case: Path) -> Iterator[Result]:
    files = owners_files(case)
    with TemporaryDirectory() as folder:
        schema = Path(folder, "schema.toml")
        links = Path(folder, "links.csv")
        run_pprl("schema", *files, "--out", schema)
        proposed = Schema.load_toml(schema)
        for number, (name, changes) in enumerate(SETTINGS.items(), 1):
            schema.write_text(Schema.checked(dict(proposed) | {"profile": "standard"} | changes, name).to_toml())
            audit = _audit(files[0], "--schema", schema)
            linking = run_pprl("link", *files, "--schema", schema, "--seed", 1, "--out", links)
            reidentified = [
                max((share for name, share in audit["reidentified"].items() if name.startswith(prefix)), default=None)
                for prefix in _ATTACK_FAMILIES.values()
            ]
            yield Result(number, name, f1_of(links, case), linking.seconds, reidentified, audit["with_secret"])


def _blind_rows(case: Path) -> Iterator[list[object]]:
    for name, options in BLIND_ADVERSARIES.items():
        audit = _audit(owners_files(case)[0], "--profile", "blind", *options)
        yield [name, *(f"{audit['reidentified'][attack]:.1%}" for attack in ("graph_colours", "graph_likelihood"))]


def _audit(file: Path, *options: object) -> Any:
    with TemporaryDirectory() as folder:
        summary = Path(folder, "audit.json")
        run_pprl("audit", file, *options, "--seed", 1, "--summary", summary)
        return json.loads(summary.read_text())


def _chart(results: list[Result]) -> Chart:
    leak_axis = Axis("Re-identified by the best attack, in percent (logarithmic)", 0.03, 150, logarithmic=True)
    f1_axis = Axis("F1", min(result.f1 for result in results) - 0.02, 1)
    chart = Chart("F1 against what leaks", leak_axis, f1_axis)
    points = [(100 * result.worst, result.f1, str(result.number)) for result in results]
    chart.dots("Settings, by their numbers", "first", points)
    return chart


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    print(f"`{arguments.case.name}`, on {machine()}.")
    to_print, to_plot = tee(_measure_settings(arguments.case))
    header = ["No.", "Setting", "F1", "Seconds to link", *_ATTACK_FAMILIES, "With the secret"]
    print_table(header, (result.row() for result in to_print))
    print_table(["The list under `blind`", "Equal patterns", "Likelihood"], _blind_rows(arguments.case))
    if arguments.plot:
        write_plot(arguments.plot, _chart(list(to_plot)))


if __name__ == "__main__":
    main()
