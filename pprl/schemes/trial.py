"""A scheme's two sides in one process, for someone who may see every file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from pprl.core.arrays import Integers
from pprl.core.progress import Progress
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.pipeline import Linkage
from pprl.linkage.resources import Resources
from pprl.linkage.settings import Settings
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.interface import scheme_module
from pprl.schemes.owner.keys import Keys


class TrialFile(Protocol):
    """One file, encoded as its scheme likes."""

    @property
    def ids(self) -> pl.Series:
        """Each local ID once, in the file's order."""

    @property
    def order(self) -> Integers:
        """For each record, its place among the IDs."""


@dataclass(frozen=True)
class TrialSetup:
    schema: Schema
    settings: Settings
    plaintext: str | None
    """The string measure of a baseline that scores the values themselves."""
    progress: Progress


class TrialSide(Protocol):
    def encode(self, extracts: Sequence[Extract], keys: Keys) -> Sequence[TrialFile]: ...

    def link(
        self,
        files: Mapping[str, Any],
        resources: Resources,
        constraints: LinkConstraints[InSources],
        *,
        duplicates: bool,
    ) -> Linkage:
        """Link files that this scheme has encoded."""


def trial_side(setup: TrialSetup) -> TrialSide:
    side: TrialSide = scheme_module(setup.schema.profile, "trial.side").Side(setup)
    return side
