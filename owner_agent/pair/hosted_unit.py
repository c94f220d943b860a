"""The unit that a host runs inside its own command. Its folder lies in the host's, and its commands are processes."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pprl.core.errors import PprlError

_SERVING = "Serving on "


@dataclass(frozen=True)
class HostedUnit:
    folder: Path
    passphrase: str | None = field(repr=False)
    """The host's own passphrase, which protects the unit's private key too."""

    def run(self, *arguments: object) -> dict[str, Any]:
        """Run a command of `pprl-unit`, and return its JSON."""
        with self._start([*arguments, "--json"], subprocess.PIPE) as process:
            output, errors = process.communicate()
        if process.returncode:
            raise PprlError(_cause_in(errors))
        facts: dict[str, Any] = json.loads(output)
        return facts

    @contextmanager
    def serving(self, listen: str) -> Iterator[str]:
        """Serve while the block runs. It is given the address, with the port that was bound."""
        if not (self.folder / "unit.toml").exists():
            self.run("init")
        log = self.folder / "unit.log"
        with log.open("w") as stream, self._start(["serve", "--listen", listen], stream.fileno()) as process:
            try:
                first_line = process.stdout.readline() if process.stdout else ""
                if not first_line.startswith(_SERVING):
                    raise PprlError(f"Your unit did not start. {_cause_in(log.read_text('utf-8'))}")
                yield first_line.removeprefix(_SERVING).strip()
            finally:
                process.terminate()

    def _start(self, arguments: list[object], stderr: int) -> "subprocess.Popen[str]":
        environment = {name: value for name, value in os.environ.items() if "PASSPHRASE" not in name}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "linkage_unit", *map(str, arguments), "--folder", str(self.folder)],
            env=environment | {"PYTHONUTF8": "1"} | ({"PPRL_PASSPHRASE": self.passphrase} if self.passphrase else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
        )


def _cause_in(errors: str) -> str:
    return errors.rpartition("Error: ")[2].strip()
