"""The store's tables. Every change here needs a migration."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import takewhile
from typing import Any, ClassVar, NamedTuple

from sqlalchemy import JSON, BigInteger, Dialect, ForeignKey, LargeBinary, String, Text, TypeDecorator, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from pprl.agreement.invitation import Amendment
from pprl.agreement.manifest import Manifest
from pprl.agreement.transfer.constants import CHUNK_BYTES
from pprl.agreement.transfer.routes import route_of
from pprl.core.documents import Document
from pprl.core.row_blocks import ROWS_PER_BLOCK
from pprl.linkage.settings import Settings
from pprl.schemes.interface import UnitSide, has_turns, unit_side


class State(StrEnum):
    QUEUED = "queued"
    LINKING = "linking"
    IN_REVIEW = "in review"
    PUBLISHED = "published"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"


class Base(DeclarativeBase):
    pass


class Part(NamedTuple):
    """One sealed file of a release."""

    digest: str
    by_hand: bool
    """Whether the sealed file bypasses the unit, which then holds only the payload keys."""
    from_run: int = 0
    """No run before this one is served with the part, since it may include people whom later ones do not."""


@dataclass(frozen=True)
class Release:
    """A first part, whose digest names the release, and any further parts that have added rows to it."""

    digest: str
    by_hand: bool
    further_parts: tuple[Part, ...] = ()
    holders: str = ""
    """The name of the file that says whose each payload key is. Without one, they belong to the present handles."""
    awaited_from_run: int = 0
    """The number of the first run with records that came after the last part, or zero if none did."""
    emptied: int = 0
    """How many records have lost their payload, because they were not the same people any more."""

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Part(self.digest, self.by_hand), *self.further_parts)

    def served_with(self, run: int) -> list[Part]:
        """The further parts that go with the run of this number."""
        return list(takewhile(lambda part: part.from_run <= run, self.further_parts))


class _ReleasesByStudy(TypeDecorator[dict[str, Release]]):
    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: dict[str, Release] | None, dialect: Dialect) -> dict[str, Any]:
        return {study: asdict(release) for study, release in (value or {}).items()}

    def process_result_value(self, value: dict[str, Any] | None, dialect: Dialect) -> dict[str, Release]:
        return {
            study: Release(**fields | {"further_parts": tuple(map(Part._make, fields.get("further_parts", ())))})
            for study, fields in (value or {}).items()
        }


class Batch(NamedTuple):
    """Rows of one segment that go round the other owners together."""

    segment: str
    number: int
    first_row: int
    """The number of the batch's first row, counted through the submission's segments."""
    rows: int
    taken: int
    """How many owners have taken their turn on it."""

    @property
    def span(self) -> slice:
        return slice(self.first_row, self.first_row + self.rows)

    @property
    def file_name(self) -> str:
        return f"{self.segment}.{self.number}-{self.taken}.turned"

    def waits_for(self, route: Sequence[str]) -> str | None:
        return route[self.taken + 1] if self.taken + 1 < len(route) else None


class Submission(Base):
    """An owner's present submission, and its present releases."""

    __tablename__ = "submissions"
    __table_args__ = (UniqueConstraint("project", "owner"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.fingerprint"))
    owner: Mapped[str] = mapped_column(String(60))
    digest: Mapped[str] = mapped_column(String(64))
    records: Mapped[int] = mapped_column(BigInteger)
    releases: Mapped[dict[str, Release]] = mapped_column(_ReleasesByStudy, default=dict)
    """The owner's release to each study. Assign a new dictionary, since a change within one is not stored."""
    segments: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))
    """The name and the number of rows of each segment, oldest first."""
    unerased: Mapped[bool] = mapped_column(default=False)
    """Whether the segments may still hold rows that were replaced or removed."""
    trail_key_id: Mapped[bytes | None] = mapped_column(LargeBinary)
    """The name of the owner's trail key, which made the listing's trails.

    A submission of an earlier format has none.
    """
    turns: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    """The `route` of its rows, and under `taken` for each segment the number of turns that each batch has had."""

    def note_turns(self, route: Sequence[str], batches: list[Batch]) -> None:
        taken: dict[str, list[int]] = {}
        for batch in batches:
            taken.setdefault(batch.segment, []).append(batch.taken)
        self.turns = {"route": list(route), "taken": taken}


