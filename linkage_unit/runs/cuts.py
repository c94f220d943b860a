"""What a finished run would give at other cuts. Nothing is changed or published by it."""

from collections.abc import Sequence
from dataclasses import dataclass

from linkage_unit.runs.checkpoint import load_checkpoint, load_config
from linkage_unit.runs.results import Results
from pprl.linkage.accounting import with_clusters
from pprl.linkage.clustering.other_cuts import recut
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.pipeline import Linkage
from pprl.linkage.settings import Settings, checked_probability
from pprl.linkage.summary import Summary

_USUAL_CUTS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99, 0.999)
_DIGITS = 4


@dataclass(frozen=True)
class CutFigures:
    probability: float
    is_present: bool
    """Whether this is the run's own cut."""
    links: int
    estimated_precision: float | None
    estimated_recall: float | None
    """Both estimates are None where there are no links, or the fit is in doubt."""
    recall_counts_blocking: bool
    """Whether the recall counts the matches that blocking lost. If not, the real recall may be lower."""

    @property
    def precision_in_words(self) -> str:
        return "none" if self.estimated_precision is None else f"{self.estimated_precision:.4f}"

    @property
    def recall_in_words(self) -> str:
        if self.estimated_recall is None:
            return "none"
        return f"{'' if self.recall_counts_blocking else 'at most '}{self.estimated_recall:.4f}"


def load_linkage(results: Results) -> Linkage:
    return load_checkpoint(results, [results.of(owner) for owner in load_config(results).owners]).linkage


def at_cut(linkage: Linkage, probability: float) -> Clustering:
    return recut(linkage.clustering, linkage.cut_probability, probability)


def summary_at(linkage: Linkage, clustering: Clustering) -> Summary:
    """The run's summary for its clusters at another cut. A true link that is undone is missed, and the reverse."""
    before = linkage.summary
    true_links_lost = linkage.clustering.expected_true_links() - clustering.expected_true_links()
    missed = max(before.estimated_lost_by_blocking or 0, round(before.estimated_missed_links + true_links_lost))
    return with_clusters(before.model_copy(update={"estimated_missed_links": missed}), clustering, Settings())


def other_cuts(results: Results, probabilities: Sequence[float] = ()) -> list[CutFigures]:
    """The figures at the run's own cut and at these, or else at the usual ones, from the loosest up."""
    wanted = {checked_probability(probability) for probability in probabilities or _USUAL_CUTS}
    linkage = load_linkage(results)
    figures = []
    for probability in sorted({*wanted, linkage.cut_probability}):
        summary = summary_at(linkage, at_cut(linkage, probability))
        precision = None if linkage.summary.doubts else summary.estimated_precision
        true_links = summary.links * (precision or 0)
        recall = round(true_links / (true_links + summary.estimated_missed_links), _DIGITS) if true_links else None
        is_present = probability == linkage.cut_probability
        counts_blocking = summary.estimated_lost_by_blocking is not None
        figures.append(CutFigures(probability, is_present, summary.links, precision, recall, counts_blocking))
    return figures
