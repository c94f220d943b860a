"""The mutual profile beside X25519 alone, OpenMined's PSI and fewer match-keys: `python -m benchmarks.mutual CASE`."""

import argparse
import secrets
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from benchmarks.running import Measured, f1_of, machine, measure, owners_files, print_table, run_peer, run_pprl
from pprl.commands.tables import Reading
from pprl.core.arrays import cores, in_parallel
from pprl.core.options import Profile
from pprl.records.mapping.proposal import propose_schema
from pprl.schema.schema import Schema
from pprl.schemes.match_keys.keys import match_keys
from pprl.schemes.mutual.layout import MutualLayout

_FEWER_KEYS = (32, 24, 16, 8)
_POINTS_AT_ONCE = 1000
_MOST_TIMED_CALLS = 750_000
"""The calls that are timed on each core. They take about half a minute, which evens out a machine's short swings."""
_PROJECTED_ROWS = 2_000_000
_PROJECTED_CORES = 16


def multiply(calls: int) -> None:
    """Make this many calls of X25519, each on a point that arrives as bytes."""
    exchange = X25519PrivateKey.generate().exchange
    points = [secrets.token_bytes(32) for _ in range(_POINTS_AT_ONCE)]
    for start in range(0, calls, _POINTS_AT_ONCE):
        for point in points[: calls - start]:
            exchange(X25519PublicKey.from_public_bytes(point))


def _calls_alone(calls: int) -> Measured:
    """The time of this many calls of X25519, spread over all cores.

    Every call takes as long as any other, so a sample is timed and scaled. Each process times only its calls.
    """
    on_each_core = min(calls // cores(), _MOST_TIMED_CALLS)
    parts = in_parallel(lambda _: measure(sys.executable, "-m", __spec__.name, "--calls", on_each_core), range(cores()))
    seconds, cpu_seconds = zip(*(map(float, part.output.split()) for part in parts), strict=True)
    scale = calls / (on_each_core * cores())
    return Measured(scale * max(seconds), max(part.peak_gib for part in parts), "", scale * sum(cpu_seconds))


def _compare(case: Path, schema: Schema, rows: int, folder: Path, *, with_peer: bool) -> None:
    files = owners_files(case)
    calls = rows * len(MutualLayout.of(schema).keys) * len(files)
    demo = run_pprl("demo", *files, "--profile", "mutual", "--out", folder / "demo")
    alone = _calls_alone(calls)
    runs = {f"{calls:,} calls of X25519 alone": (alone, None), "`pprl demo`": (demo, folder / "demo" / "links.csv")}
    if with_peer:
        peer = run_peer("openmined", folder / "peer.csv", *files)
        runs["OpenMined's PSI, on one exact key"] = (peer, folder / "peer.csv")
    print_table(
        ["Run", "Seconds", "Times the calls", "CPU seconds", "Times the calls", "Peak GiB", "F1"],
        (
            [
                name,
                f"{run.seconds:.1f}",
                f"{run.seconds / alone.seconds:.2f}",
                f"{run.cpu_seconds:.1f}",
                f"{run.cpu_seconds / alone.cpu_seconds:.2f}",
                f"{run.peak_gib:.2f}",
                f"{f1_of(links, case):.4f}" if links else "",
            ]
            for name, (run, links) in runs.items()
        ),
    )
    # Only the calls are taken to spread over the cores, so this errs on the slow side.
    spread = alone.cpu_seconds / _PROJECTED_CORES + max(0, demo.cpu_seconds - alone.cpu_seconds) / cores()
    minutes = spread * _PROJECTED_ROWS / rows / 60
    print(f"\nA million a side on {_PROJECTED_CORES} such cores: about {minutes:.0f} minutes.")


def _with_fewer_keys(case: Path, schema: Schema, folder: Path) -> Iterator[list[str]]:
    keys = match_keys(schema)
    for count in (len(keys), *_FEWER_KEYS):
        fewer = schema.model_copy(update={"match_keys": keys[:count]})
        (folder / "schema.toml").write_text(fewer.to_toml())
        run_pprl("link", *owners_files(case), "--schema", folder / "schema.toml", "--out", folder / "links.csv")
        yield [str(count), str(len(MutualLayout.of(fewer).keys)), f"{f1_of(folder / 'links.csv', case):.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, nargs="?")
    parser.add_argument("--only", choices=["speed", "keys"])
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--calls", type=int, help="only time so many calls, on one core")
    arguments = parser.parse_args()
    if arguments.calls:
        start, cpu_start = time.perf_counter(), time.process_time()
        multiply(arguments.calls)
        print(time.perf_counter() - start, time.process_time() - cpu_start)
        return
    if not arguments.case:
        parser.error("name a case")
    tables = Reading().tables(owners_files(arguments.case))
    schema = propose_schema(tables).under(Profile.MUTUAL)
    print(f"On {machine()}.")
    with TemporaryDirectory() as name:
        if arguments.only != "keys":
            rows = sum(table.frame.height for table, _ in tables)
            _compare(arguments.case, schema, rows, Path(name), with_peer=not arguments.no_peer)
        if arguments.only != "speed":
            print_table(["Keys listed", "Points a row", "F1"], _with_fewer_keys(arguments.case, schema, Path(name)))


if __name__ == "__main__":
    main()
