"""A standing linkage whose extracts a test changes, beside what a fresh project would make of them."""

import numpy as np
import polars as pl

from linkage_unit.runs.results import Results
from owner_agent import ledger
from tests.support.idle_unit import link
from tests.support.parties import Project, clusters


class Standing(Project):
    """Each row's payload is its `person`, which says who it truly describes. The study includes everyone."""

    def __init__(self, unit, folder, tables, **policy):
        folder.mkdir(exist_ok=True)
        super().__init__(unit, folder, owners=list(tables), payload=["person"], admit="all", **policy)
        self.tables = {}
        for owner, table in tables.items():
            self.send(owner, table)
        assert link(self).state == "published"

    def send(self, owner, table, *options, status=0):
        path = self.folder / f"{owner}.csv"
        table.write_csv(path)
        result = self.run(owner, "submit", path, *options, status=status)
        if result.status == 0:
            self.tables[owner] = table
        return result

    def records(self):
        """The present run's `source`, `id`, `person`, `link_id` and `study_id` of each record, as the unit has them."""
        run = link(self)
        assert run.failure is None
        frames = []
        for owner, table in self.tables.items():
            member = self.member(owner)
            ids = ledger.one_row_for_each_id(ledger.load(member, ledger.latest_digest(member)))
            rows = Results(self.unit.store.results(run)).of(owner)[ids["place"].to_numpy()]
            found = ids.select(
                "id",
                source=pl.lit(owner),
                link_id=pl.Series(rows["cluster"]),
                study_id=pl.Series([study_id.hex() for study_id in rows["study_id"].tolist()]),
            )
            frames.append(found.join(table.select("id", "person").unique("id"), on="id"))
        return pl.concat(frames)

    def name_of(self, owner, local_id):
        """As the operator names the record."""
        member = self.member(owner)
        rows = ledger.load(member, ledger.latest_digest(member)).filter(id=local_id)
        return f"{owner}:{ledger.handles_of(rows)[:1].tobytes().hex()}"

    def clusters(self):
        return clusters(self.records())

    def study_ids(self):
        """For each owner's record of each person, its study ID. Records in a cluster with a stranger are left out."""
        right = self.records().filter(pl.col("person").n_unique().over("link_id") == 1)
        return {(source, person): study_id for source, person, study_id in right["source", "person", "study_id"].rows()}


def with_persons(tables, truth):
    """The generator's tables with only their linking fields, and with each row's `person`."""
    persons = truth.select("id", person="person " + pl.col("entity").cast(pl.String))
    return {
        owner: table.drop("diagnosis", "days_in_care", strict=False).join(persons, on="id", maintain_order="left")
        for owner, table in tables.items()
    }


def with_details_swapped(table, rows, other_rows):
    """The IDs stay where they are."""
    order = np.arange(table.height)
    order[rows], order[other_rows] = other_rows, rows
    return table[order].with_columns(table["id"])


def share_kept(before, after):
    both = before.keys() & after.keys()
    assert len(both) > len(before) / 2
    return sum(before[record] == after[record] for record in both) / len(both)
