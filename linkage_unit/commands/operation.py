"""The commands that set up the unit and keep it running."""

import logging
import signal
import sys
import time
from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.console import (
    HERE,
    Browse,
    Folder,
    Memory,
    Port,
    Scheduler,
    SchedulerTls,
    add_json,
    offers_json,
    say,
    warn,
)
from pprl.commands.parties import Protect, Unprotect, protected
from pprl.core.extras import require
from pprl.core.options import LOOPBACK
from pprl.core.progress import Listener

if TYPE_CHECKING:
    from linkage_unit.unit import Unit

app = typer.Typer()
_Database = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="PPRL_UNIT_DATABASE", help="Use this PostgreSQL database, not SQLite."),
]


class _LogLevel(StrEnum):
    DEBUG = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


def unit_in(folder: Path) -> "Unit":
    """The unit in this folder, which prints its messages. It is imported only when a command runs."""
    from linkage_unit.unit import Unit

    return Unit(folder, listener=Listener(say, warn))


@app.command()
@offers_json
def init(database: _Database = None, protect: Protect = False, folder: Folder = HERE) -> None:
    """Make the unit's certificate authority and its store."""
    from pprl.client.keystore import first_passphrase

    unit = unit_in(folder)
    unit.init(database=database, passphrase=first_passphrase(ask=True, required=protect))
    add_json(folder=folder.resolve(), protected=unit.is_protected)
    say(f"Made a unit in {folder.resolve()}. Keep that folder private, and back it up.")
    say("Next: run `pprl-unit serve`, collect a card from every party, and run `pprl-unit create`.")


@app.command()
def serve(
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Use 0.0.0.0 to let other machines in.")] = LOOPBACK,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="How many runs may link at once.")] = 1,
    memory: Memory = None,
    metrics: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")] = None,
    scheduler: Scheduler = None,
    scheduler_tls: SchedulerTls = None,
    log_level: Annotated[
        _LogLevel, typer.Option(envvar="PPRL_LOG_LEVEL", case_sensitive=False, help="The lowest level to log.")
    ] = _LogLevel.INFO,
    folder: Folder = HERE,
) -> None:
    """Answer the parties, and link whenever all owners of a project have submitted."""
    from pprl.linkage.resources import Resources

    logging.basicConfig(format="%(message)s")
    logging.getLogger("linkage_unit").setLevel(log_level.upper())
    signal.signal(signal.SIGTERM, _exit_once)
    resources = Resources(scheduler, scheduler_tls, memory)
    with unit_in(folder).serving(listen, resources=resources, jobs=jobs, metrics=metrics) as address:
        say(f"Serving on {address}\nNext: the owners submit. Stop with Ctrl-C; nothing is lost.")
        while True:
            time.sleep(0.5)


def _exit_once(*_: object) -> None:
    """Stop on the first SIGTERM, and ignore any more.

    A supervisor may send the signal again, which must not cut the unit's shutdown short.
    """
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.exit(0)


@app.command()
@offers_json
def health(folder: Folder = HERE) -> None:
    """Exit with 0 if the unit in this folder serves, and with 3 if it does not. This needs no passphrase."""
    address = unit_in(folder).health()
    add_json(address=address)
    say(f"The unit serves on {address}.")


@app.command("protect")
@offers_json
def set_passphrase(remove: Unprotect = False, folder: Folder = HERE) -> None:
    """Set or change the passphrase on the unit's private key. A script gives the new one in PPRL_NEW_PASSPHRASE."""
    from pprl.client.keystore import new_passphrase

    unit = unit_in(folder)
    unit.store.authority  # noqa: B018 (the present passphrase is asked for before the new one)
    unit.protect(None if remove else new_passphrase())
    add_json(protected=not remove)
    say(protected(remove=remove))


@app.command()
@offers_json
def backup(out: Annotated[Path, typer.Argument(help="A new folder.")], folder: Folder = HERE) -> None:
    """Copy the whole unit as it is at one moment. It may go on serving."""
    unit_in(folder).backup(out)
    add_json(backup=out)
    say(
        f"Wrote and checked {out}. It holds the unit's private key and every submission. "
        "Next: keep it as safe as the unit."
    )


@app.command()
@offers_json
def restore(
    backup: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Roll back the projects of the unit in --folder.")] = False,
    database: _Database = None,
    keep_releases: Annotated[
        bool, typer.Option("--keep-releases", help="Keep the releases that owners confirm, as when moving a unit.")
    ] = False,
    folder: Folder = HERE,
) -> None:
    """Make a unit from a backup, or roll the backup's projects back in the unit that it came from."""
    unit_in(folder).restore(backup, replace=replace, database=database, keep_releases=keep_releases)
    add_json(folder=folder.resolve(), keeps_releases=keep_releases)
    say("Restored. No study is served until every owner has confirmed what the unit holds.")
    if keep_releases:
        say("Next: resume each project, run `pprl-unit serve`, and have every owner run `pprl-owner status`.")
    else:
        say(
            "The backup's releases were left out, since people may have opted out after it.\n"
            "Next: have every owner submit and release again."
        )


@app.command()
@offers_json
def resume(project: str, folder: Folder = HERE) -> None:
    """After a restore to a new folder, confirm that a project is still open and that no revocation is missing."""
    unit = unit_in(folder)
    was_due = unit.resume(project)
    add_json(resumed=was_due)
    say("The project answers its parties again." if was_due else "The project did not wait for that.")
    unit.status(project)


@app.command()
@offers_json
def audit(
    project: Annotated[str | None, typer.Argument(help="Leave out for all projects.")] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check that the log is unaltered, and print its last digest.")
    ] = False,
    noted: Annotated[str | None, typer.Option(metavar="DIGEST", help="A digest that --verify printed earlier.")] = None,
    folder: Folder = HERE,
) -> None:
    """Read the audit log of who did what, or verify it."""
    if verify or noted:
        count, digest = unit_in(folder).verify_audit(noted)
        add_json(count=count, digest=digest)
        say(f"The chain of {count:,} entries holds. Its last digest is {digest}")
        say("Next: keep that digest away from this machine, and give it as --noted next time.")
        return
    add_json(entries=unit_in(folder).audit(project))


@app.command()
def ui(
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Serve here, unless `serve` is running.")] = LOOPBACK,
    port: Port = 0,
    browser: Browse = True,
    folder: Folder = HERE,
) -> None:
    """Run the unit from a page in your browser."""
    require("web", "The page")
    from linkage_unit.web.pages import add_pages
    from pprl.web.site import site_for

    with site_for("Linkage unit", "linkage_unit.web", port) as site, add_pages(site, folder, listen):
        site.run(browse=browser)
