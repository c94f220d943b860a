"""clkhash's schemas and filters, in and out."""

import json
from pathlib import Path

import polars as pl
import pytest

import pprl
from pprl.interchange.clks import encode_table
from pprl.records.io.formats import from_frame
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from pprl.schema.schema import Field, Schema
from tests.support.parties import SCHEMA, read, run

CLKHASH = Path(__file__).parents[2] / "clkhash"

VECTORS = json.loads((CLKHASH / "vectors.json").read_text())


def encode(folder, table, schema, name="clks.json", status=0):
    (folder / "secret.txt").write_text("test\n" if schema.suffix == ".json" else "a secret of some length")
    options = ["--schema", schema, "--secret-file", folder / "secret.txt", "--out", folder / name]
    return run("pprl", "encode", table, *options, status=status)


@pytest.mark.parametrize("vector", VECTORS)
def test_the_filters_equal_those_that_clkhash_made(tmp_path, vector):
    (tmp_path / "schema.json").write_text(json.dumps(vector["schema"]))
    encode(tmp_path, CLKHASH / "people.csv", tmp_path / "schema.json")
    assert json.loads((tmp_path / "clks.json").read_text())["clks"] == vector["clks"]


def test_a_row_of_empty_cells_keeps_its_position(tmp_path):
    hashing = {"comparison": {"type": "ngram", "n": 2}, "strategy": {"bitsPerToken": 5}}
    features = [{"identifier": name, "format": {"type": "string"}, "hashing": hashing} for name in "ab"]
    (tmp_path / "schema.json").write_text(json.dumps(VECTORS[0]["schema"] | {"features": features}))
    (tmp_path / "in.csv").write_text("a,b\nann,lee\n,\nbob,ray\n\n")
    filters = encode_table(read_table(tmp_path / "in.csv"), ColumnMapping(), tmp_path / "schema.json", b"test", print)
    assert filters.any(axis=1).tolist() == [True, False, True]


def test_an_option_that_we_lack_is_refused_by_name(tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(VECTORS[0]["schema"]).replace("positional", "skipGrams"))
    assert "skipGrams" in encode(tmp_path, CLKHASH / "people.csv", tmp_path / "schema.json", status=2).err


def test_filters_made_elsewhere_link(tmp_path, people):
    (tmp_path / "schema.toml").write_text(SCHEMA.to_toml())
    for path in people[:2]:
        encode(tmp_path, path, tmp_path / "schema.toml", f"{path.stem}.json")
    run("pprl", "link", tmp_path / "a.json", tmp_path / "b.json", "--out", tmp_path / "links.csv")
    links = read(tmp_path / "links.csv").with_columns(pl.col("source") + pl.col("id").alias("id"))
    links = links.select(source=pl.col("source").str.head(1), id="source", link_id="link_id")
    assert pprl.evaluate(links, read(people[0].with_name("truth.csv")).filter(pl.col("source") != "c"))["f1"] > 0.97


def test_unusable_cells_are_reported_under_our_own_schema(tmp_path):
    schema = Schema(profile="standard", fields=[Field(name="born", kind="date_of_birth", bits=100)])
    (tmp_path / "schema.toml").write_text(schema.to_toml())
    table = from_frame("in", pl.DataFrame({"id": [1, 2], "born": ["1980-03-25", "soon"]}))
    notes = []
    encode_table(table, ColumnMapping(), tmp_path / "schema.toml", b"a secret of some length", notes.append)
    assert notes == ["in: column 'born' is invalid or incomplete in row 3. What is usable was kept."]
