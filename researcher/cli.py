"""`pprl-researcher`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from pprl.core.wording import counted
from researcher.researcher import Researcher

if TYPE_CHECKING:
    from pprl.client.membership import Membership
    from researcher.study import Study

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
    _write_study(researcher.member, study, out, format, verbatim=verbatim, as_text=as_text)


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
    member = Researcher(folder, project).member
    _write_study(member, _reopened(member), out, format, verbatim=verbatim, as_text=as_text)


def _reopened(member: "Membership") -> "Study":
    from researcher.outdated import known_changes
    from researcher.saved_study import load_study

    study = load_study(member)
    changes = known_changes(study, member)
    add_json(outdated=changes)
    for sentence in changes:
        warn(sentence)
    return study


def _write_study(
    member: "Membership", study: "Study", out: Path, format: Format, *, verbatim: bool, as_text: bool
) -> None:
    from researcher.writing import files

    with files.writing_into(member, out, files.table_paths(member, out, format)):
        _write_files(member, study, out, format, verbatim=verbatim, as_text=as_text)


def _write_files(
    member: "Membership", study: "Study", out: Path, format: Format, *, verbatim: bool, as_text: bool
) -> None:
    from pprl.client.receiving.codebook import CODEBOOK_FILE
    from researcher.account.account import account_of
    from researcher.changes import CHANGES_TABLE
    from researcher.writing import files

    say(study.label)
    written = {}
    for name in (*study.tables, CHANGES_TABLE):
        path = out / f"{name}.{format}"
        table = files.table_named(study, name)
        for note in files.save_table(study, name, path, as_text=as_text, verbatim=verbatim):
            warn(note)
        written[name] = {"file": path, "rows": table.height}
        if name != CHANGES_TABLE:
            say(f"Wrote {table.height:,} rows to {path}.")
        elif table.height:
            say(f"{table.height:,} change(s) to earlier study IDs are in {path}.")
    fresh_files = [entry["file"] for entry in written.values()]
    if study.codebook.height:
        for note in files.save_codebook(study, out / CODEBOOK_FILE, verbatim=verbatim):
            warn(note)
        fresh_files.append(out / CODEBOOK_FILE)
        add_json(codebook=out / CODEBOOK_FILE)
        say(f"The labels of {counted(study.codebook.height, 'labelled_codes')} code(s) are in {out / CODEBOOK_FILE}.")
    for path in files.earlier_tables(study, out):
        if path not in fresh_files:  # a file system's clock may lag
            warn(f"{path} is from an earlier fetch, and was left as it is.")

    account = account_of(study)
    files.write_account(member, study, account, out)
    changes = written.pop(CHANGES_TABLE)
    add_json(**files.account_facts(study, account), tables=written, changes=changes, report=out / files.REPORT_FILE)
    say(f"Next: read {out / files.REPORT_FILE}, and join the tables on study_id.")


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
    from researcher.account.account import account_of, columns_named, released_columns
    from researcher.account.wording import account_in_words
    from researcher.writing import files

    member = Researcher(folder, project).member
    study = _reopened(member)
    account = account_of(study, columns_named(by, study) if by else released_columns(study))
    with files.writing_into(member, out, tables=[]):
        files.write_account(member, study, account, out)
    add_json(**files.account_facts(study, account), report=out / files.REPORT_FILE)
    say(account_in_words(study, account))
    say(f"Next: read {out / files.REPORT_FILE}, which has any plots and a paragraph for a methods section.")


@app.command()
@offers_json
def erase(yes: Yes = False, project: Project = None, folder: Folder = HERE) -> None:
    """Erase a project from your own folder."""
    erase_own_side(Researcher(folder, project), "all that it keeps of the study", yes=yes)


@app.command()
def ui(port: Port = 0, browser: Browse = True, folder: Folder = HERE) -> None:
    """Do all of this in a page in your browser."""
    require("web", "The page")
    from pprl.web.site import site_for
    from researcher.web.pages import add_pages

    with site_for("Researcher", "researcher.web", port) as site:
        add_pages(site, folder)
        site.run(browse=browser)


def main() -> None:
    run(app)
