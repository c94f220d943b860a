"""The run report, and linking again at another cut."""

from pprl.linkage.settings import checked_probability
from pprl.reports.run_report import report_values
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask
from pprl.web.trial.state import TrialState


def add_report_pages(site: Site, state: TrialState) -> None:
    @site.page("/report")
    def show_report() -> Answer:
        run = state.run
        return state.page(
            "report.html", f"Report on run {run.number}", **report_values(run.reviewed.summary, run.setup)
        )

    @site.action("/threshold")
    def link_at_threshold(task: FormTask) -> str:
        state.require_shown(task)
        cut = task.number("threshold")
        with task.about("threshold"):
            if cut is not None:
                checked_probability(cut)
        state.link_again(cut, task)
        return "/report"
