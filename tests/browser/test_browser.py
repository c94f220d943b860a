"""Two owners, the unit and the researcher go from nothing to a linked table, in real Chromium."""

import http.client
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from jinja2 import ChoiceLoader, DictLoader
from playwright.sync_api import expect

from pprl.web.site import Page, site_for
from tests.support.browsing import CHROMIUM, visits, whole_linkage
from tests.support.pages import assert_no_command, first_tab

pytestmark = pytest.mark.slow
AXE = Axe()
PHONE = {"width": 390, "height": 700}
LONG_PAGE = """{% extends "layout.html" %}{% import "forms.html" as f with context %}{% block content %}
<p id="live">Runs: {{ runs }}</p>{{ ("<p>A line</p>" * 60)|safe }}
{% call(failure) f.form("/run") %}{{ f.text(failure, "size", "Size") }}<button>Run</button>{% endcall %}
{% endblock %}"""
LIVE_FORM = """{% extends "layout.html" %}{% import "forms.html" as f with context %}{% block content %}
<p id="live">Runs: {{ runs }}</p>{% if not is_gone %}<div id="terms" data-live><p>After {{ runs }} runs</p>
{% call(failure) f.form("/propose") %}{{ f.text(failure, "purpose", "Purpose") }}<button>Propose</button>{% endcall %}
</div>{% endif %}{% endblock %}"""
MARKUP = "\"'><img src=x id=planted>"


