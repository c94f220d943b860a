"""Drive the four pages in Chromium. Run this file to write the manual's screenshots."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from playwright.sync_api import Error, expect, sync_playwright

from pprl.synthetic.generate import SynthConfig, generate
from tests.support.parties import run

_CHROMIUM_COMMANDS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
"""The headless shell comes first, since it spends nothing on a window that nobody sees."""
CHROMIUM = next(filter(None, map(shutil.which, _CHROMIUM_COMMANDS)), None)
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
UNWANTED_FEATURES = [
    # With these, Chromium works twice as long on each page that it opens.
    *("BackForwardCache", "RenderDocument", "SpareRendererForSitePerProcess", "AutofillServerCommunication"),
    *("InitialWebUI", "WebUIOmniboxAimPopup", "WebUIOmniboxPopup", "WebUIReloadButton"),
    # Playwright turns these off too, but a second list replaces its own.
    *("AimEnabled", "AvoidCorsURLLoaderRestartOnRedirect", "AvoidUnnecessaryBeforeUnloadCheckSync", "HttpsUpgrades"),
    *("LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints", "PaintHolding"),
    *("PreconnectToSearch", "Translate"),
]
HOLD_POLLS = """() => {
    const fetchNow = window.fetch;
    const resumed = new Promise((resume) => (window.resumePolls = resume));
    window.fetch = (...request) => resumed.then(() => fetchNow(...request));
}"""
TIMEOUT_MILLISECONDS = 90_000
expect.set_options(timeout=TIMEOUT_MILLISECONDS)


class Visit:
    """One role's page. `look` is called with a name for each view that is reached."""

    _in_use = None

    def __init__(self, page, process, folder, look):
        self._page = page
        self.process = process
        self.folder = folder
        self._look = look

    @property
    def page(self):
        """Only the page in use polls its server. Five that poll each second cost as much as all else that is done."""
        if Visit._in_use is not self:
            if Visit._in_use:
                Visit._in_use._run_script(HOLD_POLLS)
            self._run_script("window.resumePolls?.()")
            Visit._in_use = self
        return self._page

    def _run_script(self, script):
        with suppress(Error):  # the page is just being replaced, and the next one polls
            self._page.evaluate(script)

    def open(self):
        self.address = self.process.stdout.readline().split()[-1]
        self.page.goto(self.address)
        return self

    def see(self, heading, name=None):
        expect(self.page.get_by_role("heading", name=heading).first).to_be_visible()
        self.page.wait_for_load_state()  # a heading shows before the styles and the script have arrived
        if name:
            self._look(self.page, name)

    def press(self, name):
        self.page.get_by_role("button", name=name).or_(self.page.get_by_role("link", name=name)).first.click()

    def fill(self, label, text):
        self.page.get_by_label(label).fill(text)

    def choose(self, label, *files):
        self.page.get_by_label(label, exact=True).set_input_files(files)

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        path = self.folder / "downloads" / started.value.suggested_filename
        started.value.save_as(path)
        return path

    def reads(self, text):
        expect(self.page.locator("main")).to_contain_text(text)


