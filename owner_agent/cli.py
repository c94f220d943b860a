"""The command line of `pprl-owner`."""

from owner_agent.commands import governance, receiving, records
from owner_agent.owner import Owner
from pprl.commands.console import HERE, Browse, Folder, Port, application, run
from pprl.commands.parties import add_party_commands
from pprl.core.extras import require

app = application("Take part in a linkage as a data owner. Names and local IDs never leave this machine.")
add_party_commands(app, Owner, "run `pprl-owner submit FILE`.")
app.add_typer(records.app)
app.add_typer(receiving.app)
app.add_typer(governance.app)


@app.command()
def ui(port: Port = 0, browser: Browse = True, folder: Folder = HERE) -> None:
    """Take an owner's steps on a page in your browser."""
    require("web", "The page")
    from owner_agent.web.pages import add_pages
    from pprl.web.site import site_for

    with site_for("Data owner", "owner_agent.web", port) as site:
        add_pages(site, folder)
        site.run(browse=browser)


def main() -> None:
    run(app)
