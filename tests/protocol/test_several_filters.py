"""A person with several rows, under a profile with whole filters."""

import numpy as np
import polars as pl
import pytest

from linkage_unit.storage.submitted import stored_records
from owner_agent.transport import open_transport
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import InputError
from tests.support.parties import SCHEMA, Project, fixed_keys, read


def partners(project):
    links = project.links()
    return dict(links.filter(source="a").join(links.filter(source="b"), on="link_id").select("id", "id_right").rows())


def further_of(project):
    stored = project.stored()
    return stored_records(project.unit.store, stored, stored.submission("a"))[2]


def test_a_person_links_by_any_row_through_updates_and_among_dummies(unit, tmp_path, people):
    table, other = map(read, people[:2])
    moved = table.head(200).with_columns(street=pl.col("street").reverse(), diagnosis=pl.lit("earlier"))
    project = Project(unit, tmp_path, schema=SCHEMA)
    path = tmp_path / "admissions.csv"

    def submit(rows, *options):
        pl.concat(rows).write_csv(path)
        return project.run("a", "submit", path, "--repeated-ids", *options).out

    with fixed_keys():
        assert "300 of all 900 are dummies" in submit([table, moved], "--pad-to", 900)
        project.run("b", "submit", people[1])
        before = partners(project)
        assert project.links().filter(source="a")["id"].equals(table["id"])
        assert [owner.records for owner in project.summary().owners] == [900, 600]
        assert 250 < len(further_of(project)) < 350  # a third of the dummies have a second row too

        loner = next(one for one in table["id"] if one not in before)
        newly_found = other.filter(~pl.col("id").is_in(before.values())).drop_nulls().head(1)
        alias = newly_found.with_columns(id=pl.lit(loner))
        assert "0 added and 1 changed" in submit([table, moved, alias])
        assert partners(project)[loner] == newly_found["id"].item()

        assert "0 added and 1 changed" in submit([moved, table])
        assert partners(project) == before

    project.release([path, people[1]])
    study = project.study()["a"]
    assert study.height - study["study_id"].n_unique() == len(before.keys() & set(moved["id"]))


@pytest.mark.parametrize(
    ("owners", "cause"), [([2], "records in the upload"), ([1, 0], "their order"), ([0] * 16, "at most 16 filters")]
)
def test_further_filters_that_fit_no_record_are_refused(unit, tmp_path, owners, cause):
    project = Project(unit, tmp_path, schema=SCHEMA)
    handles = np.array([[0, 0], [0, 1]], np.uint64)
    further = np.zeros((len(owners), 18), np.uint64)
    further[:, 1] = owners
    header = wire.SubmissionHeader(records=2, filter_bits=1024, tag=project.keys()[1].tag, further_filters=len(owners))
    with pytest.raises(InputError, match=cause):
        open_transport(project.member("a")).send(header, Content(handles, bytes(256), further), lambda done: None)
    assert not project.stored().submissions
