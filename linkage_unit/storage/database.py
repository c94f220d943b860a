"""Open the unit's SQLite or PostgreSQL database.

On both, transactions take turns, so what one has read cannot change under it.
"""

from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError

from pprl.core.errors import InputError
from pprl.core.extras import require

SQLITE_FILE = "unit.sqlite"
LATEST_REVISION = "3"
"""The revision of the last migration."""
_LOCK_KEY = 0x7070726C
"""The number of PostgreSQL's advisory lock: "pprl" in ASCII."""
_SQLITE_WAIT_SECONDS = 60
_POSTGRES_CONNECT_SECONDS = 10


def connect(folder: Path, url: str | None) -> Engine:
    return _postgres(url) if url else _sqlite(folder / SQLITE_FILE)


def _sqlite(path: Path) -> Engine:
    if not path.exists():
        path.touch(0o600)
    url = URL.create("sqlite", database=str(path))
    # With no isolation level the driver starts no transactions, which leaves that to BEGIN IMMEDIATE below.
    driver_options = {"timeout": _SQLITE_WAIT_SECONDS, "isolation_level": None}
    engine = create_engine(url, connect_args=driver_options, hide_parameters=True)
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA secure_delete = ON"))
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    return engine


def _postgres(typed: str) -> Engine:
    try:
        url = make_url(typed)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("The unit's database is a URL such as postgresql://user@host/name, or none for SQLite.")
    require("postgres", "PostgreSQL")
    options = {
        # Without a client encoding, the text of a SQL_ASCII database would come as bytes.
        "connect_args": {"connect_timeout": _POSTGRES_CONNECT_SECONDS, "client_encoding": "utf8"},
        # A stricter level fixes what a transaction sees before it gets its turn, so it would miss the last one's work.
        "isolation_level": "READ COMMITTED",
        "pool_pre_ping": True,
        "hide_parameters": True,
    }
    engine = create_engine(url.set(drivername="postgresql+psycopg"), **options)
    take_lock = f"SELECT pg_advisory_xact_lock({_LOCK_KEY}, hashtext(current_schema()))"
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(take_lock))
    return engine


def has_tables(connection: Connection) -> bool:
    return inspect(connection).has_table("alembic_version")


def migrate(connection: Connection) -> None:
    if has_tables(connection) and connection.scalar(text("SELECT version_num FROM alembic_version")) == LATEST_REVISION:
        return  # loading Alembic takes longer than most commands do
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise InputError("A later release wrote the unit's database. Upgrade pprl-suite.") from None
