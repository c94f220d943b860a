"""The pages from which a run's schema and links are taken away, and a policy is made."""

from pathlib import Path

from pprl.agreement.manifest import Policy
from pprl.core.documents import Document
from pprl.core.errors import InputError
from pprl.core.files import write_file
from pprl.core.options import Inclusion
from pprl.linkage.settings import Settings
from pprl.web.shown import Drafts, StaleError
from pprl.web.site import Answer, Site
from pprl.web.tables import download
from pprl.web.tasks import FormTask
from pprl.web.trial.policy import policy_files, policy_of
from pprl.web.trial.run import TrialRun
from pprl.web.trial.state import TrialState

_INCLUSIONS = {
    Inclusion.LINKED: "People whom two or more owners hold",
    Inclusion.LINKED_TO_ALL: "People whom all owners hold",
    Inclusion.ALL: "Everyone",
}
_COHORT_OF = "cohort-of-"
"""In the choice of whom a study includes, stands before the place of a file."""


def add_export_pages(site: Site, state: TrialState) -> None:
    policies = Drafts[Policy]()

    def shown_run(number: int) -> TrialRun:
        if number != state.run.number:
            raise StaleError(
                f"That page showed run {number}, and the latest is run {state.run.number}. Open Export again."
            )
        return state.run

    def toml_file(document: Document) -> Path:
        path = site.fresh_path(f"{document.noun}.toml")
        write_file(path, document.to_toml())
        return path

    @site.page("/export")
    def show_exports() -> Answer:
        files = policy_files(state.run)
        cohorts = [(f"{_COHORT_OF}{place}", f"Everyone in {file.name}") for place, file in enumerate(files)]
        return state.page("export.html", "Export", files=files, inclusions=[*_INCLUSIONS.items(), *cohorts])

    @site.page("/export/{run:int}/schema")
    def download_schema(run: int) -> Answer:
        return toml_file(shown_run(run).schema)

    @site.page("/export/{run:int}/links/{kind}")
    def download_links(run: int, kind: str) -> Answer:
        return download(site, shown_run(run).reviewed.trial.links(), "links", kind)

    @site.action("/policy")
    def make_policy(task: FormTask) -> str:
        task.require_shown(state.run.number, "the run")
        return f"/policy/{policies.add(_policy_in(task, state.run))}"

    @site.page("/policy/{key}")
    def show_policy(key: str) -> Answer:
        return state.page("policy.html", "The policy", policy=policies[key], key=key)

    @site.page("/policy/{key}/download")
    def download_policy(key: str) -> Answer:
        return toml_file(policies[key])


def _policy_in(task: FormTask, run: TrialRun) -> Policy:
    payload: dict[str, list[str]] = {}
    for place, file in enumerate(policy_files(run)):
        owner = task.text(f"owner-{place}").lower()
        with task.about(f"owner-{place}"):
            Policy.checked({"owners": {owner: {}}}, "Cannot use that name")
            if owner in payload:
                raise InputError("Each file needs an owner of its own.")
        ticked = task.values.get(f"payload-{place}", [])
        payload[owner] = [column for number, column in enumerate(file.payload) if str(number) in ticked]
    admit = task.text("admit")
    cohort = task.text(f"owner-{admit.removeprefix(_COHORT_OF)}") if admit.startswith(_COHORT_OF) else None
    matching = run.reviewed.settings if task.text("keep_threshold") else Settings()
    return policy_of(run, payload, task.text("researcher"), cohort, admit, matching)
