"""Payload columns that tie an owner's people to each other: references to a person, and identifiers of households."""

import polars as pl

from owner_agent import ledger
from owner_agent.releasing.source_table import says_something
from pprl.agreement.sealing.references import lock_references, most_references
from pprl.core.errors import InputError
from pprl.core.handles import HANDLE_BYTES
from pprl.records.io.output import hexadecimal
from pprl.schemes.owner.handles import derive_handles
from pprl.schemes.owner.keys import Keys

_NO_HOUSEHOLD = r"^(?:0+|-\d|9{3,})$"
"""Numbers that files give everyone whose household is unknown."""


def household_pseudonyms(cells: pl.Series, owner_keys: Keys, study: str) -> pl.Series:
    """A pseudonym for each cell's household.

    It is steady from release to release, and unrelated to those of another study or owner, and to any handle.
    """
    keys = cells.str.strip_chars()
    distinct = keys.filter(says_something(keys) & ~keys.str.contains(_NO_HOUSEHOLD)).unique()
    study_keys = Keys(owner_keys.derive(f"households {study}"), owner_keys.salt)
    pseudonyms = hexadecimal(derive_handles(study_keys, distinct).tobytes(), HANDLE_BYTES, "H")
    return keys.replace_strict(distinct, pseudonyms, default=None, return_dtype=pl.String)


def places_referred_to(cells: pl.Series, submitted: pl.DataFrame) -> pl.Series:
    """The place of each local ID's record in the submission, or null. Whoever opted out has no record."""
    places = ledger.one_row_for_each_id(submitted).select("id", "place")
    return cells.str.strip_chars().to_frame("id").join(places, on="id", how="left", maintain_order="left")["place"]


def refuse_too_many_references(columns: list[pl.Series], records: int, file_name: str) -> None:
    limit = most_references(records)
    if columns and (pl.concat(columns).drop_nulls().unique_counts() > limit).any():
        raise InputError(
            f"{file_name}: more than {limit:,} cells refer to one person, which is the limit for a submission of this "
            "size. Give a reference in one row of each person only."
        )


def locked_references(references: dict[str, pl.Series], record_keys: bytes) -> dict[str, pl.Series]:
    """The columns of places as the researcher gets them. They are locked together, so that no two cells are equal."""
    if not references:
        return {}
    cells = lock_references(pl.concat(references.values()), record_keys)
    rows = len(cells) // len(references)
    return {name: cells.slice(number * rows, rows) for number, name in enumerate(references)}
