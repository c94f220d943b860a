"""The study in the researcher's folder, as the pages show it. They ask every second, so what is slow is kept."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from pprl.client.membership import Membership
from pprl.web.shown import stamp_of
from researcher.account.account import Account, ReleasedColumn, account_of
from researcher.saved_study import load_study, saved_path
from researcher.study import Study

_OVERLAPS_SHOWN = 32  # the sets of sources double with each owner, and this shows all those of five
_EDITION_DIGITS = 16


class FetchedStudy:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._accounts: dict[tuple[ReleasedColumn, ...], Account] = {}

    @cached_property
    def edition(self) -> str:
        """A stamp that differs whenever the tables may.

        It stands in a download's address, which ties that to its page.
        """
        return stamp_of([self.study.run, self.study.releases, self.study.edition, self.study.manifest])[
            :_EDITION_DIGITS
        ]

    @cached_property
    def overlap(self) -> list[tuple[str, int]]:
        """The commonest sets of sources that hold a study ID, each with its number of study IDs."""
        if not self.study.tables:
            return []
        ids_by_source = pl.concat(
            table.select("study_id", source=pl.lit(owner)).unique() for owner, table in self.study.tables.items()
        )
        source_sets = ids_by_source.group_by("study_id").agg(pl.col("source").sort().str.join(", "))
        counts = source_sets["source"].value_counts().sort("count", "source", descending=[True, False])
        return counts.head(_OVERLAPS_SHOWN).rows()

    def account(self, by: Sequence[ReleasedColumn]) -> Account:
        columns = tuple(by)
        if columns not in self._accounts:
            self._accounts[columns] = account_of(self.study, columns)
        return self._accounts[columns]


class FetchedStudies:
    """The saved studies. They are read again if a command replaces or erases their files while the pages are open."""

    def __init__(self) -> None:
        self._loaded: dict[Path, tuple[tuple[int, int], FetchedStudy]] = {}

    def of(self, member: Membership) -> FetchedStudy | None:
        path = saved_path(member)
        if not path.exists():
            self._loaded.pop(path, None)
            return None
        stat = path.stat()
        file_state = (stat.st_ino, stat.st_mtime_ns)
        if path not in self._loaded or self._loaded[path][0] != file_state:
            self._loaded[path] = (file_state, FetchedStudy(load_study(member)))
        return self._loaded[path][1]
