"""Read a table in the format that its name says."""

from collections import Counter
from pathlib import Path

from pprl.core.errors import InputError
from pprl.core.extras import require
from pprl.core.options import check_owner_count
from pprl.core.text import codec_name
from pprl.records.io.delimited import has_delimited_header, read_delimited
from pprl.records.io.fhir import read_patients
from pprl.records.io.fixed_width import read_fixed_width
from pprl.records.io.formats import read_parquet
from pprl.records.io.source import Source, load_source, refuse_other_formats, without_packing
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import Table


def read_table(path: Path, mapping: ColumnMapping | None = None, database: str | None = None) -> Table:
    """Read a file as a table.

    The mapping gives the sheet, the encoding and the layout. A library is loaded only for its own format.
    """
    return read_source(load_source(path), mapping or ColumnMapping(), database)


def read_source(source: Source, mapping: ColumnMapping, database: str | None = None) -> Table:
    encoding = codec_name(mapping.encoding) if mapping.encoding else None
    match source.suffix:
        case ".xlsx" | ".xlsm" | ".xls" | ".ods":
            from pprl.records.io.workbook import read_workbook

            return read_workbook(source, mapping.sheet)
        case ".sql":
            require("sql", f"The query in {source.name}")
            from pprl.records.io.query import read_query

            return read_query(source, database, encoding)
        case ".sas7bdat" | ".xpt" | ".dta" | ".sav" | ".zsav":
            require("statistics", f"The file {source.name}")
            from pprl.records.io.statistical import read_statistical

            return read_statistical(source, encoding)
        case ".parquet":
            return read_parquet(source, encoding)
        case ".ndjson" | ".jsonl":
            return read_patients(source, encoding)
    refuse_other_formats(source)
    if mapping.layout and not has_delimited_header(source, encoding):
        return read_fixed_width(source, mapping.layout, encoding)
    return read_delimited(source, encoding)


def source_names(paths: list[Path]) -> list[str]:
    """What result tables call each file: its name without the suffix, so `a` for `a.csv` and `a.csv.gz`."""
    check_owner_count(len(paths))
    stems = [without_packing(path).stem for path in paths]
    repeated = [stem for stem, count in Counter(stems).items() if count > 1]
    if repeated:
        raise InputError(f"Two files are named '{repeated[0]}', so their records could not be told apart. Rename one.")
    return stems
