"""What the trial pages show of a run, and what they export."""

import io
import re
import tomllib

import polars as pl

from pprl.schema.schema import Schema
from tests.support.parties import Project, read


def write_people(path, *rows):
    path.write_text("\n".join(["id,given_name,surname,date_of_birth,postcode", *rows]))
    return path


def test_the_report_names_what_was_linked_and_uses_no_unexplained_term(tab, files):
    tab.press("Link the files", files=files, profile="standard", duplicates="yes")
    assert "Files a.csv, b.csv Fields given name, surname, date of birth" in tab.text
    assert "Profile Standard." in tab.text
    assert "Options a file may hold a person twice" in tab.text
    assert not re.search("whitened|F1|decoy|runners-up|latent class", tab.text)


def test_the_menu_and_the_report_follow_the_present_state(tab, files):
    assert tab.steps == ["Files"]
    assert "Link some files first" in tab.another().go("/label").text
    tab.press("Link the files", files=files)
    assert tab.steps == ["Files", "Report", "Links", "Possible matches", "Label pairs", "Your labels", "Export"]
    tab.another().go("/").press("Remove")
    assert "The files or options have changed since run 1" in tab.reload().text


def test_a_threshold_from_an_earlier_report_is_refused_and_so_are_its_downloads(linked):
    earlier_report = linked.another()
    earlier_export = linked.another().go("/export")
    linked.press("Link again at this cut", threshold="0.8")
    assert "linked from a probability of 0.8," in linked.text
    assert linked.values("threshold") == ["0.8"]

    assert "Nothing was done" in earlier_report.press("Link again at this cut").error
    assert "the latest is run 2" in earlier_export.follow("Links as CSV").text
    assert "from 0.1 to 0.9999" in linked.press("Link again at this cut", threshold="80").error
    assert "probability of 0.8" not in linked.press("Link again at this cut", threshold="").text


def test_a_date_in_two_spellings_is_not_marked(tab, tmp_path):
    north = write_people(tmp_path / "north.csv", "1,Bill,Quist,2002-04-25,4711")
    south = write_people(tmp_path / "south.csv", "7,William,QUIST,25/04/2002,4712")
    tab.press("Link the files", files=[north, south]).follow("Links")
    (card,) = tab.page.all("section")
    assert [mark.text for mark in card.all("mark")] == ["1", "2"]
    assert "25 Apr '02 typed 2002-04-25 25 Apr '02 typed 25/04/2002" in card.text
    assert "william typed Bill william" in card.text


def test_a_run_without_links_claims_no_precision(tab, tmp_path):
    north = write_people(tmp_path / "north.csv", "1,Bill,Quist,2002-04-25,4711")
    south = write_people(tmp_path / "south.csv", "7,Ada,Wong,1970-01-30,2000")
    assert "Links 0 Estimated precision no links" in tab.press("Link the files", files=[north, south]).text


def test_a_group_is_shown_whole_and_each_record_with_its_own_probability(tab, files, tmp_path):
    rows = pl.read_csv(files[0], infer_schema=False)
    person = rows.drop_nulls().head(1)
    copies = [person.with_columns(pl.lit(f"copy{number}").alias(rows.columns[0])) for number in range(3)]
    copies[2] = copies[2].with_columns(surname=pl.col("surname") + "x", street=None)
    pl.concat([rows, *copies], how="vertical_relaxed").write_csv(tmp_path / "ward.csv")
    tab.press("Link the files", files=tmp_path / "ward.csv")
    links = pl.read_csv(io.BytesIO(tab.go("/export").follow("Links as CSV").content))

    card = tab.follow("Duplicates").page.all("section")[0]

    assert card.text.startswith("4 records: 4 in ward")
    assert all(f"ward: copy{number}" in card.text for number in range(3))
    assert [mark.text for mark in card.all("mark")] == ["x"]
    weakest = links.filter(id="copy2")["link_probability"].item()
    assert f"Weakest link {'over 99.9%' if weakest > 0.999 else format(weakest, '.1%')}" in card.text


def test_a_project_from_the_exported_schema_and_policy_releases_what_was_ticked(linked, files, unit, tmp_path):
    schema = Schema.model_validate(tomllib.loads(linked.follow("Export").follow("the schema").content.decode()))
    linked.go("/report")
    linked.press("Link again at this cut", threshold="0.6").follow("Export")
    assert "Tick at least one payload column" in linked.press("Make the policy").error
    offered = [label.text for label in linked.page.all("fieldset")[0].all("label")]
    assert "diagnosis" in offered
    assert not {"id", "surname", "date_of_birth"} & set(offered)
    choices = {"payload-0": str(offered.index("diagnosis")), "owner-0": "A", "researcher": "researcher"}
    assert "an owner of its own" in linked.press("Make the policy", choices | {"owner-1": "a"}).error

    linked.press("Make the policy", choices | {"owner-1": "b", "admit": "cohort-of-0"})

    policy = tomllib.loads(linked.follow("Download the policy").content.decode())
    project = Project(unit, tmp_path, schema=schema, terms=policy.pop("owners"), payload=(), **policy)
    study = project.complete(files)
    assert project.summary().probability == 0.6
    assert sorted(study["a"]["diagnosis"]) == sorted(read(files[0])["diagnosis"])
    assert "diagnosis" not in study["b"].columns


def test_sex_and_coarse_forms_are_offered_and_names_under_any_header_are_not(tab, files, unit, tmp_path):
    north = tmp_path / "a.csv"
    read(files[0]).with_columns(visitor=pl.col("surname").shift(), ward_name=pl.lit("North")).write_csv(north)
    tab.press("Link the files", files=[north, files[1]]).follow("Export")
    offered = [label.text for label in tab.page.all("fieldset")[0].all("label")]
    assert "ward_name" in offered
    assert "visitor" not in offered
    assert offered[-4:-1] == ["Sex", "Year of birth", "Age in bands of 10 years"]

    ticks = {"payload-0": [str(place) for place in range(len(offered) - 4, len(offered))]}
    assert "the age is taken" in tab.press("Make the policy", ticks).error
    assert "needs a named study" in tab.press("Make the policy", age_on="2020-12-31").error
    tab.press("Make the policy", researcher="researcher")
    studies = tomllib.loads(tab.follow("Download the policy").content.decode())["studies"]
    project = Project(unit, tmp_path, payload=(), studies=studies)
    project.run("a", "submit", north)
    released = project.run("a", "release", north, "--override", "uniqueness", "--reason", "Agreed.").out
    assert "rows with sex, birth_year, age_band, postcode_area for researcher" in released


def test_the_links_are_beside_the_report_and_the_cleaned_and_blended_tables_under_export(linked, files):
    links = pl.read_csv(linked.follow("Links as CSV").content)
    assert links.equals(pl.read_csv(linked.go("/links/1").follow("Links as CSV").content))
    blended = pl.read_csv(linked.follow("More tables").follow("The blended table as CSV").content)
    assert dict(blended.select("link_id", "records").rows()) == dict(links["link_id"].value_counts().rows())
    cleaned = pl.read_csv(linked.follow("b.csv, cleaned, as CSV").content, infer_schema=False)
    assert cleaned["id"].equals(read(files[1])["id"])
    assert cleaned["surname"].equals(cleaned["surname"].str.to_lowercase())
