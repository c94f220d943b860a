"""Create a project in two steps: the cards and the schema, then the name and the terms."""

from dataclasses import dataclass, field
from typing import cast

from linkage_unit.projects import lifecycle as projects
from linkage_unit.web.context import UnitContext
from linkage_unit.web.drafting import Draft, detour, read_cards, read_policy
from linkage_unit.web.terms_form import TermsForm, notes_on_commas
from pprl.agreement.identity import Card, Name
from pprl.agreement.manifest import Policy
from pprl.core.documents import Part
from pprl.core.errors import InputError
from pprl.core.options import Profile, Role
from pprl.schema.schema import Schema
from pprl.schemes.profiles import needing_filters, settle_profile
from pprl.web.shown import Drafts
from pprl.web.site import Answer, Page, Site
from pprl.web.tasks import FormTask


@dataclass
class _ProjectDraft(Draft):
    cards: list[Card] = field(default_factory=list)
    schema: Schema | None = None


class _Named(Part):
    name: Name


def add_new_project_pages(site: Site, unit: UnitContext) -> None:
    drafts: Drafts[_ProjectDraft] = Drafts()

    @site.page("/new")
    def begin() -> Answer:
        return f"/new/{drafts.add(_ProjectDraft())}" if unit.is_open else "/"

    @site.page("/new/{key}")
    def files_form(key: str) -> Answer:
        return Page("new.html", "New project", {"draft": drafts[key]})

    @site.action("/new/{key}")
    def read_files(task: FormTask) -> str:
        _read_files(task, drafts[task.route["key"]])
        return f"{task.form}/terms"

    @site.page("/new/{key}/terms")
    def terms_form(key: str) -> Answer:
        if drafts[key].form is None:
            return f"/new/{key}"
        service = unit.service_state()
        values = {"draft": drafts[key], "address": service.address or service.wanted}
        return Page("policy.html", "Name and terms", values)

    @site.action("/new/{key}/terms")
    def create(task: FormTask) -> str:
        key = task.route["key"]
        draft = drafts[key]
        form = draft.take_terms(task)
        if elsewhere := detour(task, f"/new/{key}"):
            return elsewhere
        schema = cast(Schema, draft.schema)  # the first step gives it together with the form
        with task.about("name"):
            name = _Named.checked({"name": task.text("name")}, "Cannot create the project").name
        with task.about("address"):
            address = projects.usable_address(task.text("address"))
        policy = form.policy(task.about)
        unit.create(name, draft.cards, schema=schema, policy=policy, address=address)
        drafts.discard(key)
        task.messages += ["The project is created. Send each party its invitation.", *notes_on_commas(policy)]
        return f"/projects/{name}"


def _read_files(task: FormTask, draft: _ProjectDraft) -> None:
    cards = read_cards(task, "cards", [])
    with task.about("cards"):
        if not any(card.role is Role.OWNER for card in cards):
            raise InputError("Choose the owners' cards.")
    with task.about("schema"):
        schema = Schema.load_toml(task.required_file("schema"))
    policy = read_policy(task) or Policy()
    with task.about("policy"):
        form = TermsForm.of(policy, cards)
    with task.about("profile"):  # settled here, so that the next page can name it
        profile = Profile.named(task.text("profile"))
        draft.schema = settle_profile(schema, profile, needing_filters(policy.matching))
    draft.cards = cards
    draft.begin_terms(task, form)
