"""Say what a file is, when it is not what was wanted. Only its first bytes and the names of its settings are read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pprl.core.errors import InputError

START_BYTES = 1 << 16
"""How much of a file `kind_of` needs. The member that tells an invitation or a card comes well within it."""

TABLE = "table of records"
SEALED_FILE = "sealed file"
_IN_TOML = rb"(?=(?:\s*+#[^\n]*+)*+\s*+(?:\[[^,\n]*+\n|[\w.]+ *=))(?:.*\n)?"
"""A pattern that skips to the start of any line of a TOML file.

The file must open with a table or a setting, since a CSV file's cells must not count.
"""
_KINDS_BY_PATTERN = {
    rb"pprl-sealed\n": SEALED_FILE,
    rb'\s*\{.*"manifest_text":': "invitation",
    rb'\s*\{.*"mlkem_seed":': "identity file",
    rb'\s*\{.*"certificate_request":': "card",
    rb'\s*\{.*"locked":': "protected key file",
    rb'\s*\{.*"pairs_compared":': "run summary",
    _IN_TOML + rb"(?:\[\[fields\]\]|fields *= *\[)": "schema",
    _IN_TOML + rb"intercept *=": "model",
    _IN_TOML + rb"(?:\[(?:owners|studies|matching)[].]|(?:admit|owners_learn|publish) *=)": "policy",
    _IN_TOML + rb"\[columns\]": "mapping",
}
_OTHER_KINDS_BY_PATTERN = {
    rb"%PDF": "PDF document",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook, Office document or zip archive",
    rb"PAR1": TABLE,
    rb"[^\n#=\[{]*[,;\t|][^\n=]*\n": TABLE,  # a first line with a separator, which no JSON or TOML file has
}


def own_kind_of(start: bytes) -> str | None:
    """The noun of the suite's format in which a file begins, if it does in one."""
    return _first_match(start, _KINDS_BY_PATTERN)


def kind_of(start: bytes) -> str | None:
    """The noun for a file's kind: one of the suite's formats, a table, or a document of another program."""
    return own_kind_of(start) or _first_match(start, _OTHER_KINDS_BY_PATTERN)


@contextmanager
def naming_wrong_kind(path: Path, wanted: str) -> Iterator[None]:
    """If the block refuses the file, and it is of another kind than `wanted`, say just that."""
    try:
        yield
    except InputError:
        with path.open("rb") as stream:
            found = kind_of(stream.read(START_BYTES))
        if found is None or found == wanted:
            raise
        raise InputError(describe_wrong_kind(str(path), found, wanted)) from None


def describe_wrong_kind(name: str, found: str, wanted: str) -> str:
    return f"{name} is {with_article(found)}, but {with_article(wanted)} is wanted here."


def _first_match(start: bytes, kinds: dict[bytes, str]) -> str | None:
    start = start[:START_BYTES].removeprefix(b"\xef\xbb\xbf")
    return next((kind for pattern, kind in kinds.items() if re.match(pattern, start, re.DOTALL)), None)


def with_article(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
