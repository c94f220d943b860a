"""Two owners who link with no third party meet for each run, and the host's unit serves only for that long.

What each has done at this meeting is kept in memory. So neither takes the last meeting's links for today's, and the
host knows when it may stop.
"""

from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.results import Results
from linkage_unit.storage.models import Project
from linkage_unit.storage.store import Store
from pprl.agreement.status import waiting_for
from pprl.agreement.wire import linkage_pb2 as wire


class Meetings:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._has_finished: dict[tuple[str, str], bool] = {}
        """Whether each owner has its result, by project and owner. An owner has an entry once it has submitted."""

    def note_submitted(self, project: Project, owner: str) -> None:
        self._has_finished[project.fingerprint, owner] = False

    def meet(self, project: Project, owner: str, *, finished: bool) -> wire.MeetResponse:
        if finished:
            self._has_finished[project.fingerprint, owner] = True
        steps = {owner: self._has_finished.get((project.fingerprint, owner)) for owner in project.owners}
        response = wire.MeetResponse(
            yet_to_submit=[owner for owner, step in steps.items() if step is None],
            yet_to_finish=[owner for owner, step in steps.items() if not step],
        )
        if not waiting_for(runs.status(project)):
            relations = Results(self._store.results(runs.published_run(project))).summary().relations
            response.shared_people = sum(each.people or 0 for each in relations if len(set(each.owners)) > 1)
        return response
