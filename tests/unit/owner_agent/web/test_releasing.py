"""The pages of link IDs and of releases. What a button did is read from the researcher's side."""

import polars as pl
import pytest
import tomli_w

from pprl.core.progress import Progress
from researcher.study import fetch_study
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.pages import serving_pages
from tests.support.parties import FEW_FIELDS, Project, fixed_keys, read

PEOPLE = 40
STUDIES = {
    "researcher": {"admit": "all", "payload": {"a": ["diagnosis", "notes"]}},
    "heart": {"admit": "all", "payload": {"a": ["Diagnosis", "seen"]}, "columns": {"a": {"seen": "month"}}},
}


class Branch(Project):
    researchers = frozenset(STUDIES)

    def amend(self, studies, *options):
        (self.folder / "amended.toml").write_text(tomli_w.dumps({"studies": studies}))
        proposal = self.operate("amend", *options, "--policy", self.folder / "amended.toml", "--get", "fingerprint")
        for owner in self.owners:
            self.run(owner, "amend", proposal.out.strip())

    def payload(self, name, **columns):
        """A payload file whose diagnosis is its own name. A column that is given as None is left out."""
        cells = {"id": pl.col("id"), "diagnosis": pl.lit(name), "notes": pl.lit("well"), "seen": pl.lit("2020-03-25")}
        kept = {header: value for header, value in (cells | columns).items() if value is not None}
        read(self.folder / "a.csv").select(**kept).write_csv(self.folder / f"{name}.csv")
        return self.folder / f"{name}.csv"

    def received(self, study, *sealed):
        member = self.member(study)
        return fetch_study(member.up_to_date(member.status()), list(sealed), Progress()).tables["a"]

    def releases(self):
        return {study: release.digest for study, release in self.stored().submission("a").releases.items()}


@pytest.fixture(scope="module")
def original(tmp_path_factory, people):
    folder = tmp_path_factory.mktemp("releasing")
    table = read(people[0]).drop_nulls().unique("surname", maintain_order=True).head(PEOPLE)
    with idle_unit(folder / "unit") as unit, fixed_keys(), serving_pages() as start:
        project = Branch(unit, folder, schema=FEW_FIELDS)
        project.run("heart", "init", "heart")
        project.amend(STUDIES, "--add", folder / "heart" / "heart.card.json")
        project.operate("invite", "--out", folder / "invitations")
        project.run("heart", "join", project.invitation("heart"), project.fingerprint)
        overview = start("owner", folder / "a").follow(project.name)
        project.before_submitting = [overview.another().follow(step).text for step in ("Link IDs", "Release")]
        table.with_columns(diagnosis=pl.lit("extract"), notes=pl.lit("well")).write_csv(folder / "a.csv")
        project.submit([folder / "a.csv"] * 2)
        link(project)
        return project


@pytest.fixture
def branch(original, tmp_path, pages):
    with copy_of(original, tmp_path / "copy") as project, fixed_keys():
        project.overview = pages("owner", project.folder / "a").follow(project.name)
        yield project


@pytest.fixture(autouse=True)
def nothing_held_back(branch):
    (branch.member("a").folder / "held-back.json").unlink(missing_ok=True)


@pytest.fixture
def start_page(branch):
    return branch.overview.another().follow("Release payload")


@pytest.fixture
def check(branch, start_page):
    """Has a new payload file checked in a new tab, and returns the tab."""
    return lambda name, **columns: start_page.another().press("Check the payload", file=branch.payload(name, **columns))


def values(column):
    return set(column.replace("", None))


def test_link_ids_are_offered_once_there_are_any(branch):
    assert "Not ready yet Waiting for a, b to submit." in branch.before_submitting[0]
    assert "Next: release" not in branch.before_submitting[0]
    assert "holds no submission of yours" in branch.before_submitting[1]
    links = pl.read_csv(branch.overview.another().follow("Link IDs").follow("Link IDs as CSV").content)
    assert links["link_id"].n_unique() == PEOPLE


