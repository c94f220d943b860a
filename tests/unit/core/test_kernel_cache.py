"""A package of two files stands in for ours: one has the kernel, and the other a constant that is compiled into it."""

import sys
from importlib import import_module

import numba
import pytest
from filelock import FileLock, Timeout

from pprl.core.machine.kernel_cache import KernelCache, _source_digest

KERNEL = """
from pprl.core.arrays import jit_no_alloc
from tiny.constants import STEP

@jit_no_alloc
def step(number):
    return number + STEP
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "tiny").mkdir()
    for name, source in {"__init__": "", "constants": "STEP = 1", "kernel": KERNEL}.items():
        (tmp_path / "tiny" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "")
    return tmp_path / "tiny"


def start_afresh():
    """What the kernel makes of 10 in a new process, and whether it came from the cache."""
    _source_digest.cache_clear()
    step = import_module("tiny.kernel").step
    result = step(10), bool(step.stats.cache_hits)
    for name in ("tiny", "tiny.constants", "tiny.kernel"):
        del sys.modules[name]
    return result


def test_an_upgrade_of_another_file_compiles_again_and_removes_the_old_kernel(package):
    assert [start_afresh(), start_afresh()] == [(11, False), (11, True)]
    (package / "constants.py").write_text("STEP = 2")
    assert [start_afresh(), start_afresh()] == [(12, False), (12, True)]
    assert len(list(package.rglob("*.nbc"))) == 1


@pytest.mark.parametrize(("pattern", "kept_bytes"), [("*.nbi", 0), ("*.nbc", 0), ("*.nbc", 100)])
def test_a_file_that_was_cut_short_is_written_again(package, pattern, kept_bytes):
    start_afresh()
    [path] = package.rglob(pattern)
    path.write_bytes(path.read_bytes()[:kept_bytes])
    assert [start_afresh(), start_afresh()] == [(11, False), (11, True)]


def test_a_chosen_locator_decides_what_is_fresh(package, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "InTreeCacheLocator")
    start_afresh()
    (package / "unrelated.py").write_text("")
    assert start_afresh() == (11, True)


def test_a_kernel_is_locked_until_it_is_saved_and_a_lock_that_stays_stops_nothing(package, monkeypatch):
    locks = []
    save = KernelCache.save_overload

    def save_under_lock(*arguments):
        locks.extend(package.rglob("*.lock"))
        with pytest.raises(Timeout):
            FileLock(*locks).acquire(timeout=0)
        save(*arguments)

    monkeypatch.setattr(KernelCache, "save_overload", save_under_lock)
    assert start_afresh() == (11, False)
    monkeypatch.setattr("pprl.core.machine.kernel_cache._PATIENCE_SECONDS", 0)
    with FileLock(*locks, timeout=0):
        assert start_afresh() == (11, True)
