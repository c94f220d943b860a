"""A trial run by someone who may see every file: the protocol's encoder and matcher, under a throwaway key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl

from pprl.core.arrays import Filters, Floats, Integers, in_parallel, ranks
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.linkage.clustering.constraints import NO_CONSTRAINTS, LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.linkage.pipeline import Linkage
from pprl.linkage.resources import LOCAL, Resources
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.blind.trial.run import link_blind_files
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.owner.exact_keys import block_keys
from pprl.schemes.filters.owner.hardening import flipped
from pprl.schemes.filters.owner.person_filters import PersonFilters
from pprl.schemes.filters.rows import ONE_EACH, FilterRows
from pprl.schemes.filters.trial.plaintext import PlaintextBaseline
from pprl.schemes.filters.unit.linking import FilterJob, link_filters
from pprl.schemes.filters.unit.pool import Source
from pprl.schemes.filters.unit.scoring.select import ChooseScorer, choose_scorer
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.owner.keys import Keys
from pprl.trial.choices import DEFAULTS, Choices

_SHOWN_DIGITS = 4


@dataclass(frozen=True)
class Trial:
    records: pl.DataFrame
    """`source` and `id` of every record, in the order given."""
    numbers: Integers
    """Each record's number in the linkage."""
    linkage: Linkage
    sources: list[Source]
    """The filters, under a profile that makes any."""

    def links(self) -> pl.DataFrame:
        clustering = self.linkage.clustering
        return self.records.with_columns(
            link_id=pl.Series(clustering.clusters[self.numbers]),
            link_probability=_rounded(clustering.probabilities[self.numbers]),
            dice=_rounded(clustering.dice[self.numbers]),
        )

    def named(self, pairs: Pairs[InSources]) -> pl.DataFrame:
        """With the columns `source`, `id`, `other_source` and `other_id`."""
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


@dataclass(frozen=True)
class Encoded:
    """One file's filters."""

    ids: pl.Series
    """Each once, in the file's order."""
    order: Integers
    """For each record, its place among the IDs."""
    filters: Filters
    blocking_keys: Filters | None = None
    values: pl.DataFrame | None = field(default=None, repr=False)
    """The clean values in the order of the filters, for a baseline in the clear."""
    rows: FilterRows = ONE_EACH
    notes: Sequence[str] = ()


TrialFile: TypeAlias = Encoded | FileRows


def encode_for_trial(
    extracts: list[Extract], seed: int | None, progress: Progress, choices: Choices = DEFAULTS
) -> Sequence[TrialFile]:
    keys = Keys.throwaway(seed)
    schema = extracts[0].schema
    if schema.profile is Profile.BLIND:
        with progress.stage("encode"):
            layout = BlindLayout.of(schema)
            return [FileRows.of(extract.fields, extract.persons(), layout, keys) for extract in extracts]
    encoder = Encoder(schema, keys)
    key_plan = choices.settings.block_keys
    with progress.stage("prepare"):  # ties go by ID, so that the order of the rows does not matter
        persons_of_files = in_parallel(Extract.persons, extracts)
        orders = in_parallel(lambda persons: persons.ids.arg_sort().to_numpy(), persons_of_files)
    encoded = []
    for extract, persons, order in zip(extracts, persons_of_files, orders, strict=True):
        with progress.stage("encode") as advance:
            made = PersonFilters.of(encoder, extract.fields, persons.of_row, order, advance)
            filters = _with_owners_noise(made.filters, extract, keys)
            blocking_keys = block_keys(extract.fields, schema, key_plan, keys)[made.made_from] if key_plan else None
            values = extract.frame()[made.made_from] if choices.plaintext else None
        encoded.append(Encoded(persons.ids, order, filters, blocking_keys, values, made.rows, made.notes(extract.name)))
    return encoded


def _with_owners_noise(filters: Filters, extract: Extract, keys: Keys) -> Filters:
    """The file's name stands in for an owner's private key, and each row's number for its handle."""
    if not extract.schema.steps.flip:
        return filters
    private_keys = Keys(keys.secret, Path(extract.name).stem.encode())
    handles = np.arange(2 * len(filters), dtype=np.uint64).reshape(-1, 2)
    return flipped(filters, handles, extract.schema, private_keys)


def run_trial(
    files: Mapping[str, TrialFile],
    schema: Schema,
    choices: Choices,
    progress: Progress,
    *,
    duplicates: bool,
    resources: Resources = LOCAL,
    constraints: LinkConstraints[InSources] = NO_CONSTRAINTS,
) -> Trial:
    """`constraints` go by the `numbers` of any other trial of the same files, in the same order."""
    duplicates = duplicates or len(files) == 1
    blind_files = {name: file for name, file in files.items() if isinstance(file, FileRows)}
    encoded = {name: file for name, file in files.items() if isinstance(file, Encoded)}
    sources = [Source(name, file.filters, duplicates, file.blocking_keys, file.rows) for name, file in encoded.items()]
    if blind_files:
        linkage = link_blind_files(
            blind_files, choices.settings, progress, resources, duplicates=duplicates, constraints=constraints
        )
    else:
        job = FilterJob(sources, schema, choices.settings, progress, resources, constraints)
        linkage = link_filters(job, choose=_scorer_for(choices, encoded))
        warnings = (*linkage.summary.warnings, *(note for file in encoded.values() for note in file.notes))
        linkage = replace(linkage, summary=linkage.summary.model_copy(update={"warnings": warnings}))

    starts = {}
    start = 0
    for owner in linkage.summary.owners:
        starts[owner.name] = start
        start += owner.records
    numbers = np.concatenate([ranks(file.order) + starts[name] for name, file in files.items()])
    records = pl.concat(file.ids.to_frame("id").select(source=pl.lit(name), id="id") for name, file in files.items())
    return Trial(records, numbers, linkage, sources)


def _scorer_for(choices: Choices, files: Mapping[str, Encoded]) -> ChooseScorer:
    if not choices.plaintext:
        return choose_scorer
    return PlaintextBaseline(choices.plaintext, [file.values for file in files.values() if file.values is not None])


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
    return run_trial(
        files, schema, choices, progress, duplicates=duplicates, resources=resources, constraints=constraints
    )
