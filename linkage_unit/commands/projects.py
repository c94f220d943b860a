"""The commands that create, amend and close projects, and that deal with their parties."""

from pathlib import Path
from typing import Annotated

import typer

from linkage_unit.commands.operation import unit_in
from pprl.commands.console import HERE, Folder, add_json, offers_json, refuse_overwrite, say
from pprl.core.errors import InputError
from pprl.core.options import LOOPBACK, Profile

app = typer.Typer()
_ADDRESS = typer.Option(metavar="HOST:PORT", help="Where the parties will reach this unit.")
_Invitations = Annotated[Path, typer.Option(help="The folder for the invitations.")]
_Policy = Annotated[Path | None, typer.Option(help="A TOML file that says who may release and learn what.")]
_Profile = Annotated[
    Profile | None,
    typer.Option(
        case_sensitive=False, help="Replaces the schema's profile. The default is blind, where that can serve."
    ),
]


@app.command()
@offers_json
def create(
    name: str,
    cards: Annotated[list[Path], typer.Argument(help="Every owner's card, and each researcher's.")],
    schema: Annotated[Path, typer.Option(help="The fields to link on, from an owner's `pprl schema`.")],
    policy: _Policy = None,
    profile: _Profile = None,
    address: Annotated[str, _ADDRESS] = LOOPBACK,
    out: _Invitations = Path("invitations"),
    folder: Folder = HERE,
) -> None:
    """Create a project, and write an invitation for each party."""
    from pprl.agreement.disclosure import describe

    unit = unit_in(folder)
    out.mkdir(parents=True, exist_ok=True)
    created = unit.create(name, cards, schema=schema, policy=policy, profile=profile, address=address)
    add_json(**created)
    say(f"{describe(created['manifest'])}\nFingerprint: {created['fingerprint']}")
    _list_invitations(unit.invite(created["project"], out))


@app.command()
@offers_json
def invite(
    project: str,
    address: Annotated[str | None, _ADDRESS] = None,
    out: _Invitations = Path("invitations"),
    folder: Folder = HERE,
) -> None:
    """Write a project's invitations again, with fresh certificates, any amendments and perhaps a new address."""
    _list_invitations(unit_in(folder).invite(project, out, address=address))


def _list_invitations(invitations: dict[str, Path]) -> None:
    add_json(invitations=list(invitations.values()))
    say("Next: send each party its invitation. They compare the fingerprint with each other, and join.")
    say("\n".join(f"  {path}" for path in invitations.values()))


@app.command()
@offers_json
def status(
    project: Annotated[str | None, typer.Argument(help="Leave out to list all.")] = None, folder: Folder = HERE
) -> None:
    """List projects, and say whom each is waiting for."""
    unit = unit_in(folder)
    listed = unit.status(project)
    add_json(projects=listed, protected=unit.is_protected)
    if not listed:
        say("There is no project yet. Next: run `pprl-unit create`.")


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
        Path | None, typer.Option(metavar="INVITATION", help="Recover lost amendments from a party's invitation.")
    ] = None,
    folder: Folder = HERE,
) -> None:
    """Propose a new policy, schema, profile, party, study, card or secret. It takes every owner's signature."""
    from linkage_unit.projects import amendments
    from linkage_unit.storage.store import Store
    from pprl.agreement.disclosure import describe
    from pprl.agreement.governance.wording import describe_new_keys
    from pprl.agreement.invitation import Invitation

    if recover:
        if add or end or policy or schema or profile or withdraw or replace or remove or new_secret:
            raise InputError("Give --recover alone.")
        # Nothing is erased first, since a lost amendment may have put off the end date.
        count = amendments.recover(Store(folder), project, Invitation.load(recover))
        add_json(recovered=count)
        say(f"Recovered {count} amendment(s). Next: the owners submit and release again.")
        return
    unit = unit_in(folder)
    if withdraw:
        amendments.withdraw(unit.store, project)
        say("No amendment is proposed now. Nothing is left to do.")
        return
    old = unit.store.project(project).manifest
    proposed = unit.amend(
        project,
        add=add or [],
        end=end or [],
        policy=policy,
        schema=schema,
        profile=profile,
        replace=replace or [],
        remove=remove or [],
        new_secret=new_secret,
    )
    add_json(**proposed)
    manifest = proposed["manifest"]
    say("\n".join([describe(manifest), *describe_new_keys(old, manifest), f"Amendment: {proposed['fingerprint']}"]))
    say("Next: every present owner runs `pprl-owner amend`.")
    if newcomers := amendments.needing_invitations(old, manifest):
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
    unit_in(folder).revoke(project, party, undo=undo)
    add_json(party=party, revoked=not undo)
    effect = "may call again" if undo else "is revoked. What it submitted stays, but none of its payload is served"
    say(f"{party} {effect}. Next: tell the parties.")


@app.command()
@offers_json
def close(
    project: str,
    erase: Annotated[bool, typer.Option("--erase", help="Confirm it. This cannot be undone.")] = False,
    folder: Folder = HERE,
) -> None:
    """End a project: erase its submissions, releases and results, and keep its audit log."""
    from linkage_unit.projects.lifecycle import left_after_closing

    unit = unit_in(folder)
    closing = unit.store.project(project)
    if not erase:
        raise InputError(f"Closing {closing.name} erases its submissions and study IDs for good. Add --erase.")
    unit.close(project)
    add_json(project=closing.name)
    say(f"Closed and erased. Next: {left_after_closing(closing)}")


@app.command()
@offers_json
def receipts(
    project: str, owner: str, out: Annotated[Path, typer.Option(help="The file to write.")], folder: Folder = HERE
) -> None:
    """Write the signed receipts of an owner who has no network path. This works after it has left, too."""
    refuse_overwrite([], out)
    count = unit_in(folder).receipts(project, owner, out)
    add_json(file=out, receipts=count)
    say(f"Wrote {count:,} receipt(s) to {out}. Next: {owner} runs `pprl-owner receipts` on it.")


@app.command("import")
@offers_json
def import_parcel(parcel: Path, folder: Folder = HERE) -> None:
    """Take in the parcel of an owner who has no network path."""
    taken = unit_in(folder).import_parcel(parcel)
    contents = "proposal of the secret" if taken.kind == "deal" else taken.kind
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
    """Write a parcel for an owner with no network path: the sealed secret, amendments, and any published link IDs."""
    refuse_overwrite([], out)
    has_links = unit_in(folder).export_parcel(project, owner, out)
    add_json(parcel=out, has_links=has_links)
    say(f"Wrote {out}, {'with' if has_links else 'without'} link IDs. Next: {owner} runs `pprl-owner receive` on it.")
