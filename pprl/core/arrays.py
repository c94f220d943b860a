"""Array types, and the threads and compiler that work on them."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

# If Polars was imported ahead of NumPy, it binds NumPy on first use, and fails when two threads do so together.
# Whatever starts threads imports this module first, so that use is made here.
if "polars" in sys.modules:
    sys.modules["polars"].Series(np.zeros(1))

Filters: TypeAlias = NDArray[np.uint64]
"""One filter a row, in little-endian words. Bits past the filter's length are zero."""

Bytes: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]

Index: TypeAlias = int | np.integer[Any]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def words_for(bits: int) -> int:
    return -(-bits // 64)


def unpack(filters: Filters, length: int) -> Bytes:
    """The filters with a byte for each bit."""
    return np.unpackbits(np.ascontiguousarray(filters).view(np.uint8), axis=1, count=length, bitorder="little")


def pack(bits: Bytes | Flags) -> Filters:
    packed = np.packbits(np.ascontiguousarray(bits), axis=1, bitorder="little")
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64)


def ranks(order: Integers) -> Integers:
    """The inverse of a permutation."""
    inverse = np.empty(len(order), np.uint32)
    inverse[order] = np.arange(len(order))
    return inverse


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int | None = None) -> list[_Result]:
    """Map on threads, which pays when `work` releases the GIL."""
    tasks = list(items)
    if threads == 1 or len(tasks) <= 1:
        return list(map(work, tasks))
    with ThreadPoolExecutor(threads or cores()) as pool:
        return list(pool.map(work, tasks))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread.

    BLAS threads spin while they wait for each other, which on a busy machine costs many times what they save.
    """
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> Any:
    """The libraries' thread pools. They are cached, since finding them means a search of every loaded library."""
    return ThreadpoolController()


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def compiled(arguments: str) -> Callable[[_Function], _Function]:
    """Compile a loop with Numba for these types of argument, at import: cached on disk, and free of the GIL."""
    return lambda function: _compile(function, f"void({arguments})", cache=True)


def jit_no_alloc(function: _Function) -> _Function:
    """Compile a hot loop that makes no array, and so needs no reference counts for threads to contend over."""
    return _compile(function, cache=True, _nrt=False, fastmath={"reassoc", "contract"})


def inlined(function: _Function) -> _Function:
    """Compile a piece of a `jit_no_alloc` loop."""
    return _compile(function, forceinline=True, _nrt=False, no_cpython_wrapper=True)


def _compile(function: _Function, signature: str | None = None, *, cache: bool = False, **options: object) -> _Function:
    import numba

    from pprl.core.machine.kernel_cache import KernelCache

    kernel = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if cache:
        kernel._cache = KernelCache(function)  # as Numba's `cache=True` does, which takes no class of ours
        kernel.compile = kernel._cache.in_turn()(kernel.compile)
    if signature:
        kernel.compile(signature)
        kernel.disable_compile()
    return cast(_Function, kernel)
