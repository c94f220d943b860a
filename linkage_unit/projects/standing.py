"""Where a project stands, as its operator sees it: as facts for a program, and in words."""

from linkage_unit.projects.lifecycle import awaits_operator, how_to_resume
from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.decisions import describe_lapsed
from linkage_unit.runs.failures import present_failure
from linkage_unit.storage.models import Project
from pprl.agreement.governance.succession import outsiders_to_secret
from pprl.agreement.invitation import format_fingerprint
from pprl.agreement.status import status_facts


def project_facts(project: Project) -> dict[str, object]:
    run = project.present_run
    return {
        "project": project.name,
        "fingerprint": format_fingerprint(bytes.fromhex(project.fingerprint)),
        "closed": project.closed,
        "awaits_operator": awaits_operator(project),
        **status_facts(runs.status(project)),
        "records": {submission.owner: submission.records for submission in project.submissions},
        "revoked": [status.party for status in project.party_statuses if status.revoked],
        "run": {"number": run.number, "state": run.state, "failure": run.failure, "held_because": run.held_because}
        if run
        else None,
        "lapsed_decisions": project.lapsed_decisions,
    }


def describe_project(project: Project) -> str:
    lines = [f"{project.name} ({project.fingerprint[:8]}): {runs.status_in_words(project)}"]
    if awaits_operator(project):
        lines.append(f"  {how_to_resume(project)}")
    for submission in project.submissions:
        line = f"  {submission.owner}: {submission.records:,} records"
        if submission.releases:
            line += f", released to {', '.join(submission.releases)}"
        lines.append(line)
    lines += [f"  {status.party} is revoked" for status in project.party_statuses if status.revoked]
    remaining = [card for card in project.manifest.owner_cards if card.name in project.owners]
    outsiders = outsiders_to_secret(project.manifests, remaining)
    if outsiders and not (project.closed or project.lacks_owners or project.history.proposed):
        lines.append(f"  The former private keys of {', '.join(outsiders)} still open the owners' secret.")
        lines.append(f"  Next: run `pprl-unit amend {project.name}`, which replaces it.")
    lines += [f"  {line}" for line in describe_lapsed(project)]
    if failure := present_failure(project):
        lines.append(f"  {failure}")
        lines.append(f"  Next: remove the cause, and run `pprl-unit rerun {project.name}`.")
    return "\n".join(lines)
