"""The possible matches and the weakest links of a run, for clerical review: with their evidence, and never a value."""

import json
from dataclasses import astuple, dataclass

from linkage_unit.runs.decisions import decisions
from linkage_unit.runs.lifecycle import finished_run
from linkage_unit.runs.results import Results
from linkage_unit.storage import blobs
from linkage_unit.storage.models import Decision, Project
from linkage_unit.storage.store import Store, find_project

_FILE_NAME = "review.json"


@dataclass(frozen=True)
class ReviewPair:
    """A pair that is listed for clerical review. It is stored as a list of these values, in this order."""

    one: str
    other: str
    """`one` and `other` name the two records as OWNER:HANDLE, in sorted order."""
    probability: float
    dice: float
    fields: dict[str, str]
    """How well each field agrees, under a profile that keeps the fields apart."""
    linked: bool = False


def save_review_pairs(results: Results, pairs: list[ReviewPair]) -> None:
    blobs.put(results.folder / _FILE_NAME, [json.dumps(list(map(astuple, pairs))).encode()])


def listed_pairs(store: Store, project: Project) -> list[ReviewPair]:
    """The present run's possible matches and then its weakest links, with a decision or without."""
    stored = blobs.get(store.results(finished_run(project)) / _FILE_NAME)
    return [ReviewPair(*values) for values in json.loads(stored.tobytes())]


def queue(store: Store, name: str) -> tuple[list[Decision], list[ReviewPair]]:
    """The decisions so far, and the present run's listed pairs that have none."""
    with store.transaction() as session:
        project = find_project(session, name)
        decided = decisions(session, project)
    pairs = listed_pairs(store, project)
    settled = {(decision.one, decision.other) for decision in decided}
    return decided, [pair for pair in pairs if (pair.one, pair.other) not in settled]
