"""What an owner's pages send is what they showed: the file, the padding, the opt-outs, the epoch and the terms."""

import re
import shutil

import polars as pl
import pytest

from owner_agent import ledger
from owner_agent.reading.opt_outs import OptOuts
from tests.support.parties import read

ROWS = 110  # just enough to be padded


@pytest.fixture(scope="module")
def extract(people, tmp_path_factory):
    path = tmp_path_factory.mktemp("extract") / "north.csv"
    read(people[0]).head(ROWS).write_csv(path)
    return path


@pytest.fixture
def check(read_file, extract):
    """A tab on the data check."""
    return read_file(extract).press("These are right")


@pytest.fixture
def opt_outs(joined, tmp_path):
    """Writes a list. Afterwards nobody has opted out."""

    def write(name, *ids):
        (tmp_path / name).write_text("\n".join(ids))
        return tmp_path / name

    yield write
    OptOuts.of(joined.member("a"))._save(pl.Series(dtype=pl.String))


def submitted_ids(joined):
    member = joined.member("a")
    return ledger.load(member, member.status().submission)["id"]


def propose(joined, admit):
    """Returns the amendment's fingerprint."""
    path = joined.folder / "amended.toml"
    path.write_text(f'admit = "{admit}"\n' + (joined.folder / "policy.toml").read_text())
    return re.search(r"Amendment: (\S+)", joined.operate("amend", "--policy", path).out)[1]


def test_a_tab_neither_encodes_nor_sends_what_another_tab_made(check, read_file, extract):
    sending = check.another().press("Encode")
    check.another().press("Encode")
    assert "what is to be sent changed" in sending.press("Submit").error
    auditing = check.another()
    read_file(extract)
    assert "Nothing was sent" in sending.press("Submit").error
    assert "Nothing was done" in check.press("Encode").error
    assert "Nothing was done" in auditing.press("Run the audit").error


def test_padding_is_shown_as_it_applies_and_ends_only_when_asked(check, joined):
    assert "whole number" in check.press("Encode", pad_to="150.5").error
    assert "Raise that number" in check.press("Encode", pad_to="50").error
    assert check.page.all(id="refusal")[0] in check.page.all("form")[-1].all("p")
    earlier = check.another()
    assert "40 of all 150 are dummies" in check.press("Encode", pad_to="150").press("Submit").text
    assert "Nothing was done" in earlier.press("Encode").error
    assert earlier.values("pad_to") == ["150"]
    (joined.member("a").folder / "padding.json").unlink()
    assert check.follow("Check data").values("pad_to") == ["150"]
    assert "0 to end the padding" in check.press("Encode", pad_to="").error
    assert "Dummies among them 40" in check.reload().press("Encode").text
    assert "Dummies among them 0" in check.follow("Check data").press("Encode", pad_to="0").text
    check.press("Submit")
    assert submitted_ids(joined).null_count() == 0
    assert check.follow("Check data").values("pad_to") == [""]


def test_lost_dummies_are_replaced_only_once_their_number_is_typed(pages, standard_project, extract):
    standard_project.run("a", "submit", extract, "--pad-to", 150)
    shutil.rmtree(standard_project.member("a").folder / "submissions")
    tab = pages("owner", standard_project.folder / "a").follow(standard_project.name).follow("Choose a file")
    tab.press("Read", file=extract)
    assert "settings of your last submission" not in tab.text
    assert tab.press("These are right").values("pad_to") == ["150"]
    for _ in range(2):
        assert "type 150 as the number" in tab.press("Encode").error
    assert "Dummies among them 40" in tab.press("Encode", pad_to="150").text


def test_the_stored_opt_out_list_is_shown_and_left_out(check, joined, extract, opt_outs):
    first, second = read(extract)["id"][:2]
    assert "Nobody is on your opt-out list" in check.text
    sending = check.another().press("Encode")
    tab = check.follow("Opt-out list").press("Store the list", opt_out=opt_outs("list.txt", first, second))
    assert ", ".join(sorted([first, second])) in tab.text
    assert first in tab.follow("The opt-out list as CSV").content.decode()
    assert "has 2 ID(s)" in tab.follow("Choose a file").text
    assert "Nothing was sent" in sending.press("Submit").error
    assert "Left out 2 row(s)" in sending.press("Encode").text
    sending.press("Submit")
    assert not {first, second} & set(submitted_ids(joined))


