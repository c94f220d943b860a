"""Whatever happens to a project, the researcher opens nobody who opted out, and nothing beyond the present terms.

Both owners hold the first people, and each holds some of its own. A payload value names its column and its person.
"""

import re
from collections import Counter
from contextlib import suppress
from itertools import count

import polars as pl
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from pprl.core.errors import PprlError
from pprl.core.progress import Progress
from researcher.study import fetch_study
from tests.support.idle_unit import idle_unit, link
from tests.support.parties import FEW_FIELDS, Project, fixed_keys, read, run
from tests.support.profiles import LIKE_STANDARD, every_profile
from tests.support.remembering import remembering

PEOPLE = {"a": range(40), "b": [*range(30), *range(40, 50)]}
SHARED = set(PEOPLE["a"]) & set(PEOPLE["b"])
COLUMNS = ["diagnosis", "treatment"]
COURSES = 1  # raise it after a change to the protocol
REFUSED = (2, 3)
DECK = (
    *("pack_parcel", "back_up", "amend", "opt_out", "release", "import_parcel", "rerun", "opt_out"),
    *("restore", "submit", "release", "pack_parcel", "import_parcel"),
)
"""The steps are dealt from a shuffled deck. Hypothesis would leave whole rules out of so few courses."""


def extract_of(table, numbers):
    payload = {column: pl.Series([f"{column} {number}" for number in numbers]) for column in COLUMNS}
    return table[list(numbers)].with_columns(id=pl.Series([f"patient-{number}" for number in numbers]), **payload)


class Life(RuleBasedStateMachine):
    """Owner `a` and the operator act at random. Any step may be refused, and then it counts for nothing."""

    def __init__(self, unit, folder, profile, table, tally):
        super().__init__()
        self.unit = unit
        self.folder = folder
        self.tally = tally
        self.project = Project(unit, folder, schema=FEW_FIELDS, profile=profile, admit="all")
        self.terms = ("all", "diagnosis")
        self.listed = set()
        self.withdrawn = set()
        """Those who were on the list when a step of `a` reached the unit."""
        self.parcels = []
        self.backups = []
        self.paths = (folder / f"file{number}" for number in count())
        for owner, numbers in PEOPLE.items():
            extract_of(table, numbers).write_csv(folder / f"{owner}.csv")
        for command in ("submit", "release"):
            for owner in PEOPLE:
                self.project.run(owner, command, folder / f"{owner}.csv")
        link(self.project)
        self.back_up()

    def attempt(self, program, party, *arguments):
        result = run(program, *arguments, "--folder", party, status=(0, *REFUSED))
        self.tally[arguments[0], result.status == 0] += 1
        return result.status == 0

    def send(self, owner, command, *options):
        return self.attempt("pprl-owner", self.folder / owner, command, self.folder / f"{owner}.csv", *options)

    def operate(self, *arguments):
        return self.attempt("pprl-unit", self.unit.folder, *arguments)

    def send_online(self, command, *options):
        if self.send("a", command, *options):
            self.withdrawn |= self.listed

    @initialize(random=st.randoms(use_true_random=True))  # which is seeded, and shuffles the first course too
    def shuffle(self, random):
        self.deck = iter(random.sample(DECK, len(DECK)))
        self.choose = random.choice

    @rule()
    def take_step(self):
        getattr(self, next(self.deck, "rerun"))()

    def opt_out(self):
        self.listed.add(self.choose([number for number in PEOPLE["a"][20:] if number not in self.listed]))
        command = self.choose(["release", "submit", "check"])
        path = self.folder / "list.txt"
        path.write_text("\n".join(f"patient-{number}" for number in self.listed))
        if command == "check":
            self.send("a", command, "--opt-out", path)
        else:
            self.send_online(command, "--opt-out", path)

    def submit(self):
        self.send_online("submit")

    def release(self):
        self.send_online("release")
        self.send("b", "release")

    def amend(self):
        admit = self.choose(["linked", "all"])
        column = self.choose(COLUMNS[::-1])
        policy = self.folder / "amended.toml"
        policy.write_text(
            f'admit = "{admit}"\n' + "".join(f'[owners.{one}]\npayload = ["{column}"]\n' for one in PEOPLE)
        )
        if self.operate("amend", self.project.name, "--policy", policy):
            digest = re.search(r"Amendment: (\S+)", self.project.run("a", "amend").out)[1]
            for owner in PEOPLE:
                self.project.run(owner, "amend", digest)
            self.terms = (admit, column)

    def pack_parcel(self):
        command = self.choose(["release", "submit"])
        answer, parcel = next(self.paths), next(self.paths)
        self.project.operate("export", "a", "--out", answer)
        self.attempt("pprl-owner", self.folder / "a", "receive", answer, "--out", self.folder / "links.csv")
        if self.send("a", command, "--offline", parcel):
            self.parcels.append((parcel, set(self.listed)))

    def import_parcel(self):
        if not self.parcels:
            self.pack_parcel()
        parcel, listed = self.choose(self.parcels[::-1] or [(self.folder / "none", set())])
        if self.operate("import", parcel):
            self.withdrawn |= listed

    def rerun(self):
        self.operate("rerun", self.project.name)

    def back_up(self):
        self.backups.append(next(self.paths))
        self.unit.run("backup", self.backups[-1])

    def restore(self):
        self.operate("restore", self.choose(self.backups), "--replace")

    @invariant()
    def holds_before_and_after_linking(self):
        self.open_what_can_be_opened()
        if self.project.stored().runs[-1].state == "queued":
            link(self.project)
            self.open_what_can_be_opened()

    def open_what_can_be_opened(self):
        with suppress(PprlError):
            member = self.project.member("researcher")
            study = fetch_study(member.up_to_date(member.status()), [], Progress())
            admit, column = self.terms
            for owner, table in study.tables.items():
                assert table.columns[2:] == [column]
                assert table[column].str.starts_with(column).all()
                opened = set(table[column].str.extract(r"(\d+)").cast(int))
                assert owner != "a" or opened.isdisjoint(self.withdrawn)
                assert admit == "all" or opened <= SHARED - self.withdrawn
            self.tally["opened", bool(self.withdrawn)] += 1
            return True
        return False

    def teardown(self):
        """Nothing has left the project stuck."""
        for command in ("submit", "release"):
            for owner in PEOPLE:
                self.project.run(owner, command, self.folder / f"{owner}.csv")
        self.withdrawn |= self.listed
        link(self.project)
        assert self.open_what_can_be_opened()


@fixed_keys()
@remembering()
@every_profile(but=LIKE_STANDARD)
def test_no_course_of_events_breaks_a_promise(tmp_path, people, profile):
    table = read(people[0]).unique("street", maintain_order=True).drop_nulls()
    tally = Counter()
    folders = (tmp_path / str(number) for number in count())
    with idle_unit(tmp_path / "unit") as unit:
        run_state_machine_as_test(
            seed(1)(lambda: Life(unit, next(folders), profile, table, tally)),
            settings=settings(max_examples=COURSES, stateful_step_count=len(DECK) + 1, phases=[Phase.generate]),
        )
    assert tally["opened", True] > 1
    assert all(tally[command, True] for command in ("amend", "rerun", "restore"))
