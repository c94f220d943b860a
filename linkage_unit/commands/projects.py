"""Projects and their parties."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linkage_unit.commands.operation import LOOPBACK, open_store
from pprl.commands.console import HERE, Folder, add_json, offers_json, refuse_overwrite, say, warn
from pprl.core.errors import InputError
from pprl.core.options import Profile, Role

if TYPE_CHECKING:
    from linkage_unit.storage.models import Project

app = typer.Typer()
_ADDRESS = typer.Option(metavar="HOST:PORT", help="Where the parties will reach this unit.")
_Invitations = Annotated[Path, typer.Option(help="The folder for the invitations.")]
_Policy = Annotated[Path | None, typer.Option(help="Who may release and learn what.")]
_Profile = Annotated[
    Profile | None,
    typer.Option(case_sensitive=False, help="In place of the schema's. If neither names one: blind, if it can serve."),
]


@app.command()
@offers_json
def create(
    name: str,
    cards: Annotated[list[Path], typer.Argument(help="Every owner's card, and each researcher's.")],
    schema: Annotated[Path, typer.Option(help="From `pprl schema`, which an owner runs.")],
    policy: _Policy = None,
    profile: _Profile = None,
    address: Annotated[str, _ADDRESS] = LOOPBACK,
    out: _Invitations = Path("invitations"),
    folder: Folder = HERE,
) -> None:
    """Create a project, and write an invitation for each party."""
    from linkage_unit.projects import lifecycle as projects
    from pprl.agreement.disclosure import describe
    from pprl.agreement.identity import Card
    from pprl.agreement.invitation import format_fingerprint
    from pprl.agreement.manifest import Policy
    from pprl.schema.schema import Schema

    store = open_store(folder)
    terms = Policy.load_toml(policy) if policy else Policy()
    parties = [Card.load(card) for card in cards]
    encoding = Schema.load_toml(schema)
    out.mkdir(parents=True, exist_ok=True)
    project = projects.create(store, name, parties, encoding, terms, address, profile=profile, report=warn)
    fingerprint = format_fingerprint(bytes.fromhex(project.fingerprint))
    add_json(project=project.name, fingerprint=fingerprint, manifest=project.manifest)
    say(f"{describe(project.manifest)}\nFingerprint: {fingerprint}")
    _list_invitations(projects.invite(store, project.name, None, out))


@app.command()
@offers_json
def invite(
    project: str,
    address: Annotated[str | None, _ADDRESS] = None,
    out: _Invitations = Path("invitations"),
    folder: Folder = HERE,
) -> None:
    """Write a project's invitations again, with fresh certificates, any amendments and perhaps a new address."""
    from linkage_unit.projects import lifecycle as projects

    _list_invitations(projects.invite(open_store(folder), project, address, out))


def _list_invitations(invitations: list[Path]) -> None:
    add_json(invitations=invitations)
    say("Next: send each party its invitation. They compare the fingerprint with each other, and join.")
    say("\n".join(f"  {path}" for path in invitations))


@app.command()
@offers_json
def status(
    project: Annotated[str | None, typer.Argument(help="Leave out to list all.")] = None, folder: Folder = HERE
) -> None:
    """List projects, and say whom each is waiting for."""
    store = open_store(folder)
    listed = [store.project(project)] if project else store.projects()
    add_json(projects=[_facts(project) for project in listed])
    say("\n".join(map(_described, listed)) or "There is no project yet. Next: run `pprl-unit create`.")


def _facts(project: "Project") -> dict[str, object]:
    from linkage_unit.runs import lifecycle as runs
    from pprl.agreement.invitation import format_fingerprint
    from pprl.agreement.status import status_facts

    run = project.present_run
    return {
        "project": project.name,
        "fingerprint": format_fingerprint(bytes.fromhex(project.fingerprint)),
        "closed": project.closed,
        **status_facts(runs.status(project)),
        "records": {submission.owner: submission.records for submission in project.submissions},
        "revoked": [status.party for status in project.party_statuses if status.revoked],
        "run": {"number": run.number, "state": run.state, "failure": run.failure, "held_because": run.held_because}
        if run
        else None,
        "lapsed_decisions": project.lapsed_decisions,
    }


