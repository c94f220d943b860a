"""A unit whose queue stands still, so that a test decides when a run happens, and links it in its own process."""

import copy
import json
import shutil
from contextlib import contextmanager
from unittest.mock import patch

from linkage_unit.jobs import queue
from linkage_unit.jobs.worker import work
from owner_agent.submitting.confirming import confirm_if_asked
from pprl.linkage.resources import LOCAL
from tests.support.parties import Unit


@contextmanager
def idle_unit(folder, backup=None, address=None, **options):
    unit = Unit(folder, backup, **options)
    unit.address = address or unit.address
    with patch("linkage_unit.rpc.server.process_queue"), unit:
        yield unit


def link(project, resources=LOCAL):
    """Take any turns, link whatever is queued, and return the project's present run."""
    project.take_turns()
    store = project.unit.store
    while run := queue._claim(store):
        work(store, run.id, resources)
    return project.stored().present_run


@contextmanager
def copy_of(original, folder):
    """The project as it is now, with its own parties' folders and its own idle unit, for a test that changes it."""
    shutil.copytree(original.folder, folder, ignore=shutil.ignore_patterns("unit"), dirs_exist_ok=True)
    original.unit.run("backup", folder / "original")
    with idle_unit(folder / "unit", folder / "original", restoring=["--keep-releases"]) as unit:
        shutil.rmtree(folder / "original")
        project = copy.copy(original)
        vars(project).update(unit=unit, folder=folder, owners=list(original.owners), said=dict(original.said))
        project.operate("invite", "--address", unit.address, "--out", folder / "invitations")
        move_invitations(folder, unit.address)
        confirm_all(project)
        yield project


def confirm_all(project):
    """Let each owner tell a restored unit that what it holds is right."""
    for owner in project.stored().unconfirmed_owners:
        member = project.member(owner)
        confirm_if_asked(member, member.status())


def move_invitations(folder, address):
    """Let the parties below this folder call another address."""
    for path in folder.rglob("invitation.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"address": address}))
