"""Run the parties' commands as processes, each in its party's folder, and show them as a terminal would."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from pprl.core.arrays import cores
from pprl.core.errors import PprlError
from pprl.demo.folder import UNIT

# Starting a program by its module works also where the environment's scripts are not on the PATH.
_MODULES = {"pprl-unit": "linkage_unit", "pprl-owner": "owner_agent", "pprl-researcher": "researcher"}
# Commands spend much of their time waiting, so a few run at once even on one core.
_FEWEST_AT_ONCE = 3


@dataclass(frozen=True)
class Command:
    folder: str
    """The party's folder, relative to the demo's."""
    program: str
    arguments: list[str]

    def __str__(self) -> str:
        return f"{self.folder}$ {shlex.join([self.program, *self.arguments])}"


class Processes:
    """The processes of one demo. Call `close`, so that none outlives it."""

    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        # The demo's keys are throwaway ones, so the user's own passphrase is neither used nor asked for.
        inherited = {name: value for name, value in os.environ.items() if "PASSPHRASE" not in name}
        self.environment = inherited | {"PPRL_FOLDER": ".", "PYTHONUTF8": "1"}
        self._folder = folder
        self._say = say
        self._started: list[subprocess.Popen[str]] = []
        self._is_closed = False

    def run(self, *commands: Command, quiet: bool = False, together: bool = False) -> list[str]:
        """Run commands side by side, and return what each printed. Unless `quiet`, show that too.

        Commands that wait for each other must all run `together`, however few the cores. The first failure ends
        all the demo's processes.
        """
        for command in commands:
            self._say(str(command))
        with ThreadPoolExecutor(len(commands) if together else max(_FEWEST_AT_ONCE, cores())) as pool:
            futures = [pool.submit(self._run_to_end, command) for command in commands]
            try:
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                # The other commands may be waiting for the one that failed.
                pool.shutdown(wait=False, cancel_futures=True)
                self.close()
                raise
        outputs = [future.result() for future in futures]
        if not quiet:
            distinct_outputs = "".join(dict.fromkeys(outputs))
            self._say(indent(distinct_outputs.rstrip(), "    "))
        return outputs

    def start_unit(self) -> str:
        """Start the unit's service on a free loopback port, and return its address."""
        command = Command(UNIT, "pprl-unit", ["serve", "--listen", "127.0.0.1:0"])
        self._say(f"{command} &")
        log = self._folder / UNIT / "unit.log"
        with log.open("w") as stream:
            process = self._start(command, stderr=stream.fileno())
        first_line = process.stdout.readline() if process.stdout else ""
        if not first_line.startswith("Serving on "):
            raise PprlError(f"The unit did not start. {log.read_text()}")
        return first_line.split()[-1]

    def close(self) -> None:
        self._is_closed = True
        for process in self._started:
            process.terminate()
        for process in self._started:
            process.wait()

    def _start(self, command: Command, stderr: int) -> "subprocess.Popen[str]":
        party_folder = self._folder / command.folder
        party_folder.mkdir(parents=True, exist_ok=True)
        # -P keeps the party's folder off the import path.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", _MODULES[command.program], *command.arguments],
            cwd=party_folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
        )
        self._started.append(process)
        if self._is_closed:  # by another thread, while this process was starting
            process.terminate()
        return process

    def _run_to_end(self, command: Command) -> str:
        process = self._start(command, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        if process.returncode:
            cause = errors.strip().removeprefix("Error: ")
            raise PprlError(f"{command.folder}: {cause}")
        return output + errors
