"""The operator's pages: serving, creating a project, its parties, and amendments."""

import json
import socket
from datetime import date

import pytest
import tomli_w

from linkage_unit.rpc.server import is_served
from linkage_unit.storage.store import Store
from linkage_unit.web.terms_form import TermsForm
from pprl.agreement.manifest import Policy
from pprl.client.party import Party
from pprl.core.options import Role
from tests.support.pages import serving_pages
from tests.support.parties import FEW_FIELDS, OPEN_SCHEMA, SCHEMA, run

ROLES = {
    "north": Role.OWNER,
    "south": Role.OWNER,
    "east": Role.OWNER,
    "heart": Role.RESEARCHER,
    "lung": Role.RESEARCHER,
}
HEART = {
    "purpose": "Hearts",
    "ends": date(2090, 1, 31),
    "admit": "cohort",
    "cohort": "north",
    "date_shift": 30,
    "flag_possible_matches": True,
    "payload": {"north": ["Diagnosis, main", "age"], "south": []},
    "columns": {"north": {"age": {"form": "age-band", "years": 10, "on": date(2020, 1, 1)}}},
    "rows": {"north": {"Diagnosis, main": {"prefixes": ["I21", "I22"]}, "day": {"earliest": date(2015, 1, 1)}}},
    "standing_approval": {"north": ["uniqueness"]},
}


class Office:
    """A unit's pages, and the files that its operator was sent."""

    def __init__(self, folder, tab):
        self.folder, self.tab = folder, tab
        self.store = Store(folder / "unit")
        self.parties = {name: Party.create(folder / name, name, role) for name, role in ROLES.items()}
        self.schema = self.file("schema.toml", OPEN_SCHEMA.to_toml())

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def cards(self, *names):
        return [self.parties[name].card_path for name in names or ("north", "south", "heart")]

    def begin(self, *names, policy=None, **inputs):
        inputs = {"cards": self.cards(*names), "schema": self.schema} | inputs
        if policy:
            inputs["policy"] = self.file("policy.toml", tomli_w.dumps(policy))
        return self.tab.another().go("/new").press("Continue", inputs)

    def create(self, name, *names):
        tab = self.begin(*names).press("Create the project", {"name": name, "study:heart:north:payload": "pulse"})
        for owner in ("north", "south"):
            invitation = self.file("invitation.json", tab.follow(f"Invitation for {owner}").content.decode())
            self.owner(owner, "join", invitation, self.store.project(name).fingerprint, "--accept-whole-filters")
        return tab

    def owner(self, name, *arguments):
        return run("pprl-owner", *arguments, "--folder", self.folder / name)

    def sign(self, tab, project, *owners):
        for owner in owners:
            self.owner(owner, "amend", tab.page.all("code")[0].text, "--project", project, "--accept-whole-filters")


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    with serving_pages() as start:
        yield Office(folder, start("unit", folder / "unit").press("Set up the unit"))


def test_a_taken_port_is_shown_and_another_can_be_given(pages, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        taken = f"127.0.0.1:{other_program.getsockname()[1]}"
        tab = pages("unit", tmp_path, taken).press("Set up the unit")
        for shown in (tab, pages("unit", tmp_path, taken)):
            assert "not serving" in shown.text
            assert f"{taken}: the port is taken" in shown.text
    assert "an address looks like" in tab.press("Start serving", listen="nowhere").text
    assert "is serving on 127.0.0.1:" in tab.press("Start serving", listen="127.0.0.1:0").text
    assert is_served(Store(tmp_path))
    assert "from another program" in shown.reload().text

    before = tab.values("listen")
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        taken = f"127.0.0.1:{other_program.getsockname()[1]}"
        assert "the port is taken" in tab.press("Serve there", listen=taken).error
    assert tab.reload().values("listen") == before
    assert is_served(Store(tmp_path))


def test_each_tab_creates_the_project_that_it_shows(office):
    first = office.begin("north", "south")
    second = office.begin("north", "east", "lung", schema=office.file("standard.toml", SCHEMA.to_toml()))
    assert "under the blind profile" in first.text
    twin = first.another()
    first.press("Create the project", name="first")
    second.press("Create the project", name="second")
    made = [office.store.project(name).manifest for name in ("first", "second")]
    assert [(manifest.owners, manifest.encoding.profile) for manifest in made] == [
        (["north", "south"], "blind"),
        (["north", "east"], "standard"),
    ]
    assert "already finished" in twin.press("Create the project", name="twin").text


def test_terms_from_files_that_were_since_changed_are_refused(office):
    tab = office.begin("north", "south")
    tab.another().press("Back to the files").press("Continue", cards=office.cards("east"))
    assert "the choice of files changed" in tab.press("Create the project", name="stale").error
    assert "east" in tab.text


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"owners": {"nroth": {"payload": ["pulse"]}}}, "'nroth', but the owners are north, south"),
        ({"admit": "cohort", "cohort": "nroth"}, "'nroth'"),
        ({"studies": {"heart": {"payload": {"nroth": ["pulse"]}}}}, "'nroth'"),
        ({"studies": {"haert": {"payload": {"north": ["pulse"]}}}}, "'haert', but the researchers are heart"),
    ],
)
def test_a_misspelt_name_is_refused_and_the_policy_file_can_be_removed(office, policy, cause):
    tab = office.begin(policy=policy)
    assert cause in tab.error
    assert "Name and terms" in tab.press("Continue", {"kept-policy": []}).text


