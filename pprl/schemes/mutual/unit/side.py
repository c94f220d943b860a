"""The unit's side of the mutual profile. It is given each row's tags, once every owner has taken its turn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from pprl.core.arrays import Bytes, Flags, Integers
from pprl.core.machine.memory import GIB
from pprl.linkage.clustering.review import Agreement
from pprl.linkage.numbering import InSources
from pprl.linkage.pair_table import PairTable
from pprl.linkage.pairs import Pairs
from pprl.linkage.resources import PROCESS_GIB, check_memory
from pprl.linkage.settings import Settings
from pprl.linkage.updates.checkpoint import Checkpoint, Update
from pprl.linkage.updates.patching import changed_records
from pprl.schema.schema import Schema
from pprl.schemes.interface import RunOutcome, RunRequest
from pprl.schemes.match_keys.model.graded import GradedPairs
from pprl.schemes.match_keys.model.stages import in_pool
from pprl.schemes.match_keys.unit.join import Join
from pprl.schemes.mutual.counts import count_by_kind
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.unit.linking import Source, graded_by_counts, link_by_counts
from pprl.schemes.mutual.wire import row_shape, unpack_sample

# What a run holds beside the join's own work, in bytes. They are upper estimates.
_BYTES_PER_HANDLE = 450
"""The memory for a handle, its results, and its share of the candidates."""
_BYTES_PER_COMMON_TAG = 16
"""The memory for the code of a common tag's two persons, and for a copy while the codes are gathered."""
_SHOWN_DIGITS = 32
"""The digits of a row that fit on a line of the demo."""


class Side:
    def __init__(self, schema: Schema, settings: Settings) -> None:
        self._layout = MutualLayout.of(schema)
        self._settings = settings
        self.shape = row_shape(self._layout)

    def check_upload(self, heads: Iterable[Integers], most_rows_of_a_handle: int, sample: Bytes) -> None:
        """Refuse a malformed sample. The rows are sealed, so it is the next owner who checks them."""
        unpack_sample(self._layout, sample)

    def link(self, request: RunRequest) -> RunOutcome:
        """Link the owners. An update joins only the changed persons, and gives the links of a full run."""
        layout = self._layout
        sources = [
            Source(name, rows.person_count, name in request.with_duplicates, unpack_sample(layout, rows.sample()))
            for name, rows in request.owners.items()
        ]
        sizes = [source.persons for source in sources]
        join = Join(list(request.owners.values()), layout.keyed, request.resources, request.scratch)
        common_tags = len(layout.keys) * sum(map(min, combinations(sizes, 2)))
        held_gib = (sum(sizes) * _BYTES_PER_HANDLE + common_tags * _BYTES_PER_COMMON_TAG) / GIB
        check_memory(PROCESS_GIB + join.working_gib() + held_gib, request.resources)

        earlier = None if request.full else request.earlier
        changed: Flags | None = changed_records(earlier.unchanged, sum(sizes)) if earlier else None
        with request.progress.stage("search"):
            graded = graded_by_counts(layout, count_by_kind(join.pair_persons(layout.kind_numbers, changed)))
        compared = len(graded)
        if earlier:
            kept = GradedPairs.from_arrays(earlier.checkpoint.cache).reindex(earlier.unchanged)
            graded = kept.followed_by(graded).in_order()
        linkage = link_by_counts(
            layout,
            sources,
            graded,
            self._settings,
            request.progress,
            request.constraints,
            keep_candidates=request.resources.candidates,
        )
        update = Update(replace(linkage, summary=linkage.summary.model_copy(update={"pairs_compared": compared})))
        if earlier:
            update = update.of_changes(earlier.changes)
        no_drift = np.zeros(len(sources), np.int64)
        checkpoint = Checkpoint(update.linkage, no_drift, request.constraints.records(), graded.to_arrays())
        return RunOutcome(checkpoint, partial(self._agreement, graded))

    def _agreement(self, graded: GradedPairs, pairs: Pairs[InSources]) -> Agreement:
        """The counts of common tags, for clerical review. Two records that were no candidates have no tag in common."""
        rows = PairTable.of(in_pool(graded)).rows_of(Pairs(pairs.left, pairs.right))
        is_candidate = rows >= 0
        counts = np.zeros((len(rows), len(self._layout.sizes)), np.uint8)
        counts[is_candidate] = graded.levels[rows[is_candidate]]
        dice = np.zeros(len(rows), np.float32)
        dice[is_candidate] = graded.dice[rows[is_candidate]]
        words = {
            f"match-keys on {kind}": [f"{count} of {size}" for count in column.tolist()]
            for (kind, size), column in zip(self._layout.sizes.items(), counts.T, strict=True)
        }
        return Agreement(dice, words)

    def show(self, records: Mapping[str, Sequence[tuple[Bytes, Bytes]]]) -> list[str]:
        """Lines that show each of two records as its owner sent it."""
        lines = [f"The unit saw no filter, but {len(self._layout.keys)} encrypted match-keys for each row:"]
        lines += [f"{heading}, {rows[0][0].tobytes().hex()[:_SHOWN_DIGITS]}..." for heading, rows in records.items()]
        lines.append("  Each owner then applied its turn key to the other's, and the unit counted the equal tags.")
        return lines
