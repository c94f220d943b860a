"""`pprl-unit`."""

from linkage_unit.commands import operation, projects, runs
from pprl.commands.console import application, run
from pprl.core.extras import require

app = application("Run a linkage unit, which matches owners' filters and never sees a name.")
for part in (operation, projects, runs):
    app.add_typer(part.app)


@app.callback()
def _require_the_extra() -> None:
    require("unit", "A linkage unit")


def main() -> None:
    run(app)
