"""Exhaustive Dice on one core, beside anonlink and FAISS: `python -m benchmarks.kernel`."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.running import machine, print_table, run_peer
from pprl.core.arrays import Filters
from pprl.core.machine.simd import has_vector_popcount
from pprl.records.extract import Extract
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.proposal import propose_schema
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.unit.search.exhaustive import search_all
from pprl.schemes.filters.unit.search.topk import TopK
from pprl.schemes.owner.keys import Keys
from pprl.synthetic.generate import SynthConfig, write_case

RECORDS = 20_480
"""The number of records in each of the two files."""
THRESHOLD = 0.8
KEEP = 10
"""The most partners that are kept for one record."""
REPEATS = 3


def _encode_case(folder: Path) -> list[Filters]:
    tables = [read_table(path) for path in write_case(folder, SynthConfig(rows=RECORDS))]
    schema = propose_schema([(table, ColumnMapping()) for table in tables])
    encoder = Encoder(schema, Keys.throwaway(1))
    return [encoder.encode(Extract.of(table, schema, ColumnMapping()).fields) for table in tables]


def _time_our_kernel(filters: list[Filters]) -> dict[str, float]:
    """The best time and the number of pairs found, in the form in which the peers answer."""
    seconds = []
    for _ in range(REPEATS + 1):  # the first may compile
        start = time.perf_counter()
        left, right = (TopK.of(side, KEEP, THRESHOLD) for side in filters)
        search_all(left, right, threads=1)
        seconds.append(time.perf_counter() - start)
    return {"seconds": min(seconds), "pairs": int(np.count_nonzero(left.best))}


def main() -> None:
    with TemporaryDirectory() as folder:
        filters = _encode_case(Path(folder))
        filters_file = Path(folder, "filters.npy")
        np.save(filters_file, filters)
        results = {"pprl": _time_our_kernel(filters)}
        for name in ("anonlink", "faiss"):
            results[name] = run_peer(name, "kernel", filters_file, THRESHOLD, KEEP, REPEATS).answer
    rows = []
    for name, result in results.items():
        million_pairs_a_second = RECORDS**2 / result["seconds"] / 1e6
        times_anonlink = results["anonlink"]["seconds"] / result["seconds"]
        rows.append([name, f"{million_pairs_a_second:,.0f}", f"{times_anonlink:.1f}", result["pairs"]])
    print(f"One of {machine()}, {'with' if has_vector_popcount() else 'without'} vector popcount.")
    print_table(["Kernel", "Million pairs/s", "Times anonlink", f"Pairs at {THRESHOLD}"], rows)


if __name__ == "__main__":
    main()