def _described(project: "Project") -> str:
    from linkage_unit.runs.decisions import describe_lapsed
    from linkage_unit.runs.lifecycle import status_in_words

    lines = [f"{project.name} ({project.fingerprint[:8]}): {status_in_words(project)}"]
    for submission in project.submissions:
        line = f"  {submission.owner}: {submission.records:,} records"
        if submission.releases:
            line += f", released to {', '.join(submission.releases)}"
        lines.append(line)
    lines += [f"  {status.party} is revoked" for status in project.party_statuses if status.revoked]
    lines += [f"  {line}" for line in describe_lapsed(project)]
    run = project.present_run
    if run and run.failure:
        lines.append(f"  {run.failure}")
        lines.append(f"  Next: remove the cause, and run `pprl-unit rerun {project.name}`.")
    return "\n".join(lines)


@app.command()
@offers_json
def amend(
    project: str,
    add: Annotated[
        list[Path] | None, typer.Option(metavar="CARD", help="A new owner, or a new study's researcher.")
    ] = None,
    end: Annotated[list[str] | None, typer.Option(metavar="STUDY", help="A study to serve no longer.")] = None,
    policy: _Policy = None,
    schema: Annotated[Path | None, typer.Option(help="Other fields to link on. Every owner submits again.")] = None,
    profile: Annotated[
        Profile | None, typer.Option(case_sensitive=False, help="Another profile. Every owner submits again.")
    ] = None,
    replace: Annotated[list[Path] | None, typer.Option(metavar="CARD", help="A party's new card.")] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="OWNER", help="A revoked owner, to go on without.")
    ] = None,
    new_secret: Annotated[bool, typer.Option("--new-secret", help="Replace the owners' secret.")] = False,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take back the proposed amendment.")] = False,
    recover: Annotated[
        Path | None, typer.Option(metavar="INVITATION", help="A party's, with amendments that a restore has lost.")
    ] = None,
    folder: Folder = HERE,
) -> None:
    """Propose a new policy, schema, profile, party, study or key. It takes every owner's signature."""
    from linkage_unit.projects import amendments
    from linkage_unit.projects.proposals import Succession
    from linkage_unit.storage.store import Store
    from pprl.agreement.disclosure import describe
    from pprl.agreement.governance.succession import signers
    from pprl.agreement.governance.wording import describe_new_keys
    from pprl.agreement.identity import Card
    from pprl.agreement.invitation import Invitation, format_fingerprint
    from pprl.agreement.manifest import Policy
    from pprl.schema.schema import Schema

    if recover:
        if add or end or policy or schema or profile or withdraw or replace or remove or new_secret:
            raise InputError("Give --recover alone.")
        # Nothing is erased first, since a lost amendment may have put off the end date.
        count = amendments.recover(Store(folder), project, Invitation.load(recover))
        add_json(recovered=count)
        say(f"Recovered {count} amendment(s). Next: the owners submit and release again.")
        return
    store = open_store(folder)
    if withdraw:
        amendments.withdraw(store, project)
        say("No amendment is proposed now. Nothing is left to do.")
        return
    cards = [Card.load(card) for card in add or []]
    terms = Policy.load_toml(policy) if policy else None
    new_cards = [Card.load(card) for card in replace or []]
    ended = [study.lower() for study in end or []]
    succession = Succession(new_cards, [owner.lower() for owner in remove or []], new_secret, ended)
    present = store.project(project)
    given = Schema.load_toml(schema) if schema else None
    encoding = amendments.amended_schema(present.manifest, given, profile, terms or present.manifest.policy)
    manifest, digest = amendments.propose(store, project, cards, terms, succession, encoding)
    if present.cut and not amendments.keeps_threshold(present.manifest, manifest):
        warn(f"Under the new terms, your score threshold of {present.cut} will no longer apply.")
    add_json(fingerprint=format_fingerprint(digest), manifest=manifest)
    for signer in signers(present.manifest, manifest):
        if present.is_revoked(signer.name):
            warn(f"{signer.name} is revoked, and cannot sign. Add `--remove {signer.name}`, or --replace its card.")
    say("\n".join([describe(manifest), *describe_new_keys(present.manifest, manifest)]))
    say(f"Amendment: {format_fingerprint(digest)}")
    say("Next: every present owner runs `pprl-owner amend`.")
    newcomers = [card.name for card in cards] + [card.name for card in new_cards if card.role is Role.RESEARCHER]
    if newcomers:
        say(f"Then run `pprl-unit invite {project}`, and send an invitation to {', '.join(newcomers)}.")
    for owner in manifest.lost_keys:
        say(f"Then run `pprl-unit revoke {project} {owner} --undo`, and send {owner} a new invitation.")


