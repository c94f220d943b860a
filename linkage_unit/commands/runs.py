"""The commands for runs, and for the clerical review of their pairs."""

from pathlib import Path
from typing import Annotated

import typer

from linkage_unit.commands.operation import unit_in
from pprl.commands.console import HERE, Folder, add_json, offers_json, say
from pprl.commands.parties import Timeout, Wait

app = typer.Typer()
_Record = Annotated[str, typer.Argument(help="OWNER:HANDLE, as `pprl-unit review` lists it.")]
_Reason = Annotated[str, typer.Option(help="Why you decided so, for the audit log.")]


@app.command()
@offers_json
def report(
    project: str,
    out: Annotated[Path | None, typer.Option(help="Copy the report's HTML page here.")] = None,
    summary: Annotated[Path | None, typer.Option(help="Write the figures as JSON.")] = None,
    wait: Wait = False,
    timeout: Timeout = None,
    folder: Folder = HERE,
) -> None:
    """Read the report on a project's present run."""
    from linkage_unit.storage.models import State

    facts = unit_in(folder).report(project, out=out, summary=summary, wait=wait, timeout=timeout)
    add_json(**facts)
    if facts["state"] == State.IN_REVIEW:
        say(f"Next: if it is sound, run `pprl-unit publish {project} --run {facts['run']}`.")
    else:
        say("It is published, so the parties can fetch it.")


@app.command()
@offers_json
def cuts(
    project: str,
    probability: Annotated[list[float] | None, typer.Option(help="A cut to show, in place of the usual ones.")] = None,
    folder: Folder = HERE,
) -> None:
    """Read what the present run would give at other cuts. This changes and publishes nothing."""
    add_json(cuts=unit_in(folder).cuts(project, probability or []))
    say(
        "Precision and recall are estimates. To move the cut, amend the policy's `probability`. If the policy asks for "
        f"review and sets no cut, `pprl-unit rerun {project} --probability P` moves it too."
    )


@app.command()
@offers_json
def publish(
    project: str,
    run: Annotated[int | None, typer.Option(help="Publish only if this is still the present run.")] = None,
    folder: Folder = HERE,
) -> None:
    """Let the parties fetch a run that waits for review."""
    add_json(run=unit_in(folder).publish(project, run=run))
    say("Published. Next: the owners fetch and release.")


@app.command()
@offers_json
def rerun(
    project: str,
    full: Annotated[bool, typer.Option("--full", help="Compare every record, and not only what changed.")] = False,
    probability: Annotated[
        float | None, typer.Option(help="Link from this probability of a match, now and later. 0 is automatic.")
    ] = None,
    cut: Annotated[float | None, typer.Option(help="Link from this score, in place of --probability.")] = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on without the study IDs that damaged results held.")
    ] = False,
    folder: Folder = HERE,
) -> None:
    """Link the present submissions again, after a failure or to apply decisions."""
    add_json(run=unit_in(folder).rerun(project, full=full, probability=probability, cut=cut, accept_loss=accept_loss))
    say("Queued. Next: the serving unit links it; follow with `pprl-unit status`.")


@app.command()
@offers_json
def cancel(project: str, folder: Folder = HERE) -> None:
    """Stop a run that is queued, linking or in review."""
    add_json(run=unit_in(folder).cancel(project))
    say(f"Cancelled. Next: `pprl-unit rerun {project}` or a new submission starts another.")


@app.command()
@offers_json
def epoch(project: str, folder: Folder = HERE) -> None:
    """Erase all submissions, and have every owner submit afresh under new masks. No other step requires this."""
    number = unit_in(folder).epoch(project)
    add_json(epoch=number)
    say(
        f"Epoch {number} has begun. The submissions and releases are erased. Study IDs and decisions stay.\n"
        "Next: every owner runs `pprl-owner submit`. One without a network path first needs `pprl-unit export`."
    )


@app.command()
@offers_json
def review(project: str, limit: Annotated[int, typer.Option(min=1)] = 50, folder: Folder = HERE) -> None:
    """List the decisions so far, and the likeliest possible matches and the weakest links that have none."""
    facts = unit_in(folder).review(project, limit=limit)
    add_json(**facts)
    say(f"{facts['open']:,} possible match(es) are open. Next: `pprl-unit force` or `forbid` a pair, then `rerun`.")


@app.command()
@offers_json
def sample(
    project: str,
    out: Annotated[Path, typer.Option(help="A folder for the owners' requests and the reviewers' sheet.")],
    size: Annotated[int | None, typer.Option(help="The number of pairs, 200 unless given.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Draw anew, although there is a sample.")] = False,
    folder: Folder = HERE,
) -> None:
    """Draw a stratified sample of linked and unlinked pairs, for people to review."""
    add_json(**unit_in(folder).sample(project, out, size=size, replace=replace))
    say(
        f"Wrote {out}. Give each owner ONLY its own request, for `pprl-owner look-up`, and verdicts.csv ONLY to the "
        f"reviewers.\nNext: when they have filled it in, run `pprl-unit verdicts {project} FILE`."
    )


@app.command()
@offers_json
def verdicts(project: str, sheet: Path, folder: Folder = HERE) -> None:
    """Take the reviewers' verdicts on the sample as decisions, and measure the precision."""
    add_json(**unit_in(folder).verdicts(project, sheet))
    say(f"Next: `pprl-unit rerun {project}` applies the decisions.")


def _decide(folder: Path, project: str, records: tuple[str, str], reason: str, *, linked: bool) -> None:
    number = unit_in(folder).decide(project, *records, linked=linked, reason=reason)
    add_json(decision=number)
    say(f"That is decision {number}. Next: when you have made all, run `pprl-unit rerun {project}`.")


@app.command()
@offers_json
def force(project: str, one: _Record, other: _Record, reason: _Reason = "", folder: Folder = HERE) -> None:
    """Link two records in every later run."""
    _decide(folder, project, (one, other), reason, linked=True)


@app.command()
@offers_json
def forbid(project: str, one: _Record, other: _Record, reason: _Reason = "", folder: Folder = HERE) -> None:
    """Keep two records apart in every later run."""
    _decide(folder, project, (one, other), reason, linked=False)


@app.command()
@offers_json
def undo(project: str, decision: int, folder: Folder = HERE) -> None:
    """Take a decision back."""
    unit_in(folder).undo(project, decision)
    add_json(decision=decision)
    say(f"Taken back. Next: run `pprl-unit rerun {project}`.")
