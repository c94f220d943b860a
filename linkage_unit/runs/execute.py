"""One run: load a project's submissions, link them, give out IDs, and write the results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from linkage_unit.runs.checkpoint import RunConfig, load_checkpoint, load_config, save_checkpoint, save_config
from linkage_unit.runs.cuts import at_cut
from linkage_unit.runs.decisions import numbered_pairs
from linkage_unit.runs.failures import loss_of_study_ids
from linkage_unit.runs.following import keep_listings
from linkage_unit.runs.inclusion import changes_label, included_clusters
from linkage_unit.runs.lost_links import describe_lost_links
from linkage_unit.runs.own_cuts import could_fetch, published_at_own_cut, save_own_cut
from linkage_unit.runs.published import Inheritance, inheritance
from linkage_unit.runs.records import EarlierRecords, RunRecords
from linkage_unit.runs.results import RESULT, Results
from linkage_unit.runs.review import ReviewPair, save_review_pairs
from linkage_unit.storage.models import Decision, Project, Run
from linkage_unit.storage.store import Store
from pprl.agreement.manifest import Manifest, Policy
from pprl.core.arrays import Integers, in_parallel, spans
from pprl.core.errors import DamagedError, PprlError
from pprl.core.files import sync_folder
from pprl.core.options import OwnersLearn
from pprl.core.progress import Progress
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.clustering.review import ReviewTable, review_table
from pprl.linkage.identifiers import CHANGE, IdAssignment, StudyScope, assign_ids, one_record_each
from pprl.linkage.judging.validation import Validation
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.linkage.resources import Resources
from pprl.linkage.updates.checkpoint import EarlierRun
from pprl.reports.run_report import write_run_report
from pprl.reports.run_setup import RunSetup
from pprl.schemes.interface import RunRequest

_ROWS_AT_ONCE = 1 << 14
"""Results go to disk in chunks that stay in the cache."""

_ReadEarlier = Callable[[Results], EarlierRecords]


def execute_run(
    store: Store, project: Project, run: Run, decisions: Sequence[Decision], resources: Resources, progress: Progress
) -> str | None:
    """Link the submissions and write the results. Returns why the run must wait for the operator, if it must."""
    config = _config_of(project)
    manifests = project.manifests[: run.amendments + 1]
    policy = project.manifest.policy
    with progress.stage("load"):
        stored = {submission.owner: store.stored(project, submission) for submission in project.submissions}
        marks = dict(zip(stored, in_parallel(lambda rows: rows.marks(), stored.values()), strict=True))
        records = RunRecords(
            {owner: held.handles for owner, held in marks.items()}, {owner: held.marks for owner, held in marks.items()}
        )
        # The last finished run is usually the last published one too, so it is read once.
        read_earlier = cache(partial(EarlierRecords.read, today=records))
        earlier = _run_to_update(store, project, config, read_earlier, full=run.full)
        inherited = inheritance(store, project, run, records, read_earlier)

    request = RunRequest(
        owners=stored,
        with_duplicates=[owner for owner, has_duplicates in config.duplicates if has_duplicates],
        constraints=_constraints(decisions, records),
        earlier=earlier,
        full=run.full,
        resources=resources,
        scratch=store.scratch_folder(),
        progress=progress,
    )
    outcome = project.side.link(request)
    checkpoint = outcome.checkpoint
    clustering = checkpoint.linkage.clustering

    with progress.stage("link IDs"):
        scopes = _scopes(manifests[-1], clustering.clusters, records, inherited)
        ids = assign_ids(clustering.clusters, inherited.published, scopes)
        lost_links = describe_lost_links(inherited.published, clustering.clusters, records.spans)

    results = Results(store.results(run))
    with progress.stage("write"):
        in_parallel(partial(_save_records, results, records, clustering, ids, policy), records.handles)
        for study in scopes:
            results.save_changes(
                changes_label(study, manifests), _all_changes(study, inherited, run, ids.changes[study])
            )
        for study, terms in manifests[-1].studies.items():
            if terms.probability:
                own = _inherited_at_own_cut(store, project, run, study, inherited)
                inherited = replace(inherited, warnings=tuple(dict.fromkeys([*inherited.warnings, *own.warnings])))
                at_own_cut = at_cut(checkpoint.linkage, terms.probability)
                changes = save_own_cut(results, study, manifests, at_own_cut, records, own)
                results.save_changes(changes_label(study, manifests), _all_changes(study, inherited, run, changes))
        table = review_table(clustering, outcome.agreement)
        save_review_pairs(results, _named_pairs(table, records))
        save_checkpoint(results, checkpoint)
        save_config(results, config)
        keep_listings(store, project, results)
    summary = checkpoint.linkage.summary
    warnings = (*filter(None, [lost_links]), *inherited.warnings, *summary.warnings)
    summary = summary.model_copy(update={"seconds": progress.seconds, "warnings": warnings})
    if field := project.manifest.encoding.validation_field:
        tags = np.concatenate([rows.validation_tags() for rows in stored.values()])
        summary = summary.model_copy(update={"validation": Validation.of(field, clustering.clusters, tags)})
    results.save_summary(summary)
    setup = RunSetup(project.manifest.encoding, config.settings)
    write_run_report(store.report(run), f"Project {project.name}, run {run.number}", summary, setup, at_unit=True)
    sync_folder(results.folder.parent)
    return " ".join(filter(None, [lost_links, *summary.doubts])) or None


def _config_of(project: Project) -> RunConfig:
    policy = project.manifest.policy
    owners = [submission.owner for submission in project.submissions]
    duplicates = tuple((owner, policy.terms(owner).duplicates) for owner in owners)
    return RunConfig(duplicates=duplicates, settings=project.matching)


def _constraints(decisions: Sequence[Decision], records: RunRecords) -> LinkConstraints[InSources]:
    return LinkConstraints(
        forced=Pairs(*numbered_pairs(decisions, records.handles, linked=True)),
        forbidden=Pairs(*numbered_pairs(decisions, records.handles, linked=False)),
    )


def _run_to_update(
    store: Store, project: Project, config: RunConfig, read_earlier: _ReadEarlier, *, full: bool
) -> EarlierRun | None:
    """The last finished run, if it had the same configuration. A full run can do without a damaged one."""
    if project.last_finished is None:
        return None
    if project.manifests[project.last_finished.amendments].encoding != project.manifest.encoding:
        return None
    results = Results(store.results(project.last_finished))
    try:
        if load_config(results) != config:
            return None
        earlier = read_earlier(results)
        checkpoint = load_checkpoint(results, list(earlier.results.values()))
    except DamagedError:
        if full:
            return None
        raise
    return EarlierRun(checkpoint, earlier.unchanged(), earlier.changes())


def _scopes(
    manifest: Manifest, clusters: Integers, records: RunRecords, inherited: Inheritance
) -> dict[str, StudyScope]:
    by_owner = {owner: clusters[span] for owner, span in records.spans.items()}
    before_first_run = np.empty(0, np.bool_)
    return {
        study: StudyScope(
            inherited.included.get(study, before_first_run),
            included_clusters(terms, by_owner, len(manifest.remaining_owners)) & (not terms.counts_only),
        )
        for study, terms in manifest.studies.items()
        if not terms.probability
    }


def _inherited_at_own_cut(store: Store, project: Project, run: Run, study: str, inherited: Inheritance) -> Inheritance:
    """What a study with its own cut inherits. It loses damaged study IDs only if the operator has accepted that."""
    published = project.last_published
    manifests = project.manifests[: run.amendments + 1]
    if published is None or not could_fetch(study, manifests, published.amendments):
        return Inheritance()
    try:
        return published_at_own_cut(
            study, manifests, published.amendments, Results(store.results(published)), inherited
        )
    except DamagedError as damage:
        if published.finished and not run.accepts_loss:
            raise PprlError(str(damage) + loss_of_study_ids(project)) from None
        return Inheritance(warnings=(f"The study {study} has new study IDs, since its last ones were lost.",))


def _all_changes(study: str, inherited: Inheritance, run: Run, of_this_run: np.ndarray) -> np.ndarray:
    """The changes of study ID since the study began."""
    changes = of_this_run.copy()
    changes["run"] = run.number
    return np.concatenate([inherited.changes.get(study, np.empty(0, CHANGE)), changes])


def _save_records(
    results: Results, records: RunRecords, clustering: Clustering, ids: IdAssignment, policy: Policy, owner: str
) -> None:
    handles = records.handles[owner]
    first_record = records.spans[owner].start
    clusters = clustering.clusters[records.spans[owner]]
    probabilities = clustering.probabilities[records.spans[owner]]
    dice = clustering.dice[records.spans[owner]]
    link_groups = clusters
    if policy.owners_learn is OwnersLearn.LINK_IDS and not policy.terms(owner).duplicates:
        link_groups = one_record_each(clusters, probabilities, first_unused=len(clustering.clusters) + first_record)

    def chunks() -> Iterator[np.ndarray]:
        for span in spans(len(handles), _ROWS_AT_ONCE):
            chunk = np.empty(span.stop - span.start, RESULT)
            chunk["handle"] = handles[span]
            chunk["mark"] = records.marks[owner][span]
            chunk["link_id"] = ids.link_ids(link_groups[span])
            chunk["study_id"] = ids.study_ids(clusters[span])
            chunk["cluster"] = clusters[span]
            chunk["probability"] = probabilities[span]
            chunk["dice"] = dice[span]
            chunk["admitted"] = ids.included[clusters[span]]
            yield chunk

    results.save_records(owner, len(handles), chunks())


def _named_pairs(table: ReviewTable, records: RunRecords) -> list[ReviewPair]:
    pairs = []
    for row, (left, right) in enumerate(zip(table.pairs.left.tolist(), table.pairs.right.tolist(), strict=True)):
        one, other = sorted([records.name(left), records.name(right)])
        fields = {name: words[row] for name, words in table.agreement.fields.items()}
        probability, dice = float(table.probabilities[row]), float(table.agreement.dice[row])
        pairs.append(ReviewPair(one, other, probability, dice, fields, bool(table.linked[row])))
    return pairs
