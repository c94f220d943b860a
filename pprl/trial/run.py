"""A trial run by someone who may see every file: the protocol's encoder and matcher, under a throwaway secret."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pprl.core.arrays import Floats, Integers, ranks
from pprl.core.progress import Progress
from pprl.linkage.clustering.constraints import NO_CONSTRAINTS, LinkConstraints
from pprl.linkage.judging.validation import Validation
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.linkage.pipeline import Linkage
from pprl.linkage.resources import LOCAL, Resources
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.owner.keys import Keys
from pprl.schemes.owner.validation import validation_tags
from pprl.schemes.trial import TrialFile, TrialSetup, trial_side
from pprl.trial.choices import DEFAULTS, Choices

_SHOWN_DIGITS = 4


@dataclass(frozen=True)
class Trial:
    records: pl.DataFrame
    """`source` and `id` of every record, in the order given."""
    numbers: Integers
    """Each record's number in the linkage."""
    linkage: Linkage

    def links(self) -> pl.DataFrame:
        clustering = self.linkage.clustering
        return self.records.with_columns(
            link_id=pl.Series(clustering.clusters[self.numbers]),
            link_probability=_rounded(clustering.probabilities[self.numbers]),
            dice=_rounded(clustering.dice[self.numbers]),
        )

    def named(self, pairs: Pairs[InSources]) -> pl.DataFrame:
        """The pairs as a table with the columns `source`, `id`, `other_source` and `other_id`."""
        rows = ranks(self.numbers)
        left = self.records[rows[pairs.left]]
        right = self.records[rows[pairs.right]]
        return left.hstack(right.select(pl.all().name.prefix("other_")))

    def possible(self) -> pl.DataFrame:
        """The possible matches, likeliest first."""
        clustering = self.linkage.clustering
        pairs = self.named(clustering.possible).with_columns(probability=_rounded(clustering.possible_probabilities))
        return pairs.sort("probability", descending=True, maintain_order=True)


def _rounded(values: Floats) -> pl.Series:
    return pl.Series(values.astype(float).round(_SHOWN_DIGITS), nan_to_null=True)


def encode_for_trial(
    extracts: list[Extract], seed: int | None, progress: Progress, choices: Choices = DEFAULTS
) -> Sequence[TrialFile]:
    side = trial_side(TrialSetup(extracts[0].schema, choices.settings, choices.plaintext, progress))
    return side.encode(extracts, Keys.throwaway(seed))


def tags_for_trial(extracts: Sequence[Extract], *, duplicates: bool) -> Integers | None:
    """Each record's validation tag, in the order given, if the schema has a validation identifier."""
    keys = Keys.throwaway()
    may_repeat = duplicates or len(extracts) == 1
    tags = []
    for extract in extracts:
        if extract.validation is None:
            return None
        persons = extract.persons()
        tags.append(validation_tags(extract.validation, persons.of_row, len(persons), keys, 0, duplicates=may_repeat))
    return np.concatenate(tags)


def run_trial(
    files: Mapping[str, TrialFile],
    schema: Schema,
    choices: Choices,
    progress: Progress,
    *,
    duplicates: bool,
    resources: Resources = LOCAL,
    constraints: LinkConstraints[InSources] = NO_CONSTRAINTS,
    tags: Integers | None = None,
) -> Trial:
    """Link encoded files. `constraints` go by the `numbers` of any other trial of the same files, in the same order.

    The links are judged by the `tags` from `tags_for_trial`.
    """
    side = trial_side(TrialSetup(schema, choices.settings, choices.plaintext, progress))
    linkage = side.link(files, resources, constraints, duplicates=duplicates or len(files) == 1)

    starts = {}
    start = 0
    for owner in linkage.summary.owners:
        starts[owner.name] = start
        start += owner.records
    numbers = np.concatenate([ranks(file.order) + starts[name] for name, file in files.items()])
    records = pl.concat(file.ids.to_frame("id").select(source=pl.lit(name), id="id") for name, file in files.items())
    if schema.validation_field and tags is not None:
        validation = Validation.of(schema.validation_field, linkage.clustering.clusters[numbers], tags)
        linkage = replace(linkage, summary=linkage.summary.model_copy(update={"validation": validation}))
    return Trial(records, numbers, linkage)


def link_extracts(
    extracts: dict[str, Extract],
    choices: Choices,
    seed: int | None,
    progress: Progress,
    *,
    duplicates: bool,
    resources: Resources = LOCAL,
    constraints: LinkConstraints[InSources] = NO_CONSTRAINTS,
) -> Trial:
    encoded = encode_for_trial(list(extracts.values()), seed, progress, choices)
    files = dict(zip(extracts, encoded, strict=True))
    schema = next(iter(extracts.values())).schema
    tags = tags_for_trial(list(extracts.values()), duplicates=duplicates)
    return run_trial(
        files, schema, choices, progress, duplicates=duplicates, resources=resources, constraints=constraints, tags=tags
    )
