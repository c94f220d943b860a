import io
import json
import re
import sys
from pathlib import Path

import pytest
import typer

from linkage_unit import cli as unit_cli
from owner_agent import cli as owner_cli
from pprl.commands import main as trial_cli
from pprl.commands.console import application, run, say
from researcher import cli as researcher_cli
from tests.support.idle_unit import idle_unit, link
from tests.support.parties import FEW_FIELDS, Project


def test_letters_that_the_output_cannot_hold_are_escaped(monkeypatch):
    app = application("")
    app.command("read")(lambda: say("Read é and б.csv"))
    output = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output, "cp1252", newline=""))
    run(lambda: app(["read"], standalone_mode=False))
    assert output.getvalue() == b"Read \xe9 and \\u0431.csv\n"


def json_of(result):
    return json.loads(result.out)


def test_json_is_all_that_standard_output_holds(finished):
    status = finished.run("a", "status", "--json")
    assert json_of(status).items() >= {"version": 1, "phase": "published", "yet_to_release": []}.items()
    assert "The run is published." in status.err
    (project,) = json_of(finished.operate("status", "--json"))["projects"]
    assert (project["fingerprint"], project["records"]) == (finished.fingerprint, {"a": 600, "b": 600})
    assert json_of(finished.operate("report", "--json"))["summary"]["links"] == finished.summary().links
    assert json_of(finished.operate("audit", "--json"))["entries"][0]["action"] == "create"
    assert json_of(finished.operate("review", "--json"))["decisions"] == []


@pytest.mark.parametrize("module", [unit_cli, owner_cli, researcher_cli, trial_cli])
def test_every_command_that_ends_has_json_and_the_manual_lists_it(module):
    manual = (Path(__file__).parents[3] / "docs" / "json.md").read_text()
    for name, command in typer.main.get_command(module.app).commands.items():
        if name not in ("serve", "ui", "pair"):
            assert any("--json" in option.opts for option in command.params), name
            assert re.search(rf"[` ]{name}[` ]", manual), name


def test_the_commands_on_a_run_give_its_number(tmp_path, few_people):
    with idle_unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path, schema=FEW_FIELDS, publish="after-review")
        project.submit(few_people)
        assert project.operate("cancel", "--get", "run").out == "1\n"
        assert project.operate("rerun", "--get", "run").out == "2\n"
        link(project)
        assert project.operate("publish", "--get", "run").out == "2\n"


def test_one_value_comes_bare(finished):
    reading = ("a", "join", finished.invitation("a"), "--get")
    assert finished.run(*reading, "fingerprint").out == f"{finished.fingerprint}\n"
    assert finished.run(*reading, "joined").out == "false\n"
    misspelt = finished.run(*reading, "print", status=2)
    assert misspelt.out == ""
    assert re.search(r"It has: version, .*fingerprint", misspelt.err)


def test_a_refusal_is_json_too_and_keeps_its_status(finished):
    refused = finished.run("a", "status", "--project", "other", "--json", status=2)
    assert json_of(refused)["error"].startswith("There is no project 'other'")


def test_the_json_of_a_check_counts_and_quotes_no_cell(finished, people):
    check = json_of(finished.run("a", "check", people[0], "--json"))
    assert (check["records"], check["stops"]) == (600, [])
    assert set(check["fields"][0]) == {"name", "origin", "missing", "invalid"}
