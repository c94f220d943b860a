"""What every clustering method is given."""

from dataclasses import dataclass

from pprl.linkage.classification.thresholds import PairClassifier
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.index import RecordIndex
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import ScorePairs


@dataclass(frozen=True)
class SimilarityGraph:
    index: RecordIndex
    edges: Pairs
    """The pairs that may be matches."""
    score: ScorePairs
    """The function that scores every edge. It may be a fixed table, which gives NaN for other pairs."""
    classifier: PairClassifier
    constraints: LinkConstraints
