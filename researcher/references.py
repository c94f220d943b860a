"""Turn an owner's references to its other people, such as a baby's mother, into study IDs."""

from collections.abc import Sequence

import polars as pl

from pprl.agreement.sealing.references import open_references
from pprl.agreement.wire import linkage_pb2 as wire
from researcher.study_ids import study_ids_as_text, unpack_study_ids


def with_references_opened(
    table: pl.DataFrame, columns: Sequence[str], batches: Sequence[wire.FetchKeysResponse], owner: str
) -> pl.DataFrame:
    """`batches` are all the keys of this owner's included records. A reference to anyone else becomes empty."""
    if not columns:
        return table
    keys = b"".join(batch.keys for batch in batches)
    study_ids = study_ids_as_text(unpack_study_ids(b"".join(batch.study_ids for batch in batches)))
    places = open_references(pl.concat(table[name] for name in columns), keys, f"{owner}'s payload")
    opened = study_ids.gather(places)
    rows = table.height
    return table.with_columns(opened.slice(number * rows, rows).alias(name) for number, name in enumerate(columns))