@contextmanager
def visits(folder, look):
    """Gives a function that starts a role's page."""
    with sync_playwright() as playwright, ExitStack() as stack:
        flags = [*OFFLINE_FLAGS, f"--disable-features={','.join(UNWANTED_FEATURES)}"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        context = browser.new_context(viewport={"width": 1024, "height": 800})
        context.set_default_timeout(TIMEOUT_MILLISECONDS)

        def start(module, name, *options):
            folder_option = [] if module == "pprl" else ["--folder", name]
            command = [sys.executable, "-m", module, "ui", "--no-browser", *folder_option, *options]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            return Visit(context.new_page(), process, folder, look)

        yield start


def write_files(folder, rows, markup):
    """`markup` is put into a header, a cell and a file name."""
    tables = generate(SynthConfig(rows=rows, noise=4))[0]
    paths = [folder / f"north{markup}.csv", folder / "south.csv"]
    first = pl.int_range(pl.len()) == 0
    north = tables["a"].with_columns(city=pl.when(first).then(pl.col("city").fill_null("") + markup).otherwise("city"))
    north.rename({"days_in_care": f"days{markup}"}).write_csv(paths[0])
    tables["b"].rename({"date_of_birth": "DOB", "surname": "Last Name"}).write_csv(paths[1])
    return paths


def trial_run(trial, files):
    """Returns the schema."""
    trial.see("Try a linkage", "trial-files")
    trial.press("Link the files")
    trial.reads("Choose a file.")
    trial.choose("Files", *files)
    trial.press("Link the files")
    trial.see("The cut", "trial-report")
    trial.page.get_by_role("link", name="Links", exact=True).click()
    trial.see("Probability", "trial-pairs")
    expect(trial.page.locator(".pair mark").first).to_be_visible()
    trial.press("Possible matches")
    trial.reads("left unlinked")
    trial.press("Label pairs")
    for number in range(10):
        trial.page.get_by_role("radio", name="Yes" if number % 2 else "No", exact=True).nth(number).check()
    trial.see("Label pairs", "trial-label")
    trial.press("Keep these labels")
    trial.reads("You have labelled 10 pairs, and 5 of them")
    trial.press("Export")
    trial.see("Schema", "trial-export")
    schema = trial.download("Download the schema")
    trial.press("Label pairs")
    trial.press("Learn and link again")
    trial.reads("The links agree with all of your 10 labels")
    trial.see("What changed", "trial-changes")
    trial.press("Your labels")
    trial.see("10 labels on these files", "trial-labels")
    trial.page.get_by_role("link", name="Files", exact=True).click()
    trial.press("Generate and link")
    trial.see("The cut")
    trial.reads("2,000")
    return schema


def make_card(party, name):
    party.see("Make your card", "card")
    party.fill("short name", name)
    party.press("Make the card")
    party.see("Your projects", "home")
    return party.download("Download the card")


def create_project(unit, cards, schema, payload):
    unit.see("Set up a linkage unit", "unit-setup")
    unit.press("Set up the unit")
    unit.see("Projects", "unit-empty")
    unit.press("New project")
    unit.choose("Cards", *cards)
    unit.press("Continue")
    unit.reads("Keep north.card.json")
    unit.see("New project", "unit-new")
    unit.choose("Schema", schema)
    unit.press("Continue")
    unit.fill("Project name", "asthma")
    unit.page.get_by_label("A run is published").select_option("after-review")
    unit.fill("Payload columns of north", payload)
    unit.fill("Payload columns of south", "diagnosis\ndays_in_care")
    unit.see("Name and terms", "unit-policy")
    unit.press("Create the project")
    unit.reads("Waiting for north, south")


def join(party, invitation, is_owner):
    party.choose("Invitation", invitation)
    party.press("Read the invitation")
    if not is_owner:
        party.fill("fingerprint that another", "0123")
        party.press("Join the project")
        party.reads("That is not this invitation's fingerprint")
        expect(party.page.get_by_label("fingerprint that another")).to_have_value("0123")
    party.see("Who will learn what", "invitation")
    party.fill("fingerprint that another", party.page.locator("#own-fingerprint").inner_text())
    party.press("Join the project")
    party.reads("You have joined asthma")


def submit(owner, file, audit):
    owner.see("Overview", "owner-overview")
    owner.press("Next: choose a file")
    owner.see("Choose a file", "owner-file")
    owner.choose("Your extract", file)
    owner.press("Read the file")
    owner.see("Confirm the columns", "owner-columns")
    owner.press("These are right")
    if audit:
        owner.press("Run the audit")
        owner.see("Working", "working")
        owner.page.reload()
        owner.see("What was not tried", "owner-check")
    owner.press("Encode and show")
    owner.see("See what will be sent", "owner-send")
    owner.press("Submit to the unit")
    owner.reads("Sent all")
    owner.see("Not ready yet", "owner-waiting")


def links_in_report(unit):
    return int(unit.page.locator("dt:text-is('Links') + dd").inner_text())


def review_and_publish(unit):
    unit.press("Read the report")
    unit.see("Report on run 1", "unit-report")
    automatic = links_in_report(unit)
    unit.press("See what other cuts")
    unit.see("Other cuts")
    promised = int(unit.page.locator("tr:has(th:text-is('0.95')) [data-label=Links]").inner_text())
    unit.page.locator("#probability").fill("0.95")
    unit.press("Link again at this")
    unit.press("Read the report")
    unit.see("Report on run 2")
    links = links_in_report(unit)
    assert promised == links < automatic
    unit.press("Review possible matches")
    pairs = unit.page.locator("[data-queue] li")
    expect(pairs.first).to_be_focused()
    # The second pair is passed over, and the focus does not return to it.
    for keys, said, next_pair in (("y", "1: forced", 1), ("jn", "2: forbade", 3), ("ku", "2 is taken back", 2)):
        unit.page.keyboard.type(keys)
        unit.reads(f"Decision {said}")
        expect(pairs.nth(next_pair)).to_be_focused()
    unit.page.keyboard.type("n")
    unit.reads("Decision 3: forbade")
    unit.see("Review queue", "unit-review")
    unit.press("Link again with my decisions")
    unit.press("Read the report")
    unit.see("Report on run 3")
    assert links_in_report(unit) == links + 1
    unit.press("Publish this run")
    unit.reads("Run 3 is published.")
    unit.see("Overview", "unit-project")
    unit.press("Audit log")
    unit.reads(re.compile("entries holds.*publish.*forbid.*force", re.DOTALL))
    unit.see("Audit log", "unit-log")


def release(owner):
    """Returns the link IDs."""
    links = pl.read_csv(owner.download("Link IDs as CSV"))
    owner.press("Next: release payload")
    owner.press("Check the payload")
    owner.see("The guard's findings", "owner-release")
    owner.press("Seal and release")
    owner.reads("rows with diagnosis")
    return links


def amend(owner, folder):
    policy = folder / "amended.toml"
    policy.write_text('[studies.study]\nadmit = "all"\npayload = { north = ["diagnosis"], south = ["diagnosis"] }')
    said = run("pprl-unit", "amend", "asthma", "--policy", policy, "--folder", folder / "unit").out
    owner.press("Overview")
    owner.press("Read the amendment")
    owner.see("The new terms", "owner-amendment")
    owner.fill("fingerprint that another", re.search(r"Amendment: (\S+)", said)[1])
    owner.press("Sign the amendment")
    owner.reads("Signed.")


def whole_linkage(start, folder, rows=900, markup=""):
    """From nothing to the researcher's tables. Returns those, and the owners' link IDs."""
    trial = start("pprl", "")
    unit = start("linkage_unit", "unit", "--listen", "127.0.0.1:0")
    parties = {
        name: start("researcher" if name == "study" else "owner_agent", name) for name in ("north", "south", "study")
    }
    north, south, study = parties.values()
    files = write_files(folder, rows, markup)
    schema = trial_run(trial.open(), files)
    if markup:
        north.open().fill("short name", markup)
        north.press("Make the card")
        north.reads("letters, digits")
        expect(north.page.get_by_label("short name")).to_have_value(markup)
    cards = [make_card(party if markup and party is north else party.open(), name) for name, party in parties.items()]
    create_project(unit.open(), cards, schema, f"diagnosis\ndays{markup}")
    for name, party in parties.items():
        join(party, unit.download(f"Invitation for {name}"), is_owner=party is not study)
    study.see("What has arrived", "researcher-waiting")
    submit(south, files[1], audit=False)
    submit(north, files[0], audit=True)
    review_and_publish(unit)
    links = [release(north), release(south)]
    study.press("Fetch the study")
    study.see("Overlap between sources", "researcher-study")
    tables = (
        pl.read_parquet(study.download("north as Parquet")),
        pl.read_excel(study.download("south as Excel"), engine="openpyxl"),
    )
    amend(north, folder)
    return tables, links, north


if __name__ == "__main__":
    out = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[2] / "docs" / "pictures")
    in_manual = {"trial-pairs", "owner-columns", "unit-report", "unit-review", "researcher-study"}

    def photograph(page, name):
        if (sys.argv[1:] or name in in_manual) and not (name == "owner-columns" and "north.csv" in page.content()):
            height = min(page.evaluate("document.body.scrollHeight"), 1500 if sys.argv[1:] else 1000)
            page.screenshot(
                path=out / f"{name}.png", full_page=True, clip={"x": 0, "y": 0, "width": 1024, "height": height}
            )

    with TemporaryDirectory() as scratch, visits(Path(scratch), photograph) as starter:
        whole_linkage(starter, Path(scratch))
