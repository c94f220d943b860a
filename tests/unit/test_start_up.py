"""What the programs import and compile when they start."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import pprl
from tests.support.parties import run


@pytest.mark.parametrize("module", ["pprl", "owner_agent", "linkage_unit", "researcher"])
def test_help_imports_nothing_heavy(module):
    imports = subprocess.run([sys.executable, "-X", "importtime", "-m", module, "--help"], capture_output=True).stderr
    assert b"typer" in imports
    assert not any(name in imports for name in (b"numpy", b"numba", b"polars", b"grpc", b"sqlalchemy", b"pydantic"))


@pytest.mark.parametrize("program", ["pprl", "pprl-owner", "pprl-unit", "pprl-researcher"])
def test_each_program_says_its_version(program):
    assert run(program, "--version").out == f"pprl-suite {version('pprl-suite')}\n"


def test_a_second_run_compiles_nothing(tmp_path, people):
    run("pprl", "link", *people, "--out", tmp_path / "links.csv")
    command = [sys.executable, "-m", "pprl", "link", *people, "--out", tmp_path / "links.csv"]
    said = subprocess.run(command, capture_output=True, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}).stdout
    assert b"data loaded" in said
    assert b"data saved" not in said


def test_an_install_with_nowhere_to_keep_compiled_code_says_what_to_set(tmp_path, people):
    """Files stand where the cache folders would go, which stops root too."""
    shutil.copytree(Path(pprl.__file__).parent, tmp_path / "pprl", ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in [tmp_path / "home", *(path.with_name("__pycache__") for path in tmp_path.rglob("*.py"))]:
        blocked.touch()
    command = [sys.executable, "-m", "pprl", "link", *people, "--out", "links.csv"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env={"HOME": str(tmp_path / "home")})
    assert result.returncode == 2
    assert "Set NUMBA_CACHE_DIR" in result.stderr


def test_polars_has_bound_numpy_before_any_thread_can_start():
    """Two threads that make Polars bind NumPy together end in a TypeError."""
    script = (
        "import polars, polars._dependencies as lazy, sys; proxy = lazy.numpy; import pprl.core.arrays;"
        "sys.exit(proxy is sys.modules['numpy'] or 'ndarray' not in vars(proxy))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
