"""A run's report and cuts, and what the operator does with runs: repeat, cancel, publish, start afresh."""

from functools import lru_cache

from linkage_unit.review.sample import present_sample
from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.cuts import other_cuts
from linkage_unit.runs.results import Results
from linkage_unit.storage.models import Project
from linkage_unit.web.context import UnitContext
from pprl.agreement.disclosure import describe_publication
from pprl.core.wording import Control
from pprl.linkage.settings import checked_probability
from pprl.reports.run_report import report_values
from pprl.reports.run_setup import RunSetup
from pprl.web.site import Answer, Page, Site
from pprl.web.tasks import FormTask

_RUNS_REMEMBERED = 8
"""A run's figures at other cuts never change, and an open page asks for them again and again."""


def run_number(project: Project) -> int | None:
    """The number of the present run. A submission, an amendment or another tab can replace that run at any time."""
    return project.present_run.number if project.present_run else None


def page_without_a_run(unit: UnitContext, project: Project, title: str) -> Page:
    """The page that stands in for one about the present run, until a run has finished."""
    return unit.page(project, "no_run.html", title, status=runs.status_in_words(project))


def _what_publishing_gives(project: Project) -> list[str]:
    parties = [card.name for card in project.manifest.cards]
    shut_out = [name for name in parties if project.is_revoked(name) or name in project.withdrawals]
    return list(describe_publication(project.manifest, shut_out))


def add_run_pages(site: Site, unit: UnitContext) -> None:
    @site.page("/projects/{name}/report")
    def report(name: str) -> Answer:
        project = unit.store.project(name)
        if not runs.has_finished_run(project):
            return page_without_a_run(unit, project, "Run report")
        run = runs.finished_run(project)
        summary = Results(unit.store.results(run)).summary()
        values = report_values(summary, RunSetup(project.manifest.encoding, project.matching), at_unit=True)
        return unit.page(
            project,
            "report.html",
            f"Report on run {run.number}",
            sample=present_sample(unit.store, name),
            gives=_what_publishing_gives(project),
            **values,
        )

    figures_of = lru_cache(_RUNS_REMEMBERED)(other_cuts)

    @site.page("/projects/{name}/cuts")
    def cuts(name: str) -> Answer:
        project = unit.store.project(name)
        if not runs.has_finished_run(project):
            return page_without_a_run(unit, project, "Other cuts")
        figures = figures_of(Results(unit.store.results(runs.finished_run(project))))
        movable = runs.may_move_threshold(project.manifest.policy)
        return unit.page(project, "cuts.html", "Other cuts", cuts=figures, movable=movable)

    @site.action("/projects/{name}/rerun")
    def rerun(task: FormTask) -> str:
        project = unit.store.project(task.route["name"])
        task.require_shown([run_number(project), project.revision], "the run or a decision")
        probability = task.number("probability")
        with task.about("probability"):
            if "probability" in task.values and probability != 0:
                checked_probability(probability or 0)
        unit.rerun(
            project.name,
            full=bool(task.text(Control.FULL_RERUN)),
            probability=probability,
            accept_loss=bool(task.text(Control.ACCEPT_LOSS)),
        )
        return f"/projects/{project.name}"

    @site.action("/projects/{name}/cancel")
    def cancel(task: FormTask) -> None:
        project = unit.store.project(task.route["name"])
        has_finished = runs.has_finished_run(project)
        task.require_shown([run_number(project), has_finished], "the run")
        unit.cancel(project.name)

    @site.action("/projects/{name}/publish")
    def publish(task: FormTask) -> str:
        project = unit.store.project(task.route["name"])
        number = run_number(project)
        gives = _what_publishing_gives(project)
        task.require_shown([number, project.revision, gives], "the run, a decision or the terms")
        unit.publish(project.name, run=number)
        task.messages += [f"Run {number} is published.", *gives]
        return f"/projects/{project.name}"

    @site.action("/projects/{name}/epoch")
    def new_epoch(task: FormTask) -> None:
        project = unit.store.project(task.route["name"])
        task.require_shown(project.epoch, "the epoch")
        task.require_typed("confirm_epoch", project.name)
        number = unit.epoch(project.name)
        task.messages.append(f"Epoch {number} has begun. Ask every owner to submit and release again.")
