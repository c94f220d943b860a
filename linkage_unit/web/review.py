"""The clerical review of a run's possible matches and weakest links.

A decided pair keeps its place in the list, so an address names the same pair for as long as the run lasts.
"""

from dataclasses import dataclass

from linkage_unit.runs import decisions, review
from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.results import Results
from linkage_unit.storage.models import Decision, Project
from linkage_unit.storage.store import Store
from linkage_unit.web.context import UnitContext
from linkage_unit.web.runs import page_without_a_run, run_number
from pprl.core.errors import NotFoundError
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask

_PAIRS_ON_A_PAGE = 25
_TITLE = "Review queue"


@dataclass(frozen=True)
class _Entry:
    place: int
    """The pair's place in the list, counted from one."""
    pair: review.ReviewPair
    decision: Decision | None


@dataclass(frozen=True)
class _Queue:
    entries: list[_Entry]
    other_decisions: list[Decision]
    """The decisions on pairs that this run does not list, newest first."""

    def first_open(self, after: int = 0) -> int | None:
        """The place of the next undecided pair. It never starts again from the top, where the skipped pairs are."""
        return next((entry.place for entry in self.entries[after:] if entry.decision is None), None)

    def place_of(self, records: tuple[str, str]) -> int | None:
        return next((entry.place for entry in self.entries if (entry.pair.one, entry.pair.other) == records), None)


def _queue_of(store: Store, project: Project) -> _Queue:
    with store.transaction() as session:
        decided = {(made.one, made.other): made for made in decisions.decisions(session, project)}
    pairs = review.listed_pairs(store, project)
    entries = [_Entry(place, pair, decided.pop((pair.one, pair.other), None)) for place, pair in enumerate(pairs, 1)]
    return _Queue(entries, list(decided.values())[::-1])


def _address(project: Project, place: int | None) -> str | None:
    return f"/projects/{project.name}/review/{place}" if place else None


def add_review_pages(site: Site, unit: UnitContext) -> None:
    def queue_page(name: str, wanted: int | None) -> Answer:
        project = unit.store.project(name)
        if not runs.has_finished_run(project):
            return page_without_a_run(unit, project, _TITLE)
        queue = _queue_of(unit.store, project)
        focus = max(1, min(wanted or queue.first_open() or 1, len(queue.entries)))
        before = focus - 1 - (focus - 1) % _PAIRS_ON_A_PAGE
        return unit.page(
            project,
            "review.html",
            _TITLE,
            queue=queue,
            entries=queue.entries[before : before + _PAIRS_ON_A_PAGE],
            focus=focus,
            possible=Results(unit.store.results(runs.finished_run(project))).summary().possible_links,
            short=decisions.short,
        )

    @site.page("/projects/{name}/review")
    def from_first_open(name: str) -> Answer:
        return queue_page(name, None)

    @site.page("/projects/{name}/review/{place}")
    def from_place(name: str, place: str) -> Answer:
        if not place.isdecimal():
            raise NotFoundError("There is no such page.")
        return queue_page(name, int(place))

    @site.action("/projects/{name}/decide")
    def decide(task: FormTask) -> str | None:
        project = unit.store.project(task.route["name"])
        task.require_shown(run_number(project), "the run")
        queue = _queue_of(unit.store, project)
        records = (task.text("one"), task.text("other"))
        linked = task.text("linked") == "yes"
        number = unit.decide(project.name, *records, linked=linked)
        verb = "forced" if linked else "forbade"
        one, other = map(decisions.short, records)
        task.messages.append(f"Decision {number}: {verb} {one} with {other}.")
        place = queue.place_of(records)
        return _address(project, place and (queue.first_open(after=place) or place))

    @site.action("/projects/{name}/undo")
    def undo(task: FormTask) -> str | None:
        project = unit.store.project(task.route["name"])
        task.require_shown(run_number(project), "the run")
        number = int(task.number("decision") or 0)
        unit.undo(project.name, number)
        task.messages.append(f"Decision {number} is taken back.")
        return _address(project, int(task.number("place") or 0))