def test_an_unticked_column_or_study_is_not_released(branch, check):
    earlier = branch.releases().get("heart")
    tab = check("unticked").press("Seal and release", studies="researcher", columns=["diagnosis", "seen"])
    assert "Sealed 40 rows with diagnosis for researcher" in tab.text
    assert "researcher released" in tab.text
    table = branch.received("researcher")
    assert (values(table["diagnosis"]), values(table["notes"])) == ({"unticked"}, {None})
    assert branch.releases().get("heart") == earlier


def test_a_withheld_column_and_a_retracted_study_do_not_come_back_by_themselves(branch, check):
    branch.run("a", "release", branch.payload("first"), "--withhold", "notes")
    branch.run("a", "retract", "heart")
    tab = check("second")
    assert (tab.values("studies"), sorted(tab.values("columns"))) == (["researcher"], ["diagnosis", "seen"])
    assert "since you retracted" in branch.run("a", "release", branch.payload("third")).out
    assert "heart" not in branch.releases()
    branch.run("a", "release", branch.payload("fourth"), "--study", "heart")
    assert values(branch.received("researcher")["notes"]) == {None}
    branch.run("a", "release", branch.payload("fourth"), "--stop-withholding", "notes")
    tab = check("fifth")
    assert (len(tab.values("studies")), len(tab.values("columns"))) == (2, 3)


def test_an_upload_stays_the_file_after_checking_again(branch, check, start_page):
    branch.overview.another().follow("Choose a file").press("Read the file", file=branch.folder / "a.csv")
    assert "the extract that is open changed" in start_page.press("Check the payload").error
    check("uploaded").press("Check again", columns="diagnosis").press("Seal and release")
    assert values(branch.received("heart")["Diagnosis"]) == {"uploaded"}

    (branch.member("a").folder / "held-back.json").unlink()  # or `seen` would stay withheld, and not be needed
    assert "Without one, a.csv is used" in start_page.text
    assert "heart (the file has no seen)" in start_page.press("Check the payload").text
    assert start_page.values("studies") == ["researcher"]
    start_page.press("Seal and release")
    assert values(branch.received("researcher")["diagnosis"]) == {"extract"}


def test_each_tab_releases_its_own_file_once(branch, check):
    first, second = check("first"), check("second")
    repeated = first.another()
    first.press("Seal and release")
    assert values(branch.received("researcher")["diagnosis"]) == {"first"}
    assert "already finished" in repeated.press("Seal and release").error

    stale = second.another()
    second.press("Check again", columns="diagnosis")
    assert "changed after that page was shown" in stale.press("Seal and release").error
    assert stale.values("columns") == ["diagnosis"]
    assert values(branch.received("researcher")["diagnosis"]) == {"first"}


def test_what_was_not_checked_is_shown_before_it_is_released(branch, check):
    earlier = branch.releases()
    tab = check("lacking", seen=None).press("Check again", studies=[])
    assert "Tick at least one study" in tab.error
    assert "no column 'seen'" in tab.press("Check again", studies="heart").error
    tab.press("Check again", columns="diagnosis")
    assert "more than was checked" in tab.press("Seal and release", studies=list(STUDIES)).error
    assert branch.releases() == earlier
    assert "for researcher" in tab.press("Seal and release").text


def test_a_finding_takes_a_tick_and_a_reason(branch, check):
    earlier = branch.releases()
    tab = check("named", notes=pl.format("seen with {} {} today", "given_name", "surname"))
    assert "tick it" in tab.press("Seal and release").error
    (finding,) = tab.page.all("input", name="override")
    assert "Say why." in tab.press("Seal and release", override=finding.attributes["value"]).error
    assert branch.releases() == earlier
    tab.press("Check again", reason="They consented.").press("Seal and release")
    assert "The override is on record" in tab.text
    assert "They consented." in (branch.member("a").folder / "overrides.jsonl").read_text()

    tab = check("copied", notes=pl.col("surname"))
    assert "can never be released" in tab.text
    assert "Seal and release" not in tab.text
    assert "Seal and release" in tab.press("Check again", columns="diagnosis").text


