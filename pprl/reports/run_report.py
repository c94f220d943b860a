"""The run report. It is made from the summary and the settings, so it holds no field value."""

from pathlib import Path
from typing import Any

import numpy as np

from pprl.linkage.summary import Summary
from pprl.reports.charts import Axis, Chart
from pprl.reports.html import write_page
from pprl.reports.run_setup import RunSetup
from pprl.reports.run_terms import BASES, meaning_of_score
from pprl.schemes.interface import disclosure_of

# The histogram's axis is logarithmic. It starts below 1, so that a bin with a single pair still has a bar.
_FEWEST_PAIRS = 0.5
_PAIRS_HEADROOM = 2
_LINKS_HEADROOM = 1.05
# An axis of counts reaches at least this far, so that a run with no links can be drawn.
_SHORTEST_AXIS = 10
# The precision curve goes on until false links are this many times as common as at the threshold...
_FALSE_SHARE_MULTIPLE = 3
# ...and its axis always reaches down to this precision.
_HIGHEST_PRECISION_FLOOR = 0.95


def write_run_report(
    path: Path, title: str, summary: Summary, setup: RunSetup | None = None, *, at_unit: bool = False
) -> None:
    write_page(path, "run.html", title=title, **report_values(summary, setup, at_unit=at_unit))


def report_values(summary: Summary, setup: RunSetup | None = None, *, at_unit: bool = False) -> dict[str, Any]:
    """The variables of the template `run_body.html`."""
    had_filters = summary.profile is None or disclosure_of(summary.profile).shows_whole_filters
    return {
        "run": summary,
        "setup": setup,
        "bases": BASES,
        "meaning_of_score": meaning_of_score(summary.score),
        "histogram": _score_histogram(summary),
        "curve": _precision_curve(summary),
        "had_filters": had_filters,
        "sees_records": had_filters or not at_unit,
    }


def _score_histogram(summary: Summary) -> Chart:
    most_pairs = max(_SHORTEST_AXIS, _PAIRS_HEADROOM * max(summary.histogram))
    chart = Chart(
        "Scores of the candidate links",
        across=Axis("Score", 0, 1),
        up=Axis("Pairs (logarithmic)", _FEWEST_PAIRS, most_pairs, logarithmic=True),
    )
    edges = np.linspace(0, 1, len(summary.histogram) + 1).tolist()
    chart.bars("Candidate links", "first", edges, summary.histogram)
    chart.bars("Estimated false links among them", "second", edges, summary.estimated_false)
    chart.mark(f"threshold {summary.threshold:.3f}", summary.threshold)
    return chart


def _precision_curve(summary: Summary) -> Chart:
    # Entry i of these arrays describes a threshold that takes in the i + 1 highest bins.
    links = np.cumsum(summary.histogram[::-1])
    false_links = np.cumsum(summary.estimated_false[::-1])
    precisions = 1 - false_links / links.clip(1)

    bins_above_threshold = round((1 - summary.threshold) * len(links))
    links_at_threshold = int(links[np.clip(bins_above_threshold - 1, 0, len(links) - 1)])

    false_share = 1 - (summary.estimated_precision or 1)
    lowest_precision = max(0.0, min(_HIGHEST_PRECISION_FLOOR, 1 - _FALSE_SHARE_MULTIPLE * false_share))
    shown = (links > 0) & (precisions >= lowest_precision)
    most_links = max(links_at_threshold, links[shown].max(initial=0))

    chart = Chart(
        "Estimated precision as the score threshold is lowered",
        across=Axis("Links", 0, max(_SHORTEST_AXIS, _LINKS_HEADROOM * most_links)),
        up=Axis("Estimated precision", lowest_precision, 1),
    )
    points = list(zip(links[shown].tolist(), precisions[shown].tolist(), strict=True))
    chart.line("Estimated precision", "first", points)
    chart.mark("the threshold", links_at_threshold)
    return chart