@app.command()
@offers_json
def revoke(
    project: str,
    party: str,
    undo: Annotated[bool, typer.Option("--undo", help="Let the party in again.")] = False,
    folder: Folder = HERE,
) -> None:
    """Refuse a party's calls and parcels, from this moment."""
    from linkage_unit.projects import lifecycle as projects

    projects.revoke(open_store(folder), project, party, revoked=not undo)
    add_json(party=party, revoked=not undo)
    effect = "may call again" if undo else "is locked out. What it submitted stays, but no payload of it is served"
    say(f"{party} {effect}. Next: tell the parties.")


@app.command()
@offers_json
def close(
    project: str,
    erase: Annotated[bool, typer.Option("--erase", help="Confirm it. This cannot be undone.")] = False,
    folder: Folder = HERE,
) -> None:
    """End a project: erase its submissions, keys and results, and keep its audit log."""
    from linkage_unit.projects import lifecycle as projects

    store = open_store(folder)
    if not erase:
        raise InputError(
            f"Closing {store.project(project).name} erases its submissions and study IDs for good. Add --erase."
        )
    projects.close(store, project)
    add_json(project=store.project(project).name)
    say(f"Closed and erased. Next: {projects.left_after_closing(store.project(project))}")


@app.command()
@offers_json
def receipts(
    project: str, owner: str, out: Annotated[Path, typer.Option(help="The file to write.")], folder: Folder = HERE
) -> None:
    """Write the signed receipts of an owner who has no network path. This works after it has left, too."""
    from linkage_unit.projects.receipts import receipts_of
    from pprl.core.files import write_file

    refuse_overwrite([], out)
    store = open_store(folder)
    lines = [receipt.to_line() for receipt in receipts_of(store, store.project(project), owner.lower())]
    write_file(out, b"".join(lines))
    add_json(file=out, receipts=len(lines))
    say(f"Wrote {len(lines):,} receipt(s) to {out}. Next: {owner} runs `pprl-owner receipts` on it.")


@app.command("import")
@offers_json
def import_parcel(parcel: Path, folder: Folder = HERE) -> None:
    """Take in the parcel of an owner who has no network path."""
    from linkage_unit.rpc.offline import take_parcel

    taken = take_parcel(open_store(folder), parcel)
    contents = "proposal of a shared secret" if taken.kind == "deal" else taken.kind
    add_json(project=taken.project, owner=taken.owner, contents=taken.kind)
    if taken.kind == "withdrawal":
        say(f"{taken.owner} has withdrawn from {taken.project}. Delete the backups that hold its submission.")
        say(f"Next: answer with `pprl-unit receipts {taken.project} {taken.owner} --out FILE`.")
        return
    command = "receipts" if taken.kind == "retraction" else "export"
    answer = f"pprl-unit {command} {taken.project} {taken.owner} --out FILE"
    say(f"Took {taken.owner}'s {contents}. Next: answer with `{answer}`.")


@app.command()
@offers_json
def export(
    project: str, owner: str, out: Annotated[Path, typer.Option(help="The parcel to write.")], folder: Folder = HERE
) -> None:
    """Write such an owner a parcel: the sealed shared secret, amendments, and its link IDs once they are published."""
    from linkage_unit.rpc.offline import make_parcel

    refuse_overwrite([], out)
    has_links = make_parcel(open_store(folder), project, owner, out)
    add_json(parcel=out, has_links=has_links)
    say(f"Wrote {out}, {'with' if has_links else 'without'} link IDs. Next: {owner} runs `pprl-owner receive` on it.")
