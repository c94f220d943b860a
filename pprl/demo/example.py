"""What each party saw of one made-up person. This reads every party's files, which only a demo can."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from pprl.core.arrays import Bytes
from pprl.core.row_blocks import RowShape
from pprl.demo.folder import PEOPLE, RESEARCHER, UNIT
from pprl.demo.scenario import Owner, Scenario
from pprl.evaluation.metrics import evaluate_links
from pprl.linkage.settings import Settings
from pprl.schemes.interface import unit_side

_HANDLE_DIGITS = 8  # so many fit on a line with the start of a row


@dataclass(frozen=True)
class _AtUnit:
    """Where the unit holds one record."""

    owner: str
    folder: Path
    """The folder of the owner's submission."""
    place: int
    """The record's position among the owner's handles."""
    handle: bytes
    study_id: bytes

    @property
    def heading(self) -> str:
        return f"  from {self.owner}: handle {self.handle.hex()[:_HANDLE_DIGITS]}..."


def describe_one_person(folder: Path, scenario: Scenario, links: pl.DataFrame) -> str:
    """Follow one person through a finished demo on made-up people, and measure its links against the truth."""
    truth = _read_text_columns(folder / PEOPLE / "truth.csv")
    measures = evaluate_links(links, truth)
    quality = f"\nAgainst the truth: precision {measures['precision']:.3f}, recall {measures['recall']:.3f}."
    records = pl.concat(_read_text_columns(owner.file) for owner in scenario.owners)
    person = _pick_person(records, links, truth)
    if person.is_empty():
        return quality

    owner_lines = ["Each owner holds its own record:"]
    researcher_lines = ["The researcher saw a study ID, a link probability and the payload:"]
    held = []
    for owner, record in zip(scenario.owners, person.iter_rows(named=True), strict=True):
        values = ", ".join(record[column] for column in records.columns)
        owner_lines.append(f"  {owner.name}: {values}")
        owner_lines.append(f"    and got back {record['link_id']}")

        at_unit = _find_at_unit(folder, owner, record["id"])
        held.append(at_unit)
        study = _read_text_columns(folder / RESEARCHER / "study" / f"{owner.name}.csv")
        for row in study.filter(study_id=f"S{at_unit.study_id.hex()}").rows():
            researcher_lines.append(f"  from {owner.name}: {', '.join(row)}")

    side = unit_side(scenario.schema, Settings())
    unit_lines = side.show({record.heading: _rows_of(record, side.shape) for record in held})
    return "\n".join(["\nOne person, as each party saw them", *owner_lines, *unit_lines, *researcher_lines, quality])


def _read_text_columns(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False, glob=False)


def _pick_person(records: pl.DataFrame, links: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """Two complete records, each the only row of its ID, that were rightly linked although their surnames differ."""
    pairs = links.unique(["source", "id"]).filter(pl.len().over("link_id") == 2)
    outcomes = pairs.join(truth, on=["source", "id"])
    single_rows = records.filter(pl.col("id").is_unique())
    complete = single_rows.join(outcomes, on="id", maintain_order="left").drop_nulls()
    is_true_pair = (pl.len() == 2) & (pl.col("entity").n_unique() == 1) & (pl.col("source").n_unique() == 2)
    surnames_differ = pl.col("surname").n_unique() == 2
    examples = complete.filter((is_true_pair & surnames_differ).over("link_id"))
    if examples.is_empty():
        return examples
    return examples.filter(link_id=examples["link_id"][0])


def _find_at_unit(folder: Path, owner: Owner, local_id: str) -> _AtUnit:
    """Find a record at the unit. The owner's ledger gives the record's place among the handles that it sent."""
    ledger = min((folder / owner.folder).rglob("submissions/*.parquet"), key=lambda path: len(path.suffixes))
    place = pl.read_parquet(ledger, glob=False).filter(id=local_id)["place"][0]

    (project,) = (folder / UNIT / "projects").iterdir()
    results = np.load(next(project.glob(f"run.*/{owner.name}.results.npy")))
    result = results[place : place + 1]  # a slice, because a lone NumPy value can lose trailing zero bytes
    return _AtUnit(
        owner=owner.name,
        folder=project / owner.name,
        place=place,
        handle=result["handle"].tobytes(),
        study_id=result["study_id"].tobytes(),
    )


def _rows_of(record: _AtUnit, shape: RowShape) -> list[tuple[Bytes, Bytes]]:
    """The head and body of each of the record's rows. A demo's owner submits once, so they are all in one segment."""
    place_of_row = np.fromfile(next(record.folder.glob("*.index")), "<i4")
    segment = np.fromfile(next(record.folder.glob("*.entries")), np.uint8)
    rows: list[tuple[Bytes, Bytes]] = []
    for block in shape.blocks(len(place_of_row)):
        is_of_record = place_of_row[block.rows] == record.place
        heads = segment[block.heads_at : block.bodies_at].reshape(len(is_of_record), shape.head_bytes)
        bodies = segment[block.bodies_at : block.end].reshape(len(is_of_record), shape.body_bytes)
        rows += zip(heads[is_of_record], bodies[is_of_record], strict=True)
    return rows
