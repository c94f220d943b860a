"""The privacy audit of whole filters."""

from collections.abc import Callable
from functools import partial

from pprl.core.arrays import Integers
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.records.extract import Extract
from pprl.schemes.audit.findings import Adversary, AttackDescription, Audit, AuditWording, Findings
from pprl.schemes.filters.audit import dictionary, frequency
from pprl.schemes.filters.audit.attack_input import prepare_attack
from pprl.schemes.filters.audit.graphs import build_graphs, by_alignment, by_soft_matching
from pprl.schemes.filters.audit.patterns import mine_patterns
from pprl.schemes.filters.rules import epsilon

_ATTACKS = {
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


class Side:
    def attack(self, extract: Extract, adversary: Adversary, seed: int | None, progress: Progress) -> Findings:
        """Attack a sample of the records. The attacks share one generator, so their order decides what a seed gives."""
        with progress.stage("encode"):
            given, truth = prepare_attack(extract, adversary, seed)
        with progress.stage("graphs"):
            graphs = build_graphs(given)

        def share_named(name: str, attack: Callable[[], Integers]) -> float:
            with progress.stage(name.replace("_", " ")):
                return truth.share_correct(attack())

        attacks = {"frequency_whole": partial(frequency.on_whole_filters, given)}
        if frequency.has_field_filters(given):
            attacks["frequency_fields"] = partial(frequency.on_field_filters, given)
        attacks["pattern_mining"] = partial(mine_patterns, given)
        attacks["graph_alignment"] = partial(by_alignment, graphs)
        attacks["graph_soft"] = partial(by_soft_matching, graphs)
        reidentified = {name: share_named(name, attack) for name, attack in attacks.items()}
        with_secret = share_named("dictionary", partial(dictionary.with_secret, given, truth.keys))

        knowledge = adversary.model_copy(update={"sample": len(given.filters)})
        loss = round(epsilon(extract.schema), 1) if extract.schema.steps.flip else None
        is_sampled = knowledge.sample < len(extract)
        return Findings(reidentified, with_secret, truth.share_by_chance, len(extract), knowledge, is_sampled, loss)

    def wording(self, audit: Audit) -> AuditWording:
        adversary = audit.adversary
        change = "Ask for the blind or the hardened profile"
        if audit.profile is Profile.HARDENED:
            change = "Raise the diffusion, or link on more fields"
        return AuditWording(
            _ATTACKS,
            premise="Names leave an owner as filters: patterns of bits, scrambled with a secret that the linkage unit "
            "lacks.",
            setting=[
                f"A sample of {adversary.sample:,} of {audit.records:,} records was encoded, under {audit.encoding}.",
                "The adversary has their filters, the method, and a list of as many people in the clear.",
                f"The list holds {adversary.overlap:.0%} of them, with {adversary.errors:.0%} of values wrong.",
            ],
            untried=["Combining several owners' filters or several months' submissions, or attacking blocking keys."],
            remedy=f"Treat these filters as identifying data. {change} and audit again, or use a unit that you would "
            "trust with the names themselves.",
        )
