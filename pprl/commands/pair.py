"""`pprl pair`. It takes an owner's program, which the library does not import, so it hands over to a process."""

import subprocess
import sys

import typer

PASSING_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
"""The settings under which a command leaves all its arguments as they are."""


def pair(context: typer.Context) -> None:
    """Link with one other owner, and no third party."""
    with subprocess.Popen([sys.executable, "-P", "-m", "owner_agent.pair", *context.args]) as process:
        try:
            raise typer.Exit(process.wait())
        finally:
            process.terminate()
