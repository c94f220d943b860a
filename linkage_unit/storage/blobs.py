"""The unit's bulk files. Each has its SHA-256 beside it, which is checked whenever the file is read."""

import io
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives import hashes

from pprl.agreement.transfer.upload import Content, as_bytes
from pprl.core.arrays import Bytes
from pprl.core.errors import DamagedError
from pprl.core.files import replacing, sync_folder, write_file

_FOLDER_DEPTH = 3
"""A bulk file lies in projects/PROJECT/OWNER or projects/PROJECT/RUN."""
_MAY_MAP = sys.platform != "win32"
"""Windows neither renames nor deletes a file that is mapped, so there it is read into memory."""


def _digest_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def put(path: Path, parts: Iterable[bytes | memoryview | np.ndarray]) -> bytes:
    """Write the parts as one file, and return its digest."""
    hasher = hashes.Hash(hashes.SHA256())
    with replacing(path, private=True) as stream:
        for part in map(as_bytes, parts):
            hasher.update(part.data)
            stream.write(part.data)
    digest = hasher.finalize()
    write_file(_digest_path(path), digest.hex())
    return digest


def content_of(path: Path) -> Bytes:
    """The file's bytes, which stay readable when it is renamed or deleted."""
    if _MAY_MAP and path.stat().st_size:  # an empty file cannot be mapped
        return np.asarray(np.memmap(path, np.uint8, "r"))
    content = np.fromfile(path, np.uint8)
    content.flags.writeable = False  # like a map, so that kernels are compiled for one type
    return content


def get(path: Path) -> Bytes:
    """The file's content, checked against its digest."""
    with suppress(FileNotFoundError):
        content = content_of(path)
        if Content(content).digest.hex().encode() == _digest_path(path).read_bytes():
            return content
    raise damaged(path)


def damaged(path: Path) -> DamagedError:
    within_unit = "/".join(path.parts[-_FOLDER_DEPTH - 1 :])
    return DamagedError(f"The unit's file {within_unit} is damaged or missing.")


def was_put(path: Path) -> bool:
    """Whether the file was ever written whole, although it may be damaged or missing now."""
    return _digest_path(path).exists()


def have_one_digest(one: Path, other: Path) -> bool:
    """Whether both files were written with the same content. Neither is read."""
    return was_put(one) and was_put(other) and _digest_path(one).read_bytes() == _digest_path(other).read_bytes()


def link(source: Path, target: Path) -> None:
    """Give a file a second name. That is safe, since a file is only ever replaced whole."""
    target.hardlink_to(source)
    write_file(_digest_path(target), _digest_path(source).read_bytes())


def is_sound(path: Path) -> bool:
    try:
        get(path)
    except DamagedError:
        return False
    return True


def put_array(path: Path, kind: np.dtype, rows: int, chunks: Iterable[np.ndarray]) -> None:
    """Write a .npy file from chunks, so that the array is never whole in memory."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": kind.descr, "fortran_order": False, "shape": (rows,)})
    put(path, chain([header.getvalue()], chunks))


def get_array(path: Path) -> np.ndarray:
    get(path)  # checks the digest
    return np.asarray(np.load(path, mmap_mode="r" if _MAY_MAP else None, allow_pickle=False))


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    _digest_path(source).replace(_digest_path(target))
    source.replace(target)
    for folder in target.parents[:_FOLDER_DEPTH]:
        sync_folder(folder)


def check_all(folder: Path) -> None:
    for digest_path in folder.rglob("*.sha256"):
        get(digest_path.with_suffix(""))
