"""A trial run under match-keys: what each file's owner would do before and after the unit links their handles."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Floats, Integers, in_parallel
from pprl.core.machine.memory import GIB
from pprl.linkage.accounting import with_clusters
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.numbering import InSources, Renumbering
from pprl.linkage.pairs import NO_PAIRS, Pairs, Ratings
from pprl.linkage.pipeline import Linkage
from pprl.linkage.resources import PROCESS_GIB, Resources, check_memory
from pprl.linkage.settings import Settings
from pprl.linkage.summary import Summary
from pprl.records.extract import Extract
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.model.missed import Missed
from pprl.schemes.match_keys.owner.duplicates import Duplicates
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.match_keys.owner.persons import examine_file
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.owner.sample import OwnPairs
from pprl.schemes.owner.keys import Keys
from pprl.schemes.trial import TrialSetup

_BYTES_PER_ROW = 400
"""The peak memory for a row's candidates and their vectors, beside two copies of the row itself.

Two files of a million rows that share half their people take about 250.
"""
_FILES_AT_ONCE = 2
"""One file's steps that use a single core overlap with another's. More files at once would only take memory."""


@dataclass(frozen=True)
class TrialOwner:
    """What one file's owner would find, and send."""

    name: str
    file: FileRows
    found: Duplicates
    own_pairs: OwnPairs
    handles: Integers
    """For each person, the number of the handle that it is sent under."""

    @property
    def handle_count(self) -> int:
        return int(self.handles.max(initial=-1)) + 1


@dataclass(frozen=True)
class MatchKeyTrial(ABC):
    setup: TrialSetup

    @abstractmethod
    def link_handles(
        self,
        owners: list[TrialOwner],
        resources: Resources,
        constraints: LinkConstraints[InSources],
        *,
        duplicates: bool,
    ) -> Linkage:
        """What the scheme's unit would make of these owners' rows."""

    def encode(self, extracts: Sequence[Extract], keys: Keys) -> list[FileRows]:
        with self.setup.progress.stage("encode"):
            layout = BlindLayout.of(self.setup.schema)
            return in_parallel(
                lambda extract: FileRows.of(extract.fields, extract.persons(), layout, keys), extracts, _FILES_AT_ONCE
            )

    def link(
        self,
        files: dict[str, FileRows],
        resources: Resources,
        constraints: LinkConstraints[InSources],
        *,
        duplicates: bool,
    ) -> Linkage:
        """Link the files. Records are numbered through the files in order of name, and within a file by person."""
        settings = self.setup.settings
        progress = self.setup.progress
        row_count = sum(len(file.rows) for file in files.values())
        row_bytes = max(file.rows.numbers[:1].nbytes + file.rows.filters[:1].nbytes for file in files.values())
        check_memory(PROCESS_GIB + row_count * (2 * row_bytes + _BYTES_PER_ROW) / GIB, resources)

        with progress.stage("sample"):
            owners = _examine_all(files, settings, resources, constraints, duplicates=duplicates)

        on_handles = constraints.reindex(Renumbering[InSources, InSources](_handles(owners)))
        at_unit = self.link_handles(owners, resources, on_handles, duplicates=duplicates)
        with progress.stage("cluster"):
            linkage = _with_owners_duplicates(at_unit, owners) if duplicates else at_unit
            return _summarised(linkage, owners, settings, duplicates=duplicates)


def _examine_all(
    files: dict[str, FileRows],
    settings: Settings,
    resources: Resources,
    constraints: LinkConstraints[InSources],
    *,
    duplicates: bool,
) -> list[TrialOwner]:
    """What each file's owner would find.

    Nothing parts the IDs of one handle later, so no owner joins two IDs where that would defy the constraints.
    """
    names = sorted(files)
    starts = dict(zip(names, accumulate((len(files[name].ids) for name in names), initial=0), strict=False))
    apart: Pairs[InSources] = NO_PAIRS

    def examine(name: str) -> TrialOwner:
        start = starts[name]
        inside = apart[(apart.left >= start) & (apart.right < start + len(files[name].ids))]
        in_file: Pairs[InSources] = Pairs(inside.left - start, inside.right - start)
        return _examine(name, files[name], settings, resources, in_file, duplicates=duplicates)

    while True:
        owners = in_parallel(examine, names, _FILES_AT_ONCE)
        to_part = constraints.defied_by(_handles(owners))
        if not len(to_part):
            return owners
        apart = Pairs.joined([apart, to_part])


def _handles(owners: list[TrialOwner]) -> Integers:
    """For each ID of all the files, the number of its handle among all."""
    starts = np.cumsum([0, *(owner.handle_count for owner in owners)], dtype=np.int32)
    return np.concatenate([owner.handles + start for owner, start in zip(owners, starts, strict=False)])


def _examine(
    name: str, file: FileRows, settings: Settings, resources: Resources, apart: Pairs[InSources], *, duplicates: bool
) -> TrialOwner:
    found, own_pairs = examine_file(
        file.rows,
        file.persons,
        duplicates=duplicates,
        settings=settings,
        apart=apart,
        keep_candidates=resources.candidates,
    )
    everyone = np.arange(len(found.leaders), dtype=np.int32)
    handles = (np.cumsum(found.leaders == everyone, dtype=np.int32) - 1)[found.leaders] if duplicates else everyone
    return TrialOwner(name, file, found, own_pairs, handles)


