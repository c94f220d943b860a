from contextlib import closing

import pytest

from pprl.core.errors import PprlError
from pprl.demo import processes
from pprl.demo.processes import Command, Processes


def test_a_failed_command_ends_those_that_wait_for_it(tmp_path, monkeypatch):
    monkeypatch.setitem(processes._MODULES, "timeit", "timeit")
    waiting = Command("a", "timeit", ["-n1", "-r1", "import time; time.sleep(60); open('waited', 'w')"])
    failing = Command("b", "timeit", ["raise SystemError('No turn.')"])
    with closing(Processes(tmp_path, print)) as demo, pytest.raises(PprlError, match=r"(?s)^b: .*No turn"):
        demo.run(waiting, failing, together=True)
    assert not (tmp_path / "a" / "waited").exists()
