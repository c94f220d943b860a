"""A payload value reaches the researcher as its owner's program shows it, whichever formats the two use."""

import random
from datetime import date, datetime, time, timedelta

import openpyxl
import polars as pl
import pyreadstat
import pytest

from owner_agent.releasing import payload_guard
from pprl.core.progress import Progress
from researcher.saved_study import load_study
from researcher.study import fetch_study
from researcher.writing.files import save_table
from tests.support.parties import Project, fixed_keys, read
from tests.support.typed_files import WORKBOOK_WRITERS, write_query, write_statistics

COLUMNS = ["serial", "amount", "dose", "visit", "seen", "clock", "code", "remark"]
READ = ["csv", "parquet", "sql", "xlsx", "xls", "ods", "dta", "sav", "zsav", "xpt", "sas7bdat"]


@pytest.fixture(scope="module")
def cohort(unit, people, tmp_path_factory):
    """A project whose study includes only linked people, with one of the linked IDs of `a` and one that is not."""
    project = Project(unit, tmp_path_factory.mktemp("values"), payload=COLUMNS)
    with fixed_keys():
        project.submit(people)
        links, others = project.links().partition_by("source")
        is_linked = links["link_id"].is_in(others["link_id"].implode())
        project.run("b", "release", people[1], *(word for name in COLUMNS for word in ("--withhold", name)))
        yield project, links["id"].filter(is_linked).sort().to_list(), links["id"].filter(~is_linked)[0]


def random_table(ids, seed):
    draw = random.Random(seed)
    first_day = datetime(1901, 1, 1)
    makers = {
        "amount": lambda: draw.choice([0, 1, -1]) * draw.randrange(10 ** draw.randint(1, 15)),
        "dose": lambda: float(f"{draw.uniform(-10, 10):.{draw.randint(1, 14)}f}e{draw.randint(-20, 4)}"),
        "visit": lambda: (first_day + timedelta(draw.randrange(50_000))).date(),
        "seen": lambda: first_day + timedelta(draw.randrange(50_000), draw.choice([0, draw.randrange(86_400)])),
        "clock": lambda: time(draw.randrange(24), draw.randrange(60), draw.randrange(60)),
        "code": lambda: f"0{draw.randrange(1000)}",
        "remark": lambda: "".join(draw.choices('xqéß,;"ж山&<', k=draw.randint(1, 9))),
    }
    columns = {name: [make() if draw.random() < 0.9 else None for _ in ids] for name, make in makers.items()}
    return pl.DataFrame({"id": ids, "serial": range(-len(ids), 0), **columns})


def read_back(path):
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).active.values
        return pl.DataFrame(rows, header, orient="row", infer_schema_length=None)
    if path.suffix in (".dta", ".sav"):
        frame = getattr(pyreadstat, f"read_{path.suffix[1:]}")(path, output_format="polars")[0]
        return frame.with_columns(pl.col(pl.String).replace("", None))
    return pl.read_parquet(path) if path.suffix == ".parquet" else read(path)


def as_type_of(cells, wanted):
    """A CSV has only text, and in every format a time of day is text."""
    if cells.dtype == pl.String and wanted.dtype.is_temporal():
        layout = {pl.Date: "%F", pl.Datetime: "%F %T", pl.Time: "%T"}[wanted.dtype.base_type()]
        return cells.str.strptime(wanted.dtype, layout)
    return cells.cast(wanted.dtype)


@pytest.mark.parametrize("kind", READ)
def test_a_typed_table_comes_back_equal_in_every_format(cohort, tmp_path, monkeypatch, kind):
    for search in ("why_identifying", "identities_in_text"):  # they change no value, and take most of the time
        monkeypatch.setattr(payload_guard, search, lambda *_: [])
    project, linked, _ = cohort
    table = random_table(linked[:30], seed=kind)
    path = tmp_path / f"visits.{kind}"
    options = []
    if kind in WORKBOOK_WRITERS:
        WORKBOOK_WRITERS[kind]([table.columns, *table.rows()], path)
    elif kind == "sql":
        options = ["--database", write_query(table, path)]
    elif kind == "csv":
        table.write_csv(path, datetime_format="%F %T", time_format="%T", float_scientific=False)
    elif kind == "parquet":
        table.write_parquet(path)
    else:
        write_statistics(table, path)
    project.run("a", "release", path, *options)

    study = fetch_study(project.member("researcher"), [], Progress())
    for written in ("csv", "parquet", "xlsx", "dta", "sav"):
        save_table(study, "a", tmp_path / f"a.{written}")
        found = read_back(tmp_path / f"a.{written}")
        if written != "csv":
            assert [name for name in COLUMNS if found[name].dtype == pl.String] == ["clock", "code", "remark"]
        found = pl.DataFrame([as_type_of(found[name], table[name]) for name in COLUMNS])
        assert found.sort("serial").rows() == table.drop("id").rows(), written


