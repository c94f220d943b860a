"""A unit whose queue stands still, so that a test decides when a run happens, and links it in its own process."""

from contextlib import contextmanager
from unittest.mock import patch

from linkage_unit.jobs import queue
from linkage_unit.jobs.worker import work
from pprl.linkage.resources import LOCAL
from tests.support.parties import Unit


@contextmanager
def idle_unit(folder, backup=None, address=None):
    unit = Unit(folder, backup)
    unit.address = address or unit.address
    with patch("linkage_unit.rpc.server.process_queue"), unit:
        yield unit


def link(project, resources=LOCAL):
    """Link whatever is queued, and return the project's present run."""
    store = project.unit.store
    while run := queue._claim(store):
        work(store, run.id, resources)
    return project.stored().present_run
