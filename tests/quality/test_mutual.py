"""The links and the estimates of the mutual profile, in trial runs, and its audit."""

import json

import numpy as np
import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.evaluation.metrics import evaluate_files
from pprl.linkage.clustering.constraints import NO_CONSTRAINTS
from pprl.linkage.pairs import Pairs
from pprl.linkage.settings import Settings
from pprl.schema.schema import Field, Kind
from pprl.schemes.match_keys.vectors import ComparisonTable, NonMatches
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.unit.linking import Source, graded_by_counts, link_by_counts
from pprl.schemes.profiles import under_profile
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.parties import FEW_FIELDS, OPEN_SCHEMA, read, run, save
from tests.support.remembering import remembering


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("files"), SynthConfig(rows=2000))


def link(files, folder):
    options = ["--out", folder / "links.csv", "--summary", folder / "summary.json"]
    with remembering():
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
    """Two such records are linked if that field agrees, as it does in the second family."""
    person = {"given_name": "Jaden", "sex": "M", "date_of_birth": "1980-03-25", "city": "Leeds"}
    first = person | {"id": "x", "surname": "Quarrington", "street": "12 Wren Lane", "postcode": "41577"}
    second = first | {"id": "y", "given_name": "Caden", "surname": "Oyelaran", "street": "7 Kiln Road"}
    second |= {"date_of_birth": "1971-11-02", "postcode": "90318", column: values[0].replace("5", "7")}
    second_relative = {name: value.replace("J", "C").replace("03-25", "11-02") for name, value in relative.items()}
    rows = [first | {column: values[0]}, second], [first | relative | {column: values[1]}, second | second_relative]
    tables = [
        pl.concat([read(file)[:500], pl.DataFrame(own)], how="diagonal") for file, own in zip(files, rows, strict=True)
    ]
    links, _ = link(save(tmp_path, dict(zip("ab", tables, strict=True))), tmp_path)
    assert [links.filter(id=family)["link_id"].n_unique() for family in "xy"] == [2, 1]


def linked_counts(layout, candidates, known, rate):
    """The vectors that are linked between two files of 10,000. Each dictionary counts the pairs with a vector."""
    vectors, known = (np.repeat(np.uint8([*counts]), [*counts.values()], axis=0) for counts in (candidates, known))
    persons = np.arange(len(vectors), dtype=np.int32)
    graded = graded_by_counts(layout, ComparisonTable(Pairs(persons, 10_000 + persons), vectors))
    sources = [Source(name, 10_000, False, NonMatches(known, rate)) for name in "ab"]
    linkage = link_by_counts(layout, sources, graded, Settings(), Progress(), NO_CONSTRAINTS, keep_candidates=False)
    return set(map(tuple, vectors[np.equal(*linkage.clustering.clusters.reshape(2, -1))[persons]].tolist()))


def test_one_common_tag_links_where_the_files_share_nearly_everyone():
    layout = MutualLayout.of(FEW_FIELDS.under(Profile.MUTUAL))
    candidates = {(1,): 480} | {(tags,): 320 for tags in range(2, 11)} | {(30,): 6300}
    assert (1,) in linked_counts(layout, candidates, {(1,): 1500, (2,): 240, (3,): 80, (4,): 70, (5,): 80}, 3e-4)


def test_namesakes_stay_apart_where_only_one_owner_has_identifiers_to_part_its_own():
    fields = [*FEW_FIELDS.fields, Field(name="ssn", kind=Kind.IDENTIFIER, bits=100)]
    layout = MutualLayout.of(FEW_FIELDS.model_copy(update={"fields": fields}).under(Profile.MUTUAL))
    stranger, namesake, contradicted, match = (1, 0, 0, 0), (4, 0, 0, 0), (4, 0, 1, 0), (30, 0, 0, 0)
    candidates = {stranger: 900, namesake: 130, match: 5000}
    assert linked_counts(layout, candidates, {stranger: 3600, namesake: 40, contradicted: 360}, 4e-5) == {match}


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
