"""Draw a project's clerical sample, and keep it until another replaces it."""

import secrets
from collections import Counter
from typing import Any, ClassVar

import numpy as np
from sqlalchemy.orm import Session

from linkage_unit.runs.checkpoint import load_config, load_possible_matches
from linkage_unit.runs.lifecycle import finished_run
from linkage_unit.runs.records import RunRecords
from linkage_unit.runs.results import Results
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project, StoredSample
from linkage_unit.storage.store import Store, find_project
from pprl.core.arrays import Integers
from pprl.core.documents import Document, Part
from pprl.core.errors import InputError, NotReadyError
from pprl.core.handles import Handles
from pprl.linkage.judging.shares import MeasuredShare
from pprl.linkage.judging.strata import Stratum, draw_pairs, measured_precision
from pprl.linkage.pairs import Pairs

USUAL_SIZE = 200
_SMALLEST_SIZE = 10
"""The fewest pairs in a sample, which gives every stratum at least two."""
_LARGEST_SIZE = 1000
"""The most pairs in a sample, which is more than reviewers get through in a few days."""
_ITEMS_PER_PAIR = 2
"""Every owner is asked for so many records for each pair, however many of the pairs are its own."""
_NAME_BYTES = 3


class Item(Part):
    record: str
    """The record's name, as OWNER:HANDLE."""
    mark: int
    """The record's mark in the run, which shows whether it has changed since."""


class SampledPair(Part):
    one: str
    other: str
    """`one` and `other` are the codes of the pair's two items."""
    stratum: str
    same: bool | None = None
    """The verdict, if there is one."""


class ClericalSample(Document):
    noun: ClassVar[str] = "clerical sample"

    name: str
    """A random part of every code, so that a sheet cannot be taken for that of another sample."""
    run: int
    strata: tuple[Stratum, ...]
    """The strata as they were drawn, without the verdicts."""
    pairs: tuple[SampledPair, ...]
    """The sampled pairs, in random order."""
    items: dict[str, dict[str, Item]]
    """The records that each owner is asked for, by owner and then by code."""

    def judged_strata(self) -> list[Stratum]:
        verdicts = Counter((pair.stratum, pair.same) for pair in self.pairs)
        return [
            stratum.model_copy(
                update={"same": verdicts[stratum.name, True], "different": verdicts[stratum.name, False]}
            )
            for stratum in self.strata
        ]

    @property
    def judged(self) -> int:
        return sum(pair.same is not None for pair in self.pairs)

    @property
    def precision(self) -> MeasuredShare | None:
        return measured_precision(self.judged_strata())

    def facts(self) -> dict[str, Any]:
        precision = self.precision
        return {
            "run": self.run,
            "pairs": len(self.pairs),
            "judged": self.judged,
            "precision": precision.model_dump() if precision else None,
            "strata": [stratum.model_dump() for stratum in self.judged_strata()],
        }

    def headline(self) -> str:
        words = f"The clerical sample of run {self.run} has verdicts on {self.judged:,} of {len(self.pairs):,} pairs."
        if precision := self.precision:
            return f"{words} They give that run a measured precision of {precision}."
        return f"{words} A measured precision needs a verdict in every stratum of links."

    def describe(self) -> str:
        lines = [
            f"  {stratum.name}: {stratum.drawn:,} drawn of {stratum.pairs:,}; "
            f"{stratum.same:,} judged the same person, and {stratum.different:,} different"
            for stratum in self.judged_strata()
        ]
        return "\n".join([self.headline(), *lines])


def stored_sample(session: Session, project: Project) -> ClericalSample | None:
    stored = session.get(StoredSample, project.fingerprint)
    return ClericalSample.from_json(stored.content, "What is stored") if stored else None


def present_sample(store: Store, name: str) -> ClericalSample | None:
    with store.transaction() as session:
        return stored_sample(session, find_project(session, name))


def save_sample(session: Session, project: Project, sample: ClericalSample) -> None:
    session.merge(StoredSample(project=project.fingerprint, content=sample.to_json().decode()))


def draw_sample(store: Store, name: str, size: int) -> ClericalSample:
    """Draw a sample from the present run, and store it in place of any earlier one."""
    if not _SMALLEST_SIZE <= size <= _LARGEST_SIZE:
        raise InputError(f"A clerical sample has {_SMALLEST_SIZE} to {_LARGEST_SIZE:,} pairs.")
    run = finished_run(store.project(name))
    sample = _drawn(Results(store.results(run)), run.number, size)
    with store.transaction() as session:
        project = find_project(session, name)
        if finished_run(project).number != run.number:
            raise NotReadyError("Another run has just replaced that one. Draw the sample again.")
        save_sample(session, project, sample)
        details = f"{len(sample.pairs):,} pairs of run {run.number}"
        audit_log.record(session, audit_log.OPERATOR, "sample", project.name, details)
    return sample


def _drawn(results: Results, run: int, size: int) -> ClericalSample:
    rows = {owner: results.of(owner) for owner in load_config(results).owners}
    records = RunRecords(
        {owner: Handles(held["handle"]) for owner, held in rows.items()},
        {owner: held["mark"] for owner, held in rows.items()},
    )
    clusters, probabilities, marks = (
        np.concatenate([held[column] for held in rows.values()]) for column in ("cluster", "probability", "mark")
    )
    random = np.random.default_rng(secrets.randbits(128))
    drawn = draw_pairs(clusters, probabilities, load_possible_matches(results), size, random)
    needed = np.unique(Pairs.joined([part.pairs for part in drawn]).records())
    if not len(needed):
        raise InputError(f"Run {run} has neither links nor possible matches to draw from.")

    name = secrets.token_hex(_NAME_BYTES)
    codes: dict[int, str] = {}
    items = {}
    for owner, span in records.spans.items():
        asked = _with_decoys(needed, span, _ITEMS_PER_PAIR * size, random).tolist()
        codes |= {record: f"{owner}-{name}-{place}" for place, record in enumerate(asked, 1)}
        items[owner] = {codes[record]: Item(record=records.name(record), mark=int(marks[record])) for record in asked}
    pairs = [
        SampledPair(one=codes[min(pair)], other=codes[max(pair)], stratum=part.stratum.name)
        for part in drawn
        for pair in zip(part.pairs.left.tolist(), part.pairs.right.tolist(), strict=True)
    ]
    shuffled = tuple(pairs[place] for place in random.permutation(len(pairs)))
    return ClericalSample(name=name, run=run, strata=tuple(part.stratum for part in drawn), pairs=shuffled, items=items)


def _with_decoys(needed: Integers, span: slice, count: int, random: np.random.Generator) -> Integers:
    """One owner's needed records, and random others up to `count`, in the order of their handles.

    Without the others, the list would tell the owner of rows that very probably matched, and by its length how many.
    """
    own = needed[(span.start <= needed) & (needed < span.stop)]
    others = np.setdiff1d(np.arange(span.start, span.stop), own, assume_unique=True)
    decoys = random.choice(others, min(count - len(own), len(others)), replace=False)
    return np.sort(np.concatenate([own, decoys]))
