"""After any updates and mishaps, the unit holds what a first submission would give it, and links as a full run."""

import shutil
from itertools import count

import polars as pl
import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from pprl.schemes.interface import has_turns
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.idle_unit import idle_unit, link
from tests.support.parties import fixed_keys
from tests.support.profiles import LIKE_STANDARD, profiles
from tests.support.standing import Standing, with_details_swapped, with_persons
from tests.support.uploads import after_turns, prepared, rows_of

EVERYONE, OTHERS = with_persons(*generate(SynthConfig(rows=160, payload=0))).values()
EDITS = ("add", "change", "remove", "renumber", "swap", "reuse", "duplicate", "opt_out")
MISHAPS = ("lose_ledger", "damage_ledger", "restore_folder", "restore_unit", "lose_segment", "parcels_out_of_order")
"""Both are dealt from shuffled decks. Hypothesis would leave whole rules out of so few courses."""


class Course(RuleBasedStateMachine):
    """Each step edits owner `a`'s extract in three ways, lets something go wrong, and submits."""

    def __init__(self, unit, folder, profile, duplicates):
        super().__init__()
        # Turns cost milliseconds a row.
        self.table, others = (
            (EVERYONE[:40], OTHERS[:40]) if profile and has_turns(profile) else (EVERYONE[:110], OTHERS)
        )
        self.project = Standing(
            unit, folder, {"a": self.table, "b": others}, profile=profile, terms={"a": {"duplicates": duplicates}}
        )
        self.unseen = iter(EVERYONE[110:].iter_slices(1))
        self.opted_out = []
        self.numbers = count()
        self.folder = self.project.member("a").folder
        shutil.copytree(self.folder, folder / "copy")
        unit.run("backup", folder / "backup")

    @initialize(random=st.randoms(use_true_random=True))  # which is seeded, and shuffles the first course too
    def shuffle(self, random):
        self.random = random
        self.edits = iter(random.sample(EDITS * 3, len(EDITS) * 3))
        self.mishaps = iter(random.sample(MISHAPS, len(MISHAPS)))

    @rule()
    def update(self):
        for _ in range(3):
            getattr(self, next(self.edits))(self.random.randrange(self.table.height))
        getattr(self, next(self.mishaps))()
        project = self.project
        (project.folder / "opt-outs.txt").write_text("\n".join(self.opted_out))
        project.send("a", self.table, "--opt-out", project.folder / "opt-outs.txt", "--confirm-opt-out")
        project.run("b", "submit", project.folder / "b.csv")
        project.take_turns()

        assert project.rows_at_unit("a") == self.rows_of_a_first_submission()
        updated = project.clusters()
        project.operate("rerun", "--full")
        assert project.clusters() == updated

    def rows_of_a_first_submission(self):
        rows = rows_of(prepared(self.project, "a", self.table.filter(~pl.col("id").is_in(self.opted_out)).reverse()))
        return after_turns(self.project, "a", rows)

    def replace(self, row, new):
        self.table = pl.concat([self.table[:row], new, self.table[row + 1 :]])

    def new_id(self):
        return pl.lit(f"new{next(self.numbers)}")

    def add(self, row):
        self.table = pl.concat([self.table, next(self.unseen)])

    def change(self, row):
        column = self.random.choice(["given_name", "surname", "street", "date_of_birth"])
        self.replace(row, self.table[row].with_columns(self.table[column].shift(1).slice(row, 1)))

    def remove(self, row):
        self.replace(row, self.table.clear())

    def renumber(self, row):
        self.replace(row, self.table[row].with_columns(id=self.new_id()))

    def swap(self, row):
        self.table = with_details_swapped(self.table, [row], [row - 1])

    def reuse(self, row):
        self.replace(row, next(self.unseen).with_columns(self.table[row]["id"]))

    def duplicate(self, row):
        self.table = pl.concat([self.table[row].with_columns(id=self.new_id()), self.table])

    def opt_out(self, row):
        self.opted_out.append(self.table["id"][row])

    def lose_ledger(self):
        shutil.rmtree(self.folder / "submissions")

    def damage_ledger(self):
        for path in self.folder.glob("submissions/*"):
            path.write_bytes(path.read_bytes()[:-9])

    def restore_folder(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self.project.folder / "copy", self.folder)

    def restore_unit(self):
        self.project.unit.run("restore", self.project.folder / "backup", "--replace")

    def lose_segment(self):
        next(iter(self.project.submission().segments.files)).unlink()

    def parcels_out_of_order(self):
        """Of three parcels, the first goes astray, and the last arrives ahead of the second."""
        project = self.project
        project.operate("export", "a", "--out", project.folder / "answer")
        project.run("a", "receive", project.folder / "answer", "--out", project.folder / "links.csv")
        for number in range(3):
            project.send("a", self.table[number + 1 :], "--offline", project.folder / f"parcel{number}")
        project.unit.run("import", project.folder / "parcel2")
        assert "older" in project.unit.run("import", project.folder / "parcel1", status=2).err
        link(project)


@fixed_keys()
@pytest.mark.parametrize(
    ("profile", "duplicates"),
    [(None, True), *(pytest.param(each, False, marks=pytest.mark.slow) for each in profiles(but=LIKE_STANDARD))],
)
def test_the_unit_holds_the_rows_of_a_first_submission(tmp_path, profile, duplicates):
    folders = (tmp_path / str(number) for number in count())
    with idle_unit(tmp_path / "unit") as unit:
        run_state_machine_as_test(
            seed(int(duplicates))(lambda: Course(unit, next(folders), profile, duplicates)),
            settings=settings(max_examples=1, stateful_step_count=len(MISHAPS) + 1, phases=[Phase.generate]),
        )
    assert len(unit.store.projects()[0].runs) > len(MISHAPS) / 2
