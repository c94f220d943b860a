"""Attack a file under the mutual profile: as the unit alone, and as the unit together with the other owner."""

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.core.progress import Progress
from pprl.linkage.pairs import Pairs
from pprl.records.extract import Extract
from pprl.schemes.audit.findings import Adversary, AttackDescription, Audit, AuditWording, Findings
from pprl.schemes.match_keys.audit.colours import by_colour_refinement
from pprl.schemes.match_keys.audit.graph import Graph
from pprl.schemes.match_keys.audit.likelihood import Rehearsal, learn_terms
from pprl.schemes.match_keys.audit.propagation import by_propagation
from pprl.schemes.match_keys.audit.scenario import (
    OwnFile,
    columns_of,
    describe_attacked,
    other_owners_people,
    random_keys,
    under_handles,
)
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.vectors import MOST_SHARED_TAGS
from pprl.schemes.mutual.audit.near_misses import by_near_misses
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.owner.curve import Steps, apply_key
from pprl.schemes.mutual.owner.in_clear import count_across_files
from pprl.schemes.mutual.owner.points import curve_key
from pprl.schemes.mutual.owner.seeds import RealSeeds
from pprl.schemes.owner.keys import Keys
from pprl.synthetic.perturb import with_errors

_REHEARSALS = 4
"""More rehearsals, or a deeper or wider search, named fewer than 0.1% more of a file of 20,000 people."""
_LOOKED_UP = 50
"""The rows that the dictionary attack tries. It takes four multiplications a tag, and fares alike with everyone."""

_ATTACKS = {
    "graph_colours": AttackDescription(
        "Graph matching, by equal patterns",
        "Looks for records whose counts of common tags turn out exactly as those of someone in the lists.",
    ),
    "graph_likelihood": AttackDescription(
        "Graph matching, by likelihood",
        "Allows for errors, weighs the counts up to three records away, and spreads from each likely find.",
    ),
}


class Side:
    def attack(self, extract: Extract, adversary: Adversary, seed: int | None, progress: Progress) -> Findings:
        rng = np.random.default_rng(seed)
        keys = Keys.throwaway(seed)
        with progress.stage("encode"):
            own, knowledge, is_sampled = OwnFile.under_attack(extract, adversary, keys, rng)
        layout = MutualLayout.of(own.schema)
        everyone = np.arange(own.person_count)

        def as_recorded(people: pl.DataFrame) -> pl.DataFrame:
            return with_errors(people, own.schema, knowledge.errors, rng)

        def graph(other: pl.DataFrame, audited: pl.DataFrame = own.values) -> Graph:
            return _graph(layout, audited, own.persons, other, keys)

        with progress.stage("graphs"):
            others, shared = other_owners_people(own, knowledge.overlap, rng)
            submitted = as_recorded(others)
            in_order = graph(submitted)
            seen, handles = under_handles(in_order, rng)
            listed = as_recorded(others)
            known = graph(listed)

        def share_named(guesses: Integers) -> float:
            return float(np.mean(guesses[handles[everyone]] == everyone))

        with progress.stage("graph colours"):
            reidentified = {"graph_colours": share_named(by_colour_refinement(seen, known))}
        with progress.stage("graph likelihood"):
            rehearsals = [Rehearsal(graph(as_recorded(listed)), graph(as_recorded(listed))) for _ in range(_REHEARSALS)]
            terms = learn_terms(seen, known, rehearsals)
            reidentified["graph_likelihood"] = share_named(by_propagation(seen, known, terms))
        with progress.stage("near misses"):
            # The list is in another order than the handles, so that no tie falls right by itself.
            places = rng.permutation(own.person_count).astype(np.int32)
            expected = _graph(layout, as_recorded(own.values), places[own.persons], submitted, keys)
            is_named = np.delete(by_near_misses(in_order, expected) == places, shared)
            with_an_owner = float(is_named.mean()) if len(is_named) else 0
        with progress.stage("dictionary"):
            with_secret = _share_looked_up(layout, own, keys, rng)
        guess = 1 / knowledge.sample
        return Findings(reidentified, with_secret, guess, extract.records, knowledge, is_sampled, None, with_an_owner)

    def wording(self, audit: Audit) -> AuditWording:
        errors = f"{audit.adversary.errors:.0%} of values wrong"
        return AuditWording(
            _ATTACKS,
            premise="Records leave an owner as tags that take every owner's turn key to make. The unit sees only how "
            "many tags of each kind two records have in common.",
            setting=[
                describe_attacked(audit),
                "The adversary has the counts, the method, this file in the clear, and a list of that owner's people "
                f"with {errors}.",
                "Together with that owner, it has that owner's file, handles and turn key, and a list of this file's "
                f"people with {errors}. That share is of the people whom only this file holds.",
            ],
            untried=[
                "The real second owner, whose people and errors will differ, or more than two owners.",
                "An owner who submits people whom it does not hold. It finds out which of them you hold.",
                "The counts that each owner sends of its own people with each other. They name no record.",
                "Combining several months' submissions.",
            ],
            remedy="A unit that held both this file and a list of the other owner's people could tell whose some of "
            "the records are. Choose a unit that cannot get such lists, and bind it by contract.",
        )


def _graph(layout: MutualLayout, audited: pl.DataFrame, persons: Integers, other: pl.DataFrame, keys: Keys) -> Graph:
    """What the unit would see of two files. `persons` numbers the rows of the audited one."""
    own_count = int(persons.max()) + 1
    persons = np.r_[persons, own_count + np.arange(other.height)].astype(np.int32)
    files = np.repeat(np.arange(2, dtype=np.int32), [audited.height, other.height])
    rows = ClearRows.of(columns_of(pl.concat([audited, other])), layout.keyed, keys)
    table = count_across_files(layout, rows, persons, files, persons)
    tags = table.vectors.sum(axis=1).clip(max=MOST_SHARED_TAGS)
    pairs: Pairs = Pairs(table.pairs.left, table.pairs.right)
    no_filters = np.empty((len(table), 0), np.float32)
    return Graph.of(own_count, np.bincount(persons), pairs, tags, table.vectors.astype(np.int64), no_filters)


def _share_looked_up(layout: MutualLayout, own: OwnFile, shared: Keys, rng: np.random.Generator) -> float:
    """The share of rows with a tag that the adversary can make. It has the secret, and the other owner's turn key."""
    rows = rng.permutation(own.values.height)[:_LOOKED_UP]
    seeds = RealSeeds.of(layout, columns_of(own.values[rows]), shared).of_rows(np.arange(len(rows))).tobytes()
    audited, other, guessed = (curve_key(random_keys(rng), epoch=0) for _ in range(3))

    def tags(key: bytes) -> Integers:
        made = apply_key(Steps.TO_TAGS, other, apply_key(Steps.FROM_SEEDS, key, seeds))
        return np.frombuffer(made, np.uint64).reshape(len(rows), -1)

    return float(np.isin(tags(audited), tags(guessed)).any(axis=1).mean())
