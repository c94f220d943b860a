"""The unit's side of the blind profile. The rows stay on disk, and the join reads those that it needs."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations

from pprl.core.arrays import Bytes, Flags, Integers
from pprl.core.machine.memory import GIB
from pprl.linkage.resources import PROCESS_GIB, check_memory
from pprl.linkage.settings import Settings
from pprl.schema.schema import Schema
from pprl.schemes.blind.unit.linking import BlindJob, BlindSource, agreement_of_vectors, link_or_update_blind
from pprl.schemes.blind.wire import row_shape, unpack_sample
from pprl.schemes.interface import RunOutcome, RunRequest
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.unit.join import Join
from pprl.schemes.match_keys.vectors import ComparisonTable

# What a run holds beside the join's own work, in bytes. They are upper estimates.
_BYTES_PER_HANDLE = 250
"""The memory for a handle, its mark, its cluster and figures, and the earlier run's results."""
_BYTES_PER_CANDIDATE = 100
"""The memory for a candidate's levels, scores and indexes.

Its vector is held three times besides, while the join sorts.
"""
_COPIES_OF_A_VECTOR = 3

# So much of an entry fits on a line of the demo.
_TAG_DIGITS = 8
_BODY_DIGITS = 24


class Side:
    def __init__(self, schema: Schema, settings: Settings) -> None:
        self._layout = BlindLayout.of(schema)
        self._settings = settings
        self.shape = row_shape(self._layout)

    def check_upload(self, heads: Iterable[Integers], most_rows_of_a_handle: int, sample: Bytes) -> None:
        """Refuse a malformed sample. Any bytes could be entries, so nothing else can be wrong."""
        unpack_sample(self._layout, sample)

    def link(self, request: RunRequest) -> RunOutcome:
        layout = self._layout
        sources = [
            BlindSource(name, rows.person_count, name in request.with_duplicates, unpack_sample(layout, rows.sample()))
            for name, rows in request.owners.items()
        ]
        join = Join(list(request.owners.values()), layout, request.resources, request.scratch)
        # Until the join has counted them, expect one candidate for each person whom two owners could share.
        _check_memory(join, sum(min(one.persons, other.persons) for one, other in combinations(sources, 2)))

        def compare(changed: Flags | None) -> ComparisonTable:
            with request.progress.stage("search"):
                table = join.compare(changed)
            _check_memory(join, len(table))
            return table

        job = BlindJob(
            sources, layout, self._settings, request.progress, compare, request.resources, request.constraints
        )
        checkpoint = link_or_update_blind(job, request.earlier, full=request.full)
        return RunOutcome(checkpoint, partial(agreement_of_vectors, layout, checkpoint))

    def show(self, records: Mapping[str, Sequence[tuple[Bytes, Bytes]]]) -> list[str]:
        """Lines that show each of two records by its entry under a tag that both have."""
        keys = len(self._layout.keys)
        left, right = (
            {
                tag.tobytes().hex(): body.tobytes().hex()
                for tags, bodies in rows
                for tag, body in zip(tags.reshape(keys, -1), bodies.reshape(keys, -1), strict=True)
            }
            for rows in records.values()
        )
        common_tags = left.keys() & right.keys()
        tag = min(common_tags)
        lines = [f"The unit saw no filter, but {keys} masked entries for each row, such as:"]
        for heading, entries in zip(records, (left, right), strict=True):
            lines.append(f"{heading}, tag {tag[:_TAG_DIGITS]}..., masked fields {entries[tag][:_BODY_DIGITS]}...")
        lines.append(
            f"  They share {len(common_tags)} tag(s), under which the masks cancel to show how well each field agrees."
        )
        return lines


def _check_memory(join: Join, candidates: int) -> None:
    handles = sum(owner.person_count for owner in join.owners)
    each_candidate = _COPIES_OF_A_VECTOR * join.layout.vector_bytes + _BYTES_PER_CANDIDATE
    held_gib = (handles * _BYTES_PER_HANDLE + candidates * each_candidate) / GIB
    check_memory(PROCESS_GIB + join.working_gib() + held_gib, join.resources)
