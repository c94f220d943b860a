"""Read the result of the query in a .sql file, and change nothing in the database."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import URL, create_engine, exc, make_url
from sqlalchemy.pool import NullPool

from pprl.core.errors import InputError, NoRowsError
from pprl.core.text import ITS_ENCODING
from pprl.core.wording import Message
from pprl.records.io.formats import from_values, typed_table
from pprl.records.io.source import Source
from pprl.records.table import Table

_BATCH = 100_000
"""The most rows that are held as Python objects at one time."""

_QUOTED_OR_COMMENT = re.compile(
    r"""'[^']*'?|"[^"]*"?|`[^`]*`?|\$\$.*?(?:\$\$|\Z)|(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))""", re.DOTALL
)
_QUERY_START = re.compile(r"(?i)[\s(]*(?:select|with|values|table|from|exec|execute|call)\b")
_READ_ONLY = {
    "sqlite": "pragma query_only = on",
    "postgresql": "set transaction read only",
    "mysql": "set session transaction read only",
    "mariadb": "set session transaction read only",
    "oracle": "set transaction read only",
}
_POSTGRESQL_OUTPUT = "select set_config('datestyle', 'ISO', true), set_config('extra_float_digits', '3', true)"
"""Dates come year first and floats with all their digits. A date in the query is still read in the session's order."""


def read_query(source: Source, database: str | None, encoding: str | None) -> Table:
    name = source.name
    if not database:
        remedy = Message(
            "Give the database's URL with --database, or in PPRL_DATABASE.",
            "A page reads only files: export its result as CSV, and choose that.",
        )
        raise InputError(f"{name} is a query. " + remedy)
    query = _only_query(source.text(encoding)[0], name)
    try:
        header, batches = _run_query(query, _url_of(database), name, encoding)
    except (exc.ArgumentError, ValueError):
        raise InputError("--database takes a SQLAlchemy URL, such as postgresql+psycopg://user@host/name.") from None
    except ImportError as error:
        raise InputError(f"This database needs its driver: pip install {error.name}") from None
    except exc.SQLAlchemyError as error:  # the driver's own message can quote a value or the password
        cause = type(getattr(error, "orig", error)).__name__
        raise InputError(
            f"{name}: the query failed ({cause}). It may only read. "
            "Check the URL, and try the query in the database's own client."
        ) from None
    if not batches:
        raise NoRowsError(f"{name}: the query gives no rows.")
    return typed_table(name, header, pl.concat(batches))


def _url_of(database: str) -> URL:
    """The database's URL. PostgreSQL's own clients also take `postgres://`, which SQLAlchemy does not."""
    url = make_url(database)
    return url.set(drivername=re.sub(r"^postgres\b", "postgresql", url.drivername))


def _only_query(text: str, name: str) -> str:
    """The one statement, without its semicolons. A second could end the read-only transaction."""

    def blank(match: re.Match[str]) -> str:
        return (" " if match["comment"] else "_") * len(match[0])

    outline = _QUOTED_OR_COMMENT.sub(blank, text)
    statements = [match for match in re.finditer(r"[^;]+", outline) if match[0].strip()]
    if len(statements) != 1 or not _QUERY_START.match(statements[0][0]):
        raise InputError(f"{name} must hold one query, such as a SELECT, and nothing else. Nothing was run.")
    return text[statements[0].start() : statements[0].end()]


def _run_query(query: str, url: URL, name: str, encoding: str | None) -> tuple[list[str], list[pl.DataFrame]]:
    """The names of the result's columns, and its rows as batches of text. Nothing is committed."""
    backend = url.get_backend_name()
    if backend == "sqlite" and "uri" not in url.query:
        Path(url.database or "").stat()  # fails if the file is absent, where SQLite would make an empty one
    if backend == "postgresql" and url.get_driver_name().startswith("psycopg"):
        url = url.set(query={"client_encoding": "utf8", **url.query})  # an SQL_ASCII database would give bytes
    batches = []
    with create_engine(url, poolclass=NullPool).connect() as connection:
        if backend in _READ_ONLY:
            connection.exec_driver_sql(_READ_ONLY[backend])
        driver: Any = connection.connection.driver_connection
        if backend == "sqlite":
            driver.text_factory = partial(_sqlite_text, name=name, encoding=encoding)
        if backend == "postgresql":
            connection.exec_driver_sql(_POSTGRESQL_OUTPUT)
        if url.get_driver_name() == "psycopg":
            _adapt_times(driver)
        result = connection.exec_driver_sql(query, execution_options={"no_parameters": True, "stream_results": True})
        header = list(result.keys())
        for rows in result.partitions(_BATCH):
            columns = enumerate(zip(*rows, strict=True))
            batches.append(pl.DataFrame([from_values(values, encoding).alias(str(place)) for place, values in columns]))
    return header, batches


def _sqlite_text(stored: bytes, name: str, encoding: str | None) -> str:
    """Decode a text from SQLite. SQLite keeps as text whatever bytes it was given."""
    for codec in ("utf-8", encoding or "utf-8"):
        with suppress(UnicodeError):
            return stored.decode(codec)
    tried = f"UTF-8 or {encoding}" if encoding else "UTF-8"
    raise InputError(f"{name}: the database has text that is not {tried}. Give " + ITS_ENCODING + ", such as cp1252.")


def _adapt_times(driver: Any) -> None:
    """Have psycopg leave a date empty that Python cannot hold, such as `infinity`, and not fail the query.

    Times and intervals stay PostgreSQL's own text, since Python has no 24:00 and would make 30 days of a month.
    """
    from psycopg import DataError
    from psycopg.abc import Buffer
    from psycopg.adapt import Loader
    from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader
    from psycopg.types.string import TextLoader

    class Forgiving(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._strict = strict_loaders[oid](oid, context)

        def load(self, data: Buffer) -> Any:
            try:
                return self._strict.load(data)
            except DataError:
                return None

    by_name: dict[str, type[Loader]] = {
        "date": DateLoader,
        "timestamp": TimestampLoader,
        "timestamptz": TimestamptzLoader,
    }
    strict_loaders = {driver.adapters.types[name].oid: loader for name, loader in by_name.items()}
    for oid in strict_loaders:
        driver.adapters.register_loader(oid, Forgiving)
    for name in ("time", "timetz", "interval"):
        driver.adapters.register_loader(name, TextLoader)
