"""All the figures that a study's report, methods paragraph and JSON share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pprl.agreement.quality import rounded_count
from pprl.agreement.studies.terms import POSSIBLE_MATCH
from pprl.core.errors import InputError
from researcher.account.by_value import RatesByValue, rates_by_value
from researcher.account.rates import OwnerPair
from researcher.study import Study
from researcher.writing.column_types import typed


@dataclass(frozen=True)
class Account:
    pairs: tuple[OwnerPair, ...]
    possible_matches: int | None
    """How many cohort members have a possible match, or None if that is suppressed or the study has no such flag."""
    by_value: list[RatesByValue]


class ReleasedColumn(NamedTuple):
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}"


def account_of(study: Study, by: Iterable[ReleasedColumn] = ()) -> Account:
    possible_matches = None
    if study.flagged_table is not None:
        possible_matches = rounded_count(study.flagged_table.filter(POSSIBLE_MATCH)["study_id"].n_unique())
    by_value = [rates for column in by for rates in _against_each_other_owner(study, column)]
    return Account(study.pairs, possible_matches, by_value)


def released_columns(study: Study) -> list[ReleasedColumn]:
    return [ReleasedColumn(owner, name) for owner in study.tables for name in study.terms.payload_of(owner)]


def columns_named(names: Sequence[str], study: Study) -> list[ReleasedColumn]:
    """The released columns with these names. A name is OWNER.COLUMN, or COLUMN for that of every owner who has one."""
    released = released_columns(study)
    if len(study.tables) < 2:
        raise InputError("The study has fewer than two owners' tables, so there is no linkage rate to compare.")
    found = []
    for name in names:
        named = [column for column in released if name.casefold() in (column.name.casefold(), str(column).casefold())]
        if not named:
            choices = ", ".join(map(str, released)) or "none"
            raise InputError(f"The study has no released column '{name}'. It has: {choices}.")
        found += named
    return list(dict.fromkeys(found))


def _against_each_other_owner(study: Study, column: ReleasedColumn) -> list[RatesByValue]:
    table = study.tables[column.owner]
    cells = table[column.name]
    if column.name not in study.text_columns(column.owner):
        cells = typed(cells)
    return [
        RatesByValue(
            owner=column.owner,
            other=other,
            column=column.name,
            other_is_filtered=bool(study.terms.of(other).rows),
            groups=rates_by_value(table["study_id"], cells, other_table["study_id"]),
        )
        for other, other_table in study.tables.items()
        if other != column.owner
    ]