def test_a_file_of_another_kind_is_named_for_what_it_is(office):
    records = office.file("records.csv", "id,surname,postcode\n1,Smith,2600\n")
    assert "records.csv is a table of records, but a schema is wanted" in office.begin(schema=records).error
    assert "schema.toml is a schema, but a card is wanted" in office.begin(cards=office.schema).error


def test_a_repeated_card_is_refused_at_once_and_going_back_keeps_both_forms(office):
    copy = office.file("copy.json", office.cards("north")[0].read_text())
    tab = office.begin(cards=[*office.cards(), copy], profile="hardened")
    assert "copy.json repeats the card of north" in tab.error
    tab.press("Continue", {"kept-cards": tab.values("kept-cards")[:-1]})
    tab.press("Back to the files", {"name": "typed", "duplicates:south": "yes"})
    assert (len(tab.values("kept-cards")), tab.values("profile")) == (3, ["hardened"])
    tab.press("Continue", cards=office.cards("lung"))
    assert (tab.values("name"), tab.values("duplicates:south")) == (["typed"], ["yes"])
    assert "The study lung" in tab.text


def test_a_policy_file_passes_through_the_form_unchanged(office):
    written = {
        "ethics": "HREC 1",
        "owners": {"south": {"duplicates": True}},
        "matching": {"precision": 0.999},
        "studies": {"heart": HEART, "lung": {"payload": {"south": ["pulse"]}}},
    }
    tab = office.begin("north", "south", "heart", "lung", policy=written)
    assert "precision = 0.999" in tab.text
    tab.press("Create the project", name="whole")
    assert office.store.project("whole").manifest.policy == Policy.checked(written, "")
    assert "'Diagnosis, main' is one column" in tab.text


@pytest.mark.parametrize("researchers", [["heart"], []])
def test_an_untouched_form_gives_back_a_policy_without_studies(office, researchers):
    policy = Policy.checked({"admit": "all", "owners": {"north": {"payload": ["Diagnosis, main"]}}}, "")
    cards = [office.parties[name].identity.card() for name in ("north", "south", *researchers)]
    assert TermsForm.of(policy, cards).policy() == policy


def test_a_studys_terms_can_be_typed_and_a_refusal_keeps_them(office):
    north = "study:heart:north:"
    typed = {"name": "typed", "purpose": "Why", "ends": "2020-01-01", f"{north}payload": "born\r\nadmitted"}
    tab = office.begin().press("Add another", typed | {f"{north}columns:0:column": "born"})
    for changes, faulty, cause in [
        ({"name": "Bad name"}, "name", "letters, digits"),
        ({"name": "typed", "address": "here"}, "address", "an address looks like"),
        ({"address": "127.0.0.1:7443", "study:heart:flag": "yes"}, "study:heart:admit", "untick"),
        ({"study:heart:flag": []}, f"{north}columns:0:column", "Choose what 'born' leaves as"),
        ({f"{north}columns:0:form": "age-band"}, f"{north}columns:0:column", "needs on and years"),
        (
            {f"{north}columns:0:form": "birth-year", f"{north}columns:1:form": "month"},
            f"{north}columns:1:column",
            "own",
        ),
        ({f"{north}columns:1:column": "left"}, f"{north}columns:1:column", "Add 'left' to the payload"),
    ]:
        assert cause in tab.press("Create the project", changes).error
        assert [marked.attributes["name"] for marked in tab.page.all(**{"aria-invalid": "true"})] == [faulty]
    assert "has passed" in tab.press("Create the project", {f"{north}columns:1:column": "admitted"}).error
    tab.press("Create the project", ends="2090-01-01")
    policy = office.store.project("typed").manifest.policy
    forms = {name: terms.form for name, terms in policy.studies["heart"].columns["north"].items()}
    assert (policy.purpose, policy.ends.year, forms) == ("Why", 2090, {"born": "birth-year", "admitted": "month"})


def test_the_invitations_address_is_shown_and_can_be_changed(office):
    tab = office.begin().press("Create the project", name="moved")
    other = tab.another()
    assert "Only parties on this machine" in tab.text
    assert "an address looks like" in tab.press("Change the address", address="unix:/run").error
    assert "call unit.example.org:7443" in tab.press("Change the address", address="unit.example.org:7443").text
    assert json.loads(tab.follow("Invitation for north").content)["address"] == "unit.example.org:7443"
    assert "the address changed" in other.press("Change the address").error
    assert b"change address unit.example.org" in tab.follow("Audit log").follow("Download them all").content


