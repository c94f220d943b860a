"""Link whole filters: how the standard, fields and hardened profiles fill the stages of the pipeline."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from pprl.core.extras import require
from pprl.core.progress import Progress
from pprl.linkage.clustering.constraints import NO_CONSTRAINTS, LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.pipeline import Linkage, link
from pprl.linkage.resources import LOCAL, Resources, check_memory
from pprl.linkage.settings import Settings
from pprl.linkage.stages import Stages
from pprl.schema.schema import Schema
from pprl.schemes.filters.unit.calibration.calibrator import WithinFileCalibrator
from pprl.schemes.filters.unit.memory import filter_linkage_gib
from pprl.schemes.filters.unit.methods.generator import FilterCandidateGenerator
from pprl.schemes.filters.unit.methods.kernel_search import KernelSearch
from pprl.schemes.filters.unit.pool import FilterPool, Source
from pprl.schemes.filters.unit.scoring.select import ChooseScorer, FilterComparator, choose_scorer
from pprl.schemes.filters.unit.search.engine import Engine, search_here


@dataclass(frozen=True)
class FilterJob:
    """What to link, and how."""

    sources: Sequence[Source]
    schema: Schema
    settings: Settings
    progress: Progress
    resources: Resources = LOCAL
    constraints: LinkConstraints[InSources] = NO_CONSTRAINTS


def link_filters(job: FilterJob, *, earlier: Linkage | None = None, choose: ChooseScorer = choose_scorer) -> Linkage:
    """Link the job's sources. The LSH tables of an `earlier` linkage are used again."""
    methods = job.settings.methods
    methods.check_fits(duplicates=any(source.duplicates for source in job.sources))
    methods.check_installed()
    needed = filter_linkage_gib(job.sources, blocks=not methods.searches_in_kernel)
    check_memory(needed, job.resources)

    with job.progress.stage("prepare"):
        pool = FilterPool.of(job.sources)
    earlier_plans = {}
    if earlier:
        earlier_plans = {frozenset(rule.sources): plan for rule, plan in zip(earlier.rules, earlier.plans, strict=True)}

    with _engine_for(job.resources) as engine:
        search = KernelSearch(pool, engine)
        generator = FilterCandidateGenerator(search, job.schema.length, job.settings, earlier_plans, job.progress)
        comparator = FilterComparator(pool, job.schema, job.settings, choose)
        calibrator = WithinFileCalibrator.sampling(search, job.schema, job.progress)
        stages = Stages(pool.index, generator.first_pass, comparator, calibrator.calibrate, survey=calibrator)
        linkage = link(stages, job.settings, job.progress, job.constraints, keep_candidates=job.resources.candidates)

    summary = linkage.summary.model_copy(update={"profile": job.schema.profile})
    return replace(linkage, summary=summary)


def _engine_for(resources: Resources) -> AbstractContextManager[Engine]:
    if resources.scheduler is None:
        return nullcontext(search_here)
    require("dask", "--scheduler")
    from pprl.schemes.filters.unit.search.dask import cluster_engine

    return cluster_engine(resources.scheduler, resources.scheduler_tls)
