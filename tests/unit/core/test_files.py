"""What a killed process leaves behind goes at the next chance, and what a live one uses stays."""

import errno
import subprocess
import sys

from pprl.core.diagnostics import explain_error
from pprl.core.files import replacing, scratch_folder, write_file

KILLED = """
import os, pathlib, sys
from pprl.core.files import replacing, scratch_folder
folder = pathlib.Path(sys.argv[1])
with replacing(folder / "links.csv") as stream, scratch_folder(folder, "work-") as scratch:
    (scratch / "sealed").write_text("payload")
    stream.write(b"payload")
    stream.flush()
    os._exit(0)
"""


def test_leftovers_of_a_killed_process_are_removed(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 2
    with scratch_folder(tmp_path, "work-"):
        write_file(tmp_path / "other", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_files_in_use_are_spared(tmp_path):
    with replacing(tmp_path / "first") as stream, scratch_folder(tmp_path, "work-") as scratch:
        stream.write(b"text")
        stream.flush()
        with scratch_folder(tmp_path, "work-"):
            write_file(tmp_path / "second", "text")
        assert scratch.exists()
    assert (tmp_path / "first").read_text() == "text"


def test_a_drive_without_locks_is_named():
    assert "has no file locks" in explain_error(OSError(errno.ENOLCK, "No locks available"))
