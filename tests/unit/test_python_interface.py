"""The five public Python names."""

import re
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import pprl
from pprl.schema.schema import Schema
from tests.support.parties import clusters, run


def test_pandas_and_polars_frames_link_alike(people):
    frames = [{path.stem: library.read_csv(path) for path in people} for library in (pl, pd)]
    assert clusters(pprl.link(frames[0], seed=1).links) == clusters(pprl.link(frames[1], seed=1).links)
    with pytest.raises(pprl.PprlError, match="neither"):
        pprl.link({"a": [1]})


def test_the_manuals_example_runs_and_lists_every_public_name(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    names = {}
    monkeypatch.chdir(tmp_path)
    run("pprl", "synth", "people", "--rows", 1000)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["measures"]["f1"] > 0.97
    assert [len(names["filters"]), len(names["filters"][0])] == [1000, 128]
    assert all(f"`pprl.{name}" in page for name in pprl.__all__)


def test_a_mapping_gives_repeated_ids_and_the_encoding_of_bytes():
    person = {"given_name": "Zofia", "date_of_birth": "1980-03-25", "street": "4 Mill Lane"}
    visits = pl.DataFrame([{"id": "1", "surname": name.encode("cp1250"), **person} for name in ("Nowak", "Łęcka")])
    other = pl.DataFrame([{"id": "9", "surname": "Lecka", **person}])
    mapping = {"repeated_ids": True, "encoding": "cp1250", "layout": {"id": "1-8"}}
    linkage = pprl.link({"a": visits, "b": other}, mappings={"a": mapping}, seed=1)
    assert linkage.links.select("id", "link_id", "dice").rows() == [("1", 0, 1.0), ("9", 0, 1.0)]
    assert any("layout are not used" in warning for warning in linkage.summary["warnings"])


def test_a_former_name_adds_no_filter_to_those_of_the_rows(tmp_path, caplog):
    frame = pl.DataFrame({"id": ["1", "2"], "surname": ["Nowak", "Lee"], "maiden_name": ["Kowal", None]})
    fields = [{"name": "surname", "kind": "surname", "bits": 100}]
    (tmp_path / "schema.toml").write_text(Schema(profile="standard", encoding_version=2, fields=fields).to_toml())
    options = {"schema": tmp_path / "schema.toml", "secret": bytes(32)}
    assert pprl.encode(frame, **options) == pprl.encode(frame.drop("maiden_name"), **options)
    assert "are left out" in caplog.text
