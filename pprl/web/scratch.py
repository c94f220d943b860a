"""The files that pages take in and give out. Each is in a private folder of its own, under the user's name for it."""

import re
import secrets
import shutil
from pathlib import Path
from typing import BinaryIO

_COPY_CHUNK_BYTES = 2**20
_LONGEST_FILE_NAME = 60  # at four bytes a character, this stays within the 255 bytes that file systems allow
_UNSAFE_IN_FILE_NAME = re.compile(r"[\x00-\x1f/\\]")


class Scratch:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._paths_by_key: dict[str, Path] = {}
        self._folder_in_text = re.compile(re.escape(str(root)) + r"[/\\]\w+[/\\]")

    def fresh_path(self, name: str) -> Path:
        folder = self._root / secrets.token_hex(8)
        folder.mkdir()
        safe_name = _UNSAFE_IN_FILE_NAME.sub("_", name)[-_LONGEST_FILE_NAME:].lstrip(".")
        path = folder / (safe_name or "file")
        self._paths_by_key[folder.name] = path
        return path

    def store(self, name: str, upload: BinaryIO) -> Path:
        path = self.fresh_path(name)
        with path.open("wb") as stream:
            shutil.copyfileobj(upload, stream, _COPY_CHUNK_BYTES)
        return path

    def find(self, key: str) -> Path | None:
        """The file whose folder has this name, which is how a form refers to an earlier upload."""
        path = self._paths_by_key.get(key)
        return path if path and path.exists() else None

    def without_folders(self, message: str) -> str:
        """The message without scratch folders, since the user knows a file by its name and not by where its copy is."""
        return self._folder_in_text.sub("", message)
