"""`pprl-unit`."""

import logging
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.shell import HERE, Folder, Memory, Scheduler, SchedulerTls, application, run, say

if TYPE_CHECKING:
    from linkage_unit.models import Project

app = application("Run a linkage unit, which matches owners' filters and never sees a name.")

_LOOPBACK = "127.0.0.1:7443"
_Address = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the parties will reach this unit.")]
_Invitations = Annotated[Path, typer.Option(help="The folder for the invitations.")]


@app.command()
def init(folder: Folder = HERE) -> None:
    """Make the unit's certificate authority and its store."""
    from linkage_unit.store import Store

    Store.create(folder)
    say(f"Made a unit in {folder.resolve()}. Keep that folder private, and back it up.")
    say("Next: run `pprl-unit serve`, collect a card from every party, and run `pprl-unit create`.")


@app.command()
def serve(
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Use 0.0.0.0 to let other machines in.")] = _LOOPBACK,
    memory: Memory = None,
    scheduler: Scheduler = None,
    scheduler_tls: SchedulerTls = None,
    folder: Folder = HERE,
) -> None:
    """Answer the parties, and link whenever all owners of a project have submitted."""
    from linkage_unit.server import serving
    from linkage_unit.store import Store
    from pprl.matching.means import Means

    store = Store(folder)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("linkage_unit").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with serving(store, listen, Means(scheduler, scheduler_tls, memory)) as address:
        say(f"Serving on {address}\nNext: the owners submit. Stop with Ctrl-C; nothing is lost.")
        while True:
            time.sleep(3600)


@app.command()
def create(
    name: str,
    cards: Annotated[list[Path], typer.Argument(help="Every owner's card, and the researcher's.")],
    schema: Annotated[Path, typer.Option(help="From `pprl schema`, which an owner runs.")],
    policy: Annotated[Path | None, typer.Option(help="Who may release and learn what.")] = None,
    address: _Address = _LOOPBACK,
    out: _Invitations = Path("invitations"),
    folder: Folder = HERE,
) -> None:
    """Create a project, and write an invitation for each party."""
    from linkage_unit import projects
    from linkage_unit.store import Store
    from pprl.encoding.schema import Schema
    from pprl.protocol.disclosure import describe
    from pprl.protocol.identity import Card
    from pprl.protocol.manifest import Policy, spaced

    terms = Policy.load_toml(policy) if policy else Policy()
    project = projects.draft(name, [Card.load(card) for card in cards], Schema.load_toml(schema), terms)
    paths = projects.create(Store(folder), project, address, out)
    say(f"{describe(project.manifest)}\nFingerprint: {spaced(bytes.fromhex(project.fingerprint))}")
    _hand_out(paths)


@app.command()
def invite(
    project: str, address: _Address = _LOOPBACK, out: _Invitations = Path("invitations"), folder: Folder = HERE
) -> None:
    """Write a project's invitations again, with a new address or fresh certificates."""
    from linkage_unit import projects
    from linkage_unit.store import Store

    store = Store(folder)
    _hand_out(projects.invite(store, store.project(project), address, out))


def _hand_out(invitations: list[Path]) -> None:
    say("Next: send each party its invitation. They compare the fingerprint with each other, and join.")
    say("\n".join(f"  {path}" for path in invitations))


@app.command()
def status(
    project: Annotated[str | None, typer.Argument(help="Leave out to list all.")] = None, folder: Folder = HERE
) -> None:
    """List projects, and say whom each is waiting for."""
    from linkage_unit.store import Store

    store = Store(folder)
    listed = [store.project(project)] if project else store.projects()
    say("\n".join(map(_described, listed)) or "There is no project yet. Next: run `pprl-unit create`.")


def _described(project: "Project") -> str:
    from linkage_unit import projects
    from pprl.protocol.status import describe_status

    lines = [f"{project.name} ({project.fingerprint[:8]}): {describe_status(projects.status(project))}"]
    for submission in project.submissions:
        lines.append(f"  {submission.owner}: {submission.records:,} records{', released' * bool(submission.release)}")
    if project.runs and project.runs[-1].failure:
        lines.append(
            f"  {project.runs[-1].failure}\n  Next: remove the cause, and run `pprl-unit rerun {project.name}`."
        )
    return "\n".join(lines)


@app.command()
def report(
    project: str,
    out: Annotated[Path | None, typer.Option(help="Copy the report's HTML page here.")] = None,
    summary: Annotated[Path | None, typer.Option(help="Write the figures as JSON.")] = None,
    folder: Folder = HERE,
) -> None:
    """Read the report on a project's present run."""
    from linkage_unit import projects
    from linkage_unit.models import State
    from linkage_unit.store import Store
    from pprl.assessment.wording import in_words
    from pprl.files import write_file

    store = Store(folder)
    present = projects.finished_run(store.project(project))
    figures, page = projects.summary_of(present), store.report(present)
    if out:
        write_file(out, page.read_bytes())
    say(f"Run {present.id}\n{in_words(figures)}\nThe full report is {out or page}.")
    if summary:
        figures.save(summary)
    if present.state == State.IN_REVIEW:
        say(f"Next: if it is sound, run `pprl-unit publish {project} --run {present.id}`.")
    else:
        say("It is published. Next: the owners fetch and release.")


@app.command()
def publish(
    project: str,
    run: Annotated[int | None, typer.Option(help="Publish only if this is still the present run.")] = None,
    folder: Folder = HERE,
) -> None:
    """Let the parties fetch a run that waits for review."""
    from linkage_unit import projects
    from linkage_unit.store import Store

    projects.publish(Store(folder), project, run)
    say("Published. Next: the owners fetch and release.")


@app.command()
def rerun(project: str, folder: Folder = HERE) -> None:
    """Link the present submissions again, for example after a failure."""
    from linkage_unit import projects
    from linkage_unit.store import Store

    projects.rerun(Store(folder), project)
    say("Queued. Next: the serving unit links it; follow with `pprl-unit status`.")


def main() -> None:
    run(app)
