"""A person with several rows, under a profile with whole filters."""

import re

import polars as pl

from tests.support.parties import SCHEMA, Project, fixed_keys, read


def partners(project):
    links = project.links()
    return dict(links.filter(source="a").join(links.filter(source="b"), on="link_id").select("id", "id_right").rows())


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
        assert 250 < len(project.submission().persons) - 900 < 350  # a third of the dummies have a second row too

        loner = next(one for one in table["id"] if one not in before)
        newly_found = other.filter(~pl.col("id").is_in(before.values())).drop_nulls().head(1)
        alias = newly_found.with_columns(id=pl.lit(loner))
        assert re.search(r"Sent [23] row\(s\), and removed 0", submit([table, moved, alias]))
        assert partners(project)[loner] == newly_found["id"].item()

        assert re.search(r"Sent [12] row\(s\), and removed 0", submit([moved, table]))
        assert partners(project) == before

    project.release([path, people[1]])
    study = project.study()["a"]
    assert study.height - study["study_id"].n_unique() == len(before.keys() & set(moved["id"]))