def release_codes(project, path, frame, status=0, **options):
    write_statistics(frame, path, **options)
    withheld = [f"--{'stop-withholding' if name in frame.columns else 'withhold'}={name}" for name in COLUMNS]
    return project.run("a", "release", path, *withheld, "--confirm-removals", status=status)


def test_codes_keep_their_labels_and_no_other_label_arrives(cohort, tmp_path):
    project, linked, unlinked = cohort
    frame = pl.DataFrame({"id": [*linked[:4], unlinked], "code": [11, 12, 4, -9, 77], "ward": [1] * 5})
    labels = {"code": {11: "Upper", 12: "Upper", -9: "Refused", 77: "Outsider", 78: "Unused"}, "ward": {1: "Hidden"}}
    release_codes(project, tmp_path / "a.sav", frame, variable_value_labels=labels, missing_ranges={"code": [-9]})
    assert sorted(project.study()["a"]["code"].cast(int)) == [-9, 4, 11, 12]
    assert read(project.folder / "researcher" / "study" / "payload.codebook.csv").rows() == [
        ("a", "code", "-9", "Refused", "true"),
        ("a", "code", "11", "Upper", "false"),
        ("a", "code", "12", "Upper", "false"),
    ]

    study = load_study(project.member("researcher"))
    assert save_table(study, "a", tmp_path / "out.sav") == []
    assert "stand for a missing value" in save_table(study, "a", tmp_path / "out.dta")[0]
    in_spss = pyreadstat.read_sav(tmp_path / "out.sav", user_missing=True)[1]
    in_stata = pyreadstat.read_dta(tmp_path / "out.dta")[1]
    arrived = {"code": {-9: "Refused", 11: "Upper", 12: "Upper"}}
    assert in_spss.variable_value_labels == in_stata.variable_value_labels == arrived
    assert in_spss.missing_ranges == {"code": [{"lo": -9, "hi": -9}]}
    assert b"<release>118<" in (tmp_path / "out.dta").read_bytes()


def test_statas_reasons_for_a_missing_value_stay_apart(cohort, tmp_path):
    project, linked, _ = cohort
    frame = pl.DataFrame([pl.Series("id", linked[:3]), pl.Series("dose", [1.5, "a", "b"], pl.Object)])
    frame = frame.with_columns(pl.Series("visit", [date(2020, 2, 29), "a", None], pl.Object))
    options = {
        "missing_user_values": {"dose": ["a", "b"], "visit": ["a"]},
        "variable_value_labels": {"dose": {"a": "No"}},
    }
    release_codes(project, tmp_path / "a.dta", frame, **options)
    assert set(project.study()["a"].select("dose", "visit").rows()) == {
        ("1.5", "2020-02-29"),
        (".a", ".a"),
        (".b", None),
    }
    assert save_table(load_study(project.member("researcher")), "a", tmp_path / "out.dta") == []
    columns, about = pyreadstat.read_dta(tmp_path / "out.dta", user_missing=True, output_format="dict")
    assert set(zip(columns["dose"], columns["visit"], strict=True)) == set(frame.drop("id").rows())
    assert about.variable_value_labels == {"dose": {"a": "No"}}


@pytest.mark.parametrize("missing", [[], [{"lo": 0, "hi": 99}]], ids=["valid", "missing"])
def test_the_guard_searches_labels(cohort, people, tmp_path, missing):
    named = read(people[0]).drop_nulls("surname").head(30)
    frame = named.select("id", code=pl.int_range(30))
    options = {
        "variable_value_labels": {"code": dict(enumerate(named["surname"]))},
        "missing_ranges": {"code": missing},
    }
    refusal = release_codes(cohort[0], tmp_path / "a.sav", frame, status=2, **options)
    assert "is a copy of the field 'surname'" in refusal.err
