"""The command line of `pprl-researcher`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pprl.commands import tables
from pprl.commands.console import (
    HERE,
    Browse,
    Folder,
    Port,
    Yes,
    add_json,
    application,
    offers_json,
    run,
    say,
    warn,
)
from pprl.commands.parties import Project, Timeout, Wait, add_party_commands, erase_own_side, in_terminal
from pprl.core.extras import require
from pprl.core.options import Format
from pprl.core.progress import Listener
from researcher.researcher import Researcher

app = application("Receive linked payload under study IDs, with no identities.")
add_party_commands(app, Researcher, "the owners submit and release; then run `pprl-researcher fetch`.")

_Out = Annotated[Path, typer.Option(help="The folder for the tables and the report.")]
_Format = Annotated[Format, typer.Option(case_sensitive=False, help="dta is for Stata, and sav for SPSS.")]
_AsText = Annotated[bool, typer.Option("--as-text", help="Keep numbers and dates as the text that was released.")]


@app.command()
@offers_json
def fetch(
    out: _Out = Path("study"),
    format: _Format = Format.CSV,
    sealed: Annotated[list[Path] | None, typer.Option(help="A sealed file that came by hand.")] = None,
    wait: Wait = False,
    timeout: Timeout = None,
    verbatim: tables.Verbatim = False,
    as_text: _AsText = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Write one table for each owner, ready to join on study_id, and a report on linkage error."""
    from researcher.outdated import notes_on_a_new_shift
    from researcher.writing import files

    with in_terminal(Researcher, folder, project) as researcher:
        files.check_folder(researcher.member, out, files.table_paths(researcher.member, out, format))
        study = researcher.fetch(wait=wait, timeout=timeout, sealed=sealed or [])
    add_json(messages=notes_on_a_new_shift(researcher.member), is_newest=study.is_newest, awaited=list(study.awaited))
    _say_written(researcher.export(out, format=format, verbatim=verbatim, as_text=as_text, study=study))


@app.command()
@offers_json
def counts(wait: Wait = False, timeout: Timeout = None, project: Project = None, folder: Folder = HERE) -> None:
    """Show how many people the owners have in common, for a study of counts only."""
    with in_terminal(Researcher, folder, project) as researcher:
        add_json(**researcher.counts(wait=wait, timeout=timeout))
    say("Next: to get payload, ask the operator for an amendment.")


@app.command()
@offers_json
def export(
    out: _Out = Path("study"),
    format: _Format = Format.CSV,
    verbatim: tables.Verbatim = False,
    as_text: _AsText = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Write what was last fetched again, in any format. This works without the unit."""
    researcher = Researcher(folder, project, listener=Listener(say, warn))
    _say_written(researcher.export(out, format=format, verbatim=verbatim, as_text=as_text))


def _say_written(facts: dict[str, Any]) -> None:
    add_json(**facts)
    say(f"Next: read {facts['report']}, and join the tables on study_id.")


@app.command()
@offers_json
def report(
    by: Annotated[
        list[str] | None, typer.Option(metavar="[OWNER.]COLUMN", help="Give linkage rates by this column, not by each.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("study"),
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Give an account of linkage error in what was last fetched. This works without the unit."""
    facts = Researcher(folder, project, listener=Listener(say, warn)).report(out, by=by or [])
    add_json(**facts)
    say(f"Next: read {facts['report']}, which has any plots and a paragraph for a methods section.")


@app.command()
@offers_json
def erase(yes: Yes = False, project: Project = None, folder: Folder = HERE) -> None:
    """Erase a project from your own folder."""
    erase_own_side(Researcher(folder, project), "all that it keeps of the study", yes=yes)


@app.command()
def ui(port: Port = 0, browser: Browse = True, folder: Folder = HERE) -> None:
    """Take a researcher's steps on a page in your browser."""
    require("web", "The page")
    from pprl.web.site import site_for
    from researcher.web.pages import add_pages

    with site_for("Researcher", "researcher.web", port) as site:
        add_pages(site, folder)
        site.run(browse=browser)


def main() -> None:
    run(app)