@pytest.fixture(scope="module")
def journey(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("there is no Chromium on PATH")
    folder = tmp_path_factory.mktemp("browser")
    seen = SimpleNamespace(faults={}, text={}, planted=[], wide=[], foreign=[])

    def look(page, name):
        seen.text[name] = seen.text.get(name, "") + page.locator("main").text_content()
        if page.locator("#planted").count():
            seen.planted.append(name)
        usual = page.viewport_size
        for size in (PHONE, usual):
            page.set_viewport_size(size)
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                seen.wide.append((name, size["width"]))
        seen.foreign += page.evaluate(
            "performance.getEntriesByType('resource').map(r => r.name).filter(n => !n.startsWith(origin))"
        )
        if name not in seen.faults and name != "working":  # that page may be gone before axe is done
            found = AXE.run(page).response["violations"]
            seen.faults[name] = [
                (fault["id"], fault["nodes"][0]["html"])
                for fault in found
                if fault["impact"] in ("serious", "critical")
            ]

    with visits(folder, look) as start:
        seen.tables, seen.links, seen.owner = whole_linkage(start, folder, 400, MARKUP)
        yield seen


def test_the_downloaded_tables_join_as_the_owners_links_do(journey):
    joined = journey.tables[0].join(journey.tables[1], on="study_id")
    assert joined.height == journey.links[0].join(journey.links[1], on="link_id").height > 100
    assert f"days{MARKUP}" in joined.columns


def test_markup_stays_text(journey):
    assert journey.planted == []
    for name in ("trial-report", "owner-columns", "owner-release", "invitation", "unit-project", "researcher-study"):
        assert MARKUP[1:] in journey.text[name], name  # a browser spells a quotation mark in a file name %22
    assert journey.text["owner-columns"].count(MARKUP) > 3


def test_every_view_is_accessible_fits_and_asks_no_other_host(journey):
    assert len(journey.faults) > 20
    assert {name: faults for name, faults in journey.faults.items() if faults} == {}
    assert journey.wide == journey.foreign == []


def test_no_view_shows_a_command_or_a_flag(journey):
    assert_no_command("\n".join(journey.text.values()))


def test_an_error_comes_into_view_and_an_open_page_follows_a_run_in_another_tab(journey):
    sizes = []
    with site_for("Test", "pprl.web", 0) as site:
        site._templates.loader = ChoiceLoader([DictLoader({"long.html": LONG_PAGE}), site._templates.loader])

        @site.page("/")
        def show():
            return Page("long.html", "Runs", {"runs": len(sizes), "steps": [(sizes and "/", "Report")], "steps_of": ""})

        @site.action("/run")
        def start_run(task):
            task.require_shown(None, "the run")
            sizes.append(task.number("size"))

        with first_tab(site) as other, journey.owner.page.context.new_page() as page:
            page.set_viewport_size(PHONE)
            page.goto(site._auth.launch_address)
            page.get_by_label("Size").fill("many")
            page.get_by_role("button").click()
            expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
            expect(page.get_by_label("Size")).to_be_focused()

            page.locator("[name=shown]").evaluate("input => input.value = 'of an earlier state'")
            page.get_by_role("button").click()
            expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
            expect(page.get_by_role("alert")).to_be_focused()
            assert not page.get_by_role("link", name="Report").count()
            other.press("Run")
            expect(page.get_by_role("link", name="Report")).to_be_visible()
            expect(page.get_by_role("alert")).to_contain_text("Earlier, before this page changed")


def test_a_page_is_never_reloaded_over_a_form(journey):
    state = SimpleNamespace(runs=0, is_gone=False)
    with site_for("Test", "pprl.web", 0) as site:
        site._templates.loader = ChoiceLoader([DictLoader({"form.html": LIVE_FORM}), site._templates.loader])
        site.page("/")(lambda: Page("form.html", "Terms", vars(state)))

        @site.action("/propose")
        def propose(task):
            state.is_gone = True
            task.messages.append(f"Proposed {task.text('purpose')}.")

        with first_tab(site), journey.owner.page.context.new_page() as page:
            page.goto(site._auth.launch_address)
            page.get_by_label("Purpose").fill("hearts")
            state.runs = 1
            expect(page.locator("#live")).to_have_text("Runs: 1")
            state.is_gone = True
            expect(page.get_by_role("alert")).to_contain_text("It was not reloaded")
            expect(page.get_by_label("Purpose")).to_have_value("hearts")

            # The form is held back until after the page's next poll, which finds that the form has gone.
            state.is_gone = False
            page.reload()
            page.evaluate("addEventListener('submit', (event) => event.preventDefault(), { once: true })")
            page.evaluate("window.isSamePage = true")
            page.get_by_role("button").click()
            state.is_gone = True
            page.wait_for_timeout(1500)
            assert page.evaluate("window.isSamePage")
            page.get_by_role("button").click()
            expect(page.get_by_role("status")).to_contain_text("Proposed")


def test_only_the_pages_own_requests_get_in(journey):
    page = journey.owner.page
    address = urlsplit(journey.owner.address)
    page.get_by_role("link", name="pprl-suite").click()
    root = urlsplit(page.url).path
    (cookie,) = page.context.cookies(page.url)
    assert page.context.cookies("http://127.0.0.1:1/") == []  # what the browser would send to another port
    token = page.locator("[name=form_token]").first.get_attribute("value")
    sound = {"Cookie": f"{cookie['name']}={cookie['value']}", "Origin": f"http://{address.netloc}"}

    def answer(method, path="/", form_token=token, **changes):
        headers = {name.replace("_", "-"): value for name, value in (sound | changes).items() if value}
        body = urlencode({"form_token": form_token, "page": "/"}) if method == "POST" else None
        connection = http.client.HTTPConnection(address.netloc)
        connection.request(
            method, root + path[1:], body, headers | {"Content-Type": "application/x-www-form-urlencoded"}
        )
        return connection.getresponse()

    assert "default-src 'none'" in answer("GET").headers["Content-Security-Policy"]
    assert (answer("GET").status, answer("POST", "/invitation").status) == (200, 303)
    for changes in (
        {"Cookie": None},
        {"Cookie": f"{cookie['name']}=guess"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": f"rebound.example:{address.port}"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert answer("GET", **changes).status == answer("POST", "/invitation", **changes).status == 403
    assert answer("GET", "/?token=guess", Cookie=None).status == 403
    assert (
        answer("POST", "/invitation", Origin=None).status
        == answer("POST", "/invitation", form_token="guess").status
        == 403
    )