class PooledRows(NamedTuple):
    """All the files' rows, with a number in each array for each row."""

    rows: ClearRows
    handles: Integers
    files: Integers
    individuals: Integers
    """The individual of each row. Rows of one file with the same number do not spoil each other's match-keys."""

    @classmethod
    def of(cls, owners: list[TrialOwner]) -> "PooledRows":
        starts = np.cumsum([0, *(owner.handle_count for owner in owners)], dtype=np.int32)
        handles = [owner.handles[owner.file.persons] + start for owner, start in zip(owners, starts, strict=False)]
        return cls(
            ClearRows.joined([owner.file.rows for owner in owners]),
            np.concatenate(handles),
            np.repeat(np.arange(len(owners), dtype=np.uint8), [len(owner.file.rows) for owner in owners]),
            np.concatenate([owner.found.leaders[owner.file.persons] for owner in owners]),
        )


def _with_owners_duplicates(at_unit: Linkage, owners: list[TrialOwner]) -> Linkage:
    """The linkage of local IDs, from that of handles. The IDs of one handle are linked as their owner found them."""
    id_starts = np.cumsum([0, *(len(owner.handles) for owner in owners)], dtype=np.int32)
    handles = _handles(owners)
    _, first_ids, ids_of_handle = np.unique(handles, return_index=True, return_counts=True)
    to_ids: Renumbering[InSources, InSources] = Renumbering(first_ids.astype(np.int32))
    across = at_unit.clustering
    within = [owner.found.linkage.clustering for owner in owners]

    def gathered(name: str) -> np.ndarray:
        return np.concatenate([getattr(clustering, name) for clustering in within])

    def from_files(pairs_of_files: list[Pairs[InSources]]) -> list[Pairs[InSources]]:
        return [
            Pairs(pairs.left + start, pairs.right + start)
            for pairs, start in zip(pairs_of_files, id_starts, strict=False)
        ]

    # A link between two handles is as good as the unit's, and one within a handle as good as its owner's.
    clusters = across.clusters[handles]
    links_within_handle = ids_of_handle[handles] - 1
    links = np.bincount(clusters)[clusters] - 1
    true_links = links_within_handle * np.nan_to_num(gathered("cluster_precisions"))
    true_links += (links - links_within_handle) * np.nan_to_num(across.cluster_precisions[handles])
    precisions = np.where(links > 0, true_links / links.clip(1), np.nan)

    possible = Pairs.joined([across.possible.reindex(to_ids), *from_files([part.possible for part in within])])
    is_open = clusters[possible.left] != clusters[possible.right]
    clustering = Clustering(
        clusters=to_ids.numbers[clusters],
        probabilities=np.fmin(across.probabilities[handles], gathered("probabilities")),
        cluster_precisions=precisions,
        dice=np.where(links_within_handle > 0, gathered("dice"), across.dice[handles]),
        edges=Pairs.joined([across.edges.reindex(to_ids), *from_files([part.edges for part in within])]),
        possible=possible[is_open],
        possible_probabilities=np.r_[across.possible_probabilities, gathered("possible_probabilities")][is_open],
    )
    candidates = [at_unit.candidates.reindex(to_ids), *from_files([owner.found.linkage.candidates for owner in owners])]
    summaries = [at_unit.summary, *(owner.found.linkage.summary for owner in owners)]
    totals = {
        "pairs_compared": sum(summary.pairs_compared for summary in summaries),
        **_missed_among_ids(at_unit.summary, summaries[1:], int(links.sum()) // 2).in_summary(),
        "histogram": tuple(np.sum([summary.histogram for summary in summaries], axis=0).tolist()),
        "estimated_false": tuple(np.sum([summary.estimated_false for summary in summaries], axis=0).round(2).tolist()),
    }
    summary = at_unit.summary.model_copy(update=totals)
    ratings = Ratings.joined([at_unit.ratings, *(owner.found.linkage.ratings for owner in owners)])
    return replace(
        at_unit, clustering=clustering, summary=summary, candidates=Pairs.joined(candidates), ratings=ratings
    )


def _missed_among_ids(at_unit: Summary, of_owners: list[Summary], links: int) -> Missed:
    """The missed pairs of local IDs.

    The unit counts pairs of handles, each of which stands for several pairs of IDs.
    """

    def missed(summary: Summary) -> Floats:
        lost = summary.estimated_lost_by_blocking or 0
        return np.array([summary.estimated_missed_links - lost, lost], float)

    ids = sum(owner.records for summary in of_owners for owner in summary.owners)
    links_within = sum(summary.links for summary in of_owners)
    missed_within = sum(map(missed, of_owners), np.zeros(2))
    links_across = links - links_within
    missed_across = missed(at_unit) * (links_across / at_unit.links if at_unit.links else 1)
    # An ID that its owner did not join to the person's other IDs loses their links to other files too.
    missed_across += links_across * missed_within / (links_within + ids / 2)
    return Missed(*(missed_within + missed_across))


def _summarised(linkage: Linkage, owners: list[TrialOwner], settings: Settings, *, duplicates: bool) -> Linkage:
    """The linkage, with a summary that adds what only the owners know.

    That is their local IDs, their empty records, and the duplicates that they did not declare.
    """
    summaries = []
    for owner, at_unit in zip(owners, linkage.summary.owners, strict=True):
        ids = len(owner.handles)
        repeats = int(np.count_nonzero(owner.found.leaders != np.arange(ids)))
        has_value = np.zeros(ids, np.bool_)
        has_value[owner.file.persons[owner.file.rows.has_any_value()]] = True
        counts = {
            "records": ids,
            "empty": ids - int(has_value.sum()),
            "undeclared_duplicates": 0 if duplicates else repeats,
        }
        summaries.append(at_unit.model_copy(update=counts))
    summary = linkage.summary.model_copy(update={"owners": tuple(summaries)})
    return replace(linkage, summary=with_clusters(summary, linkage.clustering, settings))
