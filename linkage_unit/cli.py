"""The command line of `pprl-unit`."""

from linkage_unit.commands import operation, projects, runs
from pprl.commands.console import application, run

app = application("Run a linkage unit, which matches owners' encoded records and never sees a name.")
for part in (operation, projects, runs):
    app.add_typer(part.app)


def main() -> None:
    run(app, extra="unit")
