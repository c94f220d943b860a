"""The Python interface. `docs/python.md` describes it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from pprl.core.errors import InputError
from pprl.core.options import Profile, check_owner_count
from pprl.core.progress import Progress
from pprl.evaluation.metrics import evaluate_tables
from pprl.interchange.clks import encode_table
from pprl.records.frames import as_table, read_frame
from pprl.schema.schema import Schema
from pprl.schemes.owner.load import load_extracts
from pprl.schemes.profiles import left_open
from pprl.trial.choices import Choices
from pprl.trial.run import link_extracts


@dataclass(frozen=True)
class Linkage:
    """The result of `link`."""

    links: pl.DataFrame
    """A row for each record. The records of one person share a `link_id`."""
    possible: pl.DataFrame
    """The possible matches, which were left unlinked, the likeliest first."""
    summary: dict[str, Any]
    """The run's figures. Its `warnings` also name the columns that have unusable cells."""
    schema: str
    """The schema that was used, as TOML. It names a profile only if one was asked for."""


def link(
    frames: Mapping[str, Any],
    *,
    schema: str | Path | None = None,
    mappings: Mapping[str, Mapping[str, Any]] | None = None,
    duplicates: bool = False,
    profile: str | None = None,
    threshold: float | None = None,
    precision: float | None = None,
    probability: float | None = None,
    use: Mapping[str, str] | None = None,
    model: str | Path | None = None,
    seed: int | None = None,
) -> Linkage:
    """Link named Polars or pandas frames, as `pprl link` does files."""
    mappings = mappings or {}
    if not frames or mappings.keys() - frames.keys():
        raise InputError("Give at least one frame, and mappings only under the frames' names.")
    check_owner_count(len(frames))
    given_profile = Profile.named(profile)
    model_file = Path(model) if model else None
    choices = Choices.of(use or {}, model_file, threshold=threshold, precision=precision, probability=probability)

    notes: list[str] = []
    tables = [read_frame(name, frame, mappings.get(name), notes.append) for name, frame in frames.items()]
    given_schema = Schema.load_toml(Path(schema)) if schema else None
    extracts = load_extracts(tables, given_schema, given_profile, notes.append, needing_filters=choices.needing_filters)

    sources = dict(zip(frames, extracts, strict=True))
    trial = link_extracts(sources, choices, seed, Progress(), duplicates=duplicates)
    summary = trial.linkage.summary.model_dump(mode="json")
    summary["warnings"] += notes
    used_schema = left_open(extracts[0].schema, given_schema, given_profile)
    return Linkage(links=trial.links(), possible=trial.possible(), summary=summary, schema=used_schema.to_toml())


def encode(frame: Any, *, schema: str | Path, secret: bytes, mapping: Mapping[str, Any] | None = None) -> list[bytes]:
    """The filters that `pprl encode` would make. Rows that are left out and unusable cells are logged."""
    report = logging.getLogger("pprl").warning
    table, column_mapping = read_frame("the frame", frame, mapping, report)
    filters = encode_table(table, column_mapping, Path(schema), secret, report)
    return [row.tobytes() for row in filters]


def evaluate(links: Any, truth: Any) -> dict[str, float]:
    """Judge links against the truth, as `pprl evaluate` does."""
    return evaluate_tables(as_table("the links", links), as_table("the truth", truth), None)
