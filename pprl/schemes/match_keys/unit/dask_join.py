"""Match the partitions of the tags on a Dask cluster. Its workers see tags and row numbers, and never a body."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pprl.core.arrays import Integers
from pprl.core.machine.dask_cluster import as_finished, connect, worker_threads
from pprl.schemes.match_keys.unit.equal_tags import EntryPairs, pair_equal_tags
from pprl.schemes.match_keys.unit.spill import Spill


def match_on_cluster(
    address: str, tls: Path | None, partitions: Spill, owners: Integers, keep: Callable[[EntryPairs], None]
) -> None:
    """Give `keep` the pairs of each partition. `owners` has the owner of each batch."""
    with connect(address, tls) as client:
        tasks = (partial(pair_equal_tags, partitions.read(number), owners) for number in range(partitions.groups))
        for _, pairs in as_finished(client, tasks, worker_threads(client)):
            keep(pairs)
