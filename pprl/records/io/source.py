"""The bytes of a user's file, unpacked, and the names of formats that we do not read."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from pprl.core.errors import InputError
from pprl.core.file_kinds import TABLE, describe_wrong_kind, own_kind_of
from pprl.core.text import ITS_ENCODING, WINDOWS_1252, Decoded, decode
from pprl.core.wording import Message

MAX_EXPANSION = 200
FREE_BYTES = 64 << 20
"""A packed file may unpack to this much, and to `MAX_EXPANSION` times its own size besides."""
_READ_BYTES = 1 << 24

PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
ARCHIVE_FAULTS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
"""What the standard library raises on a damaged or encrypted archive."""

_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_DEFLATE64 = 9
_ZIP_ENCRYPTED = 0x1
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    rb"\x1f\x8b": lambda packed: gzip.GzipFile(fileobj=packed),
    rb"BZh\d1AY": bz2.BZ2File,
    rb"\xfd7zXZ\0": lzma.LZMAFile,
}
_DOCUMENTATION = re.compile(r"(?i)^__MACOSX/|(?:^|/)(?:\.|readme)|\.(?:pdf|docx?|md|html?|md5|sha256)$")

_FORMATS_BY_SIGNATURE = {
    rb"%PDF": "a PDF document",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb".{257}ustar[\0 ]": "a tar archive",
    rb"PK\x03\x04": "a zip archive or Office document, under a name other than .zip or .xlsx",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office document, under a name other than .xls",
    rb"PAR1[\0-\x1f]": "Parquet, under a name other than .parquet",
    rb"SQLite format 3": "an SQLite database" + Message(", which needs a .sql file and --database", ""),
    rb"\0\x01\0\0Standard": "an Access database",
    rb"ARROW1|FEA1\0": "an Arrow or Feather file",
    rb"Obj\x01": "an Avro file",
    rb"RD[AX]\d\n|X\n\0\0\0": "an R data file",
    rb"\*\*COMPRESSED\*\*": "a SAS CPORT file",
    rb"-----BEGIN PGP": "encrypted with PGP",
    rb"(?:MSH|FHS|BHS)\|\^~": "HL7 version 2",
    rb"\s*(?i:<!doctype html|<html|<table)": "HTML",
    rb"\s*<(?:\?xml|\w+ xmlns)": "XML",
    rb'\s*(?:\[\s*)?\{\s*"': "JSON, and not FHIR Patient resources under a name that ends in .ndjson",
}
_FORMATS_BY_SUFFIX = {".dbf": "a dBase file", ".orc": "an ORC file", ".gpg": "encrypted with PGP", ".pkl": "a pickle"}
_SIGNATURE_BYTES = 512


@dataclass(frozen=True)
class Source:
    name: str
    """What messages call the file."""
    suffix: str
    """The suffix of the unpacked file, in lower case."""
    content: bytes = field(repr=False)

    def text(self, encoding: str | None) -> tuple[str, list[str]]:
        """The text, and a note if its encoding had to be assumed."""
        decoded = decode(self.content, self.name, encoding)
        return decoded.text, notes_on_encoding(self.name, decoded, encoding)


def notes_on_encoding(name: str, decoded: Decoded, given: str | None) -> list[str]:
    if given or decoded.encoding != WINDOWS_1252:
        return []
    return [f"{name} is not UTF-8, and was read as Windows-1252. If that is wrong, give " + ITS_ENCODING + "."]


def load_source(path: Path) -> Source:
    name = str(path)
    suffix = path.suffix.lower()
    content = path.read_bytes()
    try:
        if suffix == ".zip":
            return _only_table_in(open_zip(content, name), name, len(content))
        for signature, decompressor in _DECOMPRESSORS.items():
            if re.match(signature, content):
                content = _unpack(decompressor(io.BytesIO(content)), name, len(content))
                break
    except ARCHIVE_FAULTS:
        raise InputError(f"{name} cannot be unpacked: it is damaged. Copy or export it again.") from None
    return Source(name, without_packing(path).suffix.lower(), content)


def open_zip(content: bytes, name: str) -> zipfile.ZipFile:
    """Open an archive, and refuse one that is sound but locked, or packed by a method that Python lacks."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    for member in archive.infolist():
        if member.flag_bits & _ZIP_ENCRYPTED:
            raise InputError(f"{name} is locked with a password. Unpack it, and name the file in it.")
        if member.compress_type not in _ZIP_METHODS:
            method = (
                "Deflate64, as Windows packs large files" if member.compress_type == _DEFLATE64 else "a rare method"
            )
            raise InputError(
                f"{name} is packed with {method}, which cannot be read. Unpack it, and name the file in it."
            )
    return archive


def without_packing(path: Path) -> Path:
    """The path without an archive's suffix: `a.csv` for `a.csv.gz`."""
    return path.with_suffix("") if path.suffix.lower() in PACKED_SUFFIXES else path


def _only_table_in(archive: zipfile.ZipFile, name: str, packed_bytes: int) -> Source:
    members = [member for member in archive.namelist() if not (member.endswith("/") or _DOCUMENTATION.search(member))]
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members):,} files that could be the table. Unpack it, and name one.")
    with archive.open(members[0]) as stream:
        return Source(name, PurePosixPath(members[0]).suffix.lower(), _unpack(stream, name, packed_bytes))


def _unpack(stream: IO[bytes] | io.BufferedIOBase, name: str, packed_bytes: int) -> bytes:
    unpacked = io.BytesIO()
    while chunk := stream.read(_READ_BYTES):
        unpacked.write(chunk)
        check_expansion(name, packed_bytes, unpacked.tell())
    return unpacked.getvalue()


def check_expansion(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > FREE_BYTES + MAX_EXPANSION * packed_bytes:
        raise InputError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. Give it as plain CSV."
        )


def refuse_other_formats(source: Source) -> None:
    """Name the format of a file that would otherwise be taken for delimited text."""
    if kind := own_kind_of(source.content):
        raise InputError(describe_wrong_kind(source.name, kind, TABLE))
    start = source.content[:_SIGNATURE_BYTES].removeprefix(b"\xef\xbb\xbf")
    named = (name for signature, name in _FORMATS_BY_SIGNATURE.items() if re.match(signature, start, re.DOTALL))
    if format_name := next(named, _FORMATS_BY_SUFFIX.get(source.suffix)):
        raise InputError(f"{source.name} is " + format_name + ". That cannot be read as a table: export it as CSV.")