def test_revoking_is_explained_and_confirmed_and_a_withdrawal_is_shown(office):
    tab = office.create("guarded", "north", "south", "east", "heart").follow("Revoke east")
    assert "Nothing is erased, and its records are still linked" in tab.text
    assert not office.store.project("guarded").is_revoked("east")
    tab.press("Revoke east")
    assert office.store.project("guarded").is_revoked("east")
    assert "Go on without east" in tab.another().follow("Amendment").follow("Propose an amendment").text
    office.owner("south", "withdraw", "--yes", "--project", "guarded")
    assert "south owner Has withdrawn" in tab.press("Let east in again").text
    assert not office.store.project("guarded").is_revoked("east")


def test_an_amendment_is_proposed_seen_withdrawn_and_put_in_force(office):
    overview = office.create("amended")

    def drafted(**inputs):
        return overview.another().follow("Amendment").follow("Propose").press("Continue", inputs)

    assert "changes nothing" in drafted().press("Propose the amendment").error
    assert "repeats the card of heart" in drafted(added=office.cards("heart")).error
    assert "is not new" in drafted(replacing=office.cards("heart")).error
    first, late = drafted(), drafted()
    reloaded = first.another()
    first.press("Propose the amendment", ethics="HREC 9")
    assert "Proposed, and not yet in force" in reloaded.reload().text
    assert "new Ethics reference of the project: HREC 9" in first.text
    assert "Nothing was proposed" in late.press("Propose the amendment", purpose="Late").error
    office.sign(first, "amended", "north")
    assert "north signed south awaited" in first.reload().text

    second = drafted(added=office.cards("lung"))
    assert second.values("study:lung:north:payload") == [""]
    second.press("Propose the amendment", {"study:lung:south:payload": "breath"})
    assert "the amendment changed" in first.press("Withdraw the amendment").error
    office.sign(second, "amended", "north", "south")
    assert "To lung, south releases breath" in overview.reload().text
    assert "invitation for heart, lung, and send it" in second.reload().text
    overview.follow("Invitation for lung")
    assert "invitation for heart, and send it" in overview.reload().text
    past = second.follow("Read amendment 1").text
    assert "signed by north, south" in past
    assert "new To lung, south releases breath" in past
    assert "To heart, north releases pulse" in overview.page.all(id="terms", **{"data-live": None})[0].text

    ending = drafted(ended="heart").press("Propose the amendment")
    assert list(office.store.project("amended").history.proposed.manifest.studies) == ["lung"]
    assert "No amendment is proposed" in ending.press("Withdraw the amendment").text


def test_the_schema_and_the_profile_are_amended(office):
    overview = office.create("refitted")

    def drafted(**inputs):
        return overview.another().follow("Amendment").follow("Propose").press("Continue", inputs)

    def encoding():
        manifest = office.store.project("refitted").manifest
        return manifest.encoding.profile, len(manifest.encoding.fields)

    assert "is a card, but a schema is wanted" in drafted(schema=office.cards("north")).error
    assert "changes nothing" in drafted(profile="blind").press("Propose the amendment").error
    tab = drafted(schema=office.file("fewer.toml", FEW_FIELDS.to_toml()), profile="standard")
    assert "linked on given_name, surname, date_of_birth, under the standard profile" in tab.text
    assert "new The unit learns filters" in tab.press("Propose the amendment").text
    assert encoding() == ("blind", 7)
    office.sign(tab, "refitted", "north", "south")
    assert encoding() == ("standard", 3)

    tab = drafted(profile="blind").press("Propose the amendment")
    assert "goes The unit learns filters" in tab.text
    office.sign(tab, "refitted", "north", "south")
    assert encoding() == ("blind", 3)


def test_what_a_revoked_owner_would_block_is_refused_and_a_removed_one_is_no_cohort(office):
    overview = office.create("blocked", "north", "south", "east", "heart")
    earlier = overview.another()
    overview.follow("Revoke east").press("Revoke east")
    assert "east is revoked. Let it in again, or propose" in overview.reload().text
    assert "No epoch can start" in overview.text
    assert "east cannot do while revoked" in earlier.press("Start a new epoch", confirm_epoch="blocked").error

    tab = overview.another().follow("Amendment").follow("Propose")
    assert "east is revoked and cannot sign" in tab.press("Continue").error
    tab.press("Continue", removed="east")
    assert "All of north's people" in tab.text
    assert "All of east's people" not in tab.text
    assert "cannot be the cohort" in tab.press("Propose the amendment", {"study:heart:admit": "cohort:east"}).error
    office.sign(tab.press("Propose the amendment", {"study:heart:admit": "linked"}), "blocked", "north", "south")
    assert "All of east's people" not in tab.reload().follow("Propose").press("Continue").text


def test_moving_to_another_port_says_that_the_invitations_are_wrong(office):
    tab = office.begin().press("Create the project", name="left-behind")
    (first,) = tab.values("listen")
    assert "are wrong now" not in tab.text
    assert "invitations of left-behind are wrong now" in tab.press("Serve there", listen="127.0.0.1:0").text
    assert "invitations of left-behind are wrong now" in tab.another().go("/").text
    tab.follow("Invitation for north")
    tab.press("Change the address", address=tab.values("listen")[0])
    assert "are wrong now" not in tab.text
    assert "invitation for north, south, heart, and send it" in tab.reload().text
    tab.press("Serve there", listen=first)
