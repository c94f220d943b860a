"""Attack a file under the blind profile.

The adversary sees every comparison with a second owner. It holds the audited file exactly, and a list of the second
owner's people that has errors of its own. It must say whose each of the audited file's handles is.
"""

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.core.progress import Progress
from pprl.records.extract import Extract
from pprl.schemes.audit.findings import Adversary, AttackDescription, Audit, AuditWording, Findings
from pprl.schemes.blind.audit.dictionary import share_named_with_secret
from pprl.schemes.blind.audit.graphs import adversarys_graph, units_graph
from pprl.schemes.match_keys.audit.colours import by_colour_refinement
from pprl.schemes.match_keys.audit.likelihood import Rehearsal, learn_terms
from pprl.schemes.match_keys.audit.propagation import by_propagation
from pprl.schemes.match_keys.audit.scenario import (
    OwnFile,
    describe_attacked,
    other_owners_people,
    random_keys,
    under_handles,
)
from pprl.schemes.owner.keys import Keys
from pprl.synthetic.perturb import with_errors

_REHEARSALS = 2

_ATTACKS = {
    "graph_colours": AttackDescription(
        "Graph matching, by equal patterns",
        "Looks for records whose comparisons with others turn out exactly as those of someone in the lists.",
    ),
    "graph_likelihood": AttackDescription(
        "Graph matching, by likelihood",
        "Allows for errors, weighs the comparisons up to three records away, and spreads from each likely find.",
    ),
}


class Side:
    def attack(self, extract: Extract, adversary: Adversary, seed: int | None, progress: Progress) -> Findings:
        """Attack the file. The adversary's `sample`, `overlap` and `errors` count where they were given."""
        rng = np.random.default_rng(seed)
        keys = Keys.throwaway(seed)
        with progress.stage("encode"):
            own, knowledge, is_sampled = OwnFile.under_attack(extract, adversary, keys, rng)

        def as_recorded(people: pl.DataFrame) -> pl.DataFrame:
            return with_errors(people, own.schema, knowledge.errors, rng)

        with progress.stage("graphs"):
            others, _ = other_owners_people(own, knowledge.overlap, rng)
            seen, handles = under_handles(units_graph(own, as_recorded(others), keys), rng)
            listed = as_recorded(others)
            known = adversarys_graph(own, listed, rng)

        def share_named(guesses: Integers) -> float:
            return float(np.mean(guesses[handles[: own.person_count]] == np.arange(own.person_count)))

        with progress.stage("graph colours"):
            reidentified = {"graph_colours": share_named(by_colour_refinement(seen, known))}
        with progress.stage("graph likelihood"):
            rehearsals = [
                Rehearsal(
                    units_graph(own, as_recorded(listed), random_keys(rng)),
                    adversarys_graph(own, as_recorded(listed), rng),
                )
                for _ in range(_REHEARSALS)
            ]
            terms = learn_terms(seen, known, rehearsals)
            reidentified["graph_likelihood"] = share_named(by_propagation(seen, known, terms))
        with progress.stage("dictionary"):
            with_secret = share_named_with_secret(own, keys, rng)
        return Findings(reidentified, with_secret, 1 / knowledge.sample, extract.records, knowledge, is_sampled)

    def wording(self, audit: Audit) -> AuditWording:
        adversary = audit.adversary
        return AuditWording(
            _ATTACKS,
            premise="Records leave an owner masked with a secret that the linkage unit lacks. The unit can compare a "
            "few pairs of them, and sees only how well each field agrees.",
            setting=[
                describe_attacked(audit),
                "The adversary has the comparisons, the method, this file in the clear, and a list of that owner's "
                f"people with {adversary.errors:.0%} of values wrong.",
            ],
            untried=[
                "The real second owner, whose people and errors will differ, or more than two owners.",
                "The comparisons that each owner sends of its own people with each other. They name no record.",
                "Combining several months' submissions.",
            ],
            remedy="A unit that held both this file and a list of the other owner's people could tell whose some of "
            "the records are. Choose a unit that cannot get such lists, and bind it by contract. If there is none, "
            "audit the mutual profile.",
        )
