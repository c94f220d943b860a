"""Files whose true links are known, or are made known by damaging a copy of the user's own."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.errors import InputError
from pprl.core.progress import Progress
from pprl.evaluation.metrics import Measures, evaluate_links, read_truth
from pprl.linkage.resources import LOCAL, Resources
from pprl.records.extract import Extract
from pprl.records.table import Table
from pprl.schema.schema import Schema
from pprl.synthetic.perturb import with_errors
from pprl.trial.choices import Choices
from pprl.trial.run import Trial, link_extracts

_FEWEST_RECORDS = 30
"""The fewest distinct records from which labelled data can be made."""


@dataclass(frozen=True)
class LabelledCase:
    extracts: dict[str, Extract]
    truth: pl.DataFrame
    """The `entity` behind each `source` and `id`."""
    duplicates: bool

    @classmethod
    def of(
        cls, extracts: dict[str, Extract], truth: Table | None, errors: float, seed: int, *, duplicates: bool
    ) -> "LabelledCase":
        """The files with their truth. Without one, a single file and a copy of it with `errors` of its values wrong."""
        if truth:
            return cls(extracts, read_truth(truth), duplicates)
        if len(extracts) > 1:
            raise InputError("Several files need --truth. Or give one file, and labelled data is made from it.")
        (extract,) = extracts.values()
        return _with_damaged_copy(extract, errors, np.random.default_rng(seed))

    @property
    def schema(self) -> Schema:
        return next(iter(self.extracts.values())).schema

    def under(self, schema: Schema) -> "LabelledCase":
        """The same clean values, to be encoded under another schema."""
        extracts = {name: replace(extract, schema=schema) for name, extract in self.extracts.items()}
        return replace(self, extracts=extracts)

    def part(self, start: float, end: float) -> "LabelledCase":
        """The records of the entities in this stretch of a fixed random order, which runs from 0 to 1."""
        entities = self.truth["entity"].unique().sort().shuffle(0)
        chosen = entities[int(start * len(entities)) : int(end * len(entities))]
        truth = self.truth.filter(pl.col("entity").is_in(chosen.implode()))
        extracts = {}
        for name, extract in self.extracts.items():
            kept = extract.ids.str.strip_chars().is_in(truth.filter(source=name)["id"].implode())
            if not kept.any():
                raise InputError(
                    f"The truth has too few records of the source '{name}' to take a sample. "
                    "Check that its column 'source' spells that name, or give more labelled records."
                )
            extracts[name] = _with_records(extract, extract.ids.filter(kept), extract.frame().filter(kept))
        return LabelledCase(extracts, truth, self.duplicates)

    def link(self, choices: Choices, seed: int, resources: Resources = LOCAL) -> tuple[Trial, Measures]:
        """A trial run on the files, and its measures against the truth."""
        trial = link_extracts(self.extracts, choices, seed, Progress(), duplicates=self.duplicates, resources=resources)
        links = trial.links().with_columns(pl.col("id").str.strip_chars())
        return trial, evaluate_links(links, self.truth)


def _with_damaged_copy(extract: Extract, errors: float, rng: np.random.Generator) -> LabelledCase:
    """Two sources with two thirds of the distinct records each, so that half of each has a match."""
    first_rows = extract.ids.str.strip_chars().is_first_distinct()  # a person's other rows are not other people
    people = extract.frame().filter(first_rows).unique().sort(pl.all())
    if people.height < _FEWEST_RECORDS:
        raise InputError(
            f"{extract.name} has too few distinct records to make labelled data from. "
            f"Give a file with at least {_FEWEST_RECORDS}."
        )
    third = people.height // 3
    order = rng.permutation(people.height)

    def source(name: str, rows: Integers, error_rate: float) -> Extract:
        values = with_errors(people[rows], extract.schema, error_rate, rng)
        return _with_records(replace(extract, name=name), pl.Series("id", rows).cast(pl.String), values)

    sources = [source("own", order[: 2 * third], 0), source("damaged", order[third:], errors)]
    truth = pl.concat(pl.DataFrame({"source": made.name, "id": made.ids, "entity": made.ids}) for made in sources)
    return LabelledCase({made.name: made for made in sources}, truth, duplicates=False)


def _with_records(extract: Extract, ids: pl.Series, values: pl.DataFrame) -> Extract:
    fields = {column.name: DictionaryColumn.of(column) for column in values}
    return replace(extract, ids=ids, fields=fields, validation=None)
