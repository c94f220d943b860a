"""One row for each linked person, with the best value of each field. Only a trial, which sees every file, makes it."""

from collections.abc import Sequence

import polars as pl

from pprl.core.errors import InputError
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.extract import Extract
from pprl.records.understood import readable_values
from pprl.schema.schema import MARKS, NAMES, Field, Kind, Schema

_OWN_COLUMNS = ("link_id", "records")


def check_blendable(schema: Schema) -> None:
    for entry in schema.fields:
        if entry.name in _OWN_COLUMNS:
            raise InputError(f"The blended table has a column '{entry.name}' of its own. Rename that field.")


def blend(extracts: Sequence[Extract], link_ids: pl.Series) -> pl.DataFrame:
    """A row for each person: `link_id`, the number of `records`, and each field's best value as it was typed.

    `link_ids` has those of the first extract's persons, then those of the second, and so on.
    """
    of_records = []
    start = 0
    for extract in extracts:
        persons = extract.persons()
        of_records.append(link_ids.slice(start, len(persons)).gather(persons.of_row[: extract.records]))
        start += len(persons)
    records = pl.concat(of_records).to_frame("link_id").with_row_index("record")
    people = records.group_by("link_id").len("records").sort("link_id")

    at_chosen_home = records
    surnames = records.select("link_id", clean=pl.lit(None, pl.String)).clear()
    for entry in sorted(extracts[0].schema.fields, key=_turn):
        values = records.hstack(pl.concat(_values(extract, entry) for extract in extracts)).drop_nulls("clean")
        if entry.kind in ADDRESS:  # so that a street never gets the town of another address
            values = values.join(at_chosen_home, on="record", how="semi")
        if entry.kind is Kind.GIVEN_NAME and not entry.relative:  # one record may have the two names swapped
            others = values.join(surnames, on=["link_id", "clean"], how="anti")
            values = pl.concat([others, values.join(others, on="link_id", how="anti")])
        best = _best(values, entry.kind)
        if entry.kind is Kind.SURNAME and not entry.relative:
            surnames = best
        if entry.kind in ADDRESS:
            agreeing = values.join(best, on=["link_id", "clean"], how="semi").select("record", "link_id")
            at_chosen_home = pl.concat([agreeing, at_chosen_home.join(best, on="link_id", how="anti")])
        chosen = best.select("link_id", pl.col("shown").alias(entry.name))
        people = people.join(chosen, on="link_id", how="left", maintain_order="left")
    return people[:, [*_OWN_COLUMNS, *extracts[0].fields]]


def _turn(entry: Field) -> int:
    """When a field's value is chosen.

    The choice of a surname limits that of a given name, and the choice of a street that of a town and a postcode.
    """
    later = (Kind.GIVEN_NAME, Kind.CITY, Kind.POSTCODE)
    return later.index(entry.kind) if entry.kind in later else -1


def _values(extract: Extract, entry: Field) -> pl.DataFrame:
    """Each record's `clean` value, which votes, and that value as it is `shown`."""
    column = extract.fields[entry.name]
    shown = extract.typed[entry.name].str.strip_chars()
    if entry.kind in (Kind.DATE_OF_BIRTH, Kind.SEX, *MARKS):  # each file may spell these in its own way
        shown = readable_values(extract, entry)
    return pl.DataFrame({"clean": column.values, "shown": shown})[column.codes[: extract.records]]


def _best(values: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    """Each person's best value, which is the one that most of the records have.

    An initial or a partial date loses to a whole one.
    A tie goes to the value that is commoner in all the files, since a typing error is rare, and then to the first file.
    Of its spellings the longest is shown, so that William beats Bill.
    """
    clean = pl.col("clean")
    gaps = clean.str.count_matches("-") + ((clean.str.len_bytes() == 1) & (kind in NAMES)).cast(pl.UInt32)
    spelt_out = pl.col("shown").str.len_chars() * int(kind in (Kind.GIVEN_NAME, Kind.MIDDLE_NAME, Kind.DATE_OF_BIRTH))
    ranks = {
        "gaps": gaps,
        "votes": -pl.len().over("link_id", "clean").cast(pl.Int64),
        "holders": -pl.len().over("clean").cast(pl.Int64),
        "first": pl.col("record").min().over("link_id", "clean"),
        "length": -spelt_out.cast(pl.Int64),
    }
    return values.with_columns(**ranks).sort(*ranks, "record").unique("link_id", keep="first")
