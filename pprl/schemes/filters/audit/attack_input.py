"""What a curious unit holds: a sample's filters, the schema, and a list of people in the clear."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pprl.core.arrays import Filters, Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.errors import InputError
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.audit.findings import FEWEST_RECORDS, Adversary
from pprl.schemes.audit.households import shuffled_by_household
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.owner.hardening import flipped
from pprl.schemes.owner.keys import Keys
from pprl.synthetic.perturb import made_up, with_errors

_SECRET_BYTES = 32


@dataclass(frozen=True)
class AttackInput:
    """All that an attack sees. It answers with a row of the list `people` for each filter."""

    schema: Schema
    filters: Filters
    people: pl.DataFrame = field(repr=False)
    rng: np.random.Generator

    def encode_people(self, schema: Schema | None = None, keys: Keys | None = None) -> Filters:
        """The list's filters. Unless `keys` are given, the adversary draws a new secret at each call."""
        keys = keys or Keys(self.rng.bytes(_SECRET_BYTES), b"adversary")
        return _encode(self.people, schema or self.schema, keys, self.rng)


@dataclass(frozen=True)
class Truth:
    """What the adversary lacks. People are numbered, and records with equal values count as one person."""

    keys: Keys
    person_of_filter: Integers
    person_in_list: Integers

    def share_correct(self, guesses: Integers) -> float:
        return float(np.mean(self.person_in_list[guesses] == self.person_of_filter))

    @property
    def share_by_chance(self) -> float:
        times_listed = np.bincount(self.person_in_list, minlength=self.person_of_filter.max() + 1)
        return float(times_listed[self.person_of_filter].mean() / len(self.person_in_list))


def prepare_attack(extract: Extract, adversary: Adversary, seed: int | None) -> tuple[AttackInput, Truth]:
    """Encode a sample of the records under a throwaway secret, and draw up the adversary's list."""
    schema = extract.schema
    rng = np.random.default_rng(seed)
    keys = Keys.throwaway(seed)
    everyone = extract.frame().filter(pl.any_horizontal(pl.all().is_not_null()))
    if everyone.height < FEWEST_RECORDS:
        raise InputError(f"{extract.name} has under {FEWEST_RECORDS} usable records, which is too few to audit.")
    everyone = everyone[shuffled_by_household(everyone, schema, rng)]

    sample = everyone[: adversary.sample]
    size = sample.height
    known = sample[: max(1, round(adversary.overlap * size))]
    # The list is as long as the sample. The file's other records fill it up, and made-up people if those run out.
    bystanders = everyone[size : 2 * size - known.height]
    invented = made_up(everyone, schema, size - known.height - bystanders.height, rng)
    people = pl.concat([known, bystanders, invented])[rng.permutation(size)]
    sample = sample[rng.permutation(size)]

    _, persons = np.unique(pl.concat([sample, people]).hash_rows().to_numpy(), return_inverse=True)
    truth = Truth(keys, person_of_filter=persons[:size], person_in_list=persons[size:])
    filters = _encode(sample, schema, keys, rng)
    return AttackInput(schema, filters, with_errors(people, schema, adversary.errors, rng), rng), truth


def _encode(people: pl.DataFrame, schema: Schema, keys: Keys, rng: np.random.Generator) -> Filters:
    filters = Encoder(schema, keys).encode({values.name: DictionaryColumn.of(values) for values in people})
    identities = rng.integers(2**63, size=(len(filters), 2), dtype=np.uint64)  # stand-ins for IDs, which seed the flips
    return flipped(filters, identities, schema, keys)
