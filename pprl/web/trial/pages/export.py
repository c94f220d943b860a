"""The pages from which a run's schema and links are taken away, and a policy is made."""

from pathlib import Path

from pprl.agreement.manifest import Policy
from pprl.agreement.studies.terms import Form
from pprl.core.documents import Document
from pprl.core.errors import InputError
from pprl.core.files import write_file
from pprl.core.options import Inclusion
from pprl.linkage.settings import Settings
from pprl.records.blending import blend, check_blendable
from pprl.records.understood import understood
from pprl.web.shown import Drafts, StaleError
from pprl.web.site import Answer, Site
from pprl.web.tables import download
from pprl.web.tasks import FormTask
from pprl.web.trial.policy import Offer, policy_files, policy_of
from pprl.web.trial.run import TrialRun
from pprl.web.trial.state import TrialState

_INCLUSIONS = {
    Inclusion.LINKED: "People whom two or more owners hold",
    Inclusion.LINKED_TO_ALL: "People whom all owners hold",
    Inclusion.ALL: "Everyone",
}
_COHORT_OF = "cohort-of-"
"""The prefix that stands before a file's place in the choice of whom a study includes."""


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

    @site.page("/export/{run:int}/blended/{kind}")
    def download_blended(run: int, kind: str) -> Answer:
        reviewed = shown_run(run).reviewed
        check_blendable(reviewed.job.schema)
        people = blend(list(reviewed.job.extracts.values()), reviewed.trial.links()["link_id"])
        return download(site, people, "blended", kind)

    @site.page("/export/{run:int}/cleaned/{key}/{kind}")
    def download_cleaned(run: int, key: str, kind: str) -> Answer:
        shown = shown_run(run)
        source = shown.given.file(key).source
        return download(site, understood(shown.reviewed.job.extracts[source]), f"{source}-cleaned", kind)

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
    forms = {}
    for place, file in enumerate(policy_files(run)):
        owner = task.text(f"owner-{place}").lower()
        with task.about(f"owner-{place}"):
            Policy.checked({"owners": {owner: {}}}, "Cannot use that name")
            if owner in payload:
                raise InputError("Each file needs an owner of its own.")
        ticked = task.values.get(f"payload-{place}", [])
        chosen = [offer for number, offer in enumerate(file.offers) if str(number) in ticked]
        payload[owner] = [offer.name for offer in chosen]
        if coarse := {offer.name: _terms_of(offer, task) for offer in chosen if offer.terms}:
            forms[owner] = coarse
    with task.about("researcher"):
        if forms and not task.text("researcher"):
            raise InputError("A year of birth, an age band or a postcode's start needs a named study. Give its name.")
    admit = task.text("admit")
    cohort = task.text(f"owner-{admit.removeprefix(_COHORT_OF)}") if admit.startswith(_COHORT_OF) else None
    matching = run.reviewed.settings if task.text("keep_threshold") else Settings()
    return policy_of(run, payload, forms, task.text("researcher"), cohort, admit, matching)


def _terms_of(offer: Offer, task: FormTask) -> dict[str, object]:
    terms = dict(offer.terms or {})
    if terms["form"] is Form.AGE_BAND:
        with task.about("age_on"):
            if not task.text("age_on"):
                raise InputError("Give the date on which the age is taken.")
        terms["on"] = task.text("age_on")
    return terms