class Run(Base):
    """One linkage of a project's submissions. A project's last run is always that of its present submissions."""

    __tablename__ = "runs"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.fingerprint"), index=True)
    number: Mapped[int] = mapped_column(default=0)
    """The number by which people know the run.

    It counts within the project, so it shows nothing of the unit's other work.
    """
    amendments: Mapped[int] = mapped_column(default=0)
    """How many amendments were in force when the run was queued.

    It is also served under later ones that change only studies.
    """
    linked_at: Mapped[str | None] = mapped_column(String(40))
    """When it finished, in UTC, as the audit log writes a time."""
    state: Mapped[str] = mapped_column(String(20), default=State.QUEUED, index=True)
    full: Mapped[bool] = mapped_column(default=False)
    """Whether to compare every record, although an update would do."""
    repeats: Mapped[bool] = mapped_column(default=False)
    """Whether it has the submissions and the terms of the run before it."""
    accepts_loss: Mapped[bool] = mapped_column(default=False)
    """Whether to go on without the study IDs that damaged results held."""
    attempts: Mapped[int] = mapped_column(default=0)
    stage: Mapped[str] = mapped_column(String(40), default="")
    progress: Mapped[float] = mapped_column(default=0.0)
    results: Mapped[str | None] = mapped_column(String(64))
    """The name of the folder in which the present attempt writes."""
    finished: Mapped[bool] = mapped_column(default=False)
    revision: Mapped[int] = mapped_column(default=0)
    """The project's revision at the time when the run read the decisions."""
    failure: Mapped[str | None] = mapped_column(Text)
    held_because: Mapped[str | None] = mapped_column(Text)
    """Why the run waits for the operator, whatever the policy says."""


class PartyStatus(Base):
    """What the unit keeps on a party beside its card."""

    __tablename__ = "standings"

    project: Mapped[str] = mapped_column(ForeignKey("projects.fingerprint"), primary_key=True)
    party: Mapped[str] = mapped_column(String(60), primary_key=True)
    revoked: Mapped[bool] = mapped_column(default=False)
    last_parcel: Mapped[int] = mapped_column(BigInteger, default=0)
    """When the party last wrote a parcel that was imported, or began an upload. An older parcel is refused."""
    withdrawal: Mapped[bytes | None] = mapped_column(LargeBinary)
    """The signature with which an owner has withdrawn."""
    unconfirmed: Mapped[bool] = mapped_column(default=False)
    """Whether the unit was restored from a backup, and this owner has not confirmed what it holds."""


