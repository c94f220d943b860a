"""The user's labels. They outlast runs, and apply to any run of the very files that they were given for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from pprl.evaluation.labels import ENDS
from pprl.web.shown import stamp_of

_COLUMNS = dict.fromkeys([*ENDS, "key"], pl.String) | dict.fromkeys(["match", "picked"], pl.Boolean)

Editions = Mapping[str, str]
"""A stamp for each source, of all that decides which person an ID stands for."""


@dataclass(frozen=True)
class Label:
    ends: tuple[str, str, str, str]
    """The source and the ID of one record, and those of the other."""
    editions: tuple[str, str]
    match: bool | None
    """Whether the two records are one person, or None if the user could not tell."""
    picked: bool
    """Whether the pages picked the pair, so that nobody chose it for its values."""

    @property
    def key(self) -> str:
        """A name for the pair, which is the same for either order of the two records."""
        return stamp_of(sorted([(*self.ends[:2], self.editions[0]), (*self.ends[2:], self.editions[1])]))

    def is_about(self, editions: Editions) -> bool:
        return self.editions == (editions.get(self.ends[0]), editions.get(self.ends[2]))


@dataclass(frozen=True, eq=False)
class LabelBook:
    """All the user's labels. A book is replaced and never changed, so what follows from it can be cached."""

    by_key: Mapping[str, Label] = field(default_factory=dict)
    """The labels, the oldest first."""

    def with_table(self, table: pl.DataFrame, editions: Editions) -> tuple["LabelBook", int]:
        """The book with these labels added, and the number of earlier answers that they overturn."""
        labels = dict(self.by_key)
        overturned = 0
        for source, id_, other_source, other_id, match, picked in table.select(*ENDS, "match", "picked").iter_rows():
            ends = (source, id_.strip(), other_source, other_id.strip())
            label = Label(ends, (editions[source], editions[other_source]), match, picked)
            earlier = labels.pop(label.key, label)
            overturned += earlier.match not in (None, match)
            labels[label.key] = label
        return LabelBook(labels), overturned

    def without(self, keys: Iterable[str]) -> "LabelBook":
        gone = set(keys)
        return LabelBook({key: label for key, label in self.by_key.items() if key not in gone})

    def about(self, editions: Editions) -> pl.DataFrame:
        return _table({key: label for key, label in self.by_key.items() if label.is_about(editions)})

    def about_others(self, editions: Editions) -> pl.DataFrame:
        return _table({key: label for key, label in self.by_key.items() if not label.is_about(editions)})


def _table(labels: Mapping[str, Label]) -> pl.DataFrame:
    rows = [(*label.ends, key, label.match, label.picked) for key, label in labels.items()]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def as_file(labels: pl.DataFrame) -> pl.DataFrame:
    """The labels as a table that `read_labels` takes."""
    yes_or_no = pl.col("match", "picked").replace_strict({True: "yes", False: "no"}, default=None)
    return labels.select(*ENDS, yes_or_no)
