"""Tables of labelled pairs: reading the answers, and setting two records side by side for whoever gives them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pprl.core.errors import InputError
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.records.extract import Extract
from pprl.records.io.output import GUARDED_FORMULA
from pprl.records.table import Table, row_numbers
from pprl.trial.run import Trial

FIRST = ["source", "id"]
OTHER = ["other_source", "other_id"]
ENDS = FIRST + OTHER

_YES = ["yes", "y", "true", "1", "1.0", "match"]
_NO = ["no", "n", "false", "0", "0.0", "non-match"]
_ANSWERS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


def read_labels(table: Table, flags: Sequence[str] = ()) -> pl.DataFrame:
    """The pairs' ends, and `match` as a boolean. Rows whose `match` is empty are passed over.

    Each of `flags` is a further boolean column, which is false unless the table says yes.
    """
    headers = {name: table.find(name) for name in (*ENDS, "match")}
    if absent := [name for name, header in headers.items() if not header]:
        raise InputError.listing(table.name, (f"there is no column '{name}'" for name in absent))
    frame = pl.DataFrame({name: table[header].str.strip_chars() for name, header in headers.items() if header})
    frame = frame.with_columns(match=_answers(table, "match"))
    frame = frame.with_columns(**{name: pl.lit(_answers(table, name)).fill_null(False) for name in flags})
    return frame.with_columns(pl.col(ENDS).str.replace(GUARDED_FORMULA, "$1")).drop_nulls("match")


def _answers(table: Table, name: str) -> pl.Series:
    """A column of yes and no. It is null where a cell is empty, or the table lacks the column."""
    header = table.find(name)
    cells = table[header].str.strip_chars() if header else pl.Series(dtype=pl.String).clear(len(table))
    answers = cells.str.to_lowercase().replace_strict(_ANSWERS, default=None, return_dtype=pl.Boolean)
    unclear = table.rows.filter(answers.is_null() & (cells != ""))
    if len(unclear):
        raise InputError(f"{table.name}: the column '{name}' takes yes or no, unlike {row_numbers(unclear)}.")
    return answers


def numbered(labels: pl.DataFrame, trial: Trial) -> pl.DataFrame:
    """The labels with their records' numbers in the trial as `left` and `right`, null where the files lack one."""
    records = trial.records.with_columns(pl.col("id").str.strip_chars(), number=trial.numbers.astype(np.int32))
    for end, number in ((FIRST, "left"), (OTHER, "right")):
        numbers = records.rename({"number": number})
        labels = labels.join(numbers, left_on=end, right_on=FIRST, how="left", maintain_order="left")
    return labels


def pairs_in(table: pl.DataFrame) -> Pairs[InSources]:
    """The pairs in a table that has the columns `left` and `right`."""
    return Pairs(table["left"].to_numpy(), table["right"].to_numpy())


def side_by_side(pairs: pl.DataFrame, extracts: dict[str, Extract]) -> pl.DataFrame:
    """Pairs with the typed values of both records, as `first FIELD` and `other FIELD`."""
    fields = list(next(iter(extracts.values())).fields)
    values = pl.concat(_typed_values(source, extract, fields) for source, extract in extracts.items())
    both = pairs.join(values, on=FIRST, maintain_order="left")
    both = both.join(values, left_on=OTHER, right_on=FIRST, maintain_order="left")
    columns = []
    for place, name in enumerate(fields):
        columns.append(pl.col(str(place)).alias(f"first {name}"))
        columns.append(pl.col(f"{place}_right").alias(f"other {name}"))
    return both.select(*pairs.columns, *columns)


def _typed_values(source: str, extract: Extract, fields: list[str]) -> pl.DataFrame:
    """Each record's values as typed. The columns are named by their places, since a field may have any name."""
    typed = {str(place): extract.typed[name].gather(extract.fields[name].codes) for place, name in enumerate(fields)}
    rows = pl.DataFrame({"source": source, "id": extract.ids, **typed})
    return rows.unique("id", keep="first", maintain_order=True)  # a person may have several rows
