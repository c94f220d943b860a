"""Write a typed table as the programs of each format would."""

import sqlite3
import zipfile
from contextlib import closing
from datetime import date, datetime, time, timedelta
from xml.sax.saxutils import escape

import polars as pl
import pyreadstat
import xlwt
from xlsxwriter import Workbook

_NUMBER_FORMATS = {date: "dd/mm/yyyy", datetime: "d mmm yy hh:mm", time: "h:mm AM/PM", timedelta: "[h]:mm:ss"}


def _as_cell(value):
    """A value and its number format, unless it is such a pair already."""
    if isinstance(value, tuple):
        return value
    days = value / timedelta(1) if isinstance(value, timedelta) else value
    return days, _NUMBER_FORMATS.get(type(value), "General")


def _cells(rows):
    for row, values in enumerate(rows):
        yield from ((row, column, *_as_cell(value)) for column, value in enumerate(values) if value is not None)


def write_xlsx(rows, path):
    with Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, column, value, number_format in _cells(rows):
            sheet.write(row, column, value, book.add_format({"num_format": number_format}))


def write_xls(rows, path):
    book = xlwt.Workbook(style_compression=2)
    sheet = book.add_sheet("Patients")
    for row, column, value, number_format in _cells(rows):
        sheet.write(row, column, value, xlwt.easyxf(num_format_str=number_format))
    book.save(path)


def _ods_cell(value):
    value, shown = (value[0], f"{value[0]:0{len(value[1])}}") if isinstance(value, tuple) else (value, str(value))
    if value is None:
        return "<table:table-cell/>"
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    if isinstance(value, timedelta):
        minutes, seconds = divmod(int(value.total_seconds()), 60)
        kind = f'"time" office:time-value="PT{minutes // 60:02}H{minutes % 60:02}M{seconds:02}S"'
    elif isinstance(value, date):
        kind = f'"date" office:date-value="{value.isoformat()}"'
    else:
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value!r}"'
    return f"<table:table-cell office:value-type={kind}><text:p>{escape(shown)}</text:p></table:table-cell>"


def write_ods(rows, path):
    odf = "urn:oasis:names:tc:opendocument:xmlns"
    names = " ".join(f'xmlns:{name}="{odf}:{name}:1.0"' for name in ("office", "table", "text"))
    body = "".join(f"<table:table-row>{''.join(map(_ods_cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f'<manifest:manifest xmlns:manifest="{odf}:manifest:1.0"/>')
        archive.writestr(
            "content.xml",
            f"<office:document-content {names}><office:body><office:spreadsheet>"
            f'<table:table table:name="Patients">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


WORKBOOK_WRITERS = {"xlsx": write_xlsx, "xls": write_xls, "ods": write_ods}


def write_statistics(frame, path, **options):
    name = {".xpt": "xport", ".zsav": "sav"}.get(path.suffix, path.suffix[1:])
    if path.suffix == ".zsav":
        options["compress"] = True
    texts = pl.col(pl.String).fill_null("")
    getattr(pyreadstat, f"write_{name}")(frame.with_columns(texts), path, **options)


def write_query(frame, path):
    """Returns the URL of the database. SQLite keeps dates and times as text."""
    rows = [[str(value) if isinstance(value, date | time) else value for value in row] for row in frame.rows()]
    with closing(sqlite3.connect(path.with_suffix(".db"))) as database, database:
        database.execute(f"create table visits ({', '.join(frame.columns)})")
        database.executemany(f"insert into visits values ({', '.join('?' * frame.width)})", rows)
    path.write_text("select * from visits")
    return f"sqlite:///{path.with_suffix('.db')}"
