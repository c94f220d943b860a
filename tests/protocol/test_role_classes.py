"""A project through the public class of each role."""

import re
from pathlib import Path

import pandas as pd
import pytest

import pprl
from owner_agent import Owner
from tests.support.parties import run


def test_the_manuals_example_takes_a_project_from_the_cards_to_the_tables(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    monkeypatch.chdir(tmp_path)
    run("pprl", "synth", "people", "--rows", 300)
    run("pprl", "schema", "people/a.csv", "people/b.csv", "--out", "schema.toml")
    names = {"__name__": "__main__"}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    tables, unit = names["tables"], names["unit"]
    assert names["links"]["id"].equals(names["frames"]["a"]["id"])
    assert set(tables["a"]["study_id"]) == set(tables["b"]["study_id"])
    assert tables["a"]["diagnosis"].count() > 50
    assert unit.status("cohort")[0]["records"] == {"a": 300, "b": 300}

    assert names["parties"]["heart"].export("tables", format="parquet")["tables"]["a"]["rows"] == tables["a"].height
    assert names["parties"]["heart"].report("tables")["outdated"] == []
    assert unit.report("cohort", out="run.html")["report"].exists()
    assert unit.review("cohort")["decisions"] == []
    assert len(unit.audit()) == unit.verify_audit()[0]

    owner = Owner("a")
    assert owner.agreement("agreement.html") == "cohort"
    assert unit.receipts("cohort", "a", "receipts.jsonl") == len(owner.receipts("receipts.jsonl")) > 0
    with unit.serving(names["address"]):
        assert owner.status()["phase"] == "published"
        for same_records in (pd.read_csv("people/a.csv", dtype=str), "people/a.csv"):
            assert "Sent 0 row(s), and removed 0" in owner.submit(same_records).messages[-1]
        with pytest.raises(pprl.PprlError, match="would remove 200"):
            owner.submit(names["frames"]["a"].head(100))
        with pytest.raises(pprl.PprlError, match="neither"):
            owner.release([1])
