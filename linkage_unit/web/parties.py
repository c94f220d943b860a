"""The parties' way in: their invitations, the address in those, and revocation."""

from linkage_unit.projects import lifecycle as projects
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project
from linkage_unit.web.context import UnitContext
from pprl.agreement.identity import Card
from pprl.core.errors import NotFoundError
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask


def add_party_pages(site: Site, unit: UnitContext) -> None:
    @site.page("/projects/{name}/invitations/{party}")
    def invitation(name: str, party: str) -> Answer:
        project = unit.open_project(name)
        card = _card(project, party)
        projects.check_access(project, party)
        path = site.fresh_path(projects.invitation_name(project, card))
        projects.invitation(unit.store, project, card).save(path)
        audit_log.note(unit.store, audit_log.OPERATOR, "invite", project.name, party)
        return path

    @site.action("/projects/{name}/address")
    def change_address(task: FormTask) -> None:
        project = unit.open_project(task.route["name"])
        task.require_shown(project.address, "the address")
        with task.about("address"):
            projects.change_address(unit.store, project.name, task.text("address"))
        task.messages.append(
            f"Invitations now name {task.text('address')}. Send each party a new one. Until it has joined with that, "
            "it calls the address that it has."
        )

    @site.page("/projects/{name}/revoke/{party}")
    def explain_revoking(name: str, party: str) -> Answer:
        project = unit.open_project(name)
        return unit.page(project, "revoke.html", f"Revoke {party}?", card=_card(project, party))

    @site.action("/projects/{name}/revoke/{party}")
    def revoke(task: FormTask) -> str:
        project = unit.open_project(task.route["name"])
        card = _card(project, task.route["party"])
        task.require_shown(card.digest, f"the card of {card.name}")
        unit.revoke(project.name, card.name)
        task.messages.append(f"{card.name} is revoked. Tell the parties.")
        return f"/projects/{project.name}"

    @site.action("/projects/{name}/resume")
    def resume(task: FormTask) -> None:
        unit.resume(unit.open_project(task.route["name"]).name)
        task.messages.append("The project answers its parties again.")

    @site.action("/projects/{name}/reinstate/{party}")
    def reinstate(task: FormTask) -> None:
        project = unit.open_project(task.route["name"])
        card = _card(project, task.route["party"])
        task.require_shown(card.digest, f"the card of {card.name}")
        unit.revoke(project.name, card.name, undo=True)
        task.messages.append(f"{card.name} may call again.")


def _card(project: Project, party: str) -> Card:
    for card in project.manifest.cards:
        if card.name == party:
            return card
    raise NotFoundError("The project has no such party.")
