"""The manual's nightly feed runs for a month, with an owner who is late and a unit that is away."""

import re
import shlex
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest

from pprl.synthetic.generate import SynthConfig, generate
from tests.support.idle_unit import idle_unit, link, move_invitations
from tests.support.parties import FEW_FIELDS, Project, fixed_keys, free_port
from tests.support.standing import with_persons

PAGE = (Path(__file__).parents[2] / "docs" / "feeds.md").read_text()
FIRST_LOAD, NIGHTLY = (shlex.split(command)[1:] for command in re.findall(r"```sh\n(.*?)\n```", PAGE, re.DOTALL))
DAYS_OF_LATE_OWNER = (0, 24, 29)
"""Only on these days does owner `b` send the changes that have piled up."""
OUTAGE = (12, 13)


def days_of(table):
    """Each day brings a new person and a corrected payload row, and every fifth day someone leaves."""
    visits = table.with_columns(visit=pl.lit("1"), ward=pl.lit("north"))
    for day in range(30):
        corrected = visits[day].with_columns(ward=pl.lit("south"))
        yield pl.concat([visits[50 + day], corrected]), [visits["id"][30 + day // 5]] * (day % 5 == 0)


def whole_after(table):
    ward = pl.when(pl.int_range(pl.len()) < 30).then(pl.lit("south")).otherwise(pl.lit("north"))
    final = table.with_columns(visit=pl.lit("1"), ward=ward)
    return pl.concat([final[:30], final[36:]])


@fixed_keys()
@patch("pprl.client.membership.SHORT_PATIENCE", 0)
@pytest.mark.slow
def test_thirty_days_of_changes_give_the_study_of_the_whole_extracts(tmp_path):
    tables = with_persons(*generate(SynthConfig(rows=80, overlap=0.8, payload=0)))
    with idle_unit(tmp_path / "unit") as unit, chdir(tmp_path):
        project = Project(unit, tmp_path, schema=FEW_FIELDS, payload=["person", "ward"], admit="all")
        for owner, table in tables.items():
            table[:50].with_columns(visit=pl.lit("1"), ward=pl.lit("north")).write_csv("all.csv")
            project.run(owner, *FIRST_LOAD)
        link(project)
        first = project.study()["a"]

        unsent = {owner: [] for owner in tables}
        for day, changes in enumerate(zip(*map(days_of, tables.values()), strict=True)):
            move_invitations(tmp_path / "a", f"127.0.0.1:{free_port()}" if day in OUTAGE else unit.address)
            for owner, change in zip(tables, changes, strict=True):
                unsent[owner].append(change)
                if owner == "b" and day not in DAYS_OF_LATE_OWNER:
                    continue
                pl.concat(rows for rows, _ in unsent[owner]).write_csv("day.csv")
                Path("gone.txt").write_text("\n".join(one for _, gone in unsent[owner] for one in gone))
                if project.run(owner, *NIGHTLY, status=3 if day in OUTAGE else 0).status == 0:
                    unsent[owner] = []
            if day == 20:
                link(project)
                assert project.study()["a"].height == 50 + 21 - 5

        link(project)
        study = project.study()
        for owner, table in tables.items():
            whole = whole_after(table)
            assert sorted(study[owner]["person", "ward"].rows()) == sorted(whole["person", "ward"].rows())
            whole.write_csv("all.csv")
            assert project.run(owner, "submit", "all.csv", "--get", "rows_sent").out.strip() == "0"
    kept = first.join(study["a"], on="person")
    assert (kept["study_id"] == kept["study_id_right"]).mean() >= 0.95
