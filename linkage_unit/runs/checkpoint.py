"""Store what a run leaves for the next one, so that an update need compare only what changed."""

import io
from typing import ClassVar

import numpy as np
from numpy.lib.npyio import NpzFile

from linkage_unit.runs.results import Results
from linkage_unit.storage import blobs
from pprl.core.documents import Document
from pprl.linkage.classification.thresholds import DecisionRule
from pprl.linkage.clustering.result import Clustering, Merges
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.linkage.pipeline import Linkage
from pprl.linkage.settings import Settings
from pprl.linkage.stages import SearchPlan
from pprl.linkage.updates.checkpoint import Checkpoint

# These names, and the keys of the arrays below, are part of the stored format.
_CONFIG_FILE = "terms.json"
_ARRAYS_FILE = "memory.npz"
_MODEL_PREFIX = "model "
_LISTS_PREFIX = "lists "
_NO_TABLES = np.empty((0, 0), np.int32)


class RunConfig(Document):
    """The owners and settings of a run. An update needs the same ones as the run before it."""

    noun: ClassVar[str] = "run's configuration"
    current_version: ClassVar[int] = 2

    duplicates: tuple[tuple[str, bool], ...]
    """Each owner in turn, and whether it may hold a person twice."""
    settings: Settings

    @property
    def owners(self) -> list[str]:
        return [owner for owner, _ in self.duplicates]


def save_config(results: Results, config: RunConfig) -> None:
    blobs.put(results.folder / _CONFIG_FILE, [config.to_json()])


def load_config(results: Results) -> RunConfig:
    return RunConfig.from_json(blobs.get(results.folder / _CONFIG_FILE).tobytes(), "What is stored")


def save_checkpoint(results: Results, checkpoint: Checkpoint) -> None:
    """Store a run's checkpoint, without the clusters, probabilities and Dice values that its results hold already."""
    linkage = checkpoint.linkage
    clustering = linkage.clustering
    merges = clustering.spanning_merges()
    arrays: dict[str, np.ndarray] = {
        "drift": checkpoint.drift,
        "curated": checkpoint.constrained,
        "seeds": np.array([clustering.edges.left, clustering.edges.right], np.int32),
        "possible": np.array([clustering.possible.left, clustering.possible.right], np.int32),
        "possible_probabilities": clustering.possible_probabilities,
        "cluster_precisions": clustering.cluster_precisions,
        "merges": np.array([merges.pairs.left, merges.pairs.right], np.int32),
        "merge_probabilities": merges.probabilities,
    }
    arrays |= {_MODEL_PREFIX + name: values for name, values in linkage.model.items()}
    arrays |= {_LISTS_PREFIX + name: values for name, values in checkpoint.cache.items()}
    for number, (rule, plan) in enumerate(zip(linkage.rules, linkage.plans, strict=True)):
        arrays[f"rule {number}"] = np.array([*rule.sources, rule.threshold, rule.lowest_kept, plan.floor])
        arrays[f"curve {number}"] = rule.probabilities
        arrays[f"tables {number}"] = _NO_TABLES if plan.tables is None else plan.tables
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **arrays)
    blobs.put(results.folder / _ARRAYS_FILE, [stream.getbuffer()])


def load_possible_matches(results: Results) -> Pairs[InSources]:
    """All of a run's possible matches. The table for clerical review has only the likeliest."""
    with _stored_arrays(results) as stored:
        return Pairs(*stored["possible"])


def load_edges(results: Results) -> Pairs[InSources]:
    """Every pair that may be a match."""
    with _stored_arrays(results) as stored:
        return Pairs(*stored["seeds"])


def _stored_arrays(results: Results) -> NpzFile:
    blobs.get(results.folder / _ARRAYS_FILE)  # checks the digest
    stored: NpzFile = np.load(results.folder / _ARRAYS_FILE, allow_pickle=False)
    return stored


def load_checkpoint(results: Results, records_of_owners: list[np.ndarray]) -> Checkpoint:
    """Read a run's checkpoint. `records_of_owners` are the run's rows of `RESULT`."""
    with _stored_arrays(results) as stored:
        arrays = dict(stored)

    def column(name: str) -> np.ndarray:
        return np.concatenate([records[name] for records in records_of_owners])

    def under(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}

    probabilities = column("probability")
    clustering = Clustering(
        clusters=column("cluster"),
        probabilities=probabilities,
        # Version 1 of the store has only the records' probabilities, which are the same for a cluster of two.
        cluster_precisions=arrays.get("cluster_precisions", probabilities),
        dice=column("dice"),
        edges=Pairs(*arrays["seeds"]),
        possible=Pairs(*arrays["possible"]),
        possible_probabilities=arrays["possible_probabilities"],
        merges=Merges(Pairs(*arrays["merges"]), arrays["merge_probabilities"]) if "merges" in arrays else None,
    )
    rules = []
    plans = []
    for number in range(len(under("rule "))):
        one, other, threshold, lowest_kept, floor = arrays[f"rule {number}"].tolist()
        rules.append(DecisionRule((int(one), int(other)), arrays[f"curve {number}"], threshold, lowest_kept))
        positions = arrays[f"tables {number}"]
        plans.append(SearchPlan(positions if len(positions) else None, floor))
    linkage = Linkage(clustering, results.summary(), rules, plans, under(_MODEL_PREFIX))
    return Checkpoint(linkage, arrays["drift"], arrays["curated"], under(_LISTS_PREFIX))
