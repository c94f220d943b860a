"""Propose an amendment in two steps, see who has signed it, and withdraw it."""

from dataclasses import dataclass, field

from linkage_unit.projects import amendments
from linkage_unit.projects.proposals import Succession
from linkage_unit.runs import lifecycle as runs
from linkage_unit.storage.models import Project
from linkage_unit.web.context import UnitContext
from linkage_unit.web.drafting import Draft, detour, read_cards, read_policy
from linkage_unit.web.next_steps import next_steps
from linkage_unit.web.terms_form import TermsForm, notes_on_commas
from pprl.agreement.disclosure import describe_amendment
from pprl.agreement.governance.succession import signers
from pprl.agreement.identity import Card
from pprl.agreement.invitation import format_fingerprint
from pprl.core.errors import NotFoundError
from pprl.core.options import Profile
from pprl.schema.schema import Schema
from pprl.web.shown import Drafts, StaleError
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask


@dataclass
class _AmendmentDraft(Draft):
    added: list[Card] = field(default_factory=list)
    succession: Succession = field(default_factory=Succession)
    schema: Schema | None = None
    drawn_from: object = None
    """The `_state` of the project when the first step was taken."""


def add_amendment_pages(site: Site, unit: UnitContext) -> None:
    _add_proposal_pages(site, unit)
    _add_drafting_pages(site, unit)


def _add_proposal_pages(site: Site, unit: UnitContext) -> None:
    @site.page("/projects/{name}/amendment")
    def show_proposal(name: str) -> Answer:
        project = unit.open_project(name)
        values = {"state": _state(project), "next_steps": next_steps(unit.store, project), **_proposal_values(project)}
        return unit.page(project, "amendment.html", "Amendment", **values)

    @site.page("/projects/{name}/amendments/{number:int}")
    def show_past_amendment(name: str, number: int) -> Answer:
        project = unit.open_project(name)
        in_force = project.history.in_force
        if not 1 <= number <= len(in_force):
            raise NotFoundError("The project has no such amendment in force.")
        amendment = in_force[number - 1]
        digest = amendment.digest(bytes.fromhex(project.fingerprint), in_force[: number - 1])
        return unit.page(
            project,
            "past_amendment.html",
            f"Amendment {number}",
            fingerprint=format_fingerprint(digest),
            signers=list(amendment.signatures),
            changes=describe_amendment(project.manifests[number - 1], amendment.manifest),
        )

    @site.action("/projects/{name}/amendment/withdraw")
    def withdraw(task: FormTask) -> None:
        project = unit.open_project(task.route["name"])
        task.require_shown(_state(project), "the amendment")
        amendments.withdraw(unit.store, project.name)
        task.messages.append("The amendment is withdrawn, and the signatures on it no longer count.")


def _add_drafting_pages(site: Site, unit: UnitContext) -> None:
    drafts: Drafts[_AmendmentDraft] = Drafts()

    @site.page("/projects/{name}/amend")
    def begin(name: str) -> Answer:
        return f"/projects/{unit.open_project(name).name}/amend/{drafts.add(_AmendmentDraft())}"

    @site.page("/projects/{name}/amend/{key}")
    def parties_form(name: str, key: str) -> Answer:
        project = unit.open_project(name)
        if key not in drafts:
            return f"/projects/{project.name}/amendment"
        return unit.page(project, "amend.html", "Amend the parties", draft=drafts[key], state=_state(project))

    @site.action("/projects/{name}/amend/{key}")
    def read_parties(task: FormTask) -> str:
        project = unit.open_project(task.route["name"])
        task.require_shown(_state(project), "the project")
        _read_parties(task, drafts[task.route["key"]], project)
        return f"{task.form}/terms"

    @site.page("/projects/{name}/amend/{key}/terms")
    def terms_form(name: str, key: str) -> Answer:
        project = unit.open_project(name)
        if key not in drafts or drafts[key].form is None or drafts[key].drawn_from != _state(project):
            return f"/projects/{project.name}/amend/{key}"
        return unit.page(project, "amend_terms.html", "Amend the terms", draft=drafts[key])

    @site.action("/projects/{name}/amend/{key}/terms")
    def propose(task: FormTask) -> str:
        project = unit.open_project(task.route["name"])
        draft = drafts[task.route["key"]]
        form = draft.take_terms(task)
        if address := detour(task, task.form.removesuffix("/terms")):
            return address
        if draft.drawn_from != _state(project):
            raise StaleError(
                "Nothing was proposed, because the project's terms, its parties or the open amendment have changed "
                "since you began. Check this page, and continue."
            )
        policy = form.policy(task.about)
        unit.amend(
            project.name,
            add=draft.added,
            end=draft.succession.ended,
            policy=policy,
            schema=draft.schema,
            replace=draft.succession.new_cards,
            remove=draft.succession.removed,
            new_secret=draft.succession.new_secret,
        )
        drafts.discard(task.route["key"])
        task.messages += ["The amendment is proposed. Ask the owners to read and sign it.", *notes_on_commas(policy)]
        return f"/projects/{project.name}/amendment"


def _state(project: Project) -> object:
    """All that an amendment is drawn up from, or takes the place of. A further signature does not change it."""
    history = project.history
    proposal = history.proposed.manifest_text if history.proposed else None
    served = [owner for owner in project.owners if project.is_served(owner)]
    return [project.fingerprint, len(history.in_force), proposal, project.owners, served]


def _proposal_values(project: Project) -> dict[str, object]:
    history = project.history
    if history.proposed is None:
        return {"proposal": None}
    old, new = project.manifest, history.proposed.manifest
    return {
        "proposal": history.proposed,
        "fingerprint": format_fingerprint(
            history.proposed.digest(bytes.fromhex(project.fingerprint), history.in_force)
        ),
        "changes": describe_amendment(old, new),
        "signers": [card.name for card in signers(old, new)],
        "awaited": runs.status(project).yet_to_sign,
        "newcomers": amendments.needing_invitations(old, new),
        "loses_threshold": project.moved_cut and not amendments.keeps_threshold(old, new),
    }


def _read_parties(task: FormTask, draft: _AmendmentDraft, project: Project) -> None:
    old = project.manifest
    added = read_cards(task, "added", list(old.cards))
    succession = Succession(
        new_cards=read_cards(task, "replacing", []),
        removed=task.values.get("removed", []),
        new_secret=bool(task.text("new_secret")),
        ended=task.values.get("ended", []),
    )
    with task.about("replacing"):
        parties = succession.applied_to(project)
    policy = read_policy(task) or succession.without_ended(old.policy)
    with task.about("policy"):
        succession.check_names_ended(old, policy)
        newcomers = [] if task.file("policy") else [card.name for card in added]
        form = TermsForm.of(policy, [*parties["cards"], *added], newcomers)
    form.departed = list(parties["departed"])
    with task.about("schema"):
        path = task.file("schema")
        profile = Profile.named(task.text("profile"))
        draft.schema = amendments.amended_schema(old, Schema.load_toml(path) if path else None, profile, policy)
    draft.added = added
    draft.succession = succession
    draft.drawn_from = _state(project)
    draft.begin_terms(task, form)
