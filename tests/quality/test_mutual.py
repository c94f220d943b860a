"""The links and the estimates of the mutual profile, in trial runs, and its audit."""

import json

import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.evaluation.metrics import evaluate_files
from pprl.schema.schema import Kind
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.profiles import under_profile
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.parties import OPEN_SCHEMA, read, run, save


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("files"), SynthConfig(rows=2000))


def link(files, folder):
    options = ["--out", folder / "links.csv", "--summary", folder / "summary.json"]
    run("pprl", "link", *files, "--profile", "mutual", "--seed", 1, *options)
    return read(folder / "links.csv"), json.loads((folder / "summary.json").read_text())


def test_the_links_are_good_and_the_estimates_hold(files, tmp_path):
    _, summary = link(files, tmp_path)
    measures = evaluate_files(tmp_path / "links.csv", files[0].with_name("truth.csv"), None)
    assert measures["f1"] > 0.975
    for name in ("precision", "recall"):
        lowest, highest = summary[f"{name}_interval"]
        assert lowest <= measures[name] <= highest


@pytest.mark.parametrize(
    ("column", "values", "relative"),
    [
        ("birth_order", ("1", "2"), {"given_name": "Jayden"}),
        ("suffix", ("Sr", "Jr"), {"date_of_birth": "2005-03-25"}),
        ("ssn", ("518273645", "518273646"), {"given_name": "Jayden"}),
        ("ssn", ("518273645", "402918377"), {"date_of_birth": "2005-03-25"}),
    ],
)
def test_twins_and_namesakes_stay_apart_where_a_field_says_so(files, tmp_path, column, values, relative):
    """The same two records are linked if that field agrees."""
    person = {"id": "x", "given_name": "Jaden", "surname": "Quarrington", "sex": "M", "date_of_birth": "1980-03-25"}
    person |= {"street": "12 Wren Lane", "city": "Leeds", "postcode": "41577"}

    def are_linked(other_value):
        rows = [person | {column: values[0]}, person | relative | {column: other_value}]
        tables = [
            pl.concat([read(file)[:500], pl.DataFrame(row)], how="diagonal")
            for file, row in zip(files, rows, strict=True)
        ]
        links, _ = link(save(tmp_path, dict(zip("ab", tables, strict=True))), tmp_path)
        return links.filter(id="x")["link_id"].n_unique() == 1

    assert are_linked(values[0])
    assert not are_linked(values[1])


def test_every_key_holds_a_part_of_the_given_name_or_the_birth_date():
    personal = {field.name for field in OPEN_SCHEMA.fields if field.kind in (Kind.GIVEN_NAME, Kind.DATE_OF_BIRTH)}
    for key in MutualLayout.of(OPEN_SCHEMA.under(Profile.MUTUAL)).keys:
        assert personal & {piece.field for term in key for piece in term}


def test_a_validation_identifier_is_refused_since_the_shared_secret_would_open_it():
    with pytest.raises(InputError, match="no validation identifier"):
        under_profile(OPEN_SCHEMA.model_copy(update={"validation_field": "ssn"}), Profile.MUTUAL)


def test_the_audit_finds_nobody_with_the_secret_and_some_with_the_other_owner(files, tmp_path):
    options = ["--summary", tmp_path / "audit.json", "--report", tmp_path / "audit.html"]
    run("pprl", "audit", files[0], "--profile", "mutual", "--seed", 1, "--sample", 500, *options)
    audit = json.loads((tmp_path / "audit.json").read_text())
    assert audit["with_secret"] == 0
    assert 5 * audit["random_guess"] < max(audit["reidentified"].values()) < 0.2
    assert audit["with_an_owner"] > 10 * audit["random_guess"]
    assert "Together with the other owner" in (tmp_path / "audit.html").read_text()
