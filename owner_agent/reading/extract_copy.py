"""The ledger's copy of the last extract, from which a day's changes make the whole extract again.

It has the cells as they were typed, of only the columns that were linked on. Clean values would not do, since cleaning
looks at the whole file: for the order of a date's parts, say, or for placeholders.
"""

import io
import json
from dataclasses import dataclass

import polars as pl

from owner_agent import ledger
from owner_agent.ledger_files import read_ledger_file, write_ledger_file
from pprl.client.membership import Membership
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.records.extract import Extract
from pprl.records.mapping.account import used_headers
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.roles import ids_by_role
from pprl.records.table import Table

_FORMAT = {"pprl-extract": "1"}
_FIELDS = "fields"
_IDS = "\tids"
"""The column that lists the local IDs of each row's people. No header can have this name."""

SUBMIT_THE_WHOLE = "so nothing was sent. Submit the whole extract once, and then go on with changes."


@dataclass(frozen=True, repr=False)
class ExtractCopy:
    cells: pl.DataFrame
    ids: pl.Series
    """The local IDs in each row, as a list with one for each role."""
    fields: list[str]
    """The schema's fields when the extract was read."""

    @classmethod
    def of(cls, table: Table, mapping: ColumnMapping, extract: Extract) -> "ExtractCopy":
        cells = table.frame[:, used_headers(table, mapping, extract.mapping)]
        by_role = [ids.str.strip_chars() for ids in ids_by_role(table, mapping, extract.mapping.id_column)]
        ids = pl.select(pl.concat_list(by_role)).to_series()
        return cls(cells, ids, [field.name for field in extract.schema.fields_read])

    @classmethod
    def latest(cls, member: Membership) -> "ExtractCopy":
        """The copy of what this folder last sent or packed."""
        try:
            content = read_ledger_file(member, ledger.extract_path(member, ledger.latest_digest(member)))
            metadata = pl.read_parquet_metadata(content)
            if not metadata.items() >= _FORMAT.items():
                raise InputError("A later release wrote this folder's copy of the extract. Upgrade pprl-suite.")
            stored = pl.read_parquet(content)
        except (FileNotFoundError, NotReadyError, DamagedError, pl.exceptions.PolarsError):
            raise DamagedError(f"This folder has no copy of the extract to change, {SUBMIT_THE_WHOLE}") from None
        return cls(stored.drop(_IDS), stored[_IDS], json.loads(metadata[_FIELDS]))

    def save(self, member: Membership, digest: bytes) -> None:
        content = io.BytesIO()  # Polars would turn a failed write into an error of its own
        metadata = _FORMAT | {_FIELDS: json.dumps(self.fields)}
        self.cells.with_columns(self.ids.alias(_IDS)).write_parquet(content, compression="lz4", metadata=metadata)
        write_ledger_file(member, ledger.extract_path(member, digest), content.getvalue())

    def without(self, ids: pl.Series) -> "ExtractCopy":
        """The copy without these local IDs. A row with several people goes if any of them is among those."""
        stays = ~self.ids.list.eval(pl.element().is_in(ids.implode())).list.any()
        return ExtractCopy(self.cells.filter(stays), self.ids.filter(stays), self.fields)
