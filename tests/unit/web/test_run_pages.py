"""The unit's pages on a run: its review queue, linking again, publishing, failures and epochs."""

import re

import pytest

from linkage_unit.runs import review
from linkage_unit.runs.decisions import short
from linkage_unit.runs.results import Results
from pprl.agreement.disclosure import describe_publication
from pprl.core.options import OwnersLearn
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import Project, fixed_keys

PAGE = 3
"""Pairs on a page, so that a small project has several."""


@pytest.fixture(scope="module")
def original(tmp_path_factory, people):
    """Under the blind profile, with a threshold that leaves many possible matches."""
    folder = tmp_path_factory.mktemp("run-pages")
    with idle_unit(folder / "unit") as unit:
        project = Project(unit, folder, publish="after-review", owners_learn="nothing")
        with fixed_keys():
            project.submit(people)
        project.operate("rerun", "--cut", "0.95")
        link(project)
        return project


@pytest.fixture
def project(original, tmp_path):
    with copy_of(original, tmp_path) as project:
        yield project


@pytest.fixture
def visit(project, pages, monkeypatch):
    """Opens a new tab on one of the project's pages."""
    monkeypatch.setattr("linkage_unit.web.review._PAIRS_ON_A_PAGE", PAGE)
    first_tab = pages("unit", project.unit.folder)
    return lambda page="": first_tab.another().go(f"/projects/{project.name}{page}")


def focused(tab):
    """The place of the pair on which a key would act."""
    (row,) = tab.page.all("li", **{"data-focus": None})
    return int(row.text.split()[0])


def test_every_pair_can_be_reached_with_its_fields_under_the_blind_profile(project, visit):
    tab = visit("/review")
    assert re.search(r"surname: \w+", tab.text)
    seen = tab.values("one")
    while "Later pairs" in tab.text:
        seen += tab.follow("Later pairs").values("one")
    assert seen == [pair.one for pair in review.listed_pairs(project.unit.store, project.stored())]
    assert len(seen) > 2 * PAGE
    assert focused(visit("/review/9999")) == len(seen)
    assert visit("/review/first").status == 404


def test_the_focus_goes_on_from_a_decision_and_never_back_to_a_pair_that_was_passed_over(project, visit):
    tab = visit("/review").press("Forbid", nth=1)
    assert focused(tab) == 3
    assert "Forbidden, decision 1" in tab.text
    assert focused(tab.press("Forbid", nth=1)) == PAGE + 1
    assert focused(visit("/review/1").press("Undo", nth=1)) == 3

    last = visit("/review/9999")
    place = focused(last)
    assert focused(last.press("Forbid", nth=-1)) == place
    assert focused(last.press("Undo")) == place


def test_a_second_tab_cannot_overturn_a_decision_unseen(visit):
    tab = visit("/review")
    other = tab.another()
    tab.press("Force")
    assert "contradicts decision" in other.press("Forbid").error
    (refused,) = [row for row in other.page.all("li") if row.all(id="refusal")]
    assert "Forced" in refused.text
    assert other.reload().error is None


def test_decisions_wait_for_a_run_that_every_page_offers(project, visit):
    visit("/review").press("Force")
    for page in ("", "/report", "/review"):
        assert "take effect only when you link again" in visit(page).text
    assert "Publish this run" not in visit("/report").text
    forced = next(made for made in review.queue(project.unit.store, project.name)[0] if made.linked)

    stale_report, stale_review = visit("/cuts"), visit("/review")
    visit("/review").press("Link again with my decisions")
    assert "Nothing was done" in stale_report.press("Link again at this cut", probability="0.9").error
    assert "There is no finished run" in stale_report.text
    number = link(project).number
    assert "Nothing was done" in stale_report.press("Cancel run").error
    assert "Nothing was done" in stale_review.press("Force").error
    assert project.stored().present_run.number == number
    listed = review.listed_pairs(project.unit.store, project.stored())
    place = next(
        (place for place, pair in enumerate(listed, 1) if (pair.one, pair.other) == (forced.one, forced.other)), 1
    )
    shown = visit(f"/review/{place}").text  # among the weakest links, or else under the decisions on other pairs
    assert short(forced.one) in shown
    assert "Forced, decision 1" in shown
    assert "take effect only when" not in stale_review.text


def test_publishing_says_who_gets_what_and_is_refused_if_that_has_changed(project, visit):
    tab = visit("/report")
    assert "The owners get nothing" in tab.text
    assert "researcher can fetch the payload of people whom two or more owners hold" in tab.text
    project.operate("revoke", "researcher")
    assert "Nothing was done" in tab.press("Publish this run").error
    assert project.stored().present_run.state == "in review"
    said = tab.press("Publish this run").page.all(role="status")[0].text
    assert re.search("is published.*owners get nothing.*nobody gets any payload", said)
    assert project.stored().present_run.state == "published"


def test_the_report_names_its_fields_and_options(visit):
    assert re.search(r"Fields given name, surname.*Options a score threshold of 0\.950", visit("/report").text)


def test_owners_who_learn_of_matches_are_said_to(original):
    manifest = original.stored().manifest
    policy = manifest.policy.model_copy(update={"owners_learn": OwnersLearn.MATCHES})
    assert "WHICH OF THEM MATCHED" in next(describe_publication(manifest.model_copy(update={"policy": policy}), []))


def test_a_failed_run_offers_its_remedy_and_its_error_goes_with_it(project, visit):
    project.operate("publish")
    results = Results(project.unit.store.results(project.stored().present_run))
    for owner in project.owners:
        results.path_of(owner).write_bytes(b"damaged")
    project.operate("rerun")
    link(project)
    tab = visit()
    assert "link again in full" in tab.text
    assert "Go on without" not in tab.text
    tab.press("Link again in full")
    link(project)
    assert "Study IDs would be lost" in tab.reload().text
    tab.press("Link again in full", accept_loss="yes")
    assert link(project).failure is None
    assert not tab.reload().page.all(**{"class": "error"})


def test_a_finished_run_can_be_repeated_in_full(project, visit):
    number = project.stored().present_run.number
    visit().press("Link again in full")
    queued = project.stored().present_run
    assert (queued.number, queued.full) == (number + 1, True)


def test_an_old_tab_does_not_start_a_second_epoch(project, visit):
    tab = visit()
    other = tab.another()
    assert "Type the project's name" in tab.press("Start a new epoch").error
    assert "Epoch 1 has begun" in tab.press("Start a new epoch", confirm_epoch=project.name).text
    assert "Nothing was done" in other.press("Start a new epoch", confirm_epoch=project.name).error
    assert project.stored().epoch == 1
    assert "There is no finished run" in visit("/review").text
