"""A trial run on whole filters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from pprl.core.arrays import Filters, Integers, in_parallel
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.pipeline import Linkage
from pprl.linkage.resources import Resources
from pprl.records.extract import Extract
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.owner.exact_keys import block_keys
from pprl.schemes.filters.owner.hardening import flipped
from pprl.schemes.filters.owner.person_filters import PersonFilters
from pprl.schemes.filters.rows import ONE_EACH, FilterRows
from pprl.schemes.filters.trial.plaintext import PlaintextBaseline
from pprl.schemes.filters.unit.linking import FilterJob, link_filters
from pprl.schemes.filters.unit.pool import Source
from pprl.schemes.filters.unit.scoring.select import ChooseScorer, choose_scorer
from pprl.schemes.owner.keys import Keys
from pprl.schemes.trial import TrialSetup


@dataclass(frozen=True)
class Encoded:
    """One file's filters."""

    ids: pl.Series
    """Each local ID once, in the file's order."""
    order: Integers
    """For each record, its place among the IDs."""
    filters: Filters
    blocking_keys: Filters | None = None
    values: pl.DataFrame | None = field(default=None, repr=False)
    """The clean values in the order of the filters, for a baseline in the clear."""
    rows: FilterRows = ONE_EACH
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Side:
    setup: TrialSetup

    def encode(self, extracts: Sequence[Extract], keys: Keys) -> list[Encoded]:
        setup = self.setup
        encoder = Encoder(setup.schema, keys)
        key_plan = setup.settings.block_keys
        with setup.progress.stage("prepare"):  # ties go by ID, so that the order of the rows does not matter
            persons_of_files = in_parallel(Extract.persons, extracts)
            orders = in_parallel(lambda persons: persons.ids.arg_sort().to_numpy(), persons_of_files)
        encoded = []
        for extract, persons, order in zip(extracts, persons_of_files, orders, strict=True):
            with setup.progress.stage("encode") as advance:
                made = PersonFilters.of(encoder, extract.fields, persons.of_row, order, advance)
                filters = _with_owners_noise(made.filters, extract, keys)
                blocking = (
                    block_keys(extract.fields, setup.schema, key_plan, keys)[made.made_from] if key_plan else None
                )
                values = extract.frame()[made.made_from] if setup.plaintext else None
            encoded.append(Encoded(persons.ids, order, filters, blocking, values, made.rows, made.notes(extract.name)))
        return encoded

    def link(
        self,
        files: Mapping[str, Encoded],
        resources: Resources,
        constraints: LinkConstraints[InSources],
        *,
        duplicates: bool,
    ) -> Linkage:
        setup = self.setup
        choose: ChooseScorer = choose_scorer
        if setup.plaintext:
            choose = PlaintextBaseline(
                setup.plaintext, [file.values for file in files.values() if file.values is not None]
            )
        sources = [
            Source(name, file.filters, duplicates, file.blocking_keys, file.rows) for name, file in files.items()
        ]
        job = FilterJob(sources, setup.schema, setup.settings, setup.progress, resources, constraints)
        linkage = link_filters(job, choose=choose)
        warnings = (*linkage.summary.warnings, *(note for file in files.values() for note in file.notes))
        return replace(linkage, summary=linkage.summary.model_copy(update={"warnings": warnings}))


def _with_owners_noise(filters: Filters, extract: Extract, keys: Keys) -> Filters:
    """The filters with any bit flipping.

    The file's name stands in for what only its owner has, and each row's number for its handle.
    """
    if not extract.schema.steps.flip:
        return filters
    private_keys = Keys(keys.secret, Path(extract.name).stem.encode())
    handles = np.arange(2 * len(filters), dtype=np.uint64).reshape(-1, 2)
    return flipped(filters, handles, extract.schema, private_keys)
