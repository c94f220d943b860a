"""Numba's cache of compiled code, keyed by all of the package's source.

Numba alone looks only at a kernel's own file, although the pieces and constants of other files are compiled into it.
And pip leaves the cache behind, so an upgrade would go on running the old kernels.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba import config
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from pprl.core.errors import PprlError

_DIGEST_DIGITS = 16
"""The length of the digest: enough to tell releases apart, and short enough for Windows' limit on a path."""
_PATIENCE_SECONDS = 60
"""How long to wait for a kernel's lock. No kernel compiles for this long, so its holder has been suspended."""


class KernelCache(FunctionCache):  # type: ignore[misc]
    """A cache that goes by the source's digest.

    The digest stands in the files' names, so no file of other code is even opened.
    Whoever sets NUMBA_CACHE_LOCATOR_CLASSES has chosen their own rule for what is fresh, and keeps it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            super().__init__(function)
        except RuntimeError as error:
            if "cannot cache" not in str(error):
                raise
            raise PprlError(
                "Compiled code has nowhere to be kept. Set NUMBA_CACHE_DIR to a folder you can write."
            ) from None
        self._digest = ""
        if not config.CACHE_LOCATOR_CLASSES:
            self._digest = _source_digest(function.__module__.partition(".")[0])
            name = f"{self._impl.filename_base}.{self._digest}"
            self._cache_file = IndexDataCacheFile(self.cache_path, name, self._digest)

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        """Wait while another process compiles this kernel, so that it is compiled once and then loaded.

        The lock only saves work, so one that cannot be had stops nothing.
        """
        lock = FileLock(Path(self.cache_path, f"{self._impl.filename_base}.lock"), timeout=_PATIENCE_SECONDS)
        with global_compiler_lock, ExitStack() as stack:  # Numba's own comes first, or two threads could deadlock
            with suppress(OSError, NotImplementedError):
                stack.enter_context(lock)
            yield

    def load_overload(self, signature: object, context: object) -> object:
        """The cached kernel, or None if it must be compiled, as after a power cut or a full disk emptied its file."""
        try:
            # Numba's own method first imports all that compiling needs, which takes a third of a second.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            self.flush()
            return None

    def save_overload(self, signature: object, kernel: object) -> None:
        """Save the kernel, and remove from the folder what was compiled from other code."""
        super().save_overload(signature, kernel)
        for path in Path(self.cache_path).glob("*.nb[ic]"):
            if self._digest not in path.name:
                with suppress(OSError):  # another process has removed it, or is reading it
                    path.unlink()


@cache
def _source_digest(package: str) -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(sys.modules[package].__path__[0]).rglob("*.py")):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:_DIGEST_DIGITS]