def test_a_doubtful_list_stops_everything_until_that_very_list_is_confirmed(check, joined, extract, opt_outs):
    first, second = read(extract)["id"][:2]
    tab = check.another().follow("Opt-out list").press("Store", opt_out=opt_outs("both.txt", first, second))
    assert "lacks 1 ID(s)" in tab.press("Store", opt_out=opt_outs("one.txt", first)).error
    assert "has not been accepted" in check.press("Encode").error

    (tick,) = tab.page.all(name="confirm_opt_out")
    tab.press("Store", opt_out=opt_outs("strangers.txt", "x1"), confirm_opt_out=tick.attributes["value"])
    assert "none of its 1 ID(s)" in tab.error
    assert "Settle the opt-out list" in check.follow("Choose a file").press("Read", file=extract).text
    assert "It has 2 ID(s)" in tab.press("Go on with the stored list").text
    assert "3. Check data and privacy" in tab.steps

    other = tab.another()
    (tick,) = tab.press("Store", opt_out=opt_outs("one.txt", first)).page.all(name="confirm_opt_out")
    assert "1 ID(s) are no longer on" in tab.press("Store", confirm_opt_out=tick.attributes["value"]).text
    assert "the opt-out list changed" in other.press("Store", opt_out=opt_outs("both.txt", first, second)).error

    (joined.folder / "a" / "opt-out.json").unlink()
    assert "lost or damaged" in tab.reload().text
    assert "Nobody is on it" in tab.press("Store", opt_out=opt_outs("empty.txt")).text


def test_the_blind_profiles_keys_and_epochs_are_explained_and_an_earlier_epochs_encoding_is_dropped(check, joined):
    assert re.search(r"With no real match-key \d+\.\d%", check.text)
    assert "masked entries" in check.press("Encode").text
    assert "filter" not in check.text.lower()
    joined.operate("epoch")
    assert "has started a new epoch" in check.another().follow("Overview").text
    assert "Encode the file again" in check.press("Submit").error
    assert "This is for epoch 1" in check.press("Encode").text


def test_only_the_amendment_that_was_shown_is_signed_and_its_terms_then_show(check, joined):
    propose(joined, "linked-to-all")
    tab = check.another().follow("Overview").follow("Read the amendment")
    fingerprint = propose(joined, "all")
    assert "the amendment changed" in tab.press("Sign", fingerprint=fingerprint).error
    assert "EVERY record" in tab.text
    assert "Signed." in tab.press("Sign", fingerprint=fingerprint).text
    assert "EVERY record" not in tab.text
    assert "waits for b" in tab.follow("See the proposed terms").text

    joined.run("b", "amend", fingerprint)
    assert "Nothing was done" in check.press("Encode").error
    (terms,) = tab.reload().page.all(id="terms", **{"data-live": None})
    assert "EVERY record" in terms.text


def test_a_mass_removal_is_shown_with_its_cause_and_needs_its_tick(pages, project, extract, tmp_path):
    project.run("a", "submit", extract)
    read(extract).head(60).write_csv(tmp_path / "part.csv")
    tab = pages("owner", project.folder / "a").follow(project.name).follow("Choose a file")
    tab.press("Read", file=tmp_path / "part.csv").press("These are right").press("Encode")
    assert "would remove 50 of the 110 IDs" in tab.text
    assert "only a part of the extract" in tab.text
    leaving = sorted(read(extract)["id"][60:])
    assert ", ".join(leaving) in tab.text
    assert tab.follow("The IDs to remove as CSV").content.decode("utf-8-sig").split() == ["id", *leaving]
    assert "confirm the removals" in tab.press("Submit").error

    # The tick confirms only the removals that the page showed.
    read(extract).head(100).write_csv(tmp_path / "meanwhile.csv")
    project.run("a", "submit", tmp_path / "meanwhile.csv")
    assert "would remove 40 of the 100 IDs" in tab.press("Submit", confirm_removals="yes").error
    assert project.stored().submission("a").records == 100
    assert "removed 40 record(s)" in tab.press("Submit", confirm_removals="yes").text
    assert project.stored().submission("a").records == 60


def test_a_days_changes_and_removals_apply_only_to_the_submission_that_they_were_checked_on(pages, project, extract):
    rows = read(extract)
    first, day, leavers = (project.folder / name for name in ("first.csv", "day.csv", "leavers.txt"))
    rows.head(100).write_csv(first)
    rows.slice(99, 3).with_columns(surname=pl.lit("Quist")).write_csv(day)
    leavers.write_text(rows["id"][0])
    project.run("a", "submit", first)
    tab = pages("owner", project.folder / "a").follow(project.name).follow("Choose a file")
    assert "Choose a file of changed rows" in tab.press("Check the changes").error
    tab.press("Check the changes", changes=day, remove=leavers).press("Encode")
    assert "2 are added, 1 changed, 1 removed and 98 unchanged" in tab.text
    assert f"They are: {rows['id'][0]}" in tab.text
    assert "2. Confirm columns" not in tab.steps
    second = tab.another()
    tab.press("Submit")
    assert set(submitted_ids(project)) == set(rows["id"][1:102])
    assert "Nothing was sent" in second.press("Submit").error

    leavers.write_text(rows["id"][1])
    tab.follow("Choose a file").press("Check the changes", remove=leavers).press("Encode")
    project.run("a", "submit", extract)
    assert "Nothing was sent" in tab.press("Submit").error
    assert project.stored().submission("a").records == ROWS
