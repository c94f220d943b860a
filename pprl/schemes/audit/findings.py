"""The privacy audit: run every attack, and say what came of it. The result holds no record's values."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from pprl.agreement.disclosure import describe_encoding
from pprl.core.arrays import Integers
from pprl.core.documents import Document
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.records.extract import Extract
from pprl.schemes.blind.audit.attack import attack_comparisons
from pprl.schemes.filters.audit import dictionary, frequency
from pprl.schemes.filters.audit.attack_input import FEWEST_RECORDS, Adversary, Knowledge, prepare_attack
from pprl.schemes.filters.audit.graphs import build_graphs, by_alignment, by_soft_matching
from pprl.schemes.filters.audit.patterns import mine_patterns


class AttackDescription(NamedTuple):
    title: str
    explanation: str


_ATTACKS_ON_FILTERS = {
    "frequency_whole": AttackDescription(
        "Counting whole filters", "Matches the commonest filters to the commonest people's details."
    ),
    "frequency_fields": AttackDescription(
        "Counting each field's filters",
        "Matches the commonest filters of a field to its commonest values.",
    ),
    "pattern_mining": AttackDescription(
        "Pattern mining",
        "Finds bits that occur together, and guesses the pieces of names behind them.",
    ),
    "graph_alignment": AttackDescription(
        "Graph matching, by shape",
        "Lays the web of who resembles whom over the same web in the list.",
    ),
    "graph_soft": AttackDescription(
        "Graph matching, by faint likenesses",
        "Adds up many weak resemblances. It is aimed at hardened filters.",
    ),
}
_ATTACKS_ON_COMPARISONS = {
    "graph_colours": AttackDescription(
        "Graph matching, by equal patterns",
        "Looks for records whose comparisons with others turn out exactly as those of someone in the lists.",
    ),
    "graph_likelihood": AttackDescription(
        "Graph matching, by likelihood",
        "Allows for errors, weighs the comparisons up to three records away, and spreads from each likely find.",
    ),
}
"""Both tables have the attacks that lack the secret, by their keys in the summary."""

# The attacks "found little" if none names more than this share, or more than this many times what guessing does.
_LOW_SHARE = 0.01
_LOW_TIMES_CHANCE = 3


class Audit(Document):
    noun: ClassVar[str] = "audit"

    reidentified: dict[str, float]
    """For each attack that lacks the secret, its share of the sample."""
    with_secret: float
    """The share that the dictionary attack names."""
    random_guess: float
    records: int
    """In the whole file."""
    adversary: Knowledge
    profile: Profile | None
    encoding: str
    epsilon: float | None
    """Of differential privacy, where bits are flipped."""
    seconds: dict[str, float]

    @property
    def worst(self) -> float:
        return max(self.reidentified.values())

    @property
    def is_blind(self) -> bool:
        return self.profile is Profile.BLIND

    @property
    def attacks(self) -> dict[str, AttackDescription]:
        """Those for what this profile shows the unit."""
        return _ATTACKS_ON_COMPARISONS if self.is_blind else _ATTACKS_ON_FILTERS

    @property
    def advice(self) -> str:
        if self.adversary.sample < FEWEST_RECORDS:
            return "With so few people, these shares say little. Keep the unit bound by contract."
        if self.worst <= max(_LOW_SHARE, _LOW_TIMES_CHANCE * self.random_guess):
            return (
                "These attacks found little. That is no proof of safety: keep the unit bound by contract, and apart "
                "from every owner."
            )
        if self.is_blind:
            return (
                "A unit that held both this file and a list of the other owner's people could tell whose some of the "
                "records are. Choose a unit that cannot get such lists, and bind it by contract. If there is none, "
                "audit the hardened profile."
            )
        if self.profile is Profile.HARDENED:
            change = "Raise the diffusion, or link on more fields"
        else:
            change = "Ask for the blind or the hardened profile"
        return (
            f"Treat these filters as identifying data. {change} and audit again, or use a unit that you would trust "
            "with the names themselves."
        )


def run_audit(extract: Extract, adversary: Adversary, seed: int | None, progress: Progress) -> Audit:
    """Attack what a unit would see of these records under their schema."""
    if extract.schema.profile is Profile.BLIND:
        return _audit_comparisons(extract, adversary, seed, progress)
    return _audit_filters(extract, adversary, seed, progress)


def _audit_comparisons(extract: Extract, adversary: Adversary, seed: int | None, progress: Progress) -> Audit:
    findings = attack_comparisons(extract, adversary, seed, progress)
    return Audit(
        reidentified={name: round(share, 4) for name, share in findings.reidentified.items()},
        with_secret=round(findings.with_secret, 4),
        random_guess=round(1 / findings.knowledge.sample, 6),
        records=extract.records,
        adversary=findings.knowledge,
        profile=Profile.BLIND,
        encoding=describe_encoding(extract.schema),
        epsilon=None,
        seconds=progress.seconds,
    )


def _audit_filters(extract: Extract, adversary: Adversary, seed: int | None, progress: Progress) -> Audit:
    """Attack a sample of the records. The attacks share one generator, so their order decides what a seed gives."""
    with progress.stage("encode"):
        given, truth = prepare_attack(extract, adversary, seed)
    with progress.stage("graphs"):
        graphs = build_graphs(given)

    def share_named(name: str, attack: Callable[[], Integers]) -> float:
        with progress.stage(name.replace("_", " ")):
            return round(truth.share_correct(attack()), 4)

    attacks = {"frequency_whole": partial(frequency.on_whole_filters, given)}
    if frequency.has_field_filters(given):
        attacks["frequency_fields"] = partial(frequency.on_field_filters, given)
    attacks["pattern_mining"] = partial(mine_patterns, given)
    attacks["graph_alignment"] = partial(by_alignment, graphs)
    attacks["graph_soft"] = partial(by_soft_matching, graphs)
    reidentified = {name: share_named(name, attack) for name, attack in attacks.items()}
    with_secret = share_named("dictionary", partial(dictionary.with_secret, given, truth.keys))

    schema = extract.schema
    return Audit(
        reidentified=reidentified,
        with_secret=with_secret,
        random_guess=round(truth.share_by_chance, 6),
        records=len(extract),
        adversary=adversary.model_copy(update={"sample": len(given.filters)}),
        profile=schema.profile,
        encoding=describe_encoding(schema),
        epsilon=round(schema.epsilon, 1) if schema.steps.flip else None,
        seconds=progress.seconds,
    )


def in_words(audit: Audit) -> str:
    """The result as a table for the terminal, with advice."""
    width = max(len(attack.title) for attack in audit.attacks.values()) + 2
    rows = [(audit.attacks[name].title, share) for name, share in audit.reidentified.items()]
    rows += [("A random guess", audit.random_guess), ("With the owners' secret", audit.with_secret)]
    return "\n".join(
        [
            *_setting_in_words(audit),
            f"{'Attack':<{width}}Re-identified",
            *(f"{title:<{width}}{share:>13.2%}" for title, share in rows),
            audit.advice,
        ]
    )


def _setting_in_words(audit: Audit) -> list[str]:
    adversary = audit.adversary
    if audit.is_blind:
        return [
            f"All {adversary.sample:,} people in {audit.records:,} records, under {audit.encoding}, linked with a "
            f"made-up owner who has {adversary.overlap:.0%} of them.",
            f"The adversary holds this file, and a list of that owner's people with {adversary.errors:.0%} of values "
            "wrong.",
        ]
    return [
        f"A sample of {adversary.sample:,} of {audit.records:,} records, under {audit.encoding}.",
        f"The adversary's list holds {adversary.overlap:.0%} of them, with {adversary.errors:.0%} of values wrong.",
    ]
