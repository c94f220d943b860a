"""The store's tables. Every change here needs a migration."""

from enum import StrEnum
from functools import lru_cache

from sqlalchemy import BigInteger, ForeignKey, LargeBinary, String, Text, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from pprl.protocol.manifest import Manifest


class State(StrEnum):
    QUEUED = "queued"
    LINKING = "linking"
    IN_REVIEW = "in review"
    PUBLISHED = "published"
    FAILED = "failed"
    SUPERSEDED = "superseded"


class Base(DeclarativeBase):
    pass


class Submission(Base):
    """An owner's present submission, and its present release if there is one."""

    __tablename__ = "submissions"
    __table_args__ = (UniqueConstraint("project", "owner"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.fingerprint"))
    owner: Mapped[str] = mapped_column(String(60))
    digest: Mapped[str] = mapped_column(String(64))
    records: Mapped[int] = mapped_column(BigInteger)
    release: Mapped[str | None] = mapped_column(String(64))
    by_hand: Mapped[bool] = mapped_column(default=False)


class Run(Base):
    """A project's last run is always that of its present submissions."""

    __tablename__ = "runs"

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.fingerprint"), index=True)
    state: Mapped[str] = mapped_column(String(20), default=State.QUEUED, index=True)
    stage: Mapped[str] = mapped_column(String(40), default="")
    progress: Mapped[float] = mapped_column(default=0.0)
    results: Mapped[str | None] = mapped_column(String(64))
    """The name of the folder with its results."""
    summary: Mapped[str | None] = mapped_column(Text)
    failure: Mapped[str | None] = mapped_column(Text)


class Project(Base):
    __tablename__ = "projects"

    fingerprint: Mapped[str] = mapped_column(String(64), primary_key=True)
    name: Mapped[str] = mapped_column(String(60), unique=True)
    manifest_text: Mapped[str] = mapped_column(Text)
    deal: Mapped[bytes | None] = mapped_column(LargeBinary)
    submissions: Mapped[list[Submission]] = relationship(lazy="selectin", order_by=Submission.owner)
    runs: Mapped[list[Run]] = relationship(lazy="selectin", order_by=Run.id)

    @property
    def manifest(self) -> Manifest:
        return _parsed(self.manifest_text)

    def submission(self, owner: str) -> Submission | None:
        return next((submission for submission in self.submissions if submission.owner == owner), None)

    @property
    def last_published(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.state == State.PUBLISHED), None)


@lru_cache(maxsize=256)
def _parsed(text: str) -> Manifest:
    return Manifest.from_json(text, "The stored manifest")
