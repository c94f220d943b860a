"""The whole matcher: filters in, clusters out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from pprl.arrays import ranks
from pprl.encoding.schema import Schema
from pprl.matching.accounting import summarise
from pprl.matching.clustering import NO_CURATION, Curation
from pprl.matching.decision import Judge, Rule, decide
from pprl.matching.engine import Engine
from pprl.matching.grouping import Grouping, group
from pprl.matching.means import LOCAL, Means, check_memory, engine_for
from pprl.matching.pairs import NO_PAIRS, Model, Pairs
from pprl.matching.pool import Pool, Source
from pprl.matching.relations import Relation
from pprl.matching.scoring import learn_scorer
from pprl.matching.searcher import Learn, Searcher
from pprl.matching.settings import Settings
from pprl.matching.shortlists import Shortlists
from pprl.matching.summary import Summary
from pprl.progress import Progress


@dataclass(frozen=True)
class Linkage:
    grouping: Grouping
    summary: Summary
    rules: list[Rule]
    model: Model
    candidates: Pairs = NO_PAIRS
    """Numbered as in the grouping. Empty unless asked for."""


def link(
    sources: Sequence[Source],
    schema: Schema,
    settings: Settings,
    progress: Progress,
    means: Means = LOCAL,
    curation: Curation = NO_CURATION,
    earlier: Sequence[Rule] = (),
    learn: Learn = learn_scorer,
    shortlists: Shortlists | None = None,
) -> Linkage:
    settings.pipeline.check_fits(duplicates=any(source.duplicates for source in sources))
    settings.pipeline.check_installed()
    check_memory(sources, means, blocks=not settings.pipeline.built_in_search, shortlists=bool(shortlists))
    with progress.stage("prepare"):
        pool = Pool.of(sources)
    with engine_for(means) as whole:
        engine: Engine = partial(shortlists.search, whole) if shortlists else whole
        twos = [sorted(two, key=lambda holding: holding.size) for two in combinations(pool.holdings, 2)]
        twos += [[holding, holding] for holding in pool.holdings if holding.source.duplicates]
        relations = [Relation(pool, left, right, engine) for left, right in twos]
        searcher, kept = (
            Searcher(pool, relations, schema, settings, progress, learn),
            {frozenset(r.sources): r for r in earlier},
        )
        evidence = [
            searcher.evidence(own, kept.get(frozenset(own.sources)), keep_all=means.candidates) for own in relations
        ]
    with progress.stage("cluster"):
        rules, seeds = decide(evidence, settings), Pairs.joined([part.pairs for part in evidence])
        grouping, precision = group(
            pool, seeds, searcher.scorer, Judge(pool, rules), curation, settings.pipeline.clustering
        )
        summary = summarise(pool, evidence, rules, grouping, precision, searcher, settings)
    found = Pairs.joined([part.search.pairs for part in evidence])
    found = found.through(ranks(pool.places()).view(np.int32)) if means.candidates else NO_PAIRS
    compared = shortlists.compared if shortlists else summary.pairs_compared
    summary = summary.model_copy(update={"seconds": progress.seconds, "pairs_compared": compared})
    return Linkage(grouping, summary, rules, searcher.scorer.model, found)