class Decision(Base):
    """A decision of clerical review: whether two records, each named as OWNER:HANDLE, are one person."""

    __tablename__ = "decisions"
    __table_args__ = (UniqueConstraint("project", "one", "other"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.fingerprint"))
    one: Mapped[str] = mapped_column(String(100))
    other: Mapped[str] = mapped_column(String(100))
    linked: Mapped[bool] = mapped_column()


class StoredSample(Base):
    """A project's clerical sample, with the verdicts so far."""

    __tablename__ = "clerical_samples"

    project: Mapped[str] = mapped_column(ForeignKey("projects.fingerprint"), primary_key=True)
    content: Mapped[str] = mapped_column(Text)


class AuditEntry(Base):
    __tablename__ = "audit"

    number: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    time: Mapped[str] = mapped_column(String(40))
    actor: Mapped[str] = mapped_column(String(80))
    action: Mapped[str] = mapped_column(String(40))
    project: Mapped[str] = mapped_column(String(60), index=True)
    details: Mapped[str] = mapped_column(Text)
    digest: Mapped[str] = mapped_column(String(64))


class History(Document):
    """A project's amendments."""

    noun: ClassVar[str] = "list of amendments"

    in_force: tuple[Amendment, ...] = ()
    proposed: Amendment | None = None


class Project(Base):
    __tablename__ = "projects"

    fingerprint: Mapped[str] = mapped_column(String(64), primary_key=True)
    name: Mapped[str] = mapped_column(String(60), unique=True)
    manifest_text: Mapped[str] = mapped_column(Text)
    history_text: Mapped[str] = mapped_column(Text, default="{}")
    address: Mapped[str] = mapped_column(String(300))
    deal: Mapped[bytes | None] = mapped_column(LargeBinary)
    """The secret, sealed to the owners. The unit cannot open it."""
    parcel_seed: Mapped[bytes | None] = mapped_column(LargeBinary)
    """The seed of the unit's private keys for this project's parcels, until it closes.

    Without one, the project shares the unit's.
    """
    cut: Mapped[float | None] = mapped_column()
    """The score threshold that the operator chose, in place of the automatic one."""
    probability: Mapped[float | None] = mapped_column()
    """The cut that the operator chose as a probability of a match. At most one of `cut` and `probability` is set."""
    revision: Mapped[int] = mapped_column(default=0)
    """How many times the decisions have changed."""
    lapsed_decisions: Mapped[list[int]] = mapped_column(JSON, default=list)
    """The numbers of decisions whose records have gone, until the operator dismisses them. Assign a new list."""
    closed: Mapped[bool] = mapped_column(default=False)
    epoch: Mapped[int] = mapped_column(default=0)
    """The epoch that all present submissions belong to."""
    last_run_number: Mapped[int] = mapped_column(default=0)
    """The highest number that a run has had. It outlasts a rollback, so that no two runs get one number."""
    first_served_run: Mapped[int] = mapped_column(default=0)
    """No run with a lower number stands in for a newer one that is under way."""
    submissions: Mapped[list[Submission]] = relationship(
        lazy="selectin", order_by=Submission.owner, cascade="all, delete-orphan"
    )
    runs: Mapped[list[Run]] = relationship(lazy="selectin", order_by=Run.id)
    party_statuses: Mapped[list[PartyStatus]] = relationship(lazy="selectin")

    @property
    def history(self) -> History:
        return _history(self.history_text or "{}")

    @history.setter
    def history(self, history: History) -> None:
        self.history_text = history.to_json().decode()

    @property
    def manifests(self) -> list[Manifest]:
        """The project's first manifest, and then that of each amendment in force."""
        return [_manifest(self.manifest_text), *(amendment.manifest for amendment in self.history.in_force)]

    @property
    def manifest(self) -> Manifest:
        """The manifest in force: that of the last amendment, or else the first."""
        return self.manifests[-1]

    @property
    def withdrawals(self) -> dict[str, bytes]:
        """The signatures of the owners who have withdrawn, also of those that only an amendment records."""
        recorded = {owner: signature for owner, signature in self.manifest.departed.items() if signature}
        return {status.party: status.withdrawal for status in self.party_statuses if status.withdrawal} | recorded

    @property
    def owners(self) -> list[str]:
        """The owners who have neither withdrawn nor been removed."""
        withdrawals = self.withdrawals
        return [owner for owner in self.manifest.remaining_owners if owner not in withdrawals]

    @property
    def open_studies(self) -> list[str]:
        """The studies that take releases. One whose recipient has withdrawn does not, even before an amendment."""
        return [name for name, study in self.manifest.open_studies.items() if study.recipient not in self.withdrawals]

    @property
    def lacks_owners(self) -> bool:
        """Whether so many have left that there is nothing to link."""
        owners = self.owners
        return len(owners) <= 1 and not any(self.manifest.policy.terms(owner).duplicates for owner in owners)

    @property
    def unconfirmed_owners(self) -> list[str]:
        unconfirmed = {status.party for status in self.party_statuses if status.unconfirmed}
        return [owner for owner in self.owners if owner in unconfirmed]

    def await_confirmations(self) -> None:
        for owner in self.owners:
            self.party_status(owner).unconfirmed = True

    def is_revoked(self, party: str) -> bool:
        return any(status.party == party and status.revoked for status in self.party_statuses)

    def is_served(self, owner: str) -> bool:
        """Whether researchers wait for this owner's payload, and get it."""
        return owner in self.owners and not self.is_revoked(owner)

    @property
    def matching(self) -> Settings:
        """The policy's settings, with the cut that the operator chose."""
        settings = self.manifest.policy.matching
        chosen = {"cut": self.cut, "probability": self.probability}
        return settings.model_copy(update=chosen) if self.moved_cut else settings

    @property
    def moved_cut(self) -> str | None:
        """The cut that the operator chose, in words."""
        if self.probability:
            return f"cut at a probability of {self.probability}"
        return f"score threshold of {self.cut}" if self.cut else None

    @property
    def side(self) -> UnitSide:
        """The unit's side of the scheme in force."""
        return unit_side(self.manifest.encoding, self.matching)

    @property
    def present_run(self) -> Run | None:
        return self.runs[-1] if self.runs else None

    def submission(self, owner: str) -> Submission | None:
        return next((submission for submission in self.submissions if submission.owner == owner), None)

    def route(self, sender: str) -> list[str]:
        return route_of(sender, self.owners)

    def batches(self, submission: Submission) -> list[Batch]:
        """The submission's batches, if the scheme has turns. Turns that were taken among other owners do not count."""
        if not has_turns(self.manifest.encoding.profile) or submission.owner not in self.owners:
            return []
        turns = submission.turns or {}
        taken = turns["taken"] if turns.get("route") == self.route(submission.owner) else {}
        most_rows = min(ROWS_PER_BLOCK, CHUNK_BYTES // self.side.shape.row_bytes)
        batches: list[Batch] = []
        first_row = 0
        for segment, rows in submission.segments or ():
            for number, start in enumerate(range(0, rows, most_rows)):
                turns_taken = taken[segment][number] if segment in taken else 0
                batches.append(Batch(segment, number, first_row + start, min(most_rows, rows - start), turns_taken))
            first_row += rows
        return batches

    @property
    def awaited_turns(self) -> dict[str, int]:
        """The approximate number of rows that wait for each owner whose turn it is."""
        rows: Counter[str | None] = Counter()
        for submission in self.submissions:
            for batch in self.batches(submission):
                rows[batch.waits_for(self.route(submission.owner))] += batch.rows
        return {owner: rows[owner] for owner in self.owners if rows[owner]}

    @property
    def has_all_submissions(self) -> bool:
        return len(self.submissions) == len(self.owners) and not self.lacks_owners

    @property
    def can_link(self) -> bool:
        """Whether the owners have done their part. Until then the last run is not that of the present submissions."""
        return self.has_all_submissions and not self.awaited_turns

    def void_releases(self, *, but_for: Collection[str] = ()) -> None:
        """Drop every release, except those to the studies in `but_for`."""
        for submission in self.submissions:
            submission.releases = {study: held for study, held in submission.releases.items() if study in but_for}

    def releases_to(self, study: str) -> dict[str, Release | None]:
        """The release of each owner whose payload this study is served, or None for one who has made none."""
        held = {submission.owner: submission.releases.get(study) for submission in self.submissions}
        return {owner: held.get(owner) for owner in self.manifest.contributors(study) if self.is_served(owner)}

    def party_status(self, party: str) -> PartyStatus:
        """The party's row, which is added on first use."""
        for status in self.party_statuses:
            if status.party == party:
                return status
        status = PartyStatus(party=party, revoked=False, last_parcel=0, unconfirmed=False)
        self.party_statuses.append(status)
        return status

    @property
    def last_published(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.state == State.PUBLISHED), None)

    def published_before(self, number: int) -> Run | None:
        """The last published run with a lower number, unless that may not stand in for a newer one."""
        earlier = (run for run in reversed(self.runs) if self.first_served_run <= run.number < number)
        return next((run for run in earlier if run.state == State.PUBLISHED), None)

    @property
    def needed_runs(self) -> list[Run]:
        """The runs whose results are kept, among them the last complete one of each study that awaits a release."""
        releases = (release for submission in self.submissions for release in submission.releases.values())
        complete = (self.published_before(release.awaited_from_run) for release in releases)
        return [run for run in (self.present_run, self.last_published, self.last_finished, *complete) if run]

    @property
    def last_finished(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.finished), None)


@lru_cache(maxsize=256)
def _manifest(text: str) -> Manifest:
    return Manifest.from_json(text, "The stored manifest")


@lru_cache(maxsize=256)
def _history(text: str) -> History:
    return History.from_json(text, "What is stored")