def test_the_id_column_and_the_date_order_are_asked_for_as_controls(branch, check):
    tab = check("unclear", id=None, who=pl.col("id"), seen=pl.lit("03/04/2020"))
    assert "found no ID column" in tab.error
    assert "one order of day and month" in tab.press("Check the payload", id_column="who").error
    assert "Dates are read month first" in tab.press("Check the payload", date_order="mdy").text
    tab.press("Seal and release")
    assert values(branch.received("heart")["seen"]) == {"2020-03"}


def test_a_sealed_file_is_carried_by_hand(branch, check, tmp_path):
    tab = check("carried").press("Seal and release", by_hand="yes")
    assert "Tick only one" in tab.error
    tab.press("Seal and release", studies="heart")
    for _ in range(2):
        (tmp_path / "sealed").write_bytes(tab.follow("Download the sealed file for heart").content)
    assert values(branch.received("heart", tmp_path / "sealed")["Diagnosis"]) == {"carried"}

    assert "Carry the sealed file" not in check("later").press("Seal and release").text
    assert "no longer your present release" in tab.follow("Download the sealed file").text


def test_an_amendment_stops_an_earlier_check_and_its_new_column_is_not_ticked(branch, check):
    branch.run("a", "release", branch.payload("before"))
    tab = check("amended", pulse=pl.lit("70"))
    branch.amend(STUDIES | {"researcher": {"admit": "all", "payload": {"a": ["diagnosis", "notes", "pulse"]}}})
    assert "changed after this check" in tab.another().text
    assert "Nothing was released" in tab.press("Seal and release").error
    assert "pulse, to researcher" in tab.text
    assert "pulse" not in tab.values("columns")
    assert "researcher" not in branch.releases()


def test_checking_sends_nothing_and_releasing_withdraws_who_opted_out(branch, check, tmp_path):
    earlier = check("earlier")
    read(branch.folder / "a.csv").select("id").head(2).write_csv(tmp_path / "opted-out.csv")
    branch.run("a", "check", branch.folder / "a.csv", "--opt-out", tmp_path / "opted-out.csv")
    submitted = branch.stored().submission("a").digest
    assert "opt-out list changed" in earlier.press("Seal and release").error
    assert "holds 2 who have opted out since" in earlier.text
    assert branch.stored().submission("a").digest == submitted

    assert "Took out 2 record(s)" in earlier.press("Seal and release").text
    link(branch)
    assert branch.received("heart").height == PEOPLE - 2


def test_payload_is_read_from_the_owners_own_headers_and_still_guarded(branch, check):
    own = {"diagnosis": None, "seen": None, "DX": pl.lit("own"), "Day": pl.lit("2020-03-25"), "kin": pl.col("surname")}
    tab = check("own", **own)
    assert "if it has another header, choose that" in tab.error
    assert "can never be released" in tab.press("Check again", {"header-0": "kin", "header-2": "Day"}).text
    assert "stands for another column" in tab.press("Check again", {"header-0": "notes"}).error
    other = tab.press("Check again", {"header-0": "Day", "header-2": "Day"}).another()
    assert "stands for another column" in tab.error
    assert "'diagnosis' is read from 'DX'" in tab.press("Check again", {"header-0": "DX"}).text
    assert "changed after that page was shown" in other.press("Check again").error
    assert "chose other headers" in other.press("Seal and release", {"header-1": "kin"}).error
    assert not branch.releases()
    other.press("Check again", {"header-1": ""}).press("Seal and release")
    assert branch.received("heart").select("Diagnosis", "seen").unique().rows() == [("own", "2020-03")]

    release = ["a", "release", branch.payload("own", **own | {"DX": pl.lit("by command")})]
    assert "--payload-column 'diagnosis=HEADER'" in branch.run(*release, status=2).err
    assert "read no column 'pulse'" in branch.run(*release, "--payload-column", "pulse=DX", status=2).err
    assert "Left out the columns" in branch.run(*release, "--payload-column", "diagnosis=dx").out
    assert values(branch.received("researcher")["diagnosis"]) == {"by command"}
