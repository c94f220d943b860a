"""The privacy audit: run every attack, and say what came of it. The result holds no record's values."""

from typing import Annotated, ClassVar, NamedTuple, Protocol

from pydantic import Field

from pprl.core.documents import Document, Part
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.records.extract import Extract
from pprl.schemes.interface import scheme_module
from pprl.schemes.profiles import describe_encoding

FEWEST_RECORDS = 50
_MOST_RECORDS = 20_000
"""The largest sample, since the attacks hold several matrices with a cell for every two records."""

# The attacks "found little" if none names more than this share, or more than this many times what guessing does.
_LOW_SHARE = 0.01
_LOW_TIMES_CHANCE = 3


class Knowledge(Part):
    """What an adversary held."""

    sample: int
    """The number of people under attack, and of people in the adversary's list."""
    overlap: float
    """The share of the sample that is in the list."""
    errors: float
    """The share of the list's values that are mistyped."""


class Adversary(Knowledge):
    """The adversary that a user asks for. These defaults are for filters, and another scheme may have its own."""

    sample: Annotated[int, Field(ge=FEWEST_RECORDS, le=_MOST_RECORDS)] = 3000
    overlap: Annotated[float, Field(gt=0, le=1)] = 1
    errors: Annotated[float, Field(ge=0, le=0.5)] = 0


class AttackDescription(NamedTuple):
    title: str
    explanation: str


class Findings(NamedTuple):
    reidentified: dict[str, float]
    with_secret: float
    random_guess: float
    records: int
    adversary: Knowledge
    is_sampled: bool
    epsilon: float | None = None
    with_an_owner: float | None = None


class AuditWording(NamedTuple):
    """A scheme's account of one audit."""

    attacks: dict[str, AttackDescription]
    """The attacks that lack the secret, by their names in the summary."""
    premise: str
    """What leaves an owner, for a reader who has not seen the manual."""
    setting: list[str]
    """Sentences on what was attacked, and on what the adversary held."""
    untried: list[str]
    remedy: str
    """What to do if the attacks named many people."""


class AuditSide(Protocol):
    def attack(self, extract: Extract, adversary: Adversary, seed: int | None, progress: Progress) -> Findings: ...

    def wording(self, audit: "Audit") -> AuditWording: ...


def _audit_side(profile: Profile | None) -> AuditSide:
    side: AuditSide = scheme_module(profile, "audit.side").Side()
    return side


class Audit(Document):
    noun: ClassVar[str] = "audit"
    current_version: ClassVar[int] = 2

    reidentified: dict[str, float]
    """For each attack that lacks the secret, its share of the sample."""
    with_secret: float
    """The share that the dictionary attack names."""
    with_an_owner: float | None = None
    """The share that the unit and another owner name together, of the people whom that owner lacks.

    It is measured only where the secret does not name everyone.
    """
    random_guess: float
    records: int
    """The number of records in the whole file."""
    is_sampled: bool = False
    """Whether only a part of the file was attacked. Version 1 does not say."""
    adversary: Knowledge
    profile: Profile | None
    encoding: str
    epsilon: float | None
    """The epsilon of differential privacy, where bits are flipped."""
    seconds: dict[str, float]

    @property
    def worst(self) -> float:
        return max(self.reidentified.values())

    @property
    def wording(self) -> AuditWording:
        return _audit_side(self.profile).wording(self)

    @property
    def advice(self) -> str:
        if self.adversary.sample < FEWEST_RECORDS:
            return "With so few people, these shares say little. Keep the unit bound by contract."
        if self.worst <= max(_LOW_SHARE, _LOW_TIMES_CHANCE * self.random_guess):
            return (
                "These attacks found little. That is no proof of safety: keep the unit bound by contract, and apart "
                "from every owner."
            )
        return self.wording.remedy


def run_audit(extract: Extract, adversary: Adversary, seed: int | None, progress: Progress) -> Audit:
    """Attack what a unit would see of these records under their schema."""
    found = _audit_side(extract.schema.profile).attack(extract, adversary, seed, progress)
    return Audit(
        reidentified={name: round(share, 4) for name, share in found.reidentified.items()},
        with_secret=round(found.with_secret, 4),
        with_an_owner=found.with_an_owner and round(found.with_an_owner, 4),
        random_guess=round(found.random_guess, 6),
        records=found.records,
        is_sampled=found.is_sampled,
        adversary=found.adversary,
        profile=extract.schema.profile,
        encoding=describe_encoding(extract.schema),
        epsilon=found.epsilon,
        seconds=progress.seconds,
    )


def in_words(audit: Audit) -> str:
    """The result as a table for the terminal, with advice."""
    wording = audit.wording
    width = max(len(attack.title) for attack in wording.attacks.values()) + 2
    rows = [(wording.attacks[name].title, share) for name, share in audit.reidentified.items()]
    rows += [("A random guess", audit.random_guess), ("If the unit had the secret", audit.with_secret)]
    if audit.with_an_owner is not None:
        rows.append(("Together with the other owner", audit.with_an_owner))
    return "\n".join(
        [
            *wording.setting,
            f"{'Attack':<{width}}Re-identified",
            *(f"{title:<{width}}{share:>13.2%}" for title, share in rows),
            audit.advice,
        ]
    )
