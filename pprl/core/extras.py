"""Optional parts say how to install them."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from pprl.core.errors import InputError

_MODULES = {
    "compare": "rapidfuzz",
    "dask": "distributed",
    "excel": "python_calamine",
    "faiss": "faiss",
    "learn": "sklearn",
    "postgres": "psycopg",
    "sql": "sqlalchemy",
    "statistics": "pyreadstat",
    "unit": "grpc_health",
    "web": "fastapi",
}
"""A module that each extra installs, by which its presence is told."""


def require(extra: str, purpose: str) -> None:
    """Refuse unless the extra is installed. `purpose` starts the message, as in "A PostgreSQL store"."""
    if find_spec(_MODULES[extra]) is None:
        raise InputError(f"{purpose} needs the {extra} extra: in the checkout, run pip install '.[{extra}]'")


@contextmanager
def naming_missing(extra: str | None) -> Iterator[None]:
    """If the block cannot import something, and the extra is not installed, say that instead."""
    try:
        yield
    except ModuleNotFoundError:
        if extra:
            require(extra, "This command")
        raise
